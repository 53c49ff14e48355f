/* The layout, the scanner and measuring, on keys that are prefixes of each other and full of 0x00 and 0xff. */
#include <stdlib.h>

#include "kvnode/engine/measure.h"
#include "kvnode/engine/scanner.h"
#include "tests/unit/kvnode/rig.h"

#define KEY_COUNT 60
#define ROUND_COUNT 4

static struct slice random_key(struct rng *rng, struct arena *arena)
{
    static const uint8_t alphabet[] = {0, 0, 0, 0, 0, 0, 9, 0xff};
    size_t len = 1 + rng_below(rng, 20);
    uint8_t *key = arena_alloc(arena, len);
    for (size_t i = 0; i < len; i++)
        key[i] = alphabet[rng_below(rng, ARRAY_LEN(alphabet))];
    return slice_of(key, len);
}

START_TEST(the_stored_format_stays_as_it_is)
{
    struct engine engine = {0};
    struct buf batch = {0};
    struct buf hex = {0};
    struct slice key = SLICE_LITERAL("abcdefghi");
    engine_put_version(&engine, key, &(struct version){6, 9, SLICE_LITERAL("v")}, &(struct version){2, 3}, &batch);
    engine_put_guard(&engine, SLICE_LITERAL("a"), 5, &batch);
    engine_put_outcome(&engine, SLICE_LITERAL("a"), 4, 5, &batch);
    engine_put_lock(
        &engine, SLICE_LITERAL("a"),
        &(struct stored_lock){MUTATION_PUT, 4, 5, 100, SLICE_LITERAL("p"), SLICE_LITERAL("\1s"), SLICE_LITERAL("v")},
        &batch);
    engine_put_stop(&engine, SLICE_LITERAL("a"), &batch);
    struct reader changes = reader_of(buf_slice(&batch));
    for (struct slice stored_key, value; store_batch_next(&changes, &stored_key, &value);) {
        buf_put_hex(&hex, stored_key);
        buf_put_byte(&hex, '=');
        buf_put_hex(&hex, value);
        buf_put_byte(&hex, '\n');
    }
    ck_assert_str_eq(buf_string(&hex), "68616263646566676809690000000000000001fffffffffffffffc=010301\n"
                                       "6e616263646566676869=00090376\n"
                                       "6761=0500000000000000\n"
                                       "6f6100000000000000010000000000000004=0500000000000000\n"
                                       "6c610000000000000001=00040564017002017376\n"
                                       "6c61000000000000000100=\n");
    buf_fini(&hex);
    buf_fini(&batch);
    engine_fini(&engine);
}

START_TEST(versions_keep_timestamps_of_every_length)
{
    struct buf bytes = {0};
    for (unsigned shift = 0; shift < 62; shift++) {
        uint64_t commit_ts = UINT64_C(0xd6e8feb86659fd93) >> shift;
        struct version written = {.commit_ts = commit_ts, .start_ts = commit_ts / 2, .value = SLICE_LITERAL("a value")};
        struct version read;
        bytes.len = 0;
        version_encode(&written, &bytes);
        ck_assert(version_decode(buf_slice(&bytes), &read));
        ck_assert_uint_eq(read.commit_ts, written.commit_ts);
        ck_assert_uint_eq(read.start_ts, written.start_ts);
        ck_assert_slice_eq(read.value, written.value);
    }
    buf_fini(&bytes);
}

START_TEST(a_range_of_keys_is_one_range_in_each_space)
{
    struct rng rng = {1};
    struct buf stored = {0};
    struct buf unsealed = {0};
    for (int i = 0; i < 2000; i++) {
        struct arena arena = {0};
        struct key_range range = {i % 7 == 0 ? SLICE_NONE : random_key(&rng, &arena),
                                  i % 5 == 0 ? SLICE_NONE : random_key(&rng, &arena)};
        struct slice key = random_key(&rng, &arena);
        uint64_t ts = i % 2 == 0 ? 0 : UINT64_MAX;
        struct key_range ranges[SPACE_COUNT];
        layout_all_ranges(range, &arena, ranges);
        struct slice records[] = {
            arena_copy(&arena, layout_key(SPACE_GUARD, key, &stored)),
            arena_copy(&arena, layout_history_key(key, ts, &stored)),
            arena_copy(&arena, layout_key(SPACE_LOCK, key, &stored)),
            arena_copy(&arena, layout_stop_key(key, &stored)),
            arena_copy(&arena, layout_key(SPACE_NEWEST, key, &stored)),
            arena_copy(&arena, layout_outcome_key(key, ts, &stored)),
        };
        size_t held_count = 0;
        for (size_t j = 0; j < ARRAY_LEN(records) * SPACE_COUNT; j++)
            held_count += key_range_contains(ranges[j % SPACE_COUNT], records[j / SPACE_COUNT]);
        ck_assert_uint_eq(held_count, key_range_contains(range, key) ? ARRAY_LEN(records) : 0);

        struct reader sealed = reader_of(records[1]);
        layout_unseal(&sealed, &unsealed);
        ck_assert(slice_equal(buf_slice(&unsealed), key) && sealed.rest.len == sizeof(ts));
        arena_fini(&arena);
    }
    buf_fini(&stored);
    buf_fini(&unsealed);
}

/* Sorted keys, and for each the version that a snapshot sees after each round. Round r commits at 10 r + 5. */
struct model {
    struct test_store store;
    struct engine engine;
    struct arena arena;
    struct slice keys[KEY_COUNT];
    struct version versions[KEY_COUNT][ROUND_COUNT + 1];
    struct range_size size;
};

static int compare_keys(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static void model_init(struct model *model, struct rng *rng)
{
    *model = (struct model){.store = test_store_open()};
    model->engine.store = model->store.store;
    for (size_t count = 0; count < KEY_COUNT;) {
        model->keys[count] = random_key(rng, &model->arena);
        if (bsearch(&model->keys[count], model->keys, count, sizeof(struct slice), compare_keys) == NULL)
            qsort(model->keys, ++count, sizeof(struct slice), compare_keys);
    }
    struct buf batch = {0};
    for (size_t i = 0; i < KEY_COUNT; i++) {
        struct version *versions = model->versions[i];
        for (uint64_t round = 1; round <= ROUND_COUNT; round++) {
            uint64_t choice = rng_below(rng, 4);
            versions[round] = versions[round - 1];
            if (choice == 0)
                continue;
            struct slice value = slice_of_string(arena_printf(&model->arena, "%zu/%d", i, (int)round));
            versions[round] = (struct version){10 * round, 10 * round + 5, choice == 1 ? SLICE_NONE : value};
            engine_put_version(&model->engine, model->keys[i], &versions[round], &versions[round - 1], &batch);
            model->size.bytes += version_bytes(model->keys[i], &versions[round]);
        }
        model->size.keys += versions[ROUND_COUNT].value.data != NULL;
        engine_put_outcome(&model->engine, model->keys[i], 2, 0, &batch);
        engine_put_stop(&model->engine, model->keys[i], &batch);
    }
    test_store_write(&model->store, &batch);
    buf_fini(&batch);
}

static void model_fini(struct model *model)
{
    engine_fini(&model->engine);
    arena_fini(&model->arena);
    test_store_close(&model->store);
}

static struct slice numbered_key(uint64_t number, uint8_t key[2])
{
    store_be(key, number, 2);
    return slice_of(key, 2);
}

/* Every even key is stored. The strides are short, too long for the cursor, and short again until past the end. */
START_TEST(a_walk_finds_close_and_distant_keys)
{
    const uint64_t stored_end = 12000;
    struct test_store store = test_store_open();
    struct engine engine = {.store = store.store};
    struct arena arena = {0};
    struct buf batch = {0};
    uint8_t key[2];
    for (uint64_t number = 0; number < stored_end; number += 2) {
        struct version version = {1, number + 2, numbered_key(number, key)};
        engine_put_version(&engine, version.value, &version, &(struct version){0}, &batch);
    }
    test_store_write(&store, &batch);

    engine_begin_walk(&engine);
    for (uint64_t number = 0; number<stored_end + 20; number += number> 100 && number < 10000 ? 1001 : 3) {
        struct version version;
        bool is_stored = number % 2 == 0 && number < stored_end;
        assert_succeeds(engine_version(&engine, numbered_key(number, key), UINT64_MAX, &arena, &version, &err));
        ck_assert_uint_eq(version.commit_ts, is_stored ? number + 2 : 0);
        ck_assert_slice_eq(version.value, is_stored ? numbered_key(number, key) : SLICE_NONE);
    }
    engine_end_walk(&engine);
    buf_fini(&batch);
    arena_fini(&arena);
    engine_fini(&engine);
    test_store_close(&store);
}

START_TEST(point_reads_and_fates_match_a_model)
{
    struct model model;
    model_init(&model, &(struct rng){_i});
    for (size_t i = 0; i < KEY_COUNT; i++) {
        for (uint64_t round = 1; round <= ROUND_COUNT; round++) {
            const struct version *expected = &model.versions[i][round];
            struct version version;
            assert_succeeds(engine_version(&model.engine, model.keys[i], 10 * round + 5, &model.arena, &version, &err));
            ck_assert_uint_eq(version.commit_ts, expected->commit_ts);
            ck_assert((version.value.data == NULL) == (expected->value.data == NULL));
            ck_assert_slice_eq(version.value, expected->value);

            struct fate fate;
            assert_succeeds(engine_fate(&model.engine, model.keys[i], 10 * round, &model.arena, &fate, &err));
            ck_assert_int_eq(fate.kind, expected->start_ts == 10 * round ? FATE_COMMITTED : FATE_UNKNOWN);
        }
    }
    model_fini(&model);
}

/* Scans in pages of a few records, each from the resume key of the last, as a client does. */
static void scan_in_pages(struct model *model, struct scan_spec spec, size_t page_records, struct buf *rows)
{
    struct key_range rest = {0};
    for (enum scan_step step = SCAN_PAUSED; step != SCAN_END;) {
        VEC(struct key_range) ranges = {0};
        for (size_t i = 0; i < spec.range_count; i++) {
            if (key_range_overlaps(spec.ranges[i], rest))
                VEC_PUSH(&model->arena, &ranges, key_range_intersect(spec.ranges[i], rest));
        }
        struct scanner scanner;
        scanner_init(&scanner, model->store.store,
                     &(struct scan_spec){ranges.items, ranges.len, spec.reverse, spec.read_ts});
        scanner.budget = page_records;
        struct slice key, value;
        struct error err;
        while ((step = scanner_next_row(&scanner, &key, &value, &err)) == SCAN_ROW)
            buf_printf(rows, "%.*s ", SLICE_PRINTF(value));
        ck_assert_int_ne(step, SCAN_FAILED);
        if (step == SCAN_PAUSED)
            *(spec.reverse ? &rest.end : &rest.start) = scanner_resume_key(&scanner, &model->arena);
        scanner_fini(&scanner);
    }
}

START_TEST(paged_scans_match_a_model)
{
    struct rng rng = {_i};
    struct model model;
    model_init(&model, &rng);
    for (int trial = 0; trial < 100; trial++) {
        size_t quarter = KEY_COUNT / 4;
        struct slice bounds[4];
        for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
            bounds[i] = model.keys[i * quarter + rng_below(&rng, quarter)];
        struct key_range ranges[] = {{trial % 3 == 0 ? SLICE_NONE : bounds[0], bounds[1]},
                                     {bounds[2], trial % 5 == 0 ? SLICE_NONE : bounds[3]}};
        uint64_t round = rng_below(&rng, ROUND_COUNT + 1);
        struct scan_spec spec = {ranges, ARRAY_LEN(ranges), trial % 2, 10 * round + 5};

        struct buf expected = {0};
        for (size_t n = 0; n < KEY_COUNT; n++) {
            size_t i = spec.reverse ? KEY_COUNT - 1 - n : n;
            struct slice value = model.versions[i][round].value;
            if (value.data != NULL &&
                (key_range_contains(ranges[0], model.keys[i]) || key_range_contains(ranges[1], model.keys[i])))
                buf_printf(&expected, "%.*s ", SLICE_PRINTF(value));
        }
        struct buf rows = {0};
        scan_in_pages(&model, spec, 1 + rng_below(&rng, 9), &rows);
        ck_assert_str_eq(buf_string(&rows), buf_string(&expected));
        buf_fini(&rows);
        buf_fini(&expected);
    }
    model_fini(&model);
}

static struct range_size measured(struct model *model, struct key_range range, struct slice *middle)
{
    struct range_size size;
    assert_succeeds(measure_range(model->store.store, NULL, range, &model->arena, &size, middle, &err));
    return size;
}

START_TEST(the_middle_key_halves_the_bytes_of_all_versions)
{
    struct model model;
    model_init(&model, &(struct rng){_i});
    struct slice middle, unused;
    struct range_size whole = measured(&model, (struct key_range){0}, &middle);
    ck_assert_uint_eq(whole.bytes, model.size.bytes);
    ck_assert_uint_eq(whole.keys, model.size.keys);
    struct range_size left = measured(&model, (struct key_range){.end = middle}, &unused);
    struct range_size right = measured(&model, (struct key_range){.start = middle}, &unused);
    ck_assert_uint_eq(left.bytes + right.bytes, whole.bytes);
    ck_assert_uint_gt(MIN(left.bytes, right.bytes), whole.bytes * 45 / 100);

    measured(&model, (struct key_range){model.keys[5], model.keys[6]}, &middle);
    ck_assert_uint_eq(middle.len, 0);
    model_fini(&model);
}

static void count_lock(void *count, struct slice key, const struct stored_lock *lock)
{
    ck_assert_slice_eq(lock->primary, key);
    ++*(size_t *)count;
}

START_TEST(locks_are_found_among_stops)
{
    struct model model;
    model_init(&model, &(struct rng){1});
    struct buf batch = {0};
    for (size_t i = 0; i < KEY_COUNT; i += 2)
        engine_put_lock(&model.engine, model.keys[i], &(struct stored_lock){.primary = model.keys[i]}, &batch);
    engine_delete_lock(&model.engine, model.keys[12], &batch);
    test_store_write(&model.store, &batch);
    size_t count = 0;
    struct key_range range = {model.keys[10], model.keys[20]};
    assert_succeeds(engine_each_lock(&model.engine, range, count_lock, &count, &err));
    ck_assert_uint_eq(count, 4);
    buf_fini(&batch);
    model_fini(&model);
}

START_TEST(a_malformed_record_is_an_error)
{
    struct test_store store = test_store_open();
    struct engine engine = {store.store};
    struct arena arena = {0};
    struct buf batch = {0};
    struct slice key = SLICE_LITERAL("a");
    struct slice garbage = SLICE_LITERAL("\x07\x80");
    store_batch_put(&batch, layout_key(SPACE_NEWEST, key, &engine.key), garbage);
    store_batch_put(&batch, layout_key(SPACE_GUARD, key, &engine.key), garbage);
    store_batch_put(&batch, layout_key(SPACE_LOCK, key, &engine.key), garbage);
    test_store_write(&store, &batch);

    struct error errors[5] = {0};
    struct slice middle, value;
    struct key_range everything = {0};
    struct scanner scanner;
    scanner_init(&scanner, store.store, &(struct scan_spec){&everything, 1, false, 10});
    scanner.budget = 1;
    int results =
        scanner_next_row(&scanner, &key, &value, &errors[0]) +
        engine_version(&engine, SLICE_LITERAL("a"), 10, &arena, &(struct version){0}, &errors[1]) +
        engine_guard(&engine, SLICE_LITERAL("a"), &arena, &(uint64_t){0}, &errors[2]) +
        engine_each_lock(&engine, (struct key_range){0}, count_lock, NULL, &errors[3]) +
        measure_range(store.store, NULL, (struct key_range){0}, &arena, &(struct range_size){0}, &middle, &errors[4]);
    ck_assert_int_eq(results, -5);
    for (size_t i = 0; i < ARRAY_LEN(errors); i++)
        ck_assert_int_eq(errors[i].code, ERR_CORRUPT);
    scanner_fini(&scanner);
    buf_fini(&batch);
    arena_fini(&arena);
    engine_fini(&engine);
    test_store_close(&store);
}

void add_engine_cases(TCase *tests)
{
    tcase_add_test(tests, the_stored_format_stays_as_it_is);
    tcase_add_test(tests, versions_keep_timestamps_of_every_length);
    tcase_add_test(tests, a_range_of_keys_is_one_range_in_each_space);
    tcase_add_test(tests, a_walk_finds_close_and_distant_keys);
    tcase_add_loop_test(tests, point_reads_and_fates_match_a_model, 1, 3);
    tcase_add_loop_test(tests, paged_scans_match_a_model, 1, 3);
    tcase_add_loop_test(tests, the_middle_key_halves_the_bytes_of_all_versions, 1, 3);
    tcase_add_test(tests, locks_are_found_among_stops);
    tcase_add_test(tests, a_malformed_record_is_an_error);
}
