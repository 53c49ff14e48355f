/* Files, folders, the store, and the data folder on top of them. */
#include <glib.h>

#include "common/io/store.h"
#include "common/node/data_folder.h"
#include "tests/unit/io/rig.h"

static struct slice load(struct rig *rig, const char *path)
{
    struct buf contents = {0};
    RIG_OK(rig, file_load(rig->io, path, &contents, &rig->err));
    struct slice copy = arena_copy(&rig->arena, buf_slice(&contents));
    buf_fini(&contents);
    return copy;
}

RIG_TEST(files_are_read_and_written_at_offsets)
{
    const char *path = rig_path(rig, "file");
    struct file *file;
    RIG_FAILS(rig, file_open(rig->io, path, FILE_UPDATE, &file, &rig->err), ERR_FILE_NOT_FOUND);
    ck_assert_ptr_nonnull(strstr(rig->err.message, path));
    RIG_OK(rig, file_open(rig->io, path, FILE_CREATE, &file, &rig->err));
    RIG_OK(rig, file_write(file, 4094, SLICE_LITERAL("across"), &rig->err));
    RIG_OK(rig, file_sync(file, &rig->err));
    struct buf out = {0};
    RIG_OK(rig, file_read(file, 4092, SIZE_MAX / 4, &out, &rig->err));
    RIG_OK(rig, file_read(file, 9000, 1, &out, &rig->err));
    ck_assert_slice_eq(buf_slice(&out), SLICE_LITERAL("\0\0across"));
    buf_fini(&out);
    file_close(file);
    ck_assert_uint_eq(load(rig, path).len, 4100);
    RIG_OK(rig, file_open(rig->io, path, FILE_CREATE, &file, &rig->err));
    file_close(file);
    ck_assert_uint_eq(load(rig, path).len, 0);
}

RIG_TEST(folders_list_what_is_directly_in_them)
{
    RIG_FAILS(rig, file_replace(rig->io, rig_path(rig, "a/x"), SLICE_NONE, &rig->err), ERR_FILE_NOT_FOUND);
    RIG_OK(rig, folder_create(rig->io, rig_path(rig, "a/m/deep/"), &rig->err));
    RIG_OK(rig, folder_create(rig->io, rig_path(rig, "a"), &rig->err));
    RIG_OK(rig, file_replace(rig->io, rig_path(rig, "a/z"), SLICE_LITERAL("old"), &rig->err));
    RIG_OK(rig, file_replace(rig->io, rig_path(rig, "a/z"), SLICE_LITERAL("new"), &rig->err));
    RIG_OK(rig, file_replace(rig->io, rig_path(rig, "a/gone"), SLICE_NONE, &rig->err));
    RIG_OK(rig, file_rename(rig->io, rig_path(rig, "a/z"), rig_path(rig, "a/b"), &rig->err));
    RIG_OK(rig, file_remove(rig->io, rig_path(rig, "a/gone"), &rig->err));
    RIG_FAILS(rig, file_remove(rig->io, rig_path(rig, "a/gone"), &rig->err), ERR_FILE_NOT_FOUND);
    RIG_FAILS(rig, folder_create(rig->io, rig_path(rig, "a/b"), &rig->err), ERR_IO);
    struct folder_names names;
    RIG_OK(rig, folder_list(rig->io, rig_path(rig, "a"), &rig->arena, &names, &rig->err));
    ck_assert_uint_eq(names.len, 2);
    ck_assert_str_eq(names.items[0], "b");
    ck_assert_str_eq(names.items[1], "m");
    ck_assert_slice_eq(load(rig, rig_path(rig, "a/b")), SLICE_LITERAL("new"));
}

static struct store *open_store(struct rig *rig)
{
    struct store *store;
    RIG_OK(rig, store_open(rig->io, rig_path(rig, "store"), &(struct store_options){0}, &store, &rig->err));
    return store;
}

static void write_and_free(struct rig *rig, struct store *store, struct buf *batch)
{
    RIG_OK(rig, store_write(store, buf_slice(batch), &rig->err));
    buf_fini(batch);
}

static struct slice get(struct rig *rig, struct store *store, const struct store_view *view, const char *key)
{
    struct slice value;
    RIG_OK(rig, store_get(store, view, slice_of_string(key), &rig->arena, &value, &rig->err));
    return value;
}

RIG_TEST(a_store_keeps_values_and_views)
{
    struct store *store = open_store(rig);
    struct buf batch = {0};
    store_batch_put(&batch, SLICE_LITERAL("a"), SLICE_LITERAL("1"));
    store_batch_put(&batch, SLICE_LITERAL("empty"), SLICE_NONE);
    write_and_free(rig, store, &batch);
    struct store_view *view = store_view_new(store);
    store_batch_delete(&batch, SLICE_LITERAL("a"));
    store_batch_put(&batch, SLICE_LITERAL("b"), SLICE_LITERAL("2"));
    RIG_FAILS(rig, store_write(store, slice_of(batch.data, batch.len - 1), &rig->err), ERR_CORRUPT);
    ck_assert_slice_eq(get(rig, store, NULL, "a"), SLICE_LITERAL("1"));
    write_and_free(rig, store, &batch);
    ck_assert_slice_eq(get(rig, store, view, "a"), SLICE_LITERAL("1"));
    ck_assert_ptr_null(get(rig, store, view, "b").data);
    store_view_free(view);
    RIG_OK(rig, store_checkpoint(store, &rig->err));
    store_close(store);

    store = open_store(rig);
    ck_assert_ptr_null(get(rig, store, NULL, "a").data);
    ck_assert_ptr_nonnull(get(rig, store, NULL, "empty").data);
    ck_assert_slice_eq(get(rig, store, NULL, "b"), SLICE_LITERAL("2"));
    store_close(store);
}

#define KEY_COUNT 3000

static struct slice key_of(struct rig *rig, size_t number)
{
    return slice_of_string(arena_printf(&rig->arena, "key%05zu", number));
}

/* Leaves the even keys. */
static struct store *open_filled_store(struct rig *rig)
{
    struct store *store = open_store(rig);
    struct buf batch = {0};
    for (size_t i = 0; i < KEY_COUNT; i++)
        store_batch_put(&batch, key_of(rig, i), key_of(rig, i));
    for (size_t i = 1; i < KEY_COUNT; i += 2)
        store_batch_delete(&batch, key_of(rig, i));
    write_and_free(rig, store, &batch);
    RIG_OK(rig, store_checkpoint(store, &rig->err));
    return store;
}

RIG_TEST(cursors_move_both_ways)
{
    struct store *store = open_filled_store(rig);
    struct store_cursor *cursor = store_cursor_new(store, NULL, true);
    size_t number = 0;
    for (bool more = store_cursor_seek(cursor, SLICE_NONE); more; more = store_cursor_next(cursor), number += 2)
        ck_assert_slice_eq(store_cursor_value(cursor), key_of(rig, number));
    ck_assert_uint_eq(number, KEY_COUNT);
    for (bool more = store_cursor_seek_before(cursor, SLICE_NONE); more; more = store_cursor_prev(cursor))
        ck_assert_slice_eq(store_cursor_key(cursor), key_of(rig, number -= 2));
    ck_assert_uint_eq(number, 0);
    ck_assert(store_cursor_seek(cursor, key_of(rig, 7)));
    ck_assert_slice_eq(store_cursor_key(cursor), key_of(rig, 8));
    ck_assert(store_cursor_seek_before(cursor, key_of(rig, 8)));
    ck_assert_slice_eq(store_cursor_key(cursor), key_of(rig, 6));
    ck_assert(store_cursor_seek_before(cursor, SLICE_LITERAL("z")));
    ck_assert(!store_cursor_seek_before(cursor, key_of(rig, 0)));
    RIG_OK(rig, store_cursor_status(cursor, &rig->err));
    store_cursor_free(cursor);
    store_close(store);
}

static void damage_files(struct rig *rig, const char *pattern, uint64_t offset)
{
    struct folder_names names;
    RIG_OK(rig, folder_list(rig->io, rig_path(rig, "store"), &rig->arena, &names, &rig->err));
    for (size_t i = 0; i < names.len; i++) {
        if (!g_pattern_match_simple(pattern, names.items[i]))
            continue;
        struct file *file;
        const char *path = rig_path(rig, arena_printf(&rig->arena, "store/%s", names.items[i]));
        RIG_OK(rig, file_open(rig->io, path, FILE_UPDATE, &file, &rig->err));
        RIG_OK(rig, file_write(file, offset, SLICE_LITERAL("damage"), &rig->err));
        file_close(file);
    }
}

static void close_with_unsynced_write(struct rig *rig, struct store *store)
{
    struct buf batch = {0};
    store_batch_put(&batch, SLICE_LITERAL("late"), SLICE_LITERAL("after the checkpoint"));
    write_and_free(rig, store, &batch);
    store_close(store);
}

RIG_TEST(a_torn_log_costs_only_what_came_after_the_checkpoint)
{
    close_with_unsynced_write(rig, open_filled_store(rig));
    damage_files(rig, "*.log", 0);
    damage_files(rig, "*.log", 64 * KIB); /* so that it is more than a record cut short */
    struct store *store = open_store(rig);
    ck_assert_ptr_null(get(rig, store, NULL, "late").data);
    ck_assert_slice_eq(get(rig, store, NULL, "key02998"), key_of(rig, 2998));
    store_close(store);
}

RIG_TEST(a_damaged_manifest_is_refused_and_nothing_is_removed)
{
    close_with_unsynced_write(rig, open_filled_store(rig));
    damage_files(rig, "MANIFEST-*", 20);
    struct store *store;
    RIG_FAILS(rig, store_open(rig->io, rig_path(rig, "store"), &(struct store_options){0}, &store, &rig->err),
              ERR_CORRUPT);
    struct folder_names names;
    RIG_OK(rig, folder_list(rig->io, rig_path(rig, "store"), &rig->arena, &names, &rig->err));
    size_t data_files = 0;
    for (size_t i = 0; i < names.len; i++)
        data_files += g_str_has_suffix(names.items[i], ".log") || g_str_has_suffix(names.items[i], ".ldb");
    ck_assert_uint_eq(data_files, 2);
}

static const char *only_table(struct rig *rig)
{
    struct folder_names names;
    RIG_OK(rig, folder_list(rig->io, rig_path(rig, "store"), &rig->arena, &names, &rig->err));
    const char *found = NULL;
    for (size_t i = 0; i < names.len; i++) {
        if (!g_str_has_suffix(names.items[i], ".ldb"))
            continue;
        ck_assert_ptr_null(found);
        found = rig_path(rig, arena_printf(&rig->arena, "store/%s", names.items[i]));
    }
    ck_assert_ptr_nonnull(found);
    return found;
}

RIG_TEST(a_store_that_has_lost_the_name_of_its_manifest_keeps_its_tables)
{
    store_close(open_filled_store(rig));
    const char *table = only_table(rig);
    RIG_OK(rig, file_remove(rig->io, rig_path(rig, "store/CURRENT"), &rig->err));
    struct store *store;
    RIG_FAILS(rig, store_open(rig->io, rig_path(rig, "store"), &(struct store_options){0}, &store, &rig->err),
              ERR_CORRUPT);
    ck_assert_str_eq(only_table(rig), table);
}

RIG_TEST(a_table_that_vanishes_is_damage_and_not_an_absent_key)
{
    store_close(open_filled_store(rig));
    struct store *store = open_store(rig);
    RIG_OK(rig, file_remove(rig->io, only_table(rig), &rig->err));
    struct slice value;
    RIG_FAILS(rig, store_get(store, NULL, key_of(rig, 2), &rig->arena, &value, &rig->err), ERR_CORRUPT);
    store_close(store);
}

RIG_TEST(a_compaction_reports_the_damage_that_it_meets)
{
    store_close(open_filled_store(rig));
    damage_files(rig, "*.ldb", 8000);
    struct store *store = open_store(rig);
    RIG_FAILS(rig, store_compact(store, (struct key_range){0}, &rig->err), ERR_CORRUPT);
    store_close(store);
}

RIG_TEST(a_cursor_stops_at_a_damaged_block)
{
    store_close(open_filled_store(rig));
    damage_files(rig, "*.ldb", 8000);
    struct store *store = open_store(rig);
    struct store_cursor *cursor = store_cursor_new(store, NULL, true);
    size_t number = 0;
    for (bool more = store_cursor_seek(cursor, SLICE_NONE); more; more = store_cursor_next(cursor), number += 2)
        ck_assert_slice_eq(store_cursor_key(cursor), key_of(rig, number));
    RIG_FAILS(rig, store_cursor_status(cursor, &rig->err), ERR_CORRUPT);
    store_cursor_free(cursor);

    cursor = store_cursor_new(store, NULL, true);
    store_cursor_check_late(cursor);
    ck_assert(store_cursor_seek(cursor, SLICE_NONE) && store_cursor_seek(cursor, key_of(rig, KEY_COUNT - 2)));
    RIG_FAILS(rig, store_cursor_status(cursor, &rig->err), ERR_CORRUPT);
    store_cursor_free(cursor);
    store_close(store);
}

/* A lookup fails exactly if it reads the damaged block. */
RIG_TEST(the_filter_spares_most_lookups_of_absent_keys_a_read)
{
    store_close(open_filled_store(rig));
    damage_files(rig, "*.ldb", 8000);
    struct store *store = open_store(rig);
    size_t present_reads = 0, absent_reads = 0;
    for (size_t number = 0; number < KEY_COUNT; number++) {
        struct slice value, absent = slice_of_string(arena_printf(&rig->arena, "key%05zu+", number));
        present_reads += store_get(store, NULL, key_of(rig, number), &rig->arena, &value, &rig->err) < 0;
        absent_reads += store_get(store, NULL, absent, &rig->arena, &value, &rig->err) < 0;
    }
    ck_assert_uint_gt(present_reads, 500);
    ck_assert_uint_lt(absent_reads, present_reads / 40);
    store_close(store);
}

RIG_TEST(a_data_folder_has_one_owner)
{
    const char *path = rig_path(rig, "data");
    struct data_folder folder;
    struct data_folder other;
    RIG_OK(rig, data_folder_open(&folder, rig->io, path, "kvnode", &rig->err));
    RIG_FAILS(rig, data_folder_open(&other, rig->io, path, "kvnode", &rig->err), ERR_IN_USE);
    folder.cluster_id = UINT64_MAX;
    folder.node_id = 7;
    RIG_OK(rig, data_folder_save(&folder, &rig->err));
    data_folder_close(&folder);
    RIG_FAILS(rig, data_folder_open(&folder, rig->io, path, "pd", &rig->err), ERR_BAD_OPTION);
    RIG_OK(rig, data_folder_open(&folder, rig->io, path, "kvnode", &rig->err));
    ck_assert(folder.cluster_id == UINT64_MAX && folder.node_id == 7);
    data_folder_close(&folder);

    RIG_FAILS(rig, data_folder_open(&folder, rig->io, rig->folder, "kvnode", &rig->err), ERR_BAD_OPTION);
    RIG_OK(rig,
           file_replace(rig->io, rig_path(rig, "data/IDENTITY"), SLICE_LITERAL("[shoal]\nformat=99\n"), &rig->err));
    RIG_FAILS(rig, data_folder_open(&folder, rig->io, path, "kvnode", &rig->err), ERR_UNKNOWN_FORMAT);
    ck_assert_ptr_nonnull(strstr(rig->err.message, "version 99"));
}

void add_storage_tests(TCase *tests)
{
    add_on_both(tests, files_are_read_and_written_at_offsets);
    add_on_both(tests, folders_list_what_is_directly_in_them);
    add_on_both(tests, a_store_keeps_values_and_views);
    add_on_both(tests, cursors_move_both_ways);
    add_on_both(tests, a_data_folder_has_one_owner);
    add_on_real(tests, a_torn_log_costs_only_what_came_after_the_checkpoint);
    add_on_real(tests, a_damaged_manifest_is_refused_and_nothing_is_removed);
    add_on_real(tests, a_store_that_has_lost_the_name_of_its_manifest_keeps_its_tables);
    add_on_real(tests, a_table_that_vanishes_is_damage_and_not_an_absent_key);
    add_on_real(tests, a_compaction_reports_the_damage_that_it_meets);
    add_on_real(tests, a_cursor_stops_at_a_damaged_block);
    add_on_real(tests, the_filter_spares_most_lookups_of_absent_keys_a_read);
}
