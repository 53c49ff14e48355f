/* The diagnosis of modelled loads, each under several seeds, and the choice of a cure. */
#include "common/base/rng.h"
#include "common/codec/key.h"
#include "common/types/temporal.h"
#include "sqlnode/hotspot/cure.h"
#include "sqlnode/table/keys.h"
#include "tests/unit/suite.h"

#define SEED_COUNT 8
#define PARTITION_ID 70
#define WRITES_PER_SECOND 1000
#define SAMPLED_ONE_IN 12
#define NOW_US (INT64_C(1800000000) * 1000 * 1000)
#define NOTHING CAUSE_COUNT
#define SHARD_SHIFT 60

/* One write of a load. */
struct write {
    struct rng *rng;
    int64_t number;
    int64_t time_ms;
    uint64_t statement_hash;
    bool is_delete;
};

enum layout { KEYED, ROW_IDS, RANDOM_IDS, INDEX, TIME_INDEX, UNIQUE_INDEX };

struct load {
    enum hotspot_cause cause;
    enum layout layout;
    int64_t (*value)(struct write *write);
    int64_t region_width; /* of values; 0 for one region */
    int64_t rows_each;    /* of a statement; 0 for 1 */
};

struct scene {
    struct arena arena;
    struct column columns[2];
    struct index_part parts[2];
    struct index indexes[2];
    struct partition partition;
    struct table table;
    struct hashmap tables;
    struct evidence evidence;
};

static int64_t below(struct write *write, uint64_t bound)
{
    return (int64_t)rng_below(write->rng, bound);
}

static int64_t rising(struct write *write)
{
    return write->number;
}

static int64_t falling(struct write *write)
{
    return 1000000 - write->number;
}

static int64_t roughly_rising(struct write *write)
{
    return write->number + below(write, 300);
}

static int64_t five_fronts(struct write *write)
{
    return below(write, 5) * 30000 + write->number;
}

static int64_t many_fronts(struct write *write)
{
    return below(write, 200) * 30000 + write->number;
}

static int64_t scattered(struct write *write)
{
    return below(write, 8000000);
}

static int64_t scattered_runs(struct write *write)
{
    return (int64_t)(write->statement_hash % 8000000) + write->number % 50;
}

static int64_t rising_among_updates(struct write *write)
{
    return write->number % 4 == 0 ? scattered(write) : 8000000 + write->number;
}

static int64_t skewed(struct write *write)
{
    return write->number % 8 == 0 ? scattered(write) : below(write, 1000000);
}

static int64_t replaced(struct write *write)
{
    write->is_delete = write->number % 2 == 0;
    return write->is_delete ? scattered(write) : 8000000 + write->number;
}

static int64_t purged(struct write *write)
{
    write->is_delete = true;
    return write->number;
}

static int64_t sharded(struct write *write)
{
    return (int64_t)(write->statement_hash % 8) << SHARD_SHIFT | write->number;
}

static int64_t constant(struct write *write)
{
    return 7;
}

static int64_t three_values(struct write *write)
{
    return below(write, 3);
}

static int64_t hundred_values(struct write *write)
{
    return below(write, 100);
}

static int64_t constant_among_updates(struct write *write)
{
    return write->number % 5 < 3 ? 7 : scattered(write);
}

static int64_t seconds(struct write *write)
{
    return write->time_ms / 1000;
}

static int64_t three_second_steps(struct write *write)
{
    return write->time_ms / 3000;
}

static int64_t this_hour(struct write *write)
{
    return NOW_US - INT64_C(3600) * 1000 * 1000;
}

static const struct load loads[] = {
    {CAUSE_RISING_PRIMARY_KEY, KEYED, rising},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, rising, .rows_each = 1000},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, rising, .region_width = 1500},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, falling},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, falling, .region_width = 1500},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, roughly_rising},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, five_fronts},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, rising_among_updates},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, rising_among_updates, .region_width = 1000000},
    {CAUSE_RISING_PRIMARY_KEY, KEYED, purged},
    {CAUSE_RISING_ROWID, ROW_IDS, rising, .rows_each = 100},
    {CAUSE_RISING_INDEX, INDEX, rising},
    {CAUSE_RISING_INDEX, UNIQUE_INDEX, rising},
    {CAUSE_RISING_INDEX, INDEX, seconds},
    {CAUSE_RISING_INDEX, INDEX, seconds, .rows_each = 100},
    {CAUSE_RISING_INDEX, INDEX, three_second_steps},
    {CAUSE_RISING_INDEX, INDEX, replaced},
    {CAUSE_RISING_INDEX, TIME_INDEX, this_hour},
    {CAUSE_REPEATED_INDEX_VALUE, TIME_INDEX, constant},
    {CAUSE_REPEATED_INDEX_VALUE, INDEX, constant},
    {CAUSE_REPEATED_INDEX_VALUE, INDEX, constant, .rows_each = 1000},
    {CAUSE_REPEATED_INDEX_VALUE, INDEX, three_values},
    {CAUSE_UNSPLIT_TABLE, INDEX, hundred_values},
    {CAUSE_UNSPLIT_TABLE, KEYED, scattered},
    {CAUSE_UNSPLIT_TABLE, KEYED, scattered, .rows_each = 500},
    {CAUSE_UNSPLIT_TABLE, KEYED, scattered_runs, .rows_each = 50},
    {CAUSE_UNSPLIT_TABLE, KEYED, many_fronts},
    {CAUSE_UNSPLIT_TABLE, KEYED, hundred_values},
    {CAUSE_UNSPLIT_TABLE, KEYED, skewed, .region_width = 1000000},
    {CAUSE_UNSPLIT_TABLE, RANDOM_IDS, sharded, .rows_each = 100},
    {CAUSE_HOT_ROW, KEYED, constant},
    {CAUSE_HOT_ROW, KEYED, seconds},
    {CAUSE_HOT_ROW, KEYED, constant_among_updates, .region_width = 1000000},
    {CAUSE_HOT_ROW, UNIQUE_INDEX, constant},
    {NOTHING, KEYED, scattered, .region_width = 4000000},
    {NOTHING, KEYED, five_fronts, .region_width = 30000},
    {NOTHING, RANDOM_IDS, sharded, .region_width = INT64_C(2) << SHARD_SHIFT, .rows_each = 100},
};

/* A table `d`.`t` with the key (id) and the index k (v). */
static void scene_init(struct scene *scene, enum layout layout)
{
    *scene = (struct scene){
        .columns = {{.name = "v", .type = type_of(layout == TIME_INDEX ? TYPE_DATETIME : TYPE_BIGINT)},
                    {.name = "id", .type = type_of(TYPE_BIGINT)}},
        .parts = {{.column = 0}, {.column = 1}},
        .indexes = {{.name = PRIMARY_KEY_NAME, .parts = &scene->parts[1], 1, true, true, true},
                    {.name = "k", .id = 1, .parts = scene->parts, 1, .is_unique = layout == UNIQUE_INDEX}},
        .partition.id = PARTITION_ID,
        .table = {.id = 1, "d", "t", .columns = scene->columns, 2, 2, .has_row_id = layout == ROW_IDS},
        .evidence = {.tables = &scene->tables, .hot_writes_per_s = 400, .store_count = 3, .wall_us = NOW_US},
    };
    scene->table.handle = scene->table.indexes = scene->indexes;
    scene->table.index_count = 2;
    scene->table.partitioning = (struct partitioning){.partitions = &scene->partition, .partition_count = 1};
    if (layout == RANDOM_IDS)
        scene->table.auto_id = (struct auto_id){AUTO_ID_RANDOM, 1, .shard_bits = 3, .range_bits = 64};
    hashmap_put(&scene->tables, HASH_KEY(scene->partition.id), &scene->table);
}

static void scene_fini(struct scene *scene)
{
    hashmap_fini(&scene->tables);
    arena_fini(&scene->arena);
}

static struct slice key_of(struct scene *scene, enum layout layout, int64_t value, struct write *write)
{
    const struct index *index = &scene->indexes[layout >= INDEX];
    struct buf key = {0};
    index_put_prefix(index, PARTITION_ID, 0, &key);
    index_put_part(&scene->table, index, 0,
                   layout == TIME_INDEX ? datetime_from_epoch_micros(value) : value_of_int(value), &key);
    if (!index->is_unique)
        key_put_integer_handle(&key, value_of_int(scattered(write)));
    struct slice copy = arena_copy(&scene->arena, buf_slice(&key));
    buf_fini(&key);
    return copy;
}

static void play(struct scene *scene, const struct load *load, int64_t duration_ms, int64_t per_second, uint64_t seed)
{
    struct rng rng = {seed};
    int64_t start_ms = (int64_t)rng_below(&rng, 3000), rows_each = MAX(load->rows_each, 1);
    for (int64_t n = 0; n < duration_ms * per_second / 1000; n++) {
        int64_t statement = n / rows_each, elapsed_ms = statement * rows_each * 1000 / per_second;
        if (rng_below(&rng, SAMPLED_ONE_IN) != 0)
            continue;
        struct write write = {&rng, n, start_ms + elapsed_ms,
                              rng_next(&(struct rng){seed << 32 | (uint64_t)statement})};
        int64_t value = load->value(&write);
        uint64_t region_id = load->region_width != 0 ? (uint64_t)(value / load->region_width) : 0;
        struct write_sample sample = {key_of(scene, load->layout, value, &write),
                                      SAMPLED_ONE_IN,
                                      (uint64_t)(duration_ms - elapsed_ms),
                                      0,
                                      write.is_delete,
                                      region_id,
                                      100 + region_id};
        VEC_PUSH(&scene->arena, &scene->evidence.samples, sample);
    }
}

static struct findings findings_of(struct scene *scene)
{
    return diagnose(&scene->evidence, &scene->arena);
}

START_TEST(loads_get_their_causes)
{
    const struct load *load = &loads[_i];
    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        struct scene scene;
        scene_init(&scene, load->layout);
        play(&scene, load, seed % 2 == 0 ? WRITE_WINDOW_MS : 5200, WRITES_PER_SECOND, seed);
        struct findings findings = findings_of(&scene);
        ck_assert_msg(findings.len == (load->cause != NOTHING), "seed %lu: %zu findings", seed, findings.len);
        if (findings.len > 0) {
            const struct finding *found = findings.items;
            ck_assert_msg(found->cause == load->cause, "seed %lu: %s", seed, hotspot_cause_name(found->cause));
            ck_assert(found->index == &scene.indexes[load->layout >= INDEX]);
        }
        scene_fini(&scene);
    }
}

START_TEST(a_moving_hotspot_has_its_whole_rate_and_its_latest_store)
{
    struct scene scene;
    scene_init(&scene, KEYED);
    play(&scene, &(struct load){.value = rising, .region_width = 3500}, WRITE_WINDOW_MS, WRITES_PER_SECOND, 1);
    struct findings findings = findings_of(&scene);
    ck_assert_uint_eq(findings.len, 1);
    ck_assert_uint_eq(findings.items[0].store_id, 102);
    ck_assert_double_eq_tol((double)findings.items[0].writes_per_s, WRITES_PER_SECOND, 100);
    scene_fini(&scene);
}

START_TEST(light_brief_ended_and_outdated_loads_show_nothing)
{
    enum { LIGHT, BRIEF, ENDED, OUTDATED, BEING_ALTERED };
    struct scene scene;
    scene_init(&scene, KEYED);
    play(&scene, &loads[0], _i == BRIEF ? 3000 : 6000, _i == LIGHT ? 300 : WRITES_PER_SECOND, 1);
    for (size_t i = 0; _i == ENDED && i < scene.evidence.samples.len; i++)
        scene.evidence.samples.items[i].age_ms += 3500;
    scene.table.schema_version = _i == OUTDATED;
    scene.table.job_id = _i == BEING_ALTERED;
    ck_assert_uint_eq(findings_of(&scene).len, 0);
    scene_fini(&scene);
}

START_TEST(rows_and_an_index_are_hot_together)
{
    struct scene scene;
    scene_init(&scene, KEYED);
    play(&scene, &loads[0], WRITE_WINDOW_MS, 300, 1);
    play(&scene, &(struct load){.layout = INDEX, .value = constant}, WRITE_WINDOW_MS, 700, 2);
    struct findings findings = findings_of(&scene);
    ck_assert_uint_eq(findings.len, 2);
    ck_assert_int_eq(findings.items[0].cause, CAUSE_REPEATED_INDEX_VALUE);
    ck_assert_int_eq(findings.items[1].cause, CAUSE_RISING_PRIMARY_KEY);
    scene_fini(&scene);
}

START_TEST(two_regions_do_not_spread_a_load_in_a_large_cluster)
{
    struct scene scene;
    scene_init(&scene, KEYED);
    scene.evidence.store_count = 12;
    play(&scene, &(struct load){.value = scattered, .region_width = 4000000}, WRITE_WINDOW_MS, 2000, 1);
    ck_assert_uint_eq(findings_of(&scene).len, 2);
    scene_fini(&scene);
}

static void check_cure(const struct finding *finding, struct circumstances circumstances, const char *expected)
{
    struct buf fix = {0};
    cure_write(finding, circumstances, &fix);
    ck_assert_str_eq(buf_string(&fix), expected);
    buf_fini(&fix);
}

START_TEST(a_rising_key_gets_the_cure_that_its_table_allows)
{
    const char *partition = "ALTER TABLE `d`.`t` PARTITION BY KEY (`id`) PARTITIONS 8";
    struct scene scene;
    scene_init(&scene, KEYED);
    struct finding finding = {&scene.table, scene.table.handle, CAUSE_RISING_PRIMARY_KEY, .front_count = 2};
    const struct circumstances plain = {.store_count = 3};
    check_cure(&finding, plain, partition);
    check_cure(&finding, (struct circumstances){3, .is_parent = true}, "");

    scene.table.auto_id = (struct auto_id){AUTO_ID_INCREMENT, 1};
    check_cure(&finding, (struct circumstances){10, .is_parent = true},
               "ALTER TABLE `d`.`t` ALTER COLUMN `id` SET AUTO_RANDOM(5, 54), PRE_SPLIT_REGIONS = 5");
    check_cure(&finding, (struct circumstances){3, .had_explicit_ids = true}, partition);
    check_cure(&finding, (struct circumstances){3, .next_id = UINT64_C(1) << 50}, partition);
    scene.table.auto_id_cache = 1;
    check_cure(&finding, plain, partition);

    scene.table.partitioning.method = PARTITION_RANGE;
    check_cure(&finding, plain, "");
    scene.table.partitioning.method = PARTITION_NONE;
    scene.indexes[1].is_unique = true;
    check_cure(&finding, plain, "");

    scene.indexes[0].parts = scene.parts;
    scene.indexes[0].part_count = 2;
    check_cure(&finding, plain, "SPLIT TABLE `d`.`t` REGIONS 8");
    scene_fini(&scene);
}

START_TEST(shards_are_only_raised_and_only_where_there_is_room)
{
    struct scene scene;
    scene_init(&scene, ROW_IDS);
    struct finding rows = {&scene.table, scene.table.handle, CAUSE_RISING_ROWID};
    check_cure(&rows, (struct circumstances){3, .next_id = UINT64_C(1) << 61}, "");
    struct finding entries = {&scene.table, &scene.indexes[1], CAUSE_RISING_INDEX};
    scene.indexes[1].shard_bits = 3;
    check_cure(&entries, (struct circumstances){3}, "");
    check_cure(&entries, (struct circumstances){20}, "ALTER TABLE `d`.`t` ALTER INDEX `k` SHARD_BITS = 6");
    scene.table.partitioning.partition_count = 1024;
    check_cure(&entries, (struct circumstances){20}, "");
    scene_fini(&scene);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, loads_get_their_causes, 0, ARRAY_LEN(loads));
    tcase_add_test(tests, a_moving_hotspot_has_its_whole_rate_and_its_latest_store);
    tcase_add_loop_test(tests, light_brief_ended_and_outdated_loads_show_nothing, 0, 5);
    tcase_add_test(tests, rows_and_an_index_are_hot_together);
    tcase_add_test(tests, two_regions_do_not_spread_a_load_in_a_large_cluster);
    tcase_add_test(tests, a_rising_key_gets_the_cure_that_its_table_allows);
    tcase_add_test(tests, shards_are_only_raised_and_only_where_there_is_room);
}
