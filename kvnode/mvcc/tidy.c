/* The walks over staged versions, a page at a time: undoing a transaction's writes since a savepoint, and tidying,
 * which brings back the bases of what was rolled back, and makes ordinary versions of what was committed. */
#include "kvnode/mvcc/records.h"

/* About a millisecond of the loop, and a few where every record is rewritten. */
#define PAGE_RECORDS_MAX 4096
#define PAGE_BYTES_MAX (1 * MIB)

struct walk {
    struct step *step;
    int (*visit)(struct walk *walk, struct key_ref ref, const struct version *staged, struct error *err);
    const struct undo *undo;
};

/* Then the store's record is on its way out. */
static bool is_being_replaced(struct key_ref ref)
{
    for (const struct change *change = ref.slot != NULL ? ref.slot->newest_change : NULL; change != NULL;
         change = change->older) {
        if (change_is_version(change))
            return true;
    }
    return false;
}

static int visit_record(struct walk *walk, struct store_cursor *cursor, struct error *err)
{
    struct version version;
    if (!version_decode(store_cursor_value(cursor), &version))
        return engine_corrupt(store_cursor_key(cursor), err);
    if (!version_is_staged(&version))
        return 0;
    struct key_ref ref = key_ref_of(walk->step, slice_after(store_cursor_key(cursor), 1));
    int result = is_being_replaced(ref) ? 0 : walk->visit(walk, ref, &version, err);
    arena_reset(&walk->step->mvcc->scratch);
    return result;
}

/* Sets `*resume_key`, in the step's arena, to the first key that it has not looked at. It has no data at the end. */
static int walk_page(struct walk *walk, struct key_range range, struct slice *resume_key, struct error *err)
{
    struct mvcc *mvcc = walk->step->mvcc;
    struct key_range stored = layout_range(SPACE_NEWEST, range, walk->step->arena);
    struct store_cursor *cursor = store_cursor_new(mvcc->engine.store, NULL, false);
    size_t written_before = mvcc->writes.len;
    size_t read_bytes = 0;
    int result = 0;
    *resume_key = SLICE_NONE;
    bool has_record = store_cursor_seek(cursor, stored.start);
    for (size_t count = 0; result == 0 && has_record && key_before_end(store_cursor_key(cursor), stored.end); count++) {
        if (count == PAGE_RECORDS_MAX || MAX(read_bytes, mvcc->writes.len - written_before) >= PAGE_BYTES_MAX) {
            *resume_key = arena_copy(walk->step->arena, slice_after(store_cursor_key(cursor), 1));
            break;
        }
        read_bytes += store_cursor_value(cursor).len;
        result = visit_record(walk, cursor, err);
        has_record = store_cursor_next(cursor);
    }
    if (result == 0)
        result = store_cursor_status(cursor, err);
    store_cursor_free(cursor);
    return result;
}

static int read_base(struct mvcc *mvcc, struct slice key, const struct version *staged, struct version *base,
                     struct error *err)
{
    *base = (struct version){0};
    if (!staging_of(staged).has_base)
        return 0;
    if (engine_overwritten_version(&mvcc->engine, key, UINT64_MAX, &mvcc->scratch, base, err) < 0)
        return -1;
    return base->commit_ts != 0 ? 0 : engine_corrupt(layout_key(SPACE_HISTORY, key, &mvcc->engine.key), err);
}

/* ---- Undoing ---- */

static int undo_key(struct walk *walk, struct key_ref ref, const struct version *staged, struct error *err)
{
    const struct undo *undo = walk->undo;
    struct staging staging = staging_of(staged);
    /* A later write means that this is an old request, which has been done. */
    if (staged->start_ts != undo->start_ts || !staging.has_write || staging.sequence < undo->from ||
        staging.sequence >= undo->below)
        return 0;
    struct version version = *staged;
    staging_rewind(&staging, undo->from, &version.value);
    if (!staging.has_write) {
        struct version base;
        if (read_base(walk->step->mvcc, ref.key, staged, &base, err) < 0)
            return -1;
        version.value = base.value;
    }
    records_stage(walk->step, ref, &version, &staging, staged);
    return 0;
}

int mvcc_undo_staged(struct step *step, const struct undo *undo, struct slice *resume_key, struct error *err)
{
    struct region_stream *stream = roster_find(step->mvcc, undo->start_ts);
    *resume_key = SLICE_NONE;
    if (roster_disowns(step, undo->start_ts) || stream == NULL || stream->state != STREAM_RUNNING)
        return 0;
    if (stream->batch > step->mvcc->written_batch)
        return step_refuse(step, VERDICT_UNWRITTEN, SLICE_NONE);
    int result = walk_page(&(struct walk){step, undo_key, undo}, undo->range, resume_key, err);
    if (step->has_written)
        stream->batch = step->mvcc->batch;
    return result;
}

/* ---- Tidying ---- */

static int tidy_key(struct walk *walk, struct key_ref ref, const struct version *staged, struct error *err)
{
    const struct region_stream *stream = roster_find(walk->step->mvcc, staged->start_ts);
    if (stream == NULL || !stream->is_being_tidied)
        return 0;
    if (stream->state == STREAM_COMMITTED) {
        /* S3 needs no write below a sweep's safe point, where the key may be in a dropped range that is being erased.
         */
        if (stream->commit_ts > walk->step->mvcc->sweep_ts)
            records_settle(walk->step, ref, staged, stream->commit_ts);
        return 0;
    }
    struct version base;
    if (read_base(walk->step->mvcc, ref.key, staged, &base, err) < 0)
        return -1;
    records_restore(walk->step, ref, staged, &base);
    return 0;
}

static bool is_crowded(const struct mvcc *mvcc)
{
    return mvcc->committed_streams_max != 0 && mvcc->roster.committed.len > mvcc->committed_streams_max;
}

bool mvcc_is_untidy(const struct mvcc *mvcc)
{
    return mvcc->roster.phase != TIDY_IDLE || mvcc->roster.untidy_count > 0 || is_crowded(mvcc);
}

static void choose_streams(struct mvcc *mvcc)
{
    struct roster *roster = &mvcc->roster;
    LIST_FOR_EACH (stream, &roster->uncommitted, struct region_stream, link)
        stream->is_being_tidied = stream->state == STREAM_ROLLED_BACK && !stream->is_erased;
    LIST_FOR_EACH (stream, &roster->committed, struct region_stream, link)
        stream->is_being_tidied = is_crowded(mvcc);
    roster->tidied_to.len = 0;
    roster->tidy_batch = roster->batch; /* which follows all their writes */
    roster->phase = TIDY_WALKING;
}

static void dismiss_streams(struct step *step)
{
    struct roster *roster = &step->mvcc->roster;
    LIST_FOR_EACH (stream, &roster->uncommitted, struct region_stream, link) {
        if (stream->is_being_tidied && stream->is_presumed_dead) {
            stream->is_being_tidied = false;
            stream->is_erased = true;
            roster->untidy_count--;
        } else if (stream->is_being_tidied) {
            roster_drop(step->mvcc, stream);
        }
    }
    LIST_FOR_EACH (stream, &roster->committed, struct region_stream, link) {
        if (stream->is_being_tidied)
            roster_drop(step->mvcc, stream);
    }
    roster->phase = TIDY_IDLE;
    roster_note_change(step);
}

int mvcc_tidy(struct step *step, struct key_range range, struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    struct roster *roster = &mvcc->roster;
    if (!mvcc_is_untidy(mvcc))
        return 0;
    if (roster->phase == TIDY_IDLE)
        choose_streams(mvcc);
    if (roster->tidy_batch > mvcc->written_batch)
        return 0;
    if (roster->phase == TIDY_WALKED) {
        dismiss_streams(step);
        return 0;
    }

    struct slice resume_key;
    if (roster->tidied_to.len > 0)
        range.start = buf_slice(&roster->tidied_to);
    if (walk_page(&(struct walk){step, tidy_key}, range, &resume_key, err) < 0)
        return -1;
    roster->tidied_to.len = 0;
    buf_put(&roster->tidied_to, resume_key);
    if (resume_key.data == NULL) {
        /* S3: the versions that the walk left to other steps must be gone from the store too. */
        roster->phase = TIDY_WALKED;
        roster_note_change(step);
    }
    if (step->has_written)
        roster->tidy_batch = mvcc->batch;
    return 0;
}
