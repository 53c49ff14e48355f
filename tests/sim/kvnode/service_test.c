/* What a kvnode answers, and when: checks of form, held answers, and waits for locks. */
#include "common/base/hashmap.h"
#include "common/codec/mutation.h"
#include "common/node/tso.h"
#include "tests/sim/kvnode/caller.h"

static void assert_bad(struct caller *caller, const struct target *target, enum rpc_method method, const void *request,
                       const char *flaw)
{
    const struct call *call = await(caller, send_request(caller, target, method, request));
    ck_assert_msg(call->response == NULL && call->err.code == ERR_BAD_REQUEST &&
                      strstr(call->err.message, flaw) != NULL,
                  "expected '%s', not '%s'", flaw, call->err.message);
}

/* Sends `request` with one change. */
#define ASSERT_BAD_WITH(method, request, change, flaw) \
    do { \
        __typeof__(request) changed = (request); \
        changed.change; \
        assert_bad(caller, target, (method), &changed, (flaw)); \
    } while (0)

START_TEST(empty_requests_are_refused)
{
    static const struct {
        enum rpc_method method;
        const ProtobufCMessageDescriptor *type;
    } methods[] = {
        {RPC_KV_GET, &kv__get_request__descriptor},
        {RPC_KV_SCAN, &kv__scan_request__descriptor},
        {RPC_KV_LOCK, &kv__lock_request__descriptor},
        {RPC_KV_PREWRITE, &kv__prewrite_request__descriptor},
        {RPC_KV_RESOLVE, &kv__resolve_request__descriptor},
        {RPC_KV_CHECK_TXN, &kv__check_txn_request__descriptor},
        {RPC_KV_KEEP_ALIVE, &kv__keep_alive_request__descriptor},
        {RPC_KV_SPLIT, &kv__split_request__descriptor},
        {RPC_KV_FENCE, &kv__fence_request__descriptor},
    };
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    for (size_t i = 0; i < ARRAY_LEN(methods); i++) {
        char *request = message_decode(methods[i].type, SLICE_NONE, &caller->arena);
        assert_bad(caller, target, methods[i].method, request, "no header");
        *(Kv__Header **)(request + methods[i].type->fields[0].offset) = &target->header;
        assert_bad(caller, target, methods[i].method, request, "Malformed");
    }
    caller_free(caller);
}

START_TEST(malformed_requests_change_nothing)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    uint64_t ts = take_ts(caller);

    Kv__PrewriteRequest prewrite = one_phase_request(target, SLICE_LITERAL("\0\1a\0\1v"), ts);
    ASSERT_BAD_WITH(RPC_KV_PREWRITE, prewrite, mutations = KEY("\0\1a\0\1v\0\1b\0\2v"), "malformed");
    ASSERT_BAD_WITH(RPC_KV_PREWRITE, prewrite, mutations = KEY("\3\1a\0"), "malformed");
    ASSERT_BAD_WITH(RPC_KV_PREWRITE, prewrite, mutations = KEY("\0\1a\0\1v\0\1a\0\1w"), "out of order");
    ASSERT_BAD_WITH(RPC_KV_PREWRITE, prewrite, mutations = KEY("\0\0\0\1v"), "key is empty");
    ASSERT_BAD_WITH(RPC_KV_PREWRITE, prewrite, mode = 9, "mode");
    ASSERT_BAD_WITH(RPC_KV_PREWRITE, prewrite, floor_ts = ts - 2, "floor_ts");
    ASSERT_BAD_WITH(RPC_KV_PREWRITE, prewrite, floor_ts = TS_LATEST, "timestamp");

    ProtobufCBinaryData keys[] = {KEY("b"), KEY("a")};
    Kv__GetRequest get = {PROTOBUF_C_MESSAGE_INIT(&kv__get_request__descriptor), &target->header, ts, 2, keys};
    ASSERT_BAD_WITH(RPC_KV_GET, get, read_ts = TS_LATEST, "several keys");
    Kv__SplitRequest split = {PROTOBUF_C_MESSAGE_INIT(&kv__split_request__descriptor), &target->header, 2, keys};
    assert_bad(caller, target, RPC_KV_SPLIT, &split, "out of order");
    Kv__CheckTxnRequest check = {PROTOBUF_C_MESSAGE_INIT(&kv__check_txn_request__descriptor), &target->header, ts, 2,
                                 keys};
    ASSERT_BAD_WITH(RPC_KV_CHECK_TXN, check, is_primary = true, "one primary");
    Kv__ResolveRequest resolve = {PROTOBUF_C_MESSAGE_INIT(&kv__resolve_request__descriptor), &target->header, ts};
    ASSERT_BAD_WITH(RPC_KV_RESOLVE, resolve, commit_ts = ts, "not above");
    ASSERT_BAD_WITH(RPC_KV_RESOLVE, resolve, action = 3, "action");

    Kv__Range range = {PROTOBUF_C_MESSAGE_INIT(&kv__range__descriptor), KEY("a"), KEY("c")};
    Kv__ScanRequest scan = {PROTOBUF_C_MESSAGE_INIT(&kv__scan_request__descriptor), &target->header, ts, 2,
                            (Kv__Range *[]){&range, &range}};
    assert_bad(caller, target, RPC_KV_SCAN, &scan, "overlap");
    range.start = KEY("d");
    ASSERT_BAD_WITH(RPC_KV_SCAN, scan, n_ranges = 1, "ends before");

    ck_assert_str_eq(value_of(caller, send_get(caller, target, "a", TS_LATEST)), "-");
    answer_of(caller, send_request(caller, target, RPC_KV_PREWRITE, &prewrite));
    ck_assert_str_eq(value_of(caller, send_get(caller, target, "a", TS_LATEST)), "v");
    caller_free(caller);
}

static void cut_from_other_stores(struct cluster *cluster, const struct member *store)
{
    for (size_t i = 0; i < cluster->shape.counts[ROLE_KV]; i++) {
        if (cluster_member(cluster, ROLE_KV, i) != store)
            sim_net_cut(store->node, cluster_member(cluster, ROLE_KV, i)->node);
    }
}

START_TEST(no_answer_rests_on_a_write_that_has_not_committed)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    uint64_t writer_ts = take_ts(caller), locker_ts = take_ts(caller);
    cut_from_other_stores(caller->cluster, target->store);
    struct call *put = send_put(caller, target, "a", "1", writer_ts);
    struct call *held[] = {send_get(caller, target, "a", TS_LATEST), send_lock(caller, target, "a", locker_ts, 0),
                           send_put(caller, target, "a", "1", writer_ts)};
    ck_assert_str_eq(value_of(caller, send_get(caller, target, "b", TS_LATEST)), "-");
    ck_assert_str_eq(value_of(caller, send_get(caller, target, "a", writer_ts)), "-");
    ck_assert(!put->is_done);

    ck_assert_int_eq(await(caller, put)->err.code, ERR_OUTCOME_UNKNOWN);
    for (size_t i = 0; i < ARRAY_LEN(held); i++)
        ck_assert_int_eq(refusal_of(caller, held[i]), KV__REFUSAL__REASON__NOT_LEADER);
    caller_free(caller);
}

START_TEST(writes_and_scans_do_not_wait_for_the_leaders_disk)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    sim_disk_stall(target->store->node, true);
    for (const char *value = "abc"; *value != '\0'; value++) {
        answer_of(caller, send_put(caller, target, "a", value, take_ts(caller)));
        ck_assert_str_eq(value_of(caller, send_get(caller, target, "a", take_ts(caller))), value);
    }

    Kv__Range everything = KV__RANGE__INIT;
    Kv__ScanRequest request = {PROTOBUF_C_MESSAGE_INIT(&kv__scan_request__descriptor), &target->header, take_ts(caller),
                               1, (Kv__Range *[]){&everything}};
    struct call *scan = send_request(caller, target, RPC_KV_SCAN, &request);
    world_run_for(caller->cluster->world, 100);
    ck_assert(scan->is_done);
    sim_disk_stall(target->store->node, false);
    ck_assert_slice_eq(slice_of_bytes(((Kv__ScanResponse *)answer_of(caller, scan))->rows), SLICE_LITERAL("\1a\1c"));
    caller_free(caller);
}

START_TEST(large_prewrites_wait_for_a_slow_log_and_never_outgrow_an_entry)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    struct slice value = slice_of(arena_zalloc(&caller->arena, 8 * MIB + 1, 1), 8 * MIB + 1);
    uint64_t ts = take_ts(caller);
    for (size_t i = 0; i < 3; i++)
        sim_disk_stall(cluster_member(caller->cluster, ROLE_KV, i)->node, true);
    struct call *calls[8];
    for (size_t i = 0; i < ARRAY_LEN(calls); i++, value.len = 8 * MIB) {
        struct buf packed = {0};
        mutation_encode(&(struct mutation){.key = HASH_KEY(i), .value = value}, &packed);
        Kv__PrewriteRequest request = one_phase_request(target, buf_slice(&packed), ts - 2 * i);
        calls[i] = send_request(caller, target, RPC_KV_PREWRITE, &request);
        buf_fini(&packed);
    }
    ck_assert_int_eq(await(caller, calls[0])->err.code, ERR_BAD_REQUEST);
    world_run_for(caller->cluster->world, 300);
    cluster_heal(caller->cluster);
    for (size_t i = 1; i < ARRAY_LEN(calls); i++)
        answer_of(caller, calls[i]);
    caller_free(caller);
}

START_TEST(waiters_get_a_lock_in_order_and_need_no_pd)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    uint64_t ts[16];
    struct call *locks[ARRAY_LEN(ts)];
    for (size_t i = 0; i < ARRAY_LEN(ts); i++)
        ts[ARRAY_LEN(ts) - 1 - i] = take_ts(caller);
    sim_net_isolate(cluster_member(caller->cluster, ROLE_PD, 0)->node);
    for (size_t i = 0; i < ARRAY_LEN(ts); i++)
        locks[i] = send_lock(caller, target, "a", ts[i], 5000);
    for (size_t i = 0; i < ARRAY_LEN(ts); i++) {
        answer_of(caller, locks[i]);
        world_run_for(caller->cluster->world, 30);
        ck_assert(i + 1 == ARRAY_LEN(ts) || !locks[i + 1]->is_done);
        send_unlock(caller, target, ts[i]);
    }
    caller_free(caller);
}

START_TEST(a_wait_that_was_given_up_causes_no_deadlock)
{
    struct caller *caller = caller_new(0);
    struct cluster *cluster = caller->cluster;
    cluster_split(cluster, &SLICE_LITERAL("m"), 1);
    struct target *left = target_of(caller, "a"), *right = target_of(caller, "z");
    ck_assert_ptr_ne(left->store, right->store);
    uint64_t first = take_ts(caller), second = take_ts(caller);
    answer_of(caller, send_lock(caller, left, "a", first, 0));
    answer_of(caller, send_lock(caller, right, "z", second, 0));

    /* The withdrawal of the first edge reaches pd later than the opposite edge would. */
    sim_net_slow_link(right->store->node, cluster_member(cluster, ROLE_PD, 0)->node, 100000);
    ck_assert_int_eq(refusal_of(caller, send_lock(caller, right, "z", first, 300)), KV__REFUSAL__REASON__LOCKED);
    struct call *waiting = send_lock(caller, left, "a", second, 5000);
    world_run_for(cluster->world, 500);
    ck_assert(!waiting->is_done);

    ck_assert_int_eq(refusal_of(caller, send_lock(caller, right, "z", first, 5000)), KV__REFUSAL__REASON__DEADLOCK);
    send_unlock(caller, left, first);
    answer_of(caller, waiting);
    caller_free(caller);
}

START_TEST(a_caller_that_is_gone_loses_its_place)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    uint64_t holder = take_ts(caller), gone = take_ts(caller), next = take_ts(caller);
    answer_of(caller, send_lock(caller, target, "a", holder, 0));
    send_lock(caller, target, "a", gone, 5000);
    world_run_for(caller->cluster->world, 50);
    sim_net_reset(caller->cluster->observer.node, target->store->node);
    world_run_for(caller->cluster->world, 200);
    answer_of(caller, send_unlock(caller, target, holder));
    answer_of(caller, send_lock(caller, target, "a", next, 0));
    caller_free(caller);
}

START_TEST(a_node_stops_with_requests_in_every_kind_of_wait)
{
    struct caller *caller = caller_new(0);
    struct target *target = target_of(caller, "a");
    uint64_t holder = take_ts(caller), waiter = take_ts(caller), writer = take_ts(caller);
    answer_of(caller, send_lock(caller, target, "a", holder, 0));
    cut_from_other_stores(caller->cluster, target->store);
    struct call *calls[5] = {send_lock(caller, target, "a", waiter, 5000), send_put(caller, target, "b", "1", writer),
                             send_get(caller, target, "b", TS_LATEST), send_split(caller, target, "m")};
    world_run_for(caller->cluster->world, 50);
    calls[4] = send_get(caller, target, "c", TS_LATEST);
    world_run_for(caller->cluster->world, 50);
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        ck_assert(!calls[i]->is_done);
    sim_node_stop(target->store->node, SIM_SHUT_DOWN);
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        ck_assert_int_eq(await(caller, calls[i])->err.code, ERR_CONNECTION_LOST);
    caller_free(caller);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, empty_requests_are_refused);
    tcase_add_test(tests, malformed_requests_change_nothing);
    tcase_add_test(tests, no_answer_rests_on_a_write_that_has_not_committed);
    tcase_add_test(tests, writes_and_scans_do_not_wait_for_the_leaders_disk);
    tcase_add_test(tests, large_prewrites_wait_for_a_slow_log_and_never_outgrow_an_entry);
    tcase_add_test(tests, waiters_get_a_lock_in_order_and_need_no_pd);
    tcase_add_test(tests, a_wait_that_was_given_up_causes_no_deadlock);
    tcase_add_test(tests, a_caller_that_is_gone_loses_its_place);
    tcase_add_test(tests, a_node_stops_with_requests_in_every_kind_of_wait);
    add_region_cases(tests);
}
