#include "kvnode/mvcc/records.h"

#include "common/node/tso.h"
#include "kvnode/mvcc/prune.h"
#include "kvnode/mvcc/share.h"

#define VALUES_BYTES_MAX (48 * MIB)

bool records_are_worth_walking(struct key_list keys)
{
    bool is_rising = keys.len >= WALKED_KEYS_MIN;
    for (size_t i = 1; is_rising && i < keys.len; i++)
        is_rising = slice_compare(keys.items[i - 1], keys.items[i]) < 0;
    return is_rising;
}

static const struct change *newest_change(struct key_ref ref)
{
    return ref.slot != NULL ? ref.slot->newest_change : NULL;
}

static void rest_on_commit(struct step *step, const struct change *change)
{
    if (!change->is_decided)
        step_rest_on(step, change->batch);
}

/* Goes through a key's versions from the newest on. */
struct lookup {
    struct snapshot snapshot;
    bool is_for_writer;
    struct reading *reading;
};

/* Whether the lookup ends at `reading->version`, which it then makes what the reader sees. */
static bool ends_lookup(const struct mvcc *mvcc, struct lookup *lookup)
{
    struct version *version = &lookup->reading->version;
    uint64_t read_ts = lookup->snapshot.read_ts;
    if (LIKELY(!version_is_staged(version)))
        return version->commit_ts <= read_ts;
    if (version->start_ts == lookup->snapshot.own.start_ts) {
        bool is_own = staging_show_own(version, lookup->snapshot.own);
        lookup->snapshot.own.below = 0; /* what its older versions have besides was undone */
        return is_own;
    }
    struct region_stream *stream = roster_find(mvcc, version->start_ts);
    if (stream == NULL || stream->state == STREAM_COMMITTED) {
        version->commit_ts = stream != NULL ? stream->commit_ts : version->commit_ts;
        if (version->commit_ts > read_ts)
            return false;
        version->staging = SLICE_NONE;
        return true;
    }
    if (stream_is_decided(stream) ||
        !(lookup->is_for_writer || (stream->state == STREAM_SEALED && stream->start_ts < read_ts)))
        return false;
    lookup->reading->holder = stream;
    return true;
}

static int look_up(struct step *step, struct key_ref ref, struct lookup *lookup, struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    struct version *version = &lookup->reading->version;
    lookup->reading->holder = NULL;
    for (const struct change *change = newest_change(ref); change != NULL; change = change->older) {
        /* Should a rollback be lost, its lock would be back, and might yet commit below `read_ts`. */
        if (change->kind == CHANGE_ROLLBACK)
            step_rest_on(step, change->batch);
        *version = change->version;
        if (change_is_version(change) && ends_lookup(mvcc, lookup)) {
            rest_on_commit(step, change);
            return 0;
        }
    }
    mvcc->engine.avoids_disk = step->avoids_disk;
    int result = engine_version(&mvcc->engine, ref.key, TS_LATEST, &mvcc->scratch, version, err);
    mvcc->engine.avoids_disk = false;
    if (result < 0)
        return -1;
    if (ends_lookup(mvcc, lookup))
        return 0;
    if (version_is_staged(version) && !staging_of(version).has_base) {
        *version = (struct version){0};
        return 0;
    }
    /* No view is needed: whatever the store gets between the two reads was in the table. */
    return engine_overwritten_version(&mvcc->engine, ref.key, lookup->snapshot.read_ts, &mvcc->scratch, version, err);
}

int records_version(struct step *step, struct key_ref ref, const struct snapshot *snapshot, struct reading *reading,
                    struct error *err)
{
    return look_up(step, ref, &(struct lookup){*snapshot, false, reading}, err);
}

int records_newest(struct step *step, struct key_ref ref, struct reading *newest, struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    if (look_up(step, ref, &(struct lookup){{TS_LATEST}, true, newest}, err) < 0)
        return -1;
    newest->ts = newest->version.commit_ts;
    if (newest->holder != NULL) {
        newest->ts--; /* S2 */
        return 0;
    }
    for (const struct change *change = newest_change(ref); change != NULL; change = change->older) {
        if (change->kind == CHANGE_VERSION || change->kind == CHANGE_GUARD) {
            rest_on_commit(step, change);
            newest->ts = MAX(newest->ts, change->version.commit_ts);
            return 0;
        }
    }
    uint64_t guard_ts = 0;
    if (mvcc->has_guards && engine_guard(&mvcc->engine, ref.key, &mvcc->scratch, &guard_ts, err) < 0)
        return -1;
    newest->ts = MAX(newest->ts, guard_ts);
    return 0;
}

bool records_admit(struct step *step, struct key_ref ref, const struct reading *newest, uint64_t start_ts,
                   const struct mutation *mutation, bool checks_exactly)
{
    bool has_changed = newest->ts > mutation->checked_ts ||
                       (checks_exactly && mutation->was_locked && newest->ts != mutation->checked_ts);
    const struct key_slot *held = slot_is_held_by_another(ref.slot, start_ts) ? ref.slot : NULL;
    if (held == NULL && mutation->kind != MUTATION_SHARE)
        held = share_find_other(step->mvcc, ref.key, start_ts);
    if (newest->holder != NULL || held != NULL) {
        if (mutation->was_locked || (newest->holder == NULL && has_changed && !mutation->must_be_absent))
            step_refuse(step, VERDICT_WRITE_CONFLICT, ref.key);
        else if (newest->holder != NULL)
            step_blocked_by_stream(step, newest->holder, ref.key);
        else
            step_blocked_by(step, held);
    } else if (mutation->must_be_absent && newest->version.value.data != NULL) {
        step_refuse(step, VERDICT_ALREADY_EXISTS, ref.key);
    } else if (has_changed) {
        step_refuse(step, VERDICT_WRITE_CONFLICT, ref.key);
    }
    return step->verdict == VERDICT_DONE;
}

static bool find_unwritten_fate(struct step *step, struct key_ref ref, uint64_t start_ts, struct fate *fate)
{
    for (const struct change *change = newest_change(ref); change != NULL; change = change->older) {
        if (change->version.start_ts == start_ts && change->kind != CHANGE_STAGED) {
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

static void count_rows(struct mvcc *mvcc, const struct version *version, const struct version *replaced)
{
    mvcc->size.keys += version->value.data != NULL;
    mvcc->size.keys -= replaced->value.data != NULL && mvcc->size.keys > 0; /* the count may be an estimate */
}

static void put_guard(struct mvcc *mvcc, struct slice key, uint64_t commit_ts)
{
    engine_put_guard(&mvcc->engine, key, commit_ts, &mvcc->writes);
    mvcc->has_guards = true;
}

void records_raise_guard(struct step *step, struct key_ref ref, uint64_t commit_ts)
{
    put_guard(step->mvcc, ref.key, commit_ts);
    struct key_slot *slot = begin_write(step, ref);
    slot_add_change(step->mvcc, slot, CHANGE_GUARD, &(struct version){.commit_ts = commit_ts});
    slot->newest_change->is_decided = step->is_decided;
}

void records_commit(struct step *step, struct key_ref ref, enum mutation_kind kind, const struct version *version,
                    const struct version *replaced)
{
    struct mvcc *mvcc = step->mvcc;
    if (kind != MUTATION_PUT || replaced->commit_ts != 0)
        records_note_garbage(mvcc, version->commit_ts);
    if (!mutation_writes(kind)) {
        if (kind == MUTATION_LOCK)
            put_guard(mvcc, ref.key, version->commit_ts);
        engine_put_outcome(&mvcc->engine, ref.key, version->start_ts, version->commit_ts, &mvcc->writes);
        end_on_key(step, ref, CHANGE_GUARD, version);
        return;
    }
    engine_put_version(&mvcc->engine, ref.key, version, replaced, &mvcc->writes);
    prune_note_overwrite(mvcc, ref.key, version, replaced);
    mvcc->size.bytes += version_bytes(ref.key, version);
    count_rows(mvcc, version, replaced);
    end_on_key(step, ref, CHANGE_VERSION, version);
}

void records_roll_back(struct step *step, struct key_ref ref, uint64_t start_ts)
{
    struct mvcc *mvcc = step->mvcc;
    engine_put_outcome(&mvcc->engine, ref.key, start_ts, 0, &mvcc->writes);
    records_note_garbage(mvcc, start_ts + 1);
    mvcc->rollback_mark = MAX(mvcc->rollback_mark, start_ts);
    end_on_key(step, ref, CHANGE_ROLLBACK, &(struct version){.start_ts = start_ts});
}

static void uncount_bytes(struct mvcc *mvcc, struct slice key, const struct version *dropped)
{
    mvcc->size.bytes -= MIN(mvcc->size.bytes, version_bytes(key, dropped));
}

void records_stage(struct step *step, struct key_ref ref, const struct version *version, const struct staging *staging,
                   const struct version *replaced)
{
    struct mvcc *mvcc = step->mvcc;
    struct version staged = *version;
    mvcc->staging.len = 0;
    staging_encode(staging, &mvcc->staging);
    staged.staging = buf_slice(&mvcc->staging);
    if (version_is_staged(replaced)) {
        engine_put_newest(&mvcc->engine, ref.key, &staged, staging->has_base, &mvcc->writes);
        uncount_bytes(mvcc, ref.key, replaced);
    } else {
        engine_put_version(&mvcc->engine, ref.key, &staged, replaced, &mvcc->writes);
    }
    mvcc->size.bytes += version_bytes(ref.key, &staged);
    count_rows(mvcc, &staged, replaced);
    end_on_key(step, ref, CHANGE_STAGED, &staged);
}

void records_settle(struct step *step, struct key_ref ref, const struct version *staged, uint64_t commit_ts)
{
    struct mvcc *mvcc = step->mvcc;
    struct version version = {staged->start_ts, commit_ts, staged->value};
    engine_put_newest(&mvcc->engine, ref.key, &version, staging_of(staged).has_base, &mvcc->writes);
    slot_add_change(mvcc, begin_write(step, ref), CHANGE_TIDIED, &version);
}

void records_restore(struct step *step, struct key_ref ref, const struct version *staged, const struct version *base)
{
    struct mvcc *mvcc = step->mvcc;
    engine_restore_version(&mvcc->engine, ref.key, base, &mvcc->writes);
    records_note_garbage(mvcc, MAX(base->commit_ts, staged->commit_ts));
    uncount_bytes(mvcc, ref.key, staged);
    count_rows(mvcc, base, staged);
    slot_add_change(mvcc, begin_write(step, ref), CHANGE_TIDIED, base);
}
