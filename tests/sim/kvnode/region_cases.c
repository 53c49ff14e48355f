/* Splits, transfers, sizes and long scans. */
#include <stdio.h>

#include "common/codec/mutation.h"
#include "common/node/tso.h"
#include "tests/sim/kvnode/caller.h"

#define ROW_COUNT 3000
#define ROW_VALUE "0123456789"

static const char *row_key(struct caller *caller, size_t index)
{
    return arena_printf(&caller->arena, "k%05zu", index);
}

static void write_range(struct caller *caller, struct target *target, enum mutation_kind kind, size_t first, size_t end,
                        uint64_t start_ts)
{
    struct buf packed = {0};
    for (size_t i = first; i < end; i++)
        mutation_encode(&(struct mutation){kind, .key = slice_of_string(row_key(caller, i)), .checked_ts = TS_LATEST,
                                           .value = SLICE_LITERAL(ROW_VALUE)},
                        &packed);
    Kv__PrewriteRequest request = one_phase_request(target, buf_slice(&packed), start_ts);
    const Kv__PrewriteResponse *response = answer_of(caller, send_request(caller, target, RPC_KV_PREWRITE, &request));
    ck_assert_int_eq(response->mode, KV__COMMIT_MODE__ONE_PHASE);
    buf_fini(&packed);
}

static void write_rows(struct caller *caller, enum mutation_kind kind, size_t count)
{
    write_range(caller, target_of(caller, "k"), kind, 0, count, take_ts(caller));
}

static struct target child_of(struct caller *caller, const struct target *parent, struct call *split)
{
    const Kv__SplitResponse *response = answer_of(caller, split);
    ck_assert_uint_eq(response->n_regions, 2);
    struct target child = *parent;
    child.header.region_id = response->regions[1]->id;
    child.header.range_epoch = response->regions[1]->range_epoch;
    return child;
}

START_TEST(a_child_inherits_locks_and_the_read_mark)
{
    struct caller *caller = caller_new(0);
    struct target *parent = target_of(caller, "a");
    uint64_t holder = take_ts(caller), writer = take_ts(caller), waiter = take_ts(caller), reader = take_ts(caller);
    answer_of(caller, send_lock(caller, parent, "y", holder, 0));
    answer_of(caller, send_get(caller, parent, "z", reader));
    struct call *waiting = send_lock(caller, parent, "y", waiter, 5000);

    /* With pd out of reach, the child can have its mark only from its parent. */
    struct target child = child_of(caller, parent, send_split(caller, parent, "m"));
    sim_net_isolate(cluster_member(caller->cluster, ROLE_PD, 0)->node);
    const Kv__PrewriteResponse *put = answer_of(caller, send_put(caller, &child, "z", "1", writer));
    ck_assert_int_eq(put->mode, KV__COMMIT_MODE__ONE_PHASE);
    ck_assert_uint_eq(put->commit_ts, reader + 1);
    ck_assert_int_eq(refusal_of(caller, send_lock(caller, &child, "y", waiter, 0)), KV__REFUSAL__REASON__LOCKED);

    ck_assert_int_eq(refusal_of(caller, waiting), KV__REFUSAL__REASON__STALE_EPOCH);
    const Kv__Refusal *stale = ((Kv__LockResponse *)waiting->response)->refusal;
    ck_assert(stale->n_regions == 2 && stale->regions[1]->id == child.header.region_id);
    ck_assert_int_eq(refusal_of(caller, send_get(caller, &child, "a", reader)), KV__REFUSAL__REASON__STALE_EPOCH);
    caller_free(caller);
}

START_TEST(no_split_parts_a_key_from_its_share)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    uint64_t sharer = take_ts(caller), writer = take_ts(caller);
    uint8_t share_key[1 + SHARE_SUFFIX_BYTES] = {'k'};
    share_suffix_store(share_key + 1, sharer);
    ProtobufCBinaryData key = {sizeof(share_key), share_key};
    Kv__LockRequest share = KV__LOCK_REQUEST__INIT;
    share.header = &target->header;
    share.start_ts = sharer;
    share.primary = key;
    share.keys = &key;
    share.n_keys = 1;
    share.is_shared = true;
    share.ttl_ms = 60000;
    answer_of(caller, send_request(caller, target, RPC_KV_LOCK, &share));

    Kv__SplitRequest split = {PROTOBUF_C_MESSAGE_INIT(&kv__split_request__descriptor), &target->header, 1, &key};
    for (key.len = 2; key.len <= sizeof(share_key); key.len++) {
        const struct call *call = await(caller, send_request(caller, target, RPC_KV_SPLIT, &split));
        ck_assert(call->response == NULL && call->err.code == ERR_BAD_REQUEST);
    }
    struct target child = child_of(caller, target, send_split(caller, target, "k"));
    ck_assert_int_eq(refusal_of(caller, send_lock(caller, &child, "k", writer, 0)), KV__REFUSAL__REASON__LOCKED);
    caller_free(caller);
}

START_TEST(a_new_leader_takes_two_phases_until_it_has_a_timestamp)
{
    struct caller *caller = caller_new(0);
    struct cluster *cluster = caller->cluster;
    struct target *target = target_of(caller, "a");
    uint64_t first = take_ts(caller), second = take_ts(caller), reader = take_ts(caller);
    answer_of(caller, send_get(caller, target, "b", reader));
    sim_net_isolate(cluster_member(cluster, ROLE_PD, 0)->node);
    sim_node_stop(target->store->node, SIM_KILL);
    world_run_for(cluster->world, 3000);

    target->store = cluster_region_leader(cluster, SLICE_LITERAL("a"));
    const Kv__PrewriteResponse *put = answer_of(caller, send_put(caller, target, "a", "1", first));
    ck_assert_int_eq(put->mode, KV__COMMIT_MODE__TWO_PHASE);
    sim_net_heal(cluster->world);
    world_run_for(cluster->world, 2000);
    put = answer_of(caller, send_put(caller, target, "b", "1", second));
    ck_assert_int_eq(put->mode, KV__COMMIT_MODE__ONE_PHASE);
    ck_assert_uint_gt(put->commit_ts, reader);
    caller_free(caller);
}

START_TEST(a_transfer_hands_locks_over)
{
    static const char *const keys[] = {"a", "n", "z"};
    struct caller *caller = caller_new(0);
    struct target *first = target_of(caller, "a");
    uint64_t holder = take_ts(caller), other = take_ts(caller);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        answer_of(caller, send_lock(caller, first, keys[i], holder, 0));
    cluster_split(caller->cluster, (struct slice[]){SLICE_LITERAL("m"), SLICE_LITERAL("t")}, 2);
    size_t moved_count = 0;
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        struct target *target = target_of(caller, keys[i]);
        moved_count += target->store != first->store;
        ck_assert_int_eq(refusal_of(caller, send_lock(caller, target, keys[i], other, 0)), KV__REFUSAL__REASON__LOCKED);
    }
    ck_assert_uint_eq(moved_count, 2);
    caller_free(caller);
}

static uint64_t reported_keys(struct region_reports reports)
{
    uint64_t count = 0;
    for (size_t i = 0; i < reports.len; i++)
        count += reports.items[i]->stats->approximate_keys;
    return count;
}

START_TEST(one_entry_makes_a_thousand_regions)
{
    struct caller *caller = caller_new(0);
    write_rows(caller, MUTATION_PUT, 1000);
    struct target *target = target_of(caller, "k");
    Kv__SplitRequest request = KV__SPLIT_REQUEST__INIT;
    request.header = &target->header;
    request.n_keys = 1000;
    request.keys = ARENA_ARRAY(&caller->arena, ProtobufCBinaryData, request.n_keys);
    for (size_t i = 0; i < request.n_keys; i++)
        request.keys[i] = bytes_of(slice_of_string(row_key(caller, i)));
    const Kv__SplitResponse *response = answer_of(caller, send_request(caller, target, RPC_KV_SPLIT, &request));
    ck_assert_uint_eq(response->n_regions, 1001);

    world_run_for(caller->cluster->world, HEARTBEAT_MS); /* pd hears of it after the client */
    struct region_reports reports = list_regions(caller);
    ck_assert_uint_eq(reports.len, 1001);
    for (size_t i = 0; i < reports.len; i++)
        ck_assert_uint_eq(reports.items[i]->region->range_epoch, target->header.range_epoch + 1);
    const char *last = row_key(caller, 999);
    ck_assert_str_eq(value_of(caller, send_get(caller, target_of(caller, last), last, TS_LATEST)), ROW_VALUE);
    caller_free(caller);
}

START_TEST(sizes_and_traffic_are_reported)
{
    struct caller *caller = caller_new(0);
    struct world *world = caller->cluster->world;
    write_rows(caller, MUTATION_PUT, 1000);
    write_rows(caller, MUTATION_DELETE, 100);
    world_run_for(world, 2000);
    const Meta__RegionStats *stats = list_regions(caller).items[0]->stats;
    ck_assert_uint_eq(stats->approximate_keys, 900);
    ck_assert_uint_gt(stats->approximate_bytes, 1000 * strlen(ROW_VALUE));
    ck_assert_uint_gt(stats->written_keys, 0);

    /* An uneven split is measured, and the sizes outlive the leaders. */
    cluster_split(caller->cluster, &SLICE_LITERAL("k00200"), 1);
    for (size_t i = 0; i < 3; i++)
        sim_node_stop(cluster_member(caller->cluster, ROLE_KV, i)->node, SIM_KILL);
    cluster_heal(caller->cluster);
    world_run_for(world, 5000);
    struct region_reports reports = list_regions(caller);
    ck_assert_uint_eq(reports.items[0]->stats->approximate_keys, 100);
    ck_assert_uint_eq(reports.items[1]->stats->approximate_keys, 800);
    ck_assert_uint_eq(reports.items[1]->stats->written_keys, 0);
    caller_free(caller);
}

START_TEST(a_large_region_splits_by_itself)
{
    const uint64_t region_bytes = 16 * KIB;
    struct caller *caller = caller_new(region_bytes);
    write_rows(caller, MUTATION_PUT, ROW_COUNT);
    world_run_for(caller->cluster->world, 3000);
    struct region_reports reports = list_regions(caller);
    for (size_t i = 0; i < reports.len; i++) {
        ck_assert_uint_lt(reports.items[i]->stats->approximate_bytes, region_bytes);
        ck_assert_uint_gt(reports.items[i]->stats->approximate_bytes, region_bytes / 3);
    }
    ck_assert_uint_gt(reported_keys(reports), ROW_COUNT * 9 / 10);
    ck_assert_uint_le(reported_keys(reports), ROW_COUNT);
    caller_free(caller);
}

START_TEST(rows_that_arrive_during_a_split_count_for_their_part)
{
    const size_t measured_count = 700, late_count = 350;
    struct caller *caller = caller_new(16 * KIB);
    struct world *world = caller->cluster->world;
    struct sim_node *pd = cluster_member(caller->cluster, ROLE_PD, 0)->node;
    struct target *target = target_of(caller, "k");
    write_rows(caller, MUTATION_PUT, 1);
    uint64_t first_ts = take_ts(caller), late_ts = take_ts(caller);

    /* The leader has chosen its key, and waits for the child's id. */
    sim_node_pause(pd, true);
    write_range(caller, target, MUTATION_PUT, 1, measured_count, first_ts);
    world_run_for(world, 200);
    write_range(caller, target, MUTATION_PUT, measured_count, measured_count + late_count, late_ts);
    sim_node_pause(pd, false);
    world_run_for(world, 3000);

    struct region_reports reports = list_regions(caller);
    ck_assert_uint_eq(reports.len, 3);
    for (size_t i = 0; i < reports.len; i++)
        ck_assert_double_eq_tol((double)reports.items[i]->stats->approximate_keys, 350, 20);
    caller_free(caller);
}

/* Reads all pages, checks that they hold rows `first` to ROW_COUNT - 1 in order, and counts the pages. */
static size_t scan_all(struct caller *caller, Kv__ScanRequest request, size_t first)
{
    struct target *target = target_of(caller, "k");
    Kv__Range range = KV__RANGE__INIT;
    request.header = &target->header;
    request.ranges = (Kv__Range *[]){&range};
    request.n_ranges = 1;
    size_t row_count = 0, page_count = 0;
    for (bool has_more = true; has_more; page_count++) {
        const Kv__ScanResponse *page = answer_of(caller, send_request(caller, target, RPC_KV_SCAN, &request));
        for (struct reader rows = reader_of(slice_of_bytes(page->rows)); rows.rest.len > 0; row_count++) {
            size_t index = request.reverse ? ROW_COUNT - 1 - row_count : first + row_count;
            ck_assert_slice_eq(read_sized(&rows), slice_of_string(row_key(caller, index)));
            ck_assert_slice_eq(read_sized(&rows), slice_of_string(request.keys_only ? "" : ROW_VALUE));
        }
        has_more = page->has_more;
        *(request.reverse ? &range.end : &range.start) = page->resume_key;
    }
    ck_assert_uint_eq(row_count, ROW_COUNT - first);
    return page_count;
}

START_TEST(long_scans_come_in_bounded_pages)
{
    struct caller *caller = caller_new(0);
    write_rows(caller, MUTATION_PUT, ROW_COUNT);
    Kv__ScanRequest request = KV__SCAN_REQUEST__INIT;
    uint64_t before_deletes = take_ts(caller);
    write_rows(caller, MUTATION_DELETE, 1000);

    request.read_ts = take_ts(caller);
    ck_assert_uint_eq(scan_all(caller, request, 1000), 1);
    request.rows_max = 900;
    ck_assert_uint_eq(scan_all(caller, request, 1000), 3);
    request.read_ts = before_deletes;
    request.reverse = request.keys_only = true;
    ck_assert_uint_eq(scan_all(caller, request, 0), 4);
    request.bytes_max = 700 * sizeof("\6k00000");
    ck_assert_uint_eq(scan_all(caller, request, 0), 5);

    /* A page also ends where it has passed many locks. */
    struct target *target = target_of(caller, "k");
    for (size_t i = 0; i < 5000; i++)
        send_lock(caller, target, row_key(caller, i), before_deletes, 0);
    request.rows_max = request.bytes_max = 0;
    ck_assert_uint_eq(scan_all(caller, request, 0), 2);
    request.reverse = false;
    ck_assert_uint_eq(scan_all(caller, request, 0), 2);
    caller_free(caller);
}

START_TEST(stores_find_each_other_at_new_addresses)
{
    struct caller *caller = caller_new(0);
    struct cluster *cluster = caller->cluster;
    answer_of(caller, send_put(caller, target_of(caller, "a"), "a", "1", take_ts(caller)));
    for (size_t i = 0; i < 3; i++) {
        struct member *store = cluster_member(cluster, ROLE_KV, i);
        sim_node_stop(store->node, SIM_SHUT_DOWN);
        snprintf(store->address, sizeof(store->address), "kv%zu:1", i + 2); /* two take an address of another's */
    }
    cluster_heal(cluster);
    world_run_for(cluster->world, 3000);
    ck_assert_uint_eq(list_regions(caller).items[0]->n_lagging_store_ids, 0);
    ck_assert_str_eq(value_of(caller, send_get(caller, target_of(caller, "a"), "a", TS_LATEST)), "1");
    caller_free(caller);
}

START_TEST(a_folder_of_another_cluster_is_refused)
{
    struct caller *caller = caller_new(0);
    struct cluster *cluster = caller->cluster;
    struct member *pd = cluster_member(cluster, ROLE_PD, 0);
    sim_node_stop(pd->node, SIM_KILL);
    sim_disk_wipe(pd->node);
    member_start(pd);
    world_run_for(cluster->world, 3000);
    for (size_t i = 0; i < 3; i++) {
        const struct error *reason = sim_node_halt_reason(cluster_member(cluster, ROLE_KV, i)->node);
        ck_assert(reason != NULL && reason->code == ERR_WRONG_CLUSTER && strstr(reason->message, "/data") != NULL);
    }
    cluster->member_count = 1; /* the others have halted, as they should */
    caller_free(caller);
}

void add_region_cases(TCase *tests)
{
    tcase_add_test(tests, a_child_inherits_locks_and_the_read_mark);
    tcase_add_test(tests, a_new_leader_takes_two_phases_until_it_has_a_timestamp);
    tcase_add_test(tests, a_transfer_hands_locks_over);
    tcase_add_test(tests, one_entry_makes_a_thousand_regions);
    tcase_add_test(tests, sizes_and_traffic_are_reported);
    tcase_add_test(tests, no_split_parts_a_key_from_its_share);
    tcase_add_test(tests, a_large_region_splits_by_itself);
    tcase_add_test(tests, rows_that_arrive_during_a_split_count_for_their_part);
    tcase_add_test(tests, long_scans_come_in_bounded_pages);
    tcase_add_test(tests, stores_find_each_other_at_new_addresses);
    tcase_add_test(tests, a_folder_of_another_cluster_is_refused);
}
