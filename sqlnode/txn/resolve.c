/* A transaction's fate is recorded at its primary key, except that an ASYNC one is committed as soon as all its keys
 * are prewritten. Whoever meets an expired lock reads the fate from there and applies it.
 *
 * F1. A fate never changes. Checking a key that has not been prewritten leaves a rollback record, which refuses the
 *     prewrite if it is still on its way.
 * F2. The coordinator and every resolver give an ASYNC transaction the same commit_ts: the highest that its locks ask.
 * F3. If any key fell back to TWO_PHASE, only the primary decides, and the coordinator may be committing it right now.
 * F4. A pessimistic lock may name a primary that its transaction gave up. So what is learned through one is used only
 *     to remove pessimistic locks, which is always safe, and no fate is cached.
 * F5. Every wait of a transaction that holds locks reaches pd's wait-for graph: stores report the waits of locks and
 *     prewrites, and this file those of reads. */
#include "sqlnode/txn/resolve.h"

#include "common/rpc/message.h"

#define WAIT_EDGE_TTL_MS 1000
#define WAIT_REPORT_TIMEOUT_MS 200

static struct dispatch dispatch_for(const struct resolver *resolver, const struct slice *keys, size_t count,
                                    int (*send)(struct batch *batch, struct error *err))
{
    return (struct dispatch){
        .client = resolver->client,
        .keys = keys,
        .key_count = count,
        .send = send,
        .patience_ms = resolver->patience_ms,
        .interrupted = resolver->interrupted,
    };
}

/* ---- Ending a transaction on some keys ---- */

struct ending {
    struct dispatch dispatch;
    Kv__ResolveRequest request;
    bool is_region_wide; /* the keys only say which regions */
};

static int send_resolve(struct batch *batch, struct error *err)
{
    const struct ending *ending = CONTAINER_OF(batch->dispatch, struct ending, dispatch);
    Kv__ResolveRequest request = ending->request;
    request.header = &batch->header;
    if (!ending->is_region_wide)
        request.keys = batch_keys(batch, &request.n_keys);
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_RESOLVE, &request}, &answer, err);
    if (result != 0 || answer.refusal == NULL || answer.refusal->reason == KV__REFUSAL__REASON__COMMITTED)
        return result;
    if (answer.refusal->reason == KV__REFUSAL__REASON__ROLLED_BACK)
        return error_set(err, ERR_WRITE_CONFLICT, "Transaction %lu was rolled back", request.start_ts);
    return batch_fail_unexpected(batch, answer.refusal, err);
}

static struct ending ending_for(const struct resolver *resolver, Kv__ResolveRequest__Action action, uint64_t commit_ts,
                                const struct slice *keys, size_t count)
{
    struct ending ending = {dispatch_for(resolver, keys, count, send_resolve), KV__RESOLVE_REQUEST__INIT};
    ending.request.start_ts = resolver->start_ts;
    ending.request.action = action;
    ending.request.commit_ts = commit_ts;
    ending.request.is_decided = resolver->is_decided;
    ending.request.is_streamed = resolver->is_streamed;
    return ending;
}

int resolve_keys(const struct resolver *resolver, Kv__ResolveRequest__Action action, uint64_t commit_ts,
                 const struct slice *keys, size_t count, struct error *err)
{
    struct ending ending = ending_for(resolver, action, commit_ts, keys, count);
    int result = count == 0 ? 0 : dispatch_run(&ending.dispatch, err);
    if (resolver->is_in_doubt != NULL)
        *resolver->is_in_doubt = ending.dispatch.is_in_doubt;
    return result;
}

static Kv__ResolveRequest__Action action_for(struct txn_fate fate)
{
    return fate.kind == FATE_COMMITTED ? KV__RESOLVE_REQUEST__ACTION__COMMIT : KV__RESOLVE_REQUEST__ACTION__ROLL_BACK;
}

/* ---- Ending a streamed transaction in a region ---- */

int advance_stream(struct batch *batch, Kv__AdvanceStreamRequest request, struct error *err)
{
    Kv__Range range = batch_range(batch);
    request.header = &batch->header;
    if (request.state == KV__ADVANCE_STREAM_REQUEST__STATE__SEALED)
        request.range = &range;
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_ADVANCE_STREAM, &request}, &answer, err);
    return result != 0 || answer.refusal == NULL ? result : batch_fail_unexpected(batch, answer.refusal, err);
}

Kv__AdvanceStreamRequest__State stream_state_after(Kv__ResolveRequest__Action action)
{
    return action == KV__RESOLVE_REQUEST__ACTION__COMMIT ? KV__ADVANCE_STREAM_REQUEST__STATE__COMMITTED
                                                         : KV__ADVANCE_STREAM_REQUEST__STATE__ROLLED_BACK;
}

static int send_stream_fate(struct batch *batch, struct error *err)
{
    const Kv__ResolveRequest *fate = &CONTAINER_OF(batch->dispatch, struct ending, dispatch)->request;
    Kv__AdvanceStreamRequest request = KV__ADVANCE_STREAM_REQUEST__INIT;
    request.start_ts = fate->start_ts;
    request.state = stream_state_after(fate->action);
    request.commit_ts = fate->commit_ts;
    request.is_presumed_dead = true;
    return advance_stream(batch, request, err);
}

/* ---- Learning a fate ---- */

struct inquiry {
    struct dispatch dispatch;
    Kv__CheckTxnRequest request;
    struct arena *arena;
    unsigned states; /* a bit for each that was answered */
    uint64_t committed_ts;
    uint64_t async_ts;
    bool is_collected;
    VEC(struct slice) secondaries;
};

#define STATE(name) BIT(KV__CHECK_TXN_RESPONSE__STATE__##name)

static int send_check(struct batch *batch, struct error *err)
{
    struct inquiry *inquiry = CONTAINER_OF(batch->dispatch, struct inquiry, dispatch);
    Kv__CheckTxnRequest request = inquiry->request;
    request.header = &batch->header;
    request.keys = batch_keys(batch, &request.n_keys);
    struct batch_answer answer;
    struct batch_request call = {RPC_KV_CHECK_TXN, &request, .arena = inquiry->arena};
    int result = batch_call(batch, &call, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return batch_fail_unexpected(batch, answer.refusal, err);

    const Kv__CheckTxnResponse *response = answer.response;
    if ((unsigned)response->state > KV__CHECK_TXN_RESPONSE__STATE__NOT_PRIMARY)
        return batch_fail_malformed(batch, err);
    inquiry->states |= BIT(response->state);
    inquiry->is_collected |= response->is_collected;
    if (BIT(response->state) == STATE(COMMITTED))
        inquiry->committed_ts = response->commit_ts;
    if (BIT(response->state) == STATE(PREWRITTEN_ASYNC))
        inquiry->async_ts = MAX(inquiry->async_ts, response->commit_ts);
    for (size_t i = 0; request.is_primary && i < response->n_secondaries; i++)
        VEC_PUSH(inquiry->arena, &inquiry->secondaries, slice_of_bytes(response->secondaries[i]));
    return 0;
}

/* Adds the keys' answers to the inquiry. */
static int inquire(const struct resolver *resolver, struct inquiry *inquiry, const struct slice *keys, size_t count,
                   struct error *err)
{
    inquiry->dispatch = dispatch_for(resolver, keys, count, send_check);
    return count == 0 ? 0 : dispatch_run(&inquiry->dispatch, err);
}

static int inquire_primary(const struct resolver *resolver, struct slice primary, bool force, struct arena *arena,
                           struct inquiry *inquiry, struct error *err)
{
    *inquiry = (struct inquiry){.request = KV__CHECK_TXN_REQUEST__INIT, .arena = arena};
    inquiry->request.start_ts = resolver->start_ts;
    inquiry->request.is_primary = true;
    inquiry->request.force = force;
    return inquire(resolver, inquiry, &primary, 1, err);
}

static struct txn_fate recorded_fate(const struct inquiry *inquiry)
{
    if (inquiry->states & STATE(COMMITTED))
        return (struct txn_fate){FATE_COMMITTED, inquiry->committed_ts};
    if (inquiry->states & STATE(ROLLED_BACK))
        return (struct txn_fate){FATE_ROLLED_BACK, .is_collected = inquiry->is_collected};
    return (struct txn_fate){inquiry->states & STATE(NOT_PRIMARY) ? FATE_NOT_PRIMARY : FATE_RUNNING};
}

/* For a primary that is prewritten as ASYNC, and expired. */
static int decide_async(const struct resolver *resolver, struct slice primary, struct inquiry *inquiry,
                        struct txn_fate *fate, struct error *err)
{
    struct arena *arena = inquiry->arena;
    struct sorted_keys secondaries = sort_keys(inquiry->secondaries.items, inquiry->secondaries.len, arena);
    inquiry->request.is_primary = false;
    inquiry->request.force = true;
    if (inquire(resolver, inquiry, secondaries.keys, secondaries.count, err) < 0)
        return -1;

    *fate = recorded_fate(inquiry);
    if (inquiry->states == STATE(PREWRITTEN_ASYNC)) {
        *fate = (struct txn_fate){FATE_COMMITTED, inquiry->async_ts};
    } else if (fate->kind == FATE_RUNNING && (inquiry->states & STATE(PREWRITTEN_TWO_PHASE))) {
        /* F3: race the coordinator for the primary, then see who won. */
        if (resolve_keys(resolver, KV__RESOLVE_REQUEST__ACTION__ROLL_BACK, 0, &primary, 1, err) < 0 ||
            inquire_primary(resolver, primary, true, arena, inquiry, err) < 0)
            return -1;
        *fate = recorded_fate(inquiry);
        return 0;
    }
    /* Recording it at the primary only saves the next resolver the work, so a failure does not hide the fate. */
    struct error unrecorded;
    if ((fate->kind == FATE_COMMITTED || fate->kind == FATE_ROLLED_BACK) &&
        resolve_keys(resolver, action_for(*fate), fate->commit_ts, &primary, 1, &unrecorded) < 0)
        io_log(kv_client_io(resolver->client), LOG_DEBUG, "transaction %lu keeps its primary lock: %s",
               resolver->start_ts, unrecorded.message);
    return 0;
}

int resolve_fate(const struct resolver *resolver, struct slice primary, bool force, struct txn_fate *fate,
                 struct error *err)
{
    struct arena arena = {0};
    struct inquiry inquiry;
    int result = inquire_primary(resolver, primary, force, &arena, &inquiry, err);
    *fate = recorded_fate(&inquiry);
    if (result == 0 && inquiry.states == STATE(PREWRITTEN_ASYNC))
        result = decide_async(resolver, primary, &inquiry, fate, err);
    arena_fini(&arena);
    return result;
}

/* ---- The locks of a refusal ---- */

/* If the holder is dead, removes all its locks in the region: a large transaction has too many to meet one by one. */
static int resolve_holder(struct batch *batch, const Kv__Lock *lock, bool force, bool *is_running, struct error *err)
{
    struct resolver resolver = {
        .client = batch->dispatch->client,
        .start_ts = lock->start_ts,
        .interrupted = batch->dispatch->interrupted,
    };
    /* A younger lock's primary may still be on its way, and asking would roll it back (F1). */
    struct txn_fate fate = {FATE_RUNNING};
    if ((lock->is_expired || force) && resolve_fate(&resolver, slice_of_bytes(lock->primary), force, &fate, err) < 0)
        return -1;
    *is_running = fate.kind == FATE_RUNNING || (fate.kind == FATE_NOT_PRIMARY && !lock->is_pessimistic);
    if (*is_running)
        return 0;

    struct slice key = slice_of_bytes(lock->key);
    if (lock->is_streamed) {
        struct ending ending = ending_for(&resolver, action_for(fate), fate.commit_ts, &key, 1);
        ending.dispatch.send = send_stream_fate;
        return dispatch_run(&ending.dispatch, err);
    }
    Kv__ResolveRequest__Action action = lock->is_pessimistic ? KV__RESOLVE_REQUEST__ACTION__UNLOCK : action_for(fate);
    struct ending ending = ending_for(&resolver, action, fate.commit_ts, &key, 1);
    ending.is_region_wide = true;
    if (dispatch_run(&ending.dispatch, err) == 0)
        return 0;
    /* A stray pessimistic lock on a primary that was given up (F4) cannot be committed with the rest. */
    bool is_refused = err->code == ERR_WRITE_CONFLICT || err->code == ERR_SNAPSHOT_COLLECTED;
    return is_refused ? resolve_keys(&resolver, action, fate.commit_ts, &key, 1, err) : -1;
}

/* An election gives each lock a whole lifetime, so in a region that keeps losing its leader none would ever expire. */
static bool has_outwaited(struct batch *batch, const Kv__Lock *lock)
{
    uint64_t now_ms = io_now_ms(kv_client_io(batch->dispatch->client));
    if (batch->holder_ts != lock->start_ts) {
        batch->holder_ts = lock->start_ts;
        batch->holder_met_ms = now_ms;
    }
    return now_ms - batch->holder_met_ms >= LOCK_TTL_MS;
}

int resolve_dead_locks(struct batch *batch, Kv__Refusal *refusal, struct error *err)
{
    size_t count = refusal->n_locks;
    if (count > 0 && has_outwaited(batch, refusal->locks[0]))
        refusal->locks[0]->is_expired = true;
    refusal->n_locks = 0;
    bool is_running = true;
    uint64_t holder_ts = 0;
    for (size_t i = 0; i < count; i++) {
        Kv__Lock *lock = refusal->locks[i];
        if (lock->start_ts != holder_ts && resolve_holder(batch, lock, false, &is_running, err) < 0)
            return -1;
        holder_ts = lock->start_ts;
        if (is_running)
            refusal->locks[refusal->n_locks++] = lock;
    }
    return 0;
}

/* ---- Waiting ---- */

int fail_deadlock(struct error *err)
{
    return error_set(err, ERR_DEADLOCK, "Deadlock found when trying to get lock; try restarting transaction");
}

static uint64_t blocked_ms(struct batch *batch)
{
    uint64_t now_ms = io_now_ms(kv_client_io(batch->dispatch->client));
    if (batch->blocked_since_ms == 0)
        batch->blocked_since_ms = now_ms;
    return now_ms - batch->blocked_since_ms;
}

int check_lock_wait(struct batch *batch, uint64_t limit_ms, struct error *err)
{
    if (blocked_ms(batch) >= limit_ms)
        return error_set(err, ERR_LOCK_WAIT_TIMEOUT, "Lock wait timeout exceeded; try restarting transaction");
    return 0;
}

/* While pd is away the answer is no, and the wait's own limit breaks any cycle. */
static bool closes_cycle(struct batch *batch, uint64_t waiter_ts, uint64_t holder_ts)
{
    struct kv_client *client = batch->dispatch->client;
    Pd__WaitEdge edge = PD__WAIT_EDGE__INIT;
    edge.waiter_ts = waiter_ts;
    edge.holder_ts = holder_ts;
    edge.ttl_ms = WAIT_EDGE_TTL_MS;
    Pd__DeadlockRequest request = PD__DEADLOCK_REQUEST__INIT;
    request.edges = (Pd__WaitEdge *[]){&edge};
    request.n_edges = 1;
    struct error err;
    const Pd__DeadlockResponse *response =
        pd_call(kv_client_pd(client), RPC_PD_DETECT_DEADLOCK, &request,
                io_now_ms(kv_client_io(client)) + WAIT_REPORT_TIMEOUT_MS, &batch->arena, &err);
    return response != NULL && response->n_victims > 0;
}

int await_locks(struct batch *batch, Kv__Refusal *refusal, struct lock_waiter waiter, struct error *err)
{
    if (refusal->reason == KV__REFUSAL__REASON__ROLLED_BACK)
        return error_set(err, ERR_DEADLOCK, "The transaction was taken for dead, and rolled back; try restarting it");
    if (refusal->reason != KV__REFUSAL__REASON__LOCKED)
        return batch_fail_unexpected(batch, refusal, err);
    size_t met_count = refusal->n_locks;
    if (resolve_dead_locks(batch, refusal, err) < 0)
        return -1;
    if (refusal->n_locks < met_count)
        return BATCH_AGAIN;
    if (check_lock_wait(batch, waiter.limit_ms, err) < 0)
        return -1;

    /* A plain read must not fail, so the victim is the committer that blocks it. One edge is enough: if that holder
     * is in no cycle it ends, and the next one is reported. */
    bool is_running;
    if (met_count > 0 && waiter.reader_ts != 0 && closes_cycle(batch, waiter.reader_ts, refusal->locks[0]->start_ts) &&
        resolve_holder(batch, refusal->locks[0], true, &is_running, err) < 0)
        return -1;
    return batch_back_off(batch, ++batch->blocked_count, err) < 0 ? -1 : BATCH_AGAIN;
}
