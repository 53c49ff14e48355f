#include "kvnode/engine/engine.h"

#define SHOWN_KEY_BYTES_MAX ((size_t)64)
#define WALK_STEPS_PER_KEY 12
#define WALK_STEPS_AT_FIRST 64
#define WALK_PAUSE_KEYS 256

void engine_fini(struct engine *engine)
{
    buf_fini(&engine->key);
    buf_fini(&engine->record);
}

int engine_corrupt(struct slice store_key, struct error *err)
{
    struct buf hex = {0};
    buf_put_hex(&hex, slice_of(store_key.data, MIN(store_key.len, SHOWN_KEY_BYTES_MAX)));
    error_format(err, ERR_CORRUPT, "The store's record at key %s is malformed or missing", buf_string(&hex));
    buf_fini(&hex);
    return -1;
}

/* The version under the cursor, if it is in the history of the key that `engine->key` was last sought with. */
static int history_at(struct engine *engine, struct store_cursor *cursor, bool is_on_key, struct version *version,
                      struct error *err)
{
    *version = (struct version){0};
    if (!is_on_key)
        return store_cursor_status(cursor, err);
    if (!slice_has_prefix(store_cursor_key(cursor), slice_of(engine->key.data, engine->key.len - sizeof(uint64_t))))
        return 0;
    return version_decode(store_cursor_value(cursor), version) ? 0 : engine_corrupt(store_cursor_key(cursor), err);
}

int engine_old_version(struct engine *engine, struct store_cursor *cursor, struct slice key, uint64_t read_ts,
                       struct version *version, struct error *err)
{
    bool is_on_key = store_cursor_seek(cursor, layout_history_key(key, read_ts, &engine->key));
    return history_at(engine, cursor, is_on_key, version, err);
}

void engine_begin_walk(struct engine *engine)
{
    engine->walk = (struct engine_walk){.cursor = store_cursor_new(engine->store, NULL, true)};
}

void engine_end_walk(struct engine *engine)
{
    if (engine->walk.cursor != NULL)
        store_cursor_free(engine->walk.cursor);
    engine->walk.cursor = NULL;
}

/* Moves to the first record from `store_key` on, or returns false where the keys lie too far apart. */
static bool walk_to(struct engine_walk *walk, struct slice store_key)
{
    if (walk->lookups_left > 0) {
        walk->lookups_left--;
        return false;
    }
    if (!walk->is_placed) {
        walk->is_on_key = store_cursor_seek(walk->cursor, store_key);
        walk->is_placed = true;
        walk->steps_left = WALK_STEPS_AT_FIRST;
    }
    walk->steps_left += WALK_STEPS_PER_KEY;
    while (walk->is_on_key && slice_compare(store_cursor_key(walk->cursor), store_key) < 0) {
        if (walk->steps_left-- == 0) {
            walk->is_placed = false;
            walk->lookups_left = WALK_PAUSE_KEYS;
            return false;
        }
        walk->is_on_key = store_cursor_next(walk->cursor);
    }
    return true;
}

static int get_record(const struct engine *engine, struct slice store_key, struct arena *arena, struct slice *record,
                      struct error *err)
{
    return engine->avoids_disk ? store_try_get(engine->store, store_key, arena, record, err)
                               : store_get(engine->store, NULL, store_key, arena, record, err);
}

static void touch_newest(struct engine *engine, const struct slice *keys, size_t count)
{
    struct arena arena = {0};
    struct slice record;
    struct error err;
    for (size_t i = 0; i < count; i++) {
        arena_reset(&arena);
        if (get_record(engine, layout_key(SPACE_NEWEST, keys[i], &engine->key), &arena, &record, &err) < 0 &&
            err.code != ERR_WOULD_BLOCK)
            break;
    }
    arena_fini(&arena);
}

/* The first pass sets the disk to work on all the keys at once. */
void engine_preload(struct store *store, const struct slice *keys, size_t count)
{
    struct engine engine = {store, .avoids_disk = true};
    touch_newest(&engine, keys, count > 1 ? count : 0);
    engine.avoids_disk = false;
    touch_newest(&engine, keys, count);
    engine_fini(&engine);
}

static int find_record(struct engine *engine, struct slice store_key, struct arena *arena, struct slice *record,
                       struct error *err)
{
    struct engine_walk *walk = &engine->walk;
    if (LIKELY(walk->cursor == NULL) || !walk_to(walk, store_key))
        return get_record(engine, store_key, arena, record, err);
    *record = SLICE_NONE;
    if (!walk->is_on_key)
        return store_cursor_status(walk->cursor, err);
    if (slice_equal(store_cursor_key(walk->cursor), store_key))
        *record = arena_copy(arena, store_cursor_value(walk->cursor));
    return 0;
}

int engine_version(struct engine *engine, struct slice key, uint64_t read_ts, struct arena *arena,
                   struct version *version, struct error *err)
{
    struct slice store_key = layout_key(SPACE_NEWEST, key, &engine->key);
    struct slice record;
    *version = (struct version){0};
    if (find_record(engine, store_key, arena, &record, err) < 0)
        return -1;
    if (record.data != NULL && !version_decode(record, version))
        return engine_corrupt(store_key, err);
    if (LIKELY(version->commit_ts <= read_ts))
        return 0;

    /* No view is needed: by L2, whatever is written between the two reads is too new to matter. */
    return engine_overwritten_version(engine, key, read_ts, arena, version, err);
}

int engine_overwritten_version(struct engine *engine, struct slice key, uint64_t read_ts, struct arena *arena,
                               struct version *version, struct error *err)
{
    struct store_cursor *cursor = store_cursor_new(engine->store, NULL, true);
    int result = engine_old_version(engine, cursor, key, read_ts, version, err);
    if (result == 0 && version->value.data != NULL)
        version->value = arena_copy(arena, version->value);
    store_cursor_free(cursor);
    return result;
}

/* Returns 1 if the record exists, 0 if not, or -1. */
static int get_timestamp(struct engine *engine, struct slice store_key, struct arena *arena, uint64_t *ts,
                         struct error *err)
{
    struct slice record;
    *ts = 0;
    if (store_get(engine->store, NULL, store_key, arena, &record, err) < 0)
        return -1;
    if (record.data == NULL)
        return 0;
    if (record.len != sizeof(*ts))
        return engine_corrupt(store_key, err);
    *ts = load_le(record.data, sizeof(*ts));
    return 1;
}

int engine_guard(struct engine *engine, struct slice key, struct arena *arena, uint64_t *commit_ts, struct error *err)
{
    return get_timestamp(engine, layout_key(SPACE_GUARD, key, &engine->key), arena, commit_ts, err) < 0 ? -1 : 0;
}

int engine_has_guards(struct engine *engine, struct key_range range, bool *has_guards, struct error *err)
{
    struct arena arena = {0};
    struct key_range stored = layout_range(SPACE_GUARD, range, &arena);
    struct store_cursor *cursor = store_cursor_new(engine->store, NULL, false);
    *has_guards = store_cursor_seek(cursor, stored.start) && key_before_end(store_cursor_key(cursor), stored.end);
    int result = store_cursor_status(cursor, err);
    store_cursor_free(cursor);
    arena_fini(&arena);
    return result;
}

int engine_outcome(struct engine *engine, struct slice key, uint64_t start_ts, struct arena *arena, struct fate *fate,
                   struct error *err)
{
    int found = get_timestamp(engine, layout_outcome_key(key, start_ts, &engine->key), arena, &fate->commit_ts, err);
    if (found < 0)
        return -1;
    fate->kind = found == 0 ? FATE_UNKNOWN : fate->commit_ts != 0 ? FATE_COMMITTED : FATE_ROLLED_BACK;
    return 0;
}

/* Walks the history from its newest version to the transaction's own, or to the first one before its start. */
static int find_in_history(struct engine *engine, struct slice key, uint64_t start_ts, struct version *version,
                           struct error *err)
{
    struct store_cursor *cursor = store_cursor_new(engine->store, NULL, true);
    int result = engine_old_version(engine, cursor, key, UINT64_MAX, version, err);
    while (result == 0 && version->commit_ts > start_ts && version->start_ts != start_ts)
        result = history_at(engine, cursor, store_cursor_next(cursor), version, err);
    store_cursor_free(cursor);
    version->value = SLICE_NONE;
    return result;
}

int engine_fate(struct engine *engine, struct slice key, uint64_t start_ts, struct arena *arena, struct fate *fate,
                struct error *err)
{
    if (engine_outcome(engine, key, start_ts, arena, fate, err) < 0)
        return -1;
    if (fate->kind != FATE_UNKNOWN)
        return 0;
    struct version version;
    if (engine_version(engine, key, UINT64_MAX, arena, &version, err) < 0)
        return -1;
    if (version.commit_ts > start_ts && version.start_ts != start_ts &&
        find_in_history(engine, key, start_ts, &version, err) < 0)
        return -1;
    if (version.start_ts == start_ts && !version_is_staged(&version))
        *fate = (struct fate){FATE_COMMITTED, version.commit_ts};
    return 0;
}

int engine_lock(struct engine *engine, struct slice key, struct arena *arena, struct stored_lock *lock,
                struct error *err)
{
    struct slice store_key = layout_key(SPACE_LOCK, key, &engine->key);
    struct slice record;
    if (store_get(engine->store, NULL, store_key, arena, &record, err) < 0)
        return -1;
    return stored_lock_decode(record, lock) ? 0 : engine_corrupt(store_key, err);
}

int engine_each_lock(struct engine *engine, struct key_range range,
                     void (*visit)(void *owner, struct slice key, const struct stored_lock *lock), void *owner,
                     struct error *err)
{
    struct arena arena = {0};
    struct buf key = {0};
    struct key_range stored = layout_range(SPACE_LOCK, range, &arena);
    struct store_cursor *cursor = store_cursor_new(engine->store, NULL, false);
    int result = 0;
    for (bool more = store_cursor_seek(cursor, stored.start);
         more && key_before_end(store_cursor_key(cursor), stored.end); more = store_cursor_next(cursor)) {
        struct reader store_key = reader_of(store_cursor_key(cursor));
        layout_unseal(&store_key, &key);
        bool is_stop = store_key.rest.len > 0;
        if (is_stop)
            continue;
        struct stored_lock lock;
        if (store_key.failed || !stored_lock_decode(store_cursor_value(cursor), &lock)) {
            result = engine_corrupt(store_cursor_key(cursor), err);
            break;
        }
        visit(owner, buf_slice(&key), &lock);
    }
    if (result == 0)
        result = store_cursor_status(cursor, err);
    store_cursor_free(cursor);
    buf_fini(&key);
    arena_fini(&arena);
    return result;
}

static void put_version(struct engine *engine, struct slice store_key, const struct version *version, struct buf *batch)
{
    engine->record.len = 0;
    version_encode(version, &engine->record);
    store_batch_put(batch, store_key, buf_slice(&engine->record));
}

static void put_timestamp(struct slice store_key, uint64_t ts, struct buf *batch)
{
    uint8_t record[sizeof(ts)];
    store_le(record, ts, sizeof(ts));
    store_batch_put(batch, store_key, slice_of(record, sizeof(record)));
}

void engine_put_version(struct engine *engine, struct slice key, const struct version *version,
                        const struct version *replaced, struct buf *batch)
{
    ASSERT(version->commit_ts > replaced->commit_ts); /* L2 */
    if (replaced->commit_ts != 0)
        put_version(engine, layout_history_key(key, replaced->commit_ts, &engine->key), replaced, batch);
    engine_put_newest(engine, key, version, replaced->commit_ts != 0, batch);
}

void engine_put_newest(struct engine *engine, struct slice key, const struct version *version, bool has_history,
                       struct buf *batch)
{
    if (!has_history && version->value.data == NULL) /* L4 */
        put_timestamp(layout_outcome_key(key, version->start_ts, &engine->key), version->commit_ts, batch);
    put_version(engine, layout_key(SPACE_NEWEST, key, &engine->key), version, batch);
}

void engine_restore_version(struct engine *engine, struct slice key, const struct version *base, struct buf *batch)
{
    if (base->commit_ts == 0) {
        store_batch_delete(batch, layout_key(SPACE_NEWEST, key, &engine->key));
        return;
    }
    store_batch_delete(batch, layout_history_key(key, base->commit_ts, &engine->key));
    /* A sweep may be deleting the rest of the history. */
    engine_put_newest(engine, key, base, false, batch);
}

void engine_put_guard(struct engine *engine, struct slice key, uint64_t commit_ts, struct buf *batch)
{
    put_timestamp(layout_key(SPACE_GUARD, key, &engine->key), commit_ts, batch);
}

void engine_put_outcome(struct engine *engine, struct slice key, uint64_t start_ts, uint64_t commit_ts,
                        struct buf *batch)
{
    put_timestamp(layout_outcome_key(key, start_ts, &engine->key), commit_ts, batch);
}

void engine_put_lock(struct engine *engine, struct slice key, const struct stored_lock *lock, struct buf *batch)
{
    engine->record.len = 0;
    stored_lock_encode(lock, &engine->record);
    store_batch_put(batch, layout_key(SPACE_LOCK, key, &engine->key), buf_slice(&engine->record));
}

void engine_delete_lock(struct engine *engine, struct slice key, struct buf *batch)
{
    store_batch_delete(batch, layout_key(SPACE_LOCK, key, &engine->key));
}

void engine_delete_stop(struct engine *engine, struct slice region_start, struct buf *batch)
{
    store_batch_delete(batch, layout_stop_key(region_start, &engine->key));
}

void engine_put_stop(struct engine *engine, struct slice region_start, struct buf *batch)
{
    store_batch_put(batch, layout_stop_key(region_start, &engine->key), SLICE_LITERAL(""));
}
