/* Staging a streamed transaction's writes. Each key is checked as a prewrite would, once: from then on it is held.
 *
 * A request may arrive again at any time. A key ignores writes numbered below those that it has had, and a transaction
 * that is sealed stages nothing more. If it has left the roster too, its versions tell that it committed. */
#include "kvnode/mvcc/records.h"

/* Of a key's kept writes, with the base that moves in the same batch. An entry must have room for this after a
 * full batch and a page of an undo. */
#define KEY_WRITES_BYTES_MAX (18 * MIB + 512 * KIB)

struct stager {
    struct step *step;
    const struct stage *stage;
    struct region_stream *stream; /* NULL until the region has it */
    struct buf earlier;
};

/* Appends those of the packed writes that a mark needs. `*newer` is the number of the write that replaced the first. */
static void keep_marked(struct marks marks, struct slice packed, uint64_t *newer, struct buf *out)
{
    for (struct reader writes = reader_of(packed); writes.rest.len > 0;) {
        uint64_t sequence;
        struct slice value = versioned_value_decode(&writes, &sequence);
        if (marks_keep(marks, sequence, *newer))
            versioned_value_encode(sequence, value, out);
        *newer = sequence;
    }
}

/* Puts the mutation's writes on top of the version's. */
static int add_writes(struct stager *stager, const struct staged_mutation *mutation, size_t base_bytes,
                      struct version *version, struct staging *staging, struct error *err)
{
    struct marks marks = stager->stage->marks;
    struct buf *earlier = &stager->earlier;
    uint64_t newer = mutation->sequence;
    earlier->len = 0;
    keep_marked(marks, mutation->earlier, &newer, earlier);
    if (staging->has_write) {
        if (marks_keep(marks, staging->sequence, newer))
            versioned_value_encode(staging->sequence, version->value, earlier);
        keep_marked(marks, staging->earlier, &staging->sequence, earlier);
    }
    *staging =
        (struct staging){staging->has_base, mutation->sequence + 1, true, mutation->sequence, buf_slice(earlier)};
    version->value = mutation->newest.value;
    if (base_bytes + version->value.len + earlier->len > KEY_WRITES_BYTES_MAX)
        return error_set(err, ERR_TXN_TOO_LARGE,
                         "Transaction is too large: the values of one row at its savepoints pass %zu bytes",
                         KEY_WRITES_BYTES_MAX);
    return 0;
}

static int stage_again(struct stager *stager, struct key_ref ref, const struct staged_mutation *mutation,
                       const struct version *held, struct error *err)
{
    struct staging staging = staging_of(held);
    if (mutation->newest.kind == MUTATION_LOCK || mutation->sequence < staging.next_sequence)
        return 0;
    if (mutation->newest.must_be_absent && held->value.data != NULL)
        return step_refuse(stager->step, VERDICT_ALREADY_EXISTS, ref.key);
    struct version version = *held;
    if (add_writes(stager, mutation, 0, &version, &staging, err) < 0)
        return -1;
    records_stage(stager->step, ref, &version, &staging, held);
    return 0;
}

static int stage_first(struct stager *stager, struct key_ref ref, const struct staged_mutation *mutation,
                       const struct reading *newest, struct error *err)
{
    struct step *step = stager->step;
    const struct lock_claim *claim = &stager->stage->claim;
    if (!records_admit(step, ref, newest, claim->start_ts, &mutation->newest, stager->stage->checks_exactly))
        return 0;
    if (slot_prewrite_of(ref.slot, claim->start_ts) != NULL)
        return error_set(err, ERR_BAD_REQUEST, "Transaction %lu stages a key that it has prewritten", claim->start_ts);
    const struct version *base = &newest->version;
    struct version version = {claim->start_ts, MAX(newest->ts, claim->start_ts) + 1, base->value}; /* S2 */
    struct staging staging = {.has_base = base->commit_ts != 0};
    if (mutation->newest.kind != MUTATION_LOCK &&
        add_writes(stager, mutation, base->value.len, &version, &staging, err) < 0)
        return -1;
    if (stager->stream == NULL) {
        stager->stream = roster_add(step->mvcc, claim, step->now_ms);
        records_note_garbage(step->mvcc, claim->start_ts + 1);
        roster_note_change(step);
    }
    records_stage(step, ref, &version, &staging, base);
    return 0;
}

/* Returns 1 if the transaction turns out to have committed. */
static int stage_key(struct stager *stager, const struct staged_mutation *mutation, struct error *err)
{
    struct step *step = stager->step;
    uint64_t start_ts = stager->stage->claim.start_ts;
    struct key_ref ref = key_ref_of(step, mutation->newest.key);
    struct reading newest;
    struct fate fate = {FATE_UNKNOWN};
    if (records_newest(step, ref, &newest, err) < 0)
        return -1;
    if (stager->stream == NULL && newest.ts > start_ts && records_fate(step, ref, start_ts, &fate, err) < 0)
        return -1;
    if (fate.kind == FATE_COMMITTED)
        return 1;
    return newest.holder != NULL && newest.holder == stager->stream
               ? stage_again(stager, ref, mutation, &newest.version, err)
               : stage_first(stager, ref, mutation, &newest, err);
}

int mvcc_stage(struct step *step, const struct stage *stage, size_t *staged_count, struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    struct stager stager = {step, stage, roster_find(mvcc, stage->claim.start_ts)};
    *staged_count = stage->mutation_count;
    if (step_is_too_old(step, stage->claim.start_ts) || roster_disowns(step, stage->claim.start_ts) ||
        (stager.stream != NULL && stager.stream->state != STREAM_RUNNING))
        return 0;

    int result = 0;
    if (stage->mutation_count >= WALKED_KEYS_MIN)
        engine_begin_walk(&mvcc->engine);
    for (size_t i = 0; i < stage->mutation_count && result == 0 && step->verdict == VERDICT_DONE; i++) {
        if (step->has_written && mvcc->writes.len >= MVCC_BATCH_BYTES) {
            *staged_count = i;
            break;
        }
        result = stage_key(&stager, &stage->mutations[i], err);
        arena_reset(&mvcc->scratch);
    }
    engine_end_walk(&mvcc->engine);
    buf_fini(&stager.earlier);
    if (stager.stream != NULL && step->has_written) {
        stager.stream->batch = mvcc->batch;
        stager.stream->expiry_ms = step->now_ms + stage->claim.ttl_ms;
    }
    return MIN(result, 0);
}
