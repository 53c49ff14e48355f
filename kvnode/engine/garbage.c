#include "kvnode/engine/garbage.h"

#define PAGE_RECORDS_MAX 2048
#define PAGE_READ_BYTES_MAX (16 * MIB)
/* Checking a candidate is a read on the loop. */
#define PAGE_CANDIDATES_MAX 256
#define PAGE_BYTES_MAX (256 * KIB)

/* The newest versions come last (L2), and only in a dropped range. */
static const enum space walked_spaces[] = {SPACE_HISTORY, SPACE_OUTCOME, SPACE_GUARD, SPACE_NEWEST};

void garbage_walk_init(struct garbage_walk *walk, struct store *store, struct key_range range, uint64_t safe_ts)
{
    *walk = (struct garbage_walk){.range = range, .safe_ts = safe_ts, .view = store_view_new(store)};
    walk->cursor = store_cursor_new(store, walk->view, false);
    walk->newest = store_cursor_new(store, walk->view, false);
}

void garbage_walk_fini(struct garbage_walk *walk)
{
    store_cursor_free(walk->cursor);
    store_cursor_free(walk->newest);
    store_view_free(walk->view);
    buf_fini(&walk->page.deletes);
    arena_fini(&walk->page.arena);
    arena_fini(&walk->arena);
    buf_fini(&walk->key);
    buf_fini(&walk->scratch);
    buf_fini(&walk->history_prefix);
    buf_fini(&walk->companion);
}

/* ---- The record under the cursor ---- */

static void step_over(struct garbage_walk *walk)
{
    walk->is_on_record = store_cursor_next(walk->cursor);
}

static void tally(struct garbage_walk *walk, enum space space, uint64_t bytes)
{
    walk->tallies[layout_space_index(space)].records++;
    walk->tallies[layout_space_index(space)].bytes += bytes;
}

static void tally_record(struct garbage_walk *walk)
{
    struct slice store_key = store_cursor_key(walk->cursor);
    tally(walk, store_key.data[0], store_key.len + store_cursor_value(walk->cursor).len);
}

static int delete_record(struct garbage_walk *walk)
{
    tally_record(walk);
    store_batch_delete(&walk->page.deletes, store_cursor_key(walk->cursor));
    step_over(walk);
    return 0;
}

static int keep_record(struct garbage_walk *walk)
{
    walk->has_younger = true;
    step_over(walk);
    return 0;
}

static int fail_on_record(const struct garbage_walk *walk, struct error *err)
{
    return engine_corrupt(store_cursor_key(walk->cursor), err);
}

/* Sets `walk->key`, and gives the timestamp that follows it. */
static bool unseal_record(struct garbage_walk *walk, uint64_t *ts)
{
    struct reader store_key = reader_of(store_cursor_key(walk->cursor));
    layout_unseal(&store_key, &walk->key);
    if (store_key.failed || store_key.rest.len != sizeof(*ts))
        return false;
    *ts = load_be(store_key.rest.data, sizeof(*ts));
    return true;
}

static bool read_timestamp(const struct garbage_walk *walk, uint64_t *ts)
{
    struct slice record = store_cursor_value(walk->cursor);
    if (record.len != sizeof(*ts))
        return false;
    *ts = load_le(record.data, sizeof(*ts));
    return true;
}

/* Of `walk->key`. Its `commit_ts` is 0 if there is none. */
static int read_newest(struct garbage_walk *walk, struct version *version, struct error *err)
{
    *version = (struct version){0};
    struct slice store_key = layout_key(SPACE_NEWEST, buf_slice(&walk->key), &walk->scratch);
    if (!store_cursor_seek(walk->newest, store_key))
        return store_cursor_status(walk->newest, err);
    if (!slice_equal(store_cursor_key(walk->newest), store_key))
        return 0;
    return version_decode(store_cursor_value(walk->newest), version) ? 0 : engine_corrupt(store_key, err);
}

static void add_candidate(struct garbage_walk *walk, struct garbage_candidate candidate)
{
    struct garbage_page *page = &walk->page;
    tally(walk, candidate.space, candidate.key.len + sizeof(candidate.commit_ts));
    candidate.key = arena_copy(&page->arena, candidate.key);
    candidate.companion = arena_copy(&page->arena, candidate.companion);
    VEC_PUSH(&page->arena, &page->candidates, candidate);
}

/* Makes the record the companion of the tombstone of `walk->key`. */
static void hold_for_tombstone(struct garbage_walk *walk, const struct version *tombstone, uint64_t record_bytes)
{
    struct slice key = buf_slice(&walk->key);
    walk->companion.len = 0;
    buf_put(&walk->companion, store_cursor_key(walk->cursor));
    walk->tombstone = (struct garbage_candidate){SPACE_NEWEST, key, tombstone->commit_ts, buf_slice(&walk->companion),
                                                 version_bytes(key, tombstone) + record_bytes};
    tally_record(walk);
    step_over(walk);
}

/* Before `walk->key` changes. */
static void release_tombstone(struct garbage_walk *walk)
{
    if (walk->tombstone.commit_ts != 0)
        add_candidate(walk, walk->tombstone);
    walk->tombstone.commit_ts = 0;
}

/* ---- The spaces. Each visit moves the cursor on. ---- */

static int delete_version(struct garbage_walk *walk, struct slice key, bool is_newest, struct error *err)
{
    struct version version;
    if (!version_decode(store_cursor_value(walk->cursor), &version))
        return fail_on_record(walk, err);
    walk->page.size.bytes += version_bytes(key, &version);
    walk->page.size.keys += is_newest && version.value.data != NULL;
    return delete_record(walk);
}

static bool is_in_same_history(const struct garbage_walk *walk)
{
    return walk->is_on_record && walk->history_prefix.len > 0 &&
           slice_has_prefix(store_cursor_key(walk->cursor), buf_slice(&walk->history_prefix));
}

/* Moves over the versions that stay: those above the safe point, and the one that it sees. */
static int skip_visible_versions(struct garbage_walk *walk)
{
    struct slice key = buf_slice(&walk->key);
    walk->has_younger = true;
    walk->is_on_record = store_cursor_seek(walk->cursor, layout_history_key(key, walk->safe_ts, &walk->scratch));
    return is_in_same_history(walk) ? keep_record(walk) : 0;
}

static int visit_history(struct garbage_walk *walk, struct error *err)
{
    if (is_in_same_history(walk))
        return delete_version(walk, buf_slice(&walk->key), false, err);

    release_tombstone(walk);
    uint64_t inverted_ts;
    struct version overwritten;
    if (!unseal_record(walk, &inverted_ts) || !version_decode(store_cursor_value(walk->cursor), &overwritten))
        return fail_on_record(walk, err);
    struct slice key = buf_slice(&walk->key);
    layout_key(SPACE_HISTORY, key, &walk->history_prefix);
    if (walk->safe_ts == GARBAGE_ALL)
        return delete_version(walk, key, false, err);

    struct version newest;
    if (read_newest(walk, &newest, err) < 0)
        return -1;
    if (newest.commit_ts <= overwritten.commit_ts) /* L2 */
        return fail_on_record(walk, err);
    if (newest.commit_ts > walk->safe_ts)
        return skip_visible_versions(walk);
    if (newest.value.data != NULL)
        return delete_version(walk, key, false, err);
    hold_for_tombstone(walk, &newest, version_bytes(key, &overwritten));
    return 0;
}

static int visit_outcome(struct garbage_walk *walk, struct error *err)
{
    uint64_t start_ts;
    uint64_t commit_ts;
    if (!unseal_record(walk, &start_ts) || !read_timestamp(walk, &commit_ts))
        return fail_on_record(walk, err);
    if (commit_ts == 0)
        return start_ts < walk->safe_ts ? delete_record(walk) : keep_record(walk);
    if (commit_ts > walk->safe_ts)
        return keep_record(walk);

    struct version newest;
    if (read_newest(walk, &newest, err) < 0)
        return -1;
    if (newest.commit_ts != commit_ts || newest.value.data != NULL)
        return delete_record(walk);
    hold_for_tombstone(walk, &newest, 0);
    release_tombstone(walk);
    return 0;
}

static int visit_guard(struct garbage_walk *walk, struct error *err)
{
    uint64_t commit_ts;
    if (!read_timestamp(walk, &commit_ts))
        return fail_on_record(walk, err);
    if (commit_ts > walk->safe_ts)
        return keep_record(walk);
    add_candidate(walk,
                  (struct garbage_candidate){SPACE_GUARD, slice_after(store_cursor_key(walk->cursor), 1), commit_ts});
    step_over(walk);
    return 0;
}

static int visit(struct garbage_walk *walk, enum space space, struct error *err)
{
    if (space == SPACE_HISTORY)
        return visit_history(walk, err);
    if (space == SPACE_NEWEST)
        return delete_version(walk, slice_after(store_cursor_key(walk->cursor), 1), true, err);
    if (walk->safe_ts == GARBAGE_ALL)
        return delete_record(walk);
    return space == SPACE_OUTCOME ? visit_outcome(walk, err) : visit_guard(walk, err);
}

/* ---- Pages ---- */

static bool is_full(const struct garbage_page *page)
{
    return page->candidates.len >= PAGE_CANDIDATES_MAX ||
           page->deletes.len + page->arena.reserved_bytes >= PAGE_BYTES_MAX;
}

static int leave_space(struct garbage_walk *walk, struct error *err)
{
    /* After a failed move the rest of a history is unread, and its tombstone must stay. */
    if (store_cursor_status(walk->cursor, err) < 0)
        return -1;
    release_tombstone(walk);
    walk->end = SLICE_NONE;
    walk->is_done = ++walk->spaces_done == ARRAY_LEN(walked_spaces) - (walk->safe_ts != GARBAGE_ALL);
    return 0;
}

int garbage_walk_next(struct garbage_walk *walk, struct error *err)
{
    struct garbage_page *page = &walk->page;
    arena_reset(&page->arena);
    page->deletes.len = 0;
    *page = (struct garbage_page){.deletes = page->deletes, .arena = page->arena};
    size_t read_bytes = 0;
    for (size_t i = 0; i < PAGE_RECORDS_MAX && read_bytes < PAGE_READ_BYTES_MAX && !is_full(page) && !walk->is_done;
         i++) {
        enum space space = walked_spaces[walk->spaces_done];
        if (walk->end.data == NULL) {
            struct key_range stored = layout_range(space, walk->range, &walk->arena);
            walk->end = stored.end;
            walk->is_on_record = store_cursor_seek(walk->cursor, stored.start);
        }
        bool is_in_range = walk->is_on_record && key_before_end(store_cursor_key(walk->cursor), walk->end);
        read_bytes += is_in_range ? store_cursor_value(walk->cursor).len : 0;
        if ((is_in_range ? visit(walk, space, err) : leave_space(walk, err)) < 0)
            return -1;
    }
    return 0;
}
