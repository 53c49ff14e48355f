#include "sqlnode/txn/collector.h"

#include <inttypes.h>

#include "common/node/garbage.h"
#include "common/rpc/message.h"
#include "sqlnode/txn/state.h"

/* A store answers an erase after some seconds of work, and its silence until then means nothing. */
#define ERASE_WAIT_MS 5000

/* ---- Rounds ---- */

struct garbage_dispatch {
    struct dispatch dispatch;
    uint64_t safe_ts;
};

static int call_region(struct batch *batch, enum rpc_method method, uint64_t wait_ms, struct batch_answer *answer,
                       struct error *err)
{
    Kv__Range range = batch_range(batch);
    Kv__GarbageRequest request = KV__GARBAGE_REQUEST__INIT;
    request.header = &batch->header;
    request.range = &range;
    request.safe_ts = CONTAINER_OF(batch->dispatch, struct garbage_dispatch, dispatch)->safe_ts;
    return batch_call(batch, &(struct batch_request){method, &request, wait_ms}, answer, err);
}

static int send_clear_locks(struct batch *batch, struct error *err)
{
    struct batch_answer answer;
    int result = call_region(batch, RPC_KV_CLEAR_LOCKS, 0, &answer, err);
    if (result != 0 || answer.refusal == NULL)
        return result;
    return await_locks(batch, answer.refusal, (struct lock_waiter){.limit_ms = LOCK_WAIT_DEFAULT_MS}, err);
}

static int send_erase(struct batch *batch, struct error *err)
{
    struct batch_answer answer;
    int result = call_region(batch, RPC_KV_ERASE, ERASE_WAIT_MS, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return batch_fail_unexpected(batch, answer.refusal, err);
    return ((const Kv__EraseResponse *)answer.response)->has_more ? BATCH_AGAIN : 0;
}

int collector_release(struct collector *collector, struct error *err)
{
    ASSERT(collector->round.safe_ts != 0);
    if (collector->cleared_ts >= collector->round.safe_ts)
        return 0;
    struct garbage_dispatch clearing = {{.client = collector->client, .send = send_clear_locks},
                                        collector->round.safe_ts};
    if (dispatch_run(&clearing.dispatch, err) < 0)
        return -1;
    collector->cleared_ts = clearing.safe_ts;
    fiber_cond_signal(&collector->has_news);
    return 0;
}

int collector_erase(struct collector *collector, struct key_range range, struct error *err)
{
    if (collector_release(collector, err) < 0)
        return -1;
    struct garbage_dispatch erasing = {
        {.client = collector->client, .range = range, .send = send_erase, .is_serial = true}, collector->round.safe_ts};
    return dispatch_run(&erasing.dispatch, err);
}

static void run_round(void *argument)
{
    struct collector *collector = argument;
    struct error err;
    if (collector->run_round(collector, collector->round, &err) < 0 && err.code != ERR_SHUTDOWN)
        io_log(kv_client_io(collector->client), LOG_WARNING, "cannot collect garbage below %" PRIu64 " yet: %s",
               collector->round.safe_ts, err.message);
    collector->round = (struct collection_round){0};
}

/* ---- Holding ---- */

static int report(struct collector *collector, struct arena *arena, struct error *err)
{
    struct io *io = kv_client_io(collector->client);
    struct pd_client *pd = kv_client_pd(collector->client);
    uint64_t deadline_ms = io_now_ms(io) + DISPATCH_PATIENCE_MS;
    /* A transaction that is not open yet will start above this. */
    struct tso now;
    if (pd_tso(pd, deadline_ms, &now, err) < 0)
        return -1;
    Pd__HoldRequest request = PD__HOLD_REQUEST__INIT;
    request.holder_id = collector->id;
    request.newest_ts = request.oldest_ts = now.ts;
    LIST_FOR_EACH (txn, &collector->client->open_txns, struct txn, open_link)
        request.oldest_ts = MIN(request.oldest_ts, txn->start_ts);
    request.life_ms = collector->life_ms(collector);
    request.cleared_ts = collector->cleared_ts;
    request.can_collect = collector->run_round != NULL && collector->round.safe_ts == 0;

    const Pd__HoldResponse *response = pd_call(pd, RPC_PD_HOLD_SAFE_POINT, &request, deadline_ms, arena, err);
    if (response == NULL)
        return -1;
    if (request.can_collect && response->safe_ts != 0) {
        collector->round = (struct collection_round){response->safe_ts, response->has_garbage};
        fiber_spawn(io, run_round, collector);
    }
    return 0;
}

static void keep_reporting(void *argument)
{
    struct collector *collector = argument;
    struct io *io = kv_client_io(collector->client);
    struct error err;
    do {
        struct arena arena = {0};
        if (report(collector, &arena, &err) < 0)
            io_log(io, LOG_DEBUG, "cannot hold the safe point: %s", err.message);
        arena_fini(&arena);
    } while (fiber_cond_wait(io, &collector->has_news, io_now_ms(io) + HOLD_INTERVAL_MS, &err) == 0 ||
             err.code == ERR_TIMEOUT);
}

void collector_start(struct collector *collector)
{
    struct io *io = kv_client_io(collector->client);
    collector->id = io_random(io);
    claim_start(collector->client, collector->id);
    fiber_spawn(io, keep_reporting, collector);
}
