#include "kvnode/engine/measure.h"

/* Candidates for the middle are this share of the bytes so far apart, so there are few of them at any size. */
#define SAMPLE_SPACING_DIVISOR 32

struct sample {
    struct slice key;
    uint64_t bytes_before;
};

struct samples VEC_OF(struct sample);

struct walk {
    struct store_cursor *newest;
    struct store_cursor *history;
    bool has_history; /* `history` is on a record */
    struct buf history_prefix;
    struct range_size size;
};

static int add_version(struct walk *walk, struct slice key, struct store_cursor *cursor, struct error *err)
{
    struct version version;
    if (!version_decode(store_cursor_value(cursor), &version))
        return engine_corrupt(store_cursor_key(cursor), err);
    walk->size.bytes += version_bytes(key, &version);
    walk->size.keys += cursor == walk->newest && version.value.data != NULL;
    return 0;
}

/* Both spaces are in key order, and by L2 only a key with a newest version has a history. */
static int add_key(struct walk *walk, struct slice key, struct error *err)
{
    struct slice prefix = layout_key(SPACE_HISTORY, key, &walk->history_prefix);
    while (walk->has_history && slice_has_prefix(store_cursor_key(walk->history), prefix)) {
        if (add_version(walk, key, walk->history, err) < 0)
            return -1;
        walk->has_history = store_cursor_next(walk->history);
    }
    return add_version(walk, key, walk->newest, err);
}

static int walk_range(struct walk *walk, struct key_range range, struct arena *arena, struct samples *samples,
                      struct error *err)
{
    struct key_range stored = layout_range(SPACE_NEWEST, range, arena);
    walk->has_history = store_cursor_seek(walk->history, layout_range(SPACE_HISTORY, range, arena).start);
    uint64_t next_sample_bytes = 1;
    for (bool more = store_cursor_seek(walk->newest, stored.start);
         more && key_before_end(store_cursor_key(walk->newest), stored.end); more = store_cursor_next(walk->newest)) {
        struct slice key = slice_after(store_cursor_key(walk->newest), 1);
        if (walk->size.bytes >= next_sample_bytes) {
            VEC_PUSH(arena, samples, (struct sample){arena_copy(arena, key), walk->size.bytes});
            next_sample_bytes = walk->size.bytes + walk->size.bytes / SAMPLE_SPACING_DIVISOR;
        }
        if (add_key(walk, key, err) < 0)
            return -1;
    }
    return store_cursor_status(walk->newest, err) < 0 ? -1 : store_cursor_status(walk->history, err);
}

static struct slice nearest_to_half(const struct samples *samples, uint64_t total_bytes)
{
    struct slice best = SLICE_NONE;
    uint64_t best_smaller_part = 0;
    for (size_t i = 0; i < samples->len; i++) {
        uint64_t before = samples->items[i].bytes_before;
        uint64_t smaller_part = MIN(before, total_bytes - before);
        if (smaller_part > best_smaller_part) {
            best = samples->items[i].key;
            best_smaller_part = smaller_part;
        }
    }
    return best;
}

int measure_range(struct store *store, const struct store_view *view, struct key_range range, struct arena *arena,
                  struct range_size *size, struct slice *middle, struct error *err)
{
    struct walk walk = {.newest = store_cursor_new(store, view, false),
                        .history = store_cursor_new(store, view, false)};
    struct samples samples = {0};
    int result = walk_range(&walk, range, arena, &samples, err);
    *size = walk.size;
    *middle = nearest_to_half(&samples, walk.size.bytes);
    store_cursor_free(walk.newest);
    store_cursor_free(walk.history);
    buf_fini(&walk.history_prefix);
    return result;
}
