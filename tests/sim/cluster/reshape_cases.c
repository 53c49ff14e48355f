/* Scenes in which pd changes the regions' bounds: splits by load, ID batches, and merges. */
#include "common/codec/key.h"
#include "common/node/tso.h"
#include "common/rpc/message.h"
#include "kvnode/kvnode.h"
#include "tests/sim/cluster/scene.h"

/* ---- Load ---- */

enum load_kind { LOAD_UNIFORM, LOAD_ONE_KEY, LOAD_RISING, LOAD_KIND_COUNT };

struct reader_load {
    struct member *member;
    enum load_kind kind;
};

static void read_for_a_while(void *argument)
{
    const struct reader_load *load = argument;
    struct io *io = load->member->io;
    struct arena arena = {0};
    for (uint64_t count = 0, end_ms = io_now_ms(io) + 13000; io_now_ms(io) < end_ms; count++) {
        uint64_t number = load->kind == LOAD_UNIFORM ? io_random(io) % 1000 : load->kind == LOAD_RISING ? count : 0;
        read_stored_version(load->member->client, slice_of_string(arena_printf(&arena, "k%06lu", number)), TS_LATEST,
                            &arena);
        arena_reset(&arena);
    }
    arena_fini(&arena);
}

START_TEST(a_hot_region_splits_where_a_key_halves_its_load)
{
    struct scene scene = scene_new(1, 3, (struct placement_policy){.busy_percent = 2});
    struct member *observer = &scene.cluster->observer;
    member_run(observer, read_for_a_while, &(struct reader_load){observer, _i});
    census_take(&scene.census, scene.cluster);
    /* A half that is still too hot is halved again. */
    struct key_range middle = {SLICE_LITERAL("k000350"), SLICE_LITERAL("k000650")};
    bool is_halved = false;
    for (size_t i = 1; i < scene.census.regions.len; i++) {
        const Meta__Region *region = scene.census.regions.items[i]->region;
        is_halved |= key_range_contains(middle, slice_of_bytes(region->start_key));
    }
    ck_assert(_i == LOAD_UNIFORM ? is_halved : scene.census.regions.len == 1);
    ck_assert((cluster_region_leader(scene.cluster, SLICE_LITERAL("k000000")) !=
               cluster_region_leader(scene.cluster, SLICE_LITERAL("k000999"))) == (_i == LOAD_UNIFORM));
    scene_end(&scene);
}

/* ---- ID batches ---- */

#define TABLE_ID 70
#define IDS_PER_TAKE 100

struct taker {
    struct member *member;
    uint64_t last_id;
    uint64_t leap_count;
};

/* 5,000 ids a second, so the first batch lasts six. */
static void take_ids(void *argument)
{
    struct taker *taker = argument;
    struct member *member = taker->member;
    const struct autoid_counter counter = {.id = 77, .keyed_table_id = TABLE_ID};
    struct error err;
    for (uint64_t id; fiber_sleep(member->io, 20, &err) == 0;) {
        if (autoid_take(member->ids, member->io, member->pd_client, &counter, IDS_PER_TAKE, 1, 1, &id, &err) < 0)
            return;
        ck_assert_uint_gt(id, taker->last_id);
        taker->leap_count += id != taker->last_id + 1;
        taker->last_id = id + IDS_PER_TAKE - 1;
    }
}

static uint64_t leader_of_id(const struct census *census, uint64_t id)
{
    struct buf key = {0};
    key_put_row_prefix(&key, TABLE_ID);
    key_put_integer_handle(&key, value_of_int((int64_t)id));
    size_t i = 0;
    while (!key_before_end(buf_slice(&key), slice_of_bytes(census->regions.items[i]->region->end_key)))
        i++;
    buf_fini(&key);
    return census->regions.items[i]->region->leader_store_id;
}

START_TEST(each_writer_gets_its_own_leader_ahead_of_need_unless_it_is_alone)
{
    size_t writer_count = _i == 0 ? 1 : 3;
    struct scene scene = {
        cluster_new(1, (struct cluster_shape){{1, 4, 3}, .policy = {.spread_ids_per_s = 800, .merge_after_s = 1}})};
    struct taker takers[3] = {0};
    for (size_t i = 0; i < writer_count; i++) {
        takers[i].member = cluster_member(scene.cluster, ROLE_SQL, i);
        fiber_spawn(takers[i].member->io, take_ids, &takers[i]);
    }
    world_run_for(scene.cluster->world, 10000);
    for (int look = 0; look < 200; look++) {
        world_run_for(scene.cluster->world, 100);
        census_take(&scene.census, scene.cluster);
        ck_assert(writer_count > 1 || scene.census.regions.len == 1);
        for (size_t i = 0; i < writer_count && writer_count > 1; i++)
            ck_assert_uint_ne(leader_of_id(&scene.census, takers[i].last_id),
                              leader_of_id(&scene.census, takers[(i + 1) % writer_count].last_id));
    }
    ck_assert(writer_count > 1 ? takers[2].leap_count >= 2 : takers[0].leap_count == 0);
    scene_end(&scene);
}

START_TEST(a_single_store_has_no_batches_cut_out)
{
    struct scene scene = {cluster_new(1, (struct cluster_shape){{1, 1, 2}, .policy.spread_ids_per_s = 800})};
    struct taker takers[2] = {0};
    for (size_t i = 0; i < ARRAY_LEN(takers); i++) {
        takers[i].member = cluster_member(scene.cluster, ROLE_SQL, i);
        fiber_spawn(takers[i].member->io, take_ids, &takers[i]);
    }
    world_run_for(scene.cluster->world, 10000);
    census_take(&scene.census, scene.cluster);
    ck_assert_uint_eq(scene.census.regions.len, 1);
    scene_end(&scene);
}

/* ---- Merges ---- */

static void split_unpinned(void *client)
{
    const struct slice bounds[] = {SLICE_LITERAL("c"), SLICE_LITERAL("e"), SLICE_LITERAL("g"), SLICE_LITERAL("i")};
    size_t made_count;
    double done_ratio;
    MUST_SUCCEED(kv_split(client, bounds, ARRAY_LEN(bounds), false, &made_count, &fatal));
    MUST_SUCCEED(kv_scatter(client, (struct key_range){0}, CLUSTER_PATIENCE_MS, &done_ratio, &fatal));
}

static void pin_and_start_table(void *client)
{
    struct buf table = {0};
    key_put_table_prefix(&table, TABLE_ID);
    struct slice start = buf_slice(&table);
    size_t made_count;
    MUST_SUCCEED(kv_split(client, &SLICE_LITERAL("g"), 1, true, &made_count, &fatal));
    MUST_SUCCEED(kv_split(client, &start, 1, false, &made_count, &fatal));
    buf_fini(&table);
}

START_TEST(cold_neighbours_merge_but_for_pins_and_tables)
{
    struct scene scene = scene_new(1, 5, (struct placement_policy){.merge_after_s = 2});
    as_client(&scene, split_unpinned);
    as_client(&scene, pin_and_start_table);
    as_client(&scene, write_keys);
    census_await_rest(&scene.census, scene.cluster);
    ck_assert_uint_eq(scene.census.regions.len, 3);
    ck_assert(slice_equal(slice_of_bytes(scene.census.regions.items[1]->region->start_key), SLICE_LITERAL("g")));
    ck_assert_uint_eq(scene.census.regions.items[0]->stats->approximate_keys, 5);
    as_client(&scene, check_keys);
    scene_end(&scene);
}

static void split_in_two(void *client)
{
    size_t made_count;
    MUST_SUCCEED(kv_split(client, &SLICE_LITERAL("e"), 1, false, &made_count, &fatal));
}

/* Enough to push the merge out of a small log. */
static void write_filler(void *client)
{
    static const uint8_t filler[32 * KIB];
    for (int i = 0; i < 24; i++) {
        struct txn *txn;
        MUST_SUCCEED(txn_begin(client, &(struct txn_options){0}, &txn, &fatal));
        MUST_SUCCEED(txn_put(txn, SLICE_LITERAL("a"), slice_of(filler, sizeof(filler)), &fatal));
        MUST_SUCCEED(txn_commit(txn, &fatal));
    }
}

static bool is_source_gone_anywhere(void *argument)
{
    struct scene *scene = argument;
    for (size_t i = 0; i < 3; i++) {
        if (kvnode_replica_count(kvnode(scene, i)->kvnode) == 1)
            return true;
    }
    return false;
}

/* One store has the frozen source still. It comes back to the entry in its log, or to a snapshot past it. */
START_TEST(a_store_that_misses_the_end_of_a_merge_catches_up)
{
    struct scene scene = {
        cluster_new(1, (struct cluster_shape){{1, 3, 1}, .log_bytes_max = 128 * KIB, .policy.merge_after_s = 2})};
    as_client(&scene, split_in_two);
    as_client(&scene, write_keys);
    ck_assert(world_run_until(scene.cluster->world, is_source_gone_anywhere, &scene, 10000));
    size_t behind = 0;
    while (kvnode_replica_count(kvnode(&scene, behind)->kvnode) == 1)
        behind++;
    sim_node_stop(kvnode(&scene, behind)->node, SIM_POWER_CUT);
    if (_i == 1)
        as_client(&scene, write_filler);
    member_start(kvnode(&scene, behind));
    ck_assert_uint_eq(kvnode_replica_count(kvnode(&scene, behind)->kvnode), 2);
    census_await_rest(&scene.census, scene.cluster);

    for (size_t i = 0; i < 3; i++) {
        sim_node_stop(kvnode(&scene, i)->node, SIM_POWER_CUT);
        member_start(kvnode(&scene, i));
    }
    census_await_rest(&scene.census, scene.cluster);
    Pd__TransferLeaderRequest request = PD__TRANSFER_LEADER_REQUEST__INIT;
    request.region_id = scene.census.regions.items[0]->region->id;
    request.to_store_id = census_store(&scene.census, kvnode(&scene, behind))->store->id;
    struct error err;
    ck_assert(ask_pd(scene.cluster, RPC_PD_TRANSFER_LEADER, &request, &scene.census.arena, &err) != NULL);
    world_run_for(scene.cluster->world, 500);
    ck_assert(cluster_region_leader(scene.cluster, SLICE_LITERAL("j")) == kvnode(&scene, behind));
    as_client(&scene, check_keys);
    scene_end(&scene);
}

static void hold_lock_through_merge(void *client)
{
    struct arena arena = {0};
    struct txn *holder, *rival;
    struct txn_locked locked;
    struct error err;
    MUST_SUCCEED(txn_begin(client, &(struct txn_options){0}, &holder, &fatal));
    MUST_SUCCEED(txn_lock(holder, &SLICE_LITERAL("h"), 1, TXN_WAIT, &arena, &locked, &fatal));
    MUST_SUCCEED(fiber_sleep(kv_client_io(client), 4000, &fatal));
    MUST_SUCCEED(txn_begin(client, &(struct txn_options){.lock_wait_ms = 100}, &rival, &fatal));
    ck_assert_int_eq(txn_lock(rival, &SLICE_LITERAL("h"), 1, TXN_WAIT, &arena, &locked, &err), -1);
    ck_assert_int_eq(err.code, 1205);
    txn_rollback(rival);
    txn_rollback(holder);
    arena_fini(&arena);
}

START_TEST(a_merge_keeps_pessimistic_locks)
{
    struct scene scene = scene_new(1, 3, (struct placement_policy){.merge_after_s = 2});
    as_client(&scene, split_in_two);
    as_client(&scene, hold_lock_through_merge);
    census_take(&scene.census, scene.cluster);
    ck_assert_uint_eq(scene.census.regions.len, 1);
    scene_end(&scene);
}

/* The store looks healthy until it has to write, so the source freezes. */
START_TEST(a_merge_that_a_store_does_not_confirm_is_undone)
{
    struct scene scene = scene_new(1, 3, (struct placement_policy){.merge_after_s = 2});
    as_client(&scene, split_in_two);
    as_client(&scene, write_keys);
    size_t slow = 0;
    while (kvnode(&scene, slow) == cluster_region_leader(scene.cluster, SLICE_LITERAL("b")) ||
           kvnode(&scene, slow) == cluster_region_leader(scene.cluster, SLICE_LITERAL("j")))
        slow++;
    census_take(&scene.census, scene.cluster);
    uint64_t epoch = scene.census.regions.items[1]->region->range_epoch;
    world_run_for(scene.cluster->world, 1500);
    sim_disk_stall(kvnode(&scene, slow)->node, true);
    world_run_for(scene.cluster->world, 8000);
    census_take(&scene.census, scene.cluster);
    ck_assert_uint_eq(scene.census.regions.len, 2);
    ck_assert_uint_eq(scene.census.regions.items[1]->region->range_epoch, epoch + 2); /* frozen, and thawed */
    as_client(&scene, check_keys);
    sim_disk_stall(kvnode(&scene, slow)->node, false);
    world_run_for(scene.cluster->world, 5000);
    census_await_rest(&scene.census, scene.cluster);
    ck_assert_uint_eq(scene.census.regions.len, 1);
    scene_end(&scene);
}

void add_reshape_cases(TCase *tests)
{
    tcase_add_loop_test(tests, a_hot_region_splits_where_a_key_halves_its_load, 0, LOAD_KIND_COUNT);
    tcase_add_loop_test(tests, each_writer_gets_its_own_leader_ahead_of_need_unless_it_is_alone, 0, 2);
    tcase_add_test(tests, a_single_store_has_no_batches_cut_out);
    tcase_add_test(tests, cold_neighbours_merge_but_for_pins_and_tables);
    tcase_add_loop_test(tests, a_store_that_misses_the_end_of_a_merge_catches_up, 0, 2);
    tcase_add_test(tests, a_merge_keeps_pessimistic_locks);
    tcase_add_test(tests, a_merge_that_a_store_does_not_confirm_is_undone);
}
