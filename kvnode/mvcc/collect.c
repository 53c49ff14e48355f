/* The steps of garbage collection: clearing the way for a safe point, and deleting what lies below it. */
#include "common/node/tso.h"
#include "kvnode/mvcc/prune.h"
#include "kvnode/mvcc/records.h"

void mvcc_clear_locks(struct step *step, struct key_range range, uint64_t safe_ts)
{
    struct mvcc *mvcc = step->mvcc;
    mvcc->read_mark = MAX(mvcc->read_mark, safe_ts);
    step_rest_on_removals(step);
    if (roster_blocks(step, STREAM_RUNNING, safe_ts, range.start))
        return;
    /* Tidying would bring back keys behind the erasing of a dropped range. */
    LIST_FOR_EACH (stream, &mvcc->roster.uncommitted, struct region_stream, link) {
        if (stream->start_ts < safe_ts && !stream->is_erased) {
            step_refuse(step, VERDICT_UNWRITTEN, SLICE_NONE);
            return;
        }
    }
    for (struct key_slot *slot = slot_of(keymap_at_or_after(&mvcc->slots, range.start)), *next;
         slot != NULL && key_before_end(slot->node.key, range.end); slot = next) {
        next = slot_of(keymap_next(&slot->node));
        const struct key_lock *lock = slot->lock;
        if (lock == NULL || lock->stored.start_ts >= safe_ts)
            continue;
        if (!lock->is_pessimistic) {
            step_blocked_by(step, slot);
            return;
        }
        /* Nobody may ever meet it, so this is when the memory of a dead sqlnode's locks comes back. */
        if (lock->expiry_ms <= step->now_ms)
            slot_release(mvcc, slot, lock->stored.start_ts, step->now_ms);
    }
    mvcc->safe_ts = MAX(mvcc->safe_ts, safe_ts);
}

void mvcc_prepare_walk(struct mvcc *mvcc, uint64_t safe_ts)
{
    mvcc->safe_ts = MAX(mvcc->safe_ts, safe_ts);
    mvcc->sweep_ts = MAX(mvcc->sweep_ts, safe_ts);
    prune_forget(mvcc, safe_ts);
}

uint64_t mvcc_begin_sweep(struct mvcc *mvcc)
{
    mvcc->unswept_ts = 0;
    return roster_begin_sweep(mvcc);
}

void mvcc_end_sweep(struct mvcc *mvcc, const struct garbage_walk *walk)
{
    roster_end_sweep(mvcc);
    mvcc->garbage_ts = earliest_garbage_ts(mvcc->unswept_ts, walk->has_younger ? mvcc->sweep_ts + 1 : 0);
}

static void shrink(struct range_size *size, struct range_size deleted)
{
    size->bytes -= MIN(size->bytes, deleted.bytes); /* the size may be an estimate */
    size->keys -= MIN(size->keys, deleted.keys);
}

/* The deletes need no place in the table (M2): until the store has them a step finds records too old to matter. */
static int collect_candidate(struct mvcc *mvcc, const struct garbage_candidate *candidate, struct error *err)
{
    struct engine *engine = &mvcc->engine;
    struct version stored;
    if ((candidate->space == SPACE_GUARD
             ? engine_guard(engine, candidate->key, &mvcc->scratch, &stored.commit_ts, err)
             : engine_version(engine, candidate->key, TS_LATEST, &mvcc->scratch, &stored, err)) < 0)
        return -1;
    /* A tombstone that was restored has an outcome even if it has a history, and that must go first (L2). */
    struct version older = {0};
    if (candidate->companion.len > 0 && candidate->companion.data[0] == SPACE_OUTCOME &&
        engine_overwritten_version(engine, candidate->key, TS_LATEST, &mvcc->scratch, &older, err) < 0)
        return -1;
    arena_reset(&mvcc->scratch);
    const struct key_slot *slot = slot_find(mvcc, candidate->key);
    if (stored.commit_ts != candidate->commit_ts || older.commit_ts != 0 ||
        (slot != NULL && slot->newest_change != NULL)) {
        records_note_garbage(mvcc, mvcc->sweep_ts + 1);
        return 0;
    }
    if (candidate->companion.len > 0)
        store_batch_delete(&mvcc->writes, candidate->companion);
    store_batch_delete(&mvcc->writes, layout_key(candidate->space, candidate->key, &engine->key));
    shrink(&mvcc->size, (struct range_size){candidate->bytes});
    return 0;
}

int mvcc_collect(struct mvcc *mvcc, const struct garbage_page *page, struct error *err)
{
    buf_put(&mvcc->writes, buf_slice(&page->deletes));
    shrink(&mvcc->size, page->size);
    for (size_t i = 0; i < page->candidates.len; i++) {
        if (collect_candidate(mvcc, &page->candidates.items[i], err) < 0)
            return -1;
    }
    return 0;
}
