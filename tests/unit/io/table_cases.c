/* What reaches LevelDB's tables, and how they are merged. */
#include <glib.h>

#include "common/base/bytes.h"
#include "common/base/rng.h"
#include "common/io/file.h"
#include "common/io/store.h"
#include "common/io/table_cuts.h"
#include "tests/unit/io/rig.h"

static struct store *open_store(struct rig *rig, size_t buffer_bytes)
{
    struct store *store;
    struct store_options options = {.buffer_bytes = buffer_bytes};
    RIG_OK(rig, store_open(rig->io, rig_path(rig, "store"), &options, &store, &rig->err));
    return store;
}

static void make_table(struct rig *rig, struct store *store, struct buf *batch)
{
    RIG_OK(rig, store_write(store, buf_slice(batch), &rig->err));
    buf_fini(batch);
    RIG_OK(rig, store_flush(store, &rig->err));
    RIG_OK(rig, store_checkpoint(store, &rig->err));
}

static size_t count_tables(struct rig *rig)
{
    struct folder_names names;
    RIG_OK(rig, folder_list(rig->io, rig_path(rig, "store"), &rig->arena, &names, &rig->err));
    size_t count = 0;
    for (size_t i = 0; i < names.len; i++)
        count += g_str_has_suffix(names.items[i], ".ldb");
    return count;
}

RIG_TEST(a_key_that_is_put_and_deleted_between_flushes_reaches_no_table)
{
    struct store *store = open_store(rig, MIB);
    struct buf batch = {0};
    store_batch_put(&batch, SLICE_LITERAL("lock"), SLICE_LITERAL("short-lived"));
    store_batch_delete(&batch, SLICE_LITERAL("lock"));
    make_table(rig, store, &batch);
    ck_assert_uint_eq(count_tables(rig), 0);
    store_close(store);
}

/* It fails if the linker has not taken over LevelDB's call. */
RIG_TEST(lookups_set_off_no_compaction)
{
    struct store *store = open_store(rig, 0);
    struct buf batch = {0};
    for (size_t i = 0; i < 2; i++) {
        store_batch_put(&batch, SLICE_LITERAL("a"), SLICE_NONE);
        store_batch_put(&batch, SLICE_LITERAL("z"), SLICE_NONE);
        make_table(rig, store, &batch);
    }
    struct slice value;
    for (size_t i = 0; i < 1000; i++)
        ck_assert(store_get(store, NULL, SLICE_LITERAL("m"), &rig->arena, &value, &rig->err) == 0);
    RIG_OK(rig, store_checkpoint(store, &rig->err)); /* it queues behind any compaction */
    ck_assert_uint_eq(count_tables(rig), 2);
    store_close(store);
}

/* LevelDB's own function, which its other files no longer call. */
uint32_t portable_crc(uint32_t crc, const void *bytes, size_t len) __asm__("__real__ZN7leveldb6crc32c6ExtendEjPKcm");
uint32_t tuned_crc(uint32_t crc, const void *bytes, size_t len) __asm__("__wrap__ZN7leveldb6crc32c6ExtendEjPKcm");

START_TEST(the_fast_checksum_is_the_one_of_leveldb)
{
    uint8_t bytes[5000];
    struct rng rng = {1};
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)rng_below(&rng, 256);
    for (size_t len = 0; len < sizeof(bytes) - 8; len += 1 + len / 16)
        ck_assert_uint_eq(tuned_crc((uint32_t)len, bytes + len % 8, len),
                          portable_crc((uint32_t)len, bytes + len % 8, len));
}
END_TEST

RIG_TEST(four_flushes_are_merged_into_a_table_for_each_kind_of_key)
{
    struct store *store = open_store(rig, 0);
    struct buf batch = {0};
    for (size_t i = 0; i < 4; i++) {
        ck_assert_uint_eq(count_tables(rig), i);
        store_batch_put(&batch, SLICE_LITERAL("history"), SLICE_LITERAL("old"));
        store_batch_put(&batch, SLICE_LITERAL("newest"), SLICE_LITERAL("new"));
        make_table(rig, store, &batch);
    }
    RIG_AWAIT(rig, count_tables(rig) == 2);
    store_close(store);
}

#define LONG_KEY_COUNT 3000

static struct slice long_key(struct rig *rig, size_t number)
{
    return slice_of_string(arena_printf(&rig->arena, "key%04zu%01000d", number, 0));
}

/* The view makes a compaction keep each put behind its delete, in more than one table. Then the first is merged alone.
 */
RIG_TEST(no_deleted_key_comes_back_from_the_next_table)
{
    struct store *store = open_store(rig, 0);
    struct buf batch = {0};
    for (size_t i = 0; i < LONG_KEY_COUNT; i++)
        store_batch_put(&batch, long_key(rig, i), SLICE_LITERAL("old"));
    make_table(rig, store, &batch);
    struct store_view *view = store_view_new(store);
    for (size_t i = 0; i < LONG_KEY_COUNT; i++)
        store_batch_delete(&batch, long_key(rig, i));
    make_table(rig, store, &batch);
    RIG_OK(rig, store_compact(store, (struct key_range){0}, &rig->err));
    store_view_free(view);
    ck_assert_uint_eq(count_tables(rig), 2);

    store_batch_delete(&batch, long_key(rig, 0));
    make_table(rig, store, &batch);
    RIG_OK(rig, store_compact(store, (struct key_range){long_key(rig, 0), long_key(rig, 1)}, &rig->err));
    struct store_cursor *cursor = store_cursor_new(store, NULL, false);
    ck_assert(!store_cursor_seek(cursor, SLICE_NONE));
    RIG_OK(rig, store_cursor_status(cursor, &rig->err));
    store_cursor_free(cursor);
    store_close(store);
}

/* Returns a bit for each run that starts a table, and fails on a cut within a run. */
static unsigned cuts_among_runs(const size_t *key_counts, size_t run_count, uint64_t step)
{
    struct table_cuts cuts = {0};
    unsigned starts = 0;
    for (size_t run = 0; run < run_count; run++) {
        for (size_t i = 0; i < key_counts[run]; i++) {
            uint8_t key[20] = "nt";
            store_be(key + 2, run, 8);
            store_be(key + 12, i * step, 8);
            bool is_cut = table_cuts_before(&cuts, slice_of(key, sizeof(key)));
            if (is_cut && i > 0)
                ck_abort_msg("a cut at key %zu of run %zu", i, run);
            starts |= (unsigned)is_cut << run;
        }
    }
    return starts;
}

START_TEST(a_long_run_ends_its_table_and_a_short_one_does_not)
{
    const size_t key_counts[] = {3 * TABLE_CUT_KEYS_MIN, 1, 1, 5000, TABLE_CUT_KEYS_MIN, 5000, 9};
    ck_assert_uint_eq(cuts_among_runs(key_counts, ARRAY_LEN(key_counts), 1), BIT(0) | BIT(1) | BIT(5));
    ck_assert_uint_eq(cuts_among_runs(key_counts, ARRAY_LEN(key_counts), 7919), BIT(0) | BIT(1) | BIT(5));
}
END_TEST

void add_table_tests(TCase *tests)
{
    add_on_real(tests, a_key_that_is_put_and_deleted_between_flushes_reaches_no_table);
    add_on_real(tests, lookups_set_off_no_compaction);
    add_on_real(tests, four_flushes_are_merged_into_a_table_for_each_kind_of_key);
    add_on_real(tests, no_deleted_key_comes_back_from_the_next_table);
    tcase_add_test(tests, the_fast_checksum_is_the_one_of_leveldb);
    tcase_add_test(tests, a_long_run_ends_its_table_and_a_short_one_does_not);
}
