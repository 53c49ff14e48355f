#include "kvnode/mvcc/records.h"

#include "common/node/tso.h"

#define VALUES_BYTES_MAX (48 * MIB)

static const struct change *newest_change(struct key_ref ref)
{
    return ref.slot != NULL ? ref.slot->newest_change : NULL;
}

static void rest_on_commit(struct step *step, const struct change *change)
{
    if (!change->is_decided)
        step_rest_on(step, change->batch);
}

int records_version(struct step *step, struct key_ref ref, uint64_t read_ts, struct version *version, struct error *err)
{
    for (const struct change *change = newest_change(ref); change != NULL; change = change->older) {
        /* Should a rollback be lost, its lock would be back, and might yet commit below `read_ts`. */
        if (change->kind == CHANGE_ROLLBACK)
            step_rest_on(step, change->batch);
        if (change->kind == CHANGE_VERSION && change->version.commit_ts <= read_ts) {
            rest_on_commit(step, change);
            *version = change->version;
            return 0;
        }
    }
    return engine_version(&step->mvcc->engine, ref.key, read_ts, &step->mvcc->scratch, version, err);
}

int records_newest(struct step *step, struct key_ref ref, struct version *version, uint64_t *newest_ts,
                   struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    if (records_version(step, ref, TS_LATEST, version, err) < 0)
        return -1;
    for (const struct change *change = newest_change(ref); change != NULL; change = change->older) {
        if (change->kind != CHANGE_ROLLBACK) {
            rest_on_commit(step, change);
            *newest_ts = change->version.commit_ts;
            return 0;
        }
    }
    uint64_t guard_ts = 0;
    if (mvcc->has_guards && engine_guard(&mvcc->engine, ref.key, &mvcc->scratch, &guard_ts, err) < 0)
        return -1;
    *newest_ts = MAX(version->commit_ts, guard_ts);
    return 0;
}

static bool find_unwritten_fate(struct step *step, struct key_ref ref, uint64_t start_ts, struct fate *fate)
{
    for (const struct change *change = newest_change(ref); change != NULL; change = change->older) {
        if (change->version.start_ts == start_ts) {
            step_rest_on(step, change->batch);
            fate->kind = change->kind == CHANGE_ROLLBACK ? FATE_ROLLED_BACK : FATE_COMMITTED;
            fate->commit_ts = change->version.commit_ts;
            return true;
        }
    }
    return false;
}

int records_fate(struct step *step, struct key_ref ref, uint64_t start_ts, struct fate *fate, struct error *err)
{
    if (find_unwritten_fate(step, ref, start_ts, fate))
        return 0;
    return engine_fate(&step->mvcc->engine, ref.key, start_ts, &step->mvcc->scratch, fate, err);
}

int records_is_rolled_back(struct step *step, struct key_ref ref, uint64_t start_ts, bool *is_rolled_back,
                           struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    struct fate fate = {FATE_UNKNOWN};
    bool may_be = !mvcc->knows_read_mark || start_ts <= mvcc->rollback_mark;
    if (may_be && !find_unwritten_fate(step, ref, start_ts, &fate) &&
        engine_outcome(&mvcc->engine, ref.key, start_ts, &mvcc->scratch, &fate, err) < 0)
        return -1;
    *is_rolled_back = fate.kind == FATE_ROLLED_BACK;
    return 0;
}

int records_lock(struct step *step, const struct key_lock *lock, struct stored_lock *stored, struct error *err)
{
    step_rest_on(step, lock->batch);
    if (lock->is_abridged)
        return engine_lock(&step->mvcc->engine, lock->slot->node.key, &step->mvcc->scratch, stored, err);
    *stored = lock->stored;
    return 0;
}

int records_put_value(uint64_t commit_ts, struct slice value, struct buf *values, struct error *err)
{
    if (values->len + value.len > VALUES_BYTES_MAX)
        return error_set(err, ERR_ENTRY_TOO_LARGE, "The values asked for take more than %zu bytes", VALUES_BYTES_MAX);
    versioned_value_encode(commit_ts, value, values);
    return 0;
}

static struct key_slot *begin_write(struct step *step, struct key_ref ref)
{
    step->rests_on = step->mvcc->batch;
    step->has_written = true;
    return ref.slot != NULL ? ref.slot : slot_add(step->mvcc, ref.key);
}

void records_prewrite(struct step *step, struct key_ref ref, const struct stored_lock *lock)
{
    engine_put_lock(&step->mvcc->engine, ref.key, lock, &step->mvcc->writes);
    slot_lock_prewrite(step->mvcc, begin_write(step, ref), lock, step->now_ms);
}

static void end_on_key(struct step *step, struct key_ref ref, enum change_kind kind, const struct version *version)
{
    struct mvcc *mvcc = step->mvcc;
    struct key_slot *slot = begin_write(step, ref);
    if (slot_prewrite_of(slot, version->start_ts) != NULL)
        engine_delete_lock(&mvcc->engine, ref.key, &mvcc->writes);
    slot_add_change(mvcc, slot, kind, version);
    slot->newest_change->is_decided = step->is_decided;
    slot_release(mvcc, slot, version->start_ts, step->now_ms);
}

void records_commit(struct step *step, struct key_ref ref, enum mutation_kind kind, const struct version *version,
                    const struct version *replaced)
{
    struct mvcc *mvcc = step->mvcc;
    if (kind != MUTATION_PUT || replaced->commit_ts != 0)
        records_note_garbage(mvcc, version->commit_ts);
    if (kind == MUTATION_LOCK) {
        engine_put_guard(&mvcc->engine, ref.key, version->start_ts, version->commit_ts, &mvcc->writes);
        mvcc->has_guards = true;
        end_on_key(step, ref, CHANGE_GUARD, version);
        return;
    }
    engine_put_version(&mvcc->engine, ref.key, version, replaced, &mvcc->writes);
    mvcc->size.bytes += version_bytes(ref.key, version);
    mvcc->size.keys += version->value.data != NULL;
    mvcc->size.keys -= replaced->value.data != NULL && mvcc->size.keys > 0; /* the count may be an estimate */
    end_on_key(step, ref, CHANGE_VERSION, version);
}

void records_roll_back(struct step *step, struct key_ref ref, uint64_t start_ts)
{
    struct mvcc *mvcc = step->mvcc;
    engine_put_rollback(&mvcc->engine, ref.key, start_ts, &mvcc->writes);
    records_note_garbage(mvcc, start_ts + 1);
    mvcc->rollback_mark = MAX(mvcc->rollback_mark, start_ts);
    end_on_key(step, ref, CHANGE_ROLLBACK, &(struct version){.start_ts = start_ts});
}
