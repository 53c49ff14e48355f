#include <errno.h>
#include <glib.h>
#include <leveldb/c.h>

#include "common/base/mem.h"
#include "common/io/background.h"
#include "common/io/leveldb_compaction.h"
#include "common/io/leveldb_filter.h"
#include "common/io/leveldb_tuning.h"
#include "common/io/uv_loop.h"

/* Scans and compactions pay for each block, and a table's index stays in memory. */
#define BLOCK_BYTES (16 * KIB)
#define CACHE_BYTES_DEFAULT (8 * MIB)
#define WRITE_BUFFER_BYTES_MIN (4 * MIB)
#define CHECKPOINT_TRIES_MAX 100
#define THREAD_NAME_BYTES 16
/* A lookup in a table that is not open reads its whole filter first. */
#define OPEN_TABLES_MAX 20000
#define TABLE_BYTES_MIN (2 * MIB)
#define TABLE_BYTES_MAX (32 * MIB)

struct level_store {
    struct store store;
    struct io *io;
    char *path;
    leveldb_t *db;
    leveldb_cache_t *cache;
    leveldb_filterpolicy_t *filter;
    leveldb_readoptions_t *read_newest;
    leveldb_writeoptions_t *write_unsynced;
};

struct level_view {
    struct store_view view;
    const leveldb_snapshot_t *snapshot;
    leveldb_readoptions_t *read;
};

struct level_cursor {
    struct store_cursor cursor;
    struct level_store *store;
    leveldb_iterator_t *iterator;
    char *failure;
};

static struct level_store *level_of(struct store *store)
{
    return CONTAINER_OF(store, struct level_store, store);
}

static const struct level_view *view_of(const struct store_view *view)
{
    return CONTAINER_OF(view, struct level_view, view);
}

/* LevelDB takes a NULL key to mean "no bound". */
static const char *chars_of(struct slice bytes)
{
    return bytes.data == NULL ? "" : (const char *)bytes.data;
}

/* The C interface reports failures only as text. */
static int describe_failure(const struct level_store *store, const char *failure, struct error *err)
{
    enum error_code code = ERR_IO;
    if (g_str_has_prefix(failure, "Corruption") || g_str_has_suffix(failure, strerror(MISSING_TABLE_ERRNO)))
        code = ERR_CORRUPT;
    else if (g_str_has_suffix(failure, strerror(ENOSPC)) || g_str_has_suffix(failure, strerror(EDQUOT)))
        code = ERR_DISK_FULL;
    return error_set(err, code, "the store in %s failed: %s", store->path, failure);
}

/* Frees `failure`, which is NULL after a success. */
static int check(const struct level_store *store, char *failure, struct error *err)
{
    if (failure == NULL)
        return 0;
    describe_failure(store, failure, err);
    leveldb_free(failure);
    return -1;
}

static leveldb_readoptions_t *read_options_new(const leveldb_snapshot_t *snapshot, bool fill_cache)
{
    leveldb_readoptions_t *options = leveldb_readoptions_create();
    leveldb_readoptions_set_verify_checksums(options, true);
    leveldb_readoptions_set_fill_cache(options, fill_cache);
    leveldb_readoptions_set_snapshot(options, snapshot);
    return options;
}

static void close_store(struct store *base)
{
    struct level_store *store = level_of(base);
    if (store->db != NULL)
        leveldb_close(store->db);
    leveldb_readoptions_destroy(store->read_newest);
    leveldb_writeoptions_destroy(store->write_unsynced);
    leveldb_filterpolicy_destroy(store->filter);
    leveldb_cache_destroy(store->cache);
    free(store->path);
    free(store);
}

static int list_files(const struct level_store *store, const char *suffix, struct arena *arena,
                      struct folder_names *paths, struct error *err)
{
    struct folder_names names;
    *paths = (struct folder_names){0};
    if (folder_list(store->io, store->path, arena, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.len; i++) {
        if (g_str_has_suffix(names.items[i], suffix))
            VEC_PUSH(arena, paths, arena_printf(arena, "%s/%s", store->path, names.items[i]));
    }
    return 0;
}

static bool have_one_in_common(const struct folder_names *a, const struct folder_names *b)
{
    for (size_t i = 0; i < a->len * b->len; i++) {
        if (strcmp(a->items[i / b->len], b->items[i % b->len]) == 0)
            return true;
    }
    return false;
}

static int open_database(struct level_store *store, const leveldb_options_t *options, struct error *err)
{
    char *failure = NULL;
    /* LevelDB's one thread inherits from whichever first needs it, so an empty compaction starts it here. */
    char own_name[THREAD_NAME_BYTES];
    pthread_getname_np(pthread_self(), own_name, sizeof(own_name));
    pthread_setname_np(pthread_self(), "shoal-compact");
    thread_set_background(true);
    store->db = leveldb_open(options, store->path, &failure);
    if (store->db != NULL)
        leveldb_compact_range(store->db, "", 0, "", 0);
    thread_set_background(false);
    pthread_setname_np(pthread_self(), own_name);
    return check(store, failure, err);
}

/* LevelDB refuses a damaged log, though its logs hold nothing that was checkpointed. So it gets a second try without
 * them. If that fails too, they go back. */
static int open_without_logs(struct level_store *store, const leveldb_options_t *options, struct error *err)
{
    struct arena arena = {0};
    struct folder_names logs;
    int result = list_files(store, ".log", &arena, &logs, err);
    size_t moved = 0;
    while (result == 0 && moved < logs.len) {
        result = file_rename(store->io, logs.items[moved], arena_printf(&arena, "%s.torn", logs.items[moved]), err);
        moved += result == 0;
    }
    if (result == 0)
        result = open_database(store, options, err);
    for (size_t i = 0; i < moved; i++) {
        const char *aside = arena_printf(&arena, "%s.torn", logs.items[i]);
        struct error left;
        if ((result == 0 ? file_remove(store->io, aside, &left) : file_rename(store->io, aside, logs.items[i], &left)) <
            0)
            io_log(store->io, LOG_WARNING, "%s", left.message);
    }
    arena_fini(&arena);
    if (result == 0)
        io_log(store->io, LOG_WARNING, "the store in %s had a torn log, and is back at its last checkpoint",
               store->path);
    return result;
}

/* Without the file CURRENT, LevelDB would start an empty database and delete the tables. */
static int check_is_new(const struct level_store *store, bool *is_new, struct error *err)
{
    struct arena arena = {0};
    struct folder_names tables, pointers;
    bool has_failed = folder_create(store->io, store->path, err) < 0 ||
                      list_files(store, TABLE_SUFFIX, &arena, &tables, err) < 0 ||
                      list_files(store, "CURRENT", &arena, &pointers, err) < 0;
    arena_fini(&arena);
    if (has_failed)
        return -1;
    *is_new = pointers.len == 0;
    if (*is_new && tables.len > 0)
        return error_set(err, ERR_CORRUPT, "the store in %s has lost its file CURRENT", store->path);
    return 0;
}

static int open_store(struct io *io, const char *path, const struct store_options *sizes, struct store **opened,
                      struct error *err)
{
    leveldb_tune();
    struct level_store *store = MEM_NEW(struct level_store);
    *store = (struct level_store){
        .store = {&leveldb_backend},
        .io = io,
        .path = mem_strdup(path),
        .cache =
            leveldb_cache_create_lru(sizes->block_cache_bytes != 0 ? sizes->block_cache_bytes : CACHE_BYTES_DEFAULT),
        .filter = leveldb_filter_new(),
        .read_newest = read_options_new(NULL, false),
        .write_unsynced = leveldb_writeoptions_create(),
    };
    bool is_new;
    if (check_is_new(store, &is_new, err) < 0) {
        close_store(&store->store);
        return -1;
    }
    /* A flush of the buffer in front has to fit whole, or it would make two tables. */
    size_t buffer_bytes = MAX(sizes->buffer_bytes + sizes->buffer_bytes / 2, WRITE_BUFFER_BYTES_MIN);

    leveldb_options_t *options = leveldb_options_create();
    leveldb_options_set_compression(options, leveldb_no_compression);
    leveldb_options_set_block_size(options, BLOCK_BYTES);
    leveldb_options_set_create_if_missing(options, is_new);
    leveldb_options_set_paranoid_checks(options, true);
    leveldb_options_set_max_open_files(options, OPEN_TABLES_MAX);
    leveldb_options_set_cache(options, store->cache);
    leveldb_options_set_filter_policy(options, store->filter);
    leveldb_options_set_write_buffer_size(options, buffer_bytes);
    leveldb_set_table_size(options, CLAMP(buffer_bytes / 2, TABLE_BYTES_MIN, TABLE_BYTES_MAX));
    int result = open_database(store, options, err);
    if (result < 0 && err->code == ERR_CORRUPT)
        result = open_without_logs(store, options, err);
    leveldb_options_destroy(options);
    if (result < 0) {
        close_store(&store->store);
        return -1;
    }
    *opened = &store->store;
    return 0;
}

static int write_batch(struct store *base, struct slice batch, struct error *err)
{
    struct level_store *store = level_of(base);
    leveldb_writebatch_t *changes = leveldb_writebatch_create();
    struct reader reader = reader_of(batch);
    for (struct slice key, value; store_batch_next(&reader, &key, &value);) {
        if (value.data == NULL)
            leveldb_writebatch_delete(changes, chars_of(key), key.len);
        else
            leveldb_writebatch_put(changes, chars_of(key), key.len, chars_of(value), value.len);
    }
    char *failure = NULL;
    leveldb_drop_file_writes(true); /* only a checkpoint makes anything durable, so LevelDB's log stays empty */
    if (!reader.failed)
        leveldb_write(store->db, store->write_unsynced, changes, &failure);
    leveldb_drop_file_writes(false);
    leveldb_writebatch_destroy(changes);
    return reader.failed ? store_batch_error(err) : check(store, failure, err);
}

/* An empty write brings out a failure of the background thread. */
static int check_background(struct store *base, struct error *err)
{
    return write_batch(base, SLICE_NONE, err);
}

/* LevelDB never syncs a log that it has switched away from, so a synced write would not be enough. Compacting an empty
 * range moves the write buffer into a synced table. But it reports no failure, and it is dropped if a concurrent write
 * takes it into its group. The proof that it has happened is that LevelDB has deleted the log, which it does only once
 * the table, the manifest and the folder are synced. */
static int checkpoint(struct store *base, struct error *err)
{
    struct level_store *store = level_of(base);
    struct arena arena = {0};
    struct folder_names before;
    int result = list_files(store, ".log", &arena, &before, err) < 0 ? -1 : 1;
    for (size_t tries = 0; result > 0 && tries < CHECKPOINT_TRIES_MAX; tries++) {
        leveldb_compact_range(store->db, "", 0, "", 0);
        struct folder_names after;
        if (check_background(base, err) < 0 || list_files(store, ".log", &arena, &after, err) < 0)
            result = -1;
        else
            result = have_one_in_common(&before, &after);
    }
    arena_fini(&arena);
    return result > 0 ? error_set(err, ERR_IO, "the store in %s cannot replace its log", store->path) : result;
}

static int compact(struct store *base, struct key_range range, struct error *err)
{
    leveldb_compact_range(level_of(base)->db, chars_of(range.start), range.start.len,
                          range.end.len == 0 ? NULL : chars_of(range.end), range.end.len);
    return check_background(base, err);
}

static struct store_view *view_new(struct store *base)
{
    struct level_view *view = MEM_NEW(struct level_view);
    view->view.store = base;
    view->snapshot = leveldb_create_snapshot(level_of(base)->db);
    view->read = read_options_new(view->snapshot, true);
    return &view->view;
}

static void view_free(struct store_view *base)
{
    struct level_view *view = CONTAINER_OF(base, struct level_view, view);
    leveldb_readoptions_destroy(view->read);
    leveldb_release_snapshot(level_of(base->store)->db, view->snapshot);
    free(view);
}

static int get(struct store *base, const struct store_view *view, struct slice key, struct arena *arena,
               struct slice *value, struct error *err)
{
    struct level_store *store = level_of(base);
    char *failure = NULL;
    size_t len;
    char *found = leveldb_get(store->db, view != NULL ? view_of(view)->read : store->read_newest, chars_of(key),
                              key.len, &len, &failure);
    *value = found == NULL ? SLICE_NONE : arena_copy(arena, slice_of(found, len));
    leveldb_free(found);
    return check(store, failure, err);
}

static int try_get(struct store *base, struct slice key, struct arena *arena, struct slice *value, struct error *err)
{
    leveldb_avoid_disk();
    int result = get(base, NULL, key, arena, value, err);
    if (leveldb_allow_disk() && result < 0)
        err->code = ERR_WOULD_BLOCK;
    return result;
}

static struct store_cursor *cursor_new(struct store *base, const struct store_view *view, bool fill_cache)
{
    struct level_cursor *cursor = MEM_NEW(struct level_cursor);
    cursor->cursor.backend = &leveldb_backend;
    cursor->store = level_of(base);
    leveldb_readoptions_t *options = read_options_new(view != NULL ? view_of(view)->snapshot : NULL, fill_cache);
    cursor->iterator = leveldb_create_iterator(cursor->store->db, options);
    leveldb_readoptions_destroy(options);
    return &cursor->cursor;
}

static void cursor_free(struct store_cursor *base)
{
    struct level_cursor *cursor = CONTAINER_OF(base, struct level_cursor, cursor);
    leveldb_iter_destroy(cursor->iterator);
    leveldb_free(cursor->failure);
    free(cursor);
}

static void seek_before(leveldb_iterator_t *iterator, struct slice key)
{
    if (key.len > 0)
        leveldb_iter_seek(iterator, chars_of(key), key.len);
    if (key.len > 0 && leveldb_iter_valid(iterator))
        leveldb_iter_prev(iterator);
    else
        leveldb_iter_seek_to_last(iterator);
}

static bool cursor_move(struct store_cursor *base, enum cursor_move move, struct slice key)
{
    struct level_cursor *cursor = CONTAINER_OF(base, struct level_cursor, cursor);
    leveldb_iterator_t *iterator = cursor->iterator;
    switch (move) {
    case CURSOR_SEEK:
        leveldb_iter_seek(iterator, chars_of(key), key.len);
        break;
    case CURSOR_SEEK_BEFORE:
        seek_before(iterator, key);
        break;
    case CURSOR_NEXT:
        leveldb_iter_next(iterator);
        break;
    case CURSOR_PREV:
        leveldb_iter_prev(iterator);
        break;
    }
    /* LevelDB steps over a damaged block and stays valid, so every move must ask. It remembers the failure. */
    if (!base->checks_late)
        leveldb_iter_get_error(iterator, &cursor->failure);
    if (cursor->failure != NULL || !leveldb_iter_valid(iterator))
        return false;
    base->key.data = (const uint8_t *)leveldb_iter_key(iterator, &base->key.len);
    base->value.data = (const uint8_t *)leveldb_iter_value(iterator, &base->value.len);
    return true;
}

static int cursor_status(struct store_cursor *base, struct error *err)
{
    struct level_cursor *cursor = CONTAINER_OF(base, struct level_cursor, cursor);
    leveldb_iter_get_error(cursor->iterator, &cursor->failure);
    return cursor->failure == NULL ? 0 : describe_failure(cursor->store, cursor->failure, err);
}

const struct store_backend leveldb_backend = {
    .open = open_store,
    .close = close_store,
    .write = write_batch,
    .checkpoint = checkpoint,
    .compact = compact,
    .view_new = view_new,
    .view_free = view_free,
    .get = get,
    .try_get = try_get,
    .cursor_new = cursor_new,
    .cursor_free = cursor_free,
    .cursor_move = cursor_move,
    .cursor_status = cursor_status,
};
