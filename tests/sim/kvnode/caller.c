#include "tests/sim/kvnode/caller.h"

#include "common/base/mem.h"
#include "common/codec/mutation.h"
#include "common/node/tso.h"

#define ANSWER_MS_MAX 8000
#define LONG_TTL_MS 60000

struct caller *caller_new(uint64_t region_bytes)
{
    struct caller *caller = MEM_NEW(struct caller);
    caller->cluster = cluster_new(1, (struct cluster_shape){.counts = {1, 3, 0}, .region_bytes = region_bytes});
    return caller;
}

void caller_free(struct caller *caller)
{
    cluster_free(caller->cluster);
    arena_fini(&caller->arena);
    free(caller);
}

struct question {
    struct caller *caller;
    struct tso tso;
    struct region_reports regions;
};

static void ask_for_ts(void *argument)
{
    struct question *question = argument;
    struct member *observer = &question->caller->cluster->observer;
    MUST_SUCCEED(pd_tso(observer->pd_client, io_now_ms(observer->io) + ANSWER_MS_MAX, &question->tso, &fatal));
}

uint64_t take_ts(struct caller *caller)
{
    struct question question = {caller};
    member_run(&caller->cluster->observer, ask_for_ts, &question);
    return question.tso.ts;
}

static void ask_for_regions(void *argument)
{
    struct question *question = argument;
    struct caller *caller = question->caller;
    MUST_SUCCEED(kv_list_regions(caller->cluster->observer.client, (struct key_range){0}, &caller->arena,
                                 &question->regions, &fatal));
}

struct region_reports list_regions(struct caller *caller)
{
    struct question question = {caller};
    member_run(&caller->cluster->observer, ask_for_regions, &question);
    return question.regions;
}

struct target *target_of(struct caller *caller, const char *key)
{
    struct target *target = ARENA_NEW(&caller->arena, struct target);
    *target = (struct target){cluster_region_leader(caller->cluster, slice_of_string(key)), KV__HEADER__INIT};
    struct region_reports reports = list_regions(caller);
    for (size_t i = 0; i < reports.len; i++) {
        const Meta__Region *region = reports.items[i]->region;
        if (slice_compare(slice_of_bytes(region->start_key), slice_of_string(key)) <= 0) {
            target->header.region_id = region->id;
            target->header.range_epoch = region->range_epoch;
        }
    }
    return target;
}

static void note_answer(struct rpc_call *rpc, void *response, const struct error *err)
{
    struct call *call = CONTAINER_OF(rpc, struct call, rpc);
    call->is_done = true;
    call->response = response;
    if (err != NULL)
        call->err = *err;
}

struct call *send_request(struct caller *caller, const struct target *target, enum rpc_method method,
                          const void *request)
{
    struct member *observer = &caller->cluster->observer;
    struct call *call = ARENA_NEW(&caller->arena, struct call);
    call->rpc = (struct rpc_call){note_answer, &caller->arena};
    rpc_start(rpc_peer(observer->rpc, target->store->address), method, request,
              io_now_ms(observer->io) + CLUSTER_PATIENCE_MS, &call->rpc);
    return call;
}

struct call *await(struct caller *caller, struct call *call)
{
    ck_assert(world_run_until_set(caller->cluster->world, &call->is_done, ANSWER_MS_MAX));
    return call;
}

Kv__Refusal__Reason refusal_of(struct caller *caller, struct call *call)
{
    ck_assert_msg(await(caller, call)->response != NULL, "%s", call->err.message);
    const Kv__Refusal *refusal = ((const Kv__StatusResponse *)call->response)->refusal;
    return refusal != NULL ? refusal->reason : 0;
}

void *answer_of(struct caller *caller, struct call *call)
{
    ck_assert_int_eq(refusal_of(caller, call), 0);
    return call->response;
}

const char *value_of(struct caller *caller, struct call *call)
{
    const ProtobufCMessage *response = answer_of(caller, call);
    struct reader values = reader_of(slice_of_bytes(response->descriptor == &kv__get_response__descriptor
                                                        ? ((const Kv__GetResponse *)response)->values
                                                        : ((const Kv__LockResponse *)response)->values));
    uint64_t commit_ts;
    struct slice value = versioned_value_decode(&values, &commit_ts);
    ck_assert(!values.failed && values.rest.len == 0);
    return value.data != NULL ? arena_string(&caller->arena, value) : "-";
}

struct call *send_get(struct caller *caller, struct target *target, const char *key, uint64_t read_ts)
{
    Kv__GetRequest request = KV__GET_REQUEST__INIT;
    request.header = &target->header;
    request.read_ts = read_ts;
    request.keys = (ProtobufCBinaryData[]){bytes_of(slice_of_string(key))};
    request.n_keys = 1;
    return send_request(caller, target, RPC_KV_GET, &request);
}

struct call *send_lock(struct caller *caller, struct target *target, const char *key, uint64_t start_ts,
                       uint32_t wait_ms)
{
    Kv__LockRequest request = KV__LOCK_REQUEST__INIT;
    request.header = &target->header;
    request.start_ts = start_ts;
    request.primary = bytes_of(slice_of_string(key));
    request.keys = &request.primary;
    request.n_keys = 1;
    request.ttl_ms = LONG_TTL_MS;
    request.wait_ms = wait_ms;
    return send_request(caller, target, RPC_KV_LOCK, &request);
}

struct call *send_unlock(struct caller *caller, struct target *target, uint64_t start_ts)
{
    Kv__ResolveRequest request = KV__RESOLVE_REQUEST__INIT;
    request.header = &target->header;
    request.start_ts = start_ts;
    request.action = KV__RESOLVE_REQUEST__ACTION__UNLOCK;
    return send_request(caller, target, RPC_KV_RESOLVE, &request);
}

Kv__PrewriteRequest one_phase_request(struct target *target, struct slice mutations, uint64_t start_ts)
{
    struct reader packed = reader_of(mutations);
    struct mutation first;
    ck_assert(mutation_decode(&packed, &first));
    Kv__PrewriteRequest request = KV__PREWRITE_REQUEST__INIT;
    request.header = &target->header;
    request.start_ts = request.floor_ts = start_ts;
    request.primary = bytes_of(first.key);
    request.mutations = bytes_of(mutations);
    request.ttl_ms = LONG_TTL_MS;
    request.mode = KV__COMMIT_MODE__ONE_PHASE;
    return request;
}

struct call *send_put(struct caller *caller, struct target *target, const char *key, const char *value,
                      uint64_t start_ts)
{
    struct buf packed = {0};
    mutation_encode(
        &(struct mutation){.key = slice_of_string(key), .checked_ts = TS_LATEST, .value = slice_of_string(value)},
        &packed);
    Kv__PrewriteRequest request = one_phase_request(target, buf_slice(&packed), start_ts);
    struct call *call = send_request(caller, target, RPC_KV_PREWRITE, &request);
    buf_fini(&packed);
    return call;
}

struct call *send_split(struct caller *caller, struct target *target, const char *key)
{
    Kv__SplitRequest request = KV__SPLIT_REQUEST__INIT;
    request.header = &target->header;
    request.keys = (ProtobufCBinaryData[]){bytes_of(slice_of_string(key))};
    request.n_keys = 1;
    return send_request(caller, target, RPC_KV_SPLIT, &request);
}
