#include "common/node/pd_client.h"

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/io/stopwatch.h"
#include "common/node/addresses.h"
#include "common/node/tso.h"

#define PROBE_INTERVAL_MS 10
#define PROBE_TIMEOUT_MS 500
/* A leader that is silent for this long may be paused or cut off, so the others are asked who leads. */
#define SUSPECT_AFTER_MS 300
#define ATTEMPT_TIMEOUT_MS 3000
#define TSO_BATCH_TIMEOUT_MS 1000

struct member {
    struct list_link link;
    struct pd_client *pd;
    struct rpc_peer *peer;
    struct rpc_call probe;
    struct arena probe_arena;
    bool is_probing;
    uint64_t next_probe_ms;
    bool is_foreign; /* of another cluster, or another protocol version */
};

struct pd_client {
    struct io *io;
    struct rpc *rpc;
    struct list members;   /* all that it has heard of */
    struct member *leader; /* NULL while unknown */
    struct fiber_cond leader_found;
    struct error last_failure;
    struct error refusal; /* the last from a foreign member */

    struct list tso_waiters; /* not yet asked for */
    struct io_task tso_task;
    bool is_fetching_tsos;
    void (*fill_claim)(void *owner, Pd__Claim *claim);
    void *claim_owner;
    uint64_t tso_seen;
    uint64_t horizon_seen;
    uint64_t schema_version_seen;
    struct histogram tso_time;
};

/* ---- Finding the leader ---- */

void pd_client_add_member(struct pd_client *pd, const char *address)
{
    LIST_FOR_EACH (known, &pd->members, struct member, link) {
        if (strcmp(rpc_peer_address(known->peer), address) == 0)
            return;
    }
    struct member *member = MEM_NEW(struct member);
    member->pd = pd;
    member->peer = rpc_peer(pd->rpc, address);
    list_append(&pd->members, &member->link);
}

static void add_members(struct pd_client *pd, const Pd__MembersResponse *response)
{
    for (size_t i = 0; response->n_addresses > 1 && i < response->n_addresses; i++) {
        size_t known_count = pd->members.len;
        pd_client_add_member(pd, response->addresses[i]);
        if (pd->members.len > known_count)
            io_log(pd->io, LOG_INFO, "learned of the pd member at %s", response->addresses[i]);
    }
}

static void on_probe_answer(struct rpc_call *call, void *answer, const struct error *err)
{
    struct member *member = CONTAINER_OF(call, struct member, probe);
    struct pd_client *pd = member->pd;
    const Pd__MembersResponse *response = answer;
    member->is_probing = false;
    member->next_probe_ms = io_now_ms(pd->io) + PROBE_INTERVAL_MS;
    member->is_foreign = err != NULL && (err->code == ERR_WRONG_CLUSTER || err->code == ERR_UNKNOWN_FORMAT);
    if (err != NULL) {
        *(member->is_foreign ? &pd->refusal : &pd->last_failure) = *err;
        return;
    }
    add_members(pd, response);
    if (!response->is_leader) {
        error_format(&pd->last_failure, ERR_NOT_LEADER, "pd has no leader");
        return;
    }
    if (rpc_cluster_id(pd->rpc) == 0)
        rpc_set_cluster_id(pd->rpc, response->cluster_id);
    pd->leader = member;
    fiber_cond_broadcast(&pd->leader_found);
}

/* Asks all members at once, so that a silent one delays nothing. */
static void probe_members(struct pd_client *pd)
{
    uint64_t now_ms = io_now_ms(pd->io);
    Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
    LIST_FOR_EACH (member, &pd->members, struct member, link) {
        if (member->is_probing || now_ms < member->next_probe_ms)
            continue;
        member->is_probing = true;
        arena_reset(&member->probe_arena);
        member->probe = (struct rpc_call){.done = on_probe_answer, .arena = &member->probe_arena};
        rpc_start(member->peer, RPC_PD_GET_MEMBERS, &request, now_ms + PROBE_TIMEOUT_MS, &member->probe);
    }
}

static bool is_mostly_foreign(const struct pd_client *pd)
{
    size_t foreign_count = 0;
    LIST_FOR_EACH (member, &pd->members, struct member, link)
        foreign_count += member->is_foreign;
    return foreign_count > pd->members.len / 2;
}

static int fail_with_timeout(const struct pd_client *pd, struct error *err)
{
    return error_set(err, ERR_PD_TIMEOUT, "PD server timeout: %s",
                     pd->last_failure.code != ERR_NONE ? pd->last_failure.message : "no answer");
}

static int await_leader(struct pd_client *pd, uint64_t deadline_ms, struct error *err)
{
    for (;;) {
        uint64_t now_ms = io_now_ms(pd->io);
        if (now_ms >= deadline_ms)
            return fail_with_timeout(pd, err);
        if (pd->leader != NULL)
            return 0;
        probe_members(pd);
        uint64_t wake_ms = MIN(deadline_ms, now_ms + PROBE_INTERVAL_MS);
        if (fiber_cond_wait(pd->io, &pd->leader_found, wake_ms, err) < 0 && err->code == ERR_SHUTDOWN)
            return -1;
        if (is_mostly_foreign(pd)) {
            *err = pd->refusal;
            return -1;
        }
    }
}

/* ---- Calling it ---- */

struct attempt {
    struct rpc_call call;
    struct fiber_cond ended;
    bool has_ended;
    void *response;
    struct error *err;
};

static void on_attempt_done(struct rpc_call *call, void *response, const struct error *err)
{
    struct attempt *attempt = CONTAINER_OF(call, struct attempt, call);
    attempt->has_ended = true;
    attempt->response = response;
    if (err != NULL)
        *attempt->err = *err;
    fiber_cond_signal(&attempt->ended);
}

/* A slow leader is given up only for a successor: repeating a request that is merely slow would waste ids. */
static void *call_leader(struct pd_client *pd, enum rpc_method method, const void *request, uint64_t deadline_ms,
                         struct arena *arena, struct error *err)
{
    const struct member *leader = pd->leader;
    struct attempt attempt = {.call = {.done = on_attempt_done, .arena = arena}, .err = err};
    uint64_t now_ms = io_now_ms(pd->io);
    rpc_start(leader->peer, method, request, MIN(deadline_ms, now_ms + ATTEMPT_TIMEOUT_MS), &attempt.call);

    for (uint64_t patience_ms = SUSPECT_AFTER_MS;; patience_ms = PROBE_INTERVAL_MS) {
        struct error woken = {.code = ERR_NONE};
        int waited = fiber_cond_wait(pd->io, &attempt.ended, io_now_ms(pd->io) + patience_ms, &woken);
        if (attempt.has_ended)
            return attempt.response;
        bool is_stopping = waited < 0 && woken.code == ERR_SHUTDOWN;
        if (is_stopping || (pd->leader != NULL && pd->leader != leader)) {
            rpc_cancel(&attempt.call);
            error_format(err, is_stopping ? ERR_SHUTDOWN : ERR_NOT_LEADER, "%s",
                         is_stopping ? woken.message : "pd has a new leader");
            return NULL;
        }
        probe_members(pd);
    }
}

static bool is_worth_repeating(enum error_code code)
{
    switch (code) {
    case ERR_NOT_LEADER:
    case ERR_NOT_CONNECTED:
    case ERR_CONNECTION_LOST:
    case ERR_TIMEOUT:
    case ERR_WRONG_CLUSTER:
    case ERR_UNKNOWN_FORMAT:
        return true;
    default:
        return false;
    }
}

void *pd_call(struct pd_client *pd, enum rpc_method method, const void *request, uint64_t deadline_ms,
              struct arena *arena, struct error *err)
{
    while (await_leader(pd, deadline_ms, err) == 0) {
        const struct member *asked = pd->leader;
        void *response = call_leader(pd, method, request, deadline_ms, arena, err);
        if (response != NULL || !is_worth_repeating(err->code))
            return response;
        pd->last_failure = *err;
        if (pd->leader == asked)
            pd->leader = NULL;
    }
    return NULL;
}

static void track_members(void *argument)
{
    struct pd_client *pd = argument;
    struct error err;
    while (fiber_sleep(pd->io, HEARTBEAT_MS, &err) == 0) {
        struct arena arena = {0};
        Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
        const Pd__MembersResponse *response =
            pd_call(pd, RPC_PD_GET_MEMBERS, &request, io_now_ms(pd->io) + ATTEMPT_TIMEOUT_MS, &arena, &err);
        if (response != NULL)
            add_members(pd, response);
        arena_fini(&arena);
    }
}

void pd_client_track_members(struct pd_client *pd)
{
    fiber_spawn(pd->io, track_members, pd);
}

int pd_allocate_ids(struct pd_client *pd, uint64_t counter_id, uint64_t count, uint64_t deadline_ms, uint64_t *first,
                    struct error *err)
{
    struct arena arena = {0};
    Pd__AllocateIdsRequest request = PD__ALLOCATE_IDS_REQUEST__INIT;
    request.counter_id = counter_id;
    request.count = count;
    const Pd__AllocateIdsResponse *response = pd_call(pd, RPC_PD_ALLOCATE_IDS, &request, deadline_ms, &arena, err);
    int result = response != NULL ? 0 : -1;
    if (response != NULL && response->count < count)
        result = error_set(err, ERR_AUTOINC_READ_FAILED, "Failed to read auto-increment value from storage engine");
    if (result == 0)
        *first = response->last_taken + 1;
    arena_fini(&arena);
    return result;
}

/* ---- Timestamps ---- */

struct tso_waiter {
    struct list_link link;
    struct fiber_cond answered;
    bool is_answered;
    struct tso *tso;
    struct error *err; /* NULL once it has its timestamp */
};

static void answer_waiters(struct list *waiters, const Pd__TsoResponse *response, const struct error *err)
{
    uint64_t offset = 0;
    LIST_FOR_EACH (waiter, waiters, struct tso_waiter, link) {
        list_remove(&waiter->link);
        if (response != NULL) {
            *waiter->tso = (struct tso){response->first_ts + offset, response->schema_version};
            waiter->err = NULL;
            offset += TSO_STEP;
        } else {
            *waiter->err = *err;
        }
        waiter->is_answered = true;
        fiber_cond_signal(&waiter->answered);
    }
}

/* One request is out at a time: those who come meanwhile make the next batch larger. */
static void fetch_tsos(void *argument)
{
    struct pd_client *pd = argument;
    struct list batch = {0};
    while (pd->tso_waiters.len > 0 && batch.len < TSO_BATCH_MAX)
        list_append(&batch, list_pop(&pd->tso_waiters));

    struct arena arena = {0};
    Pd__TsoRequest request = PD__TSO_REQUEST__INIT;
    Pd__Claim claim = PD__CLAIM__INIT;
    while (batch.len > 0) {
        struct error err;
        request.count = (uint32_t)batch.len;
        if (pd->fill_claim != NULL) {
            pd->fill_claim(pd->claim_owner, &claim);
            request.claim = &claim;
        }
        uint64_t deadline_ms = io_now_ms(pd->io) + TSO_BATCH_TIMEOUT_MS;
        uint64_t started_us = io_stopwatch_us(pd->io);
        const Pd__TsoResponse *response = pd_call(pd, RPC_PD_TSO, &request, deadline_ms, &arena, &err);
        histogram_observe(&pd->tso_time, io_stopwatch_us(pd->io) - started_us);
        if (response != NULL) {
            pd->tso_seen = MAX(pd->tso_seen, response->first_ts + (uint64_t)(request.count - 1) * TSO_STEP);
            pd->horizon_seen = MAX(pd->horizon_seen, response->horizon_ts);
            pd->schema_version_seen = MAX(pd->schema_version_seen, response->schema_version);
        }
        /* Each waiter leaves at its own deadline. */
        if (response != NULL || err.code != ERR_PD_TIMEOUT)
            answer_waiters(&batch, response, &err);
    }
    arena_fini(&arena);

    pd->is_fetching_tsos = false;
    if (pd->tso_waiters.len > 0)
        io_defer(pd->io, &pd->tso_task, IO_PHASE_BATCH);
}

static void close_tso_batch(struct io_task *task)
{
    struct pd_client *pd = CONTAINER_OF(task, struct pd_client, tso_task);
    if (pd->is_fetching_tsos)
        return;
    pd->is_fetching_tsos = true;
    fiber_spawn(pd->io, fetch_tsos, pd);
}

int pd_tso(struct pd_client *pd, uint64_t deadline_ms, struct tso *tso, struct error *err)
{
    struct tso_waiter waiter = {.tso = tso, .err = err};
    list_append(&pd->tso_waiters, &waiter.link);
    io_defer(pd->io, &pd->tso_task, IO_PHASE_BATCH);
    while (!waiter.is_answered) {
        if (fiber_cond_wait(pd->io, &waiter.answered, deadline_ms, err) < 0 && !waiter.is_answered) {
            list_remove(&waiter.link);
            return err->code == ERR_TIMEOUT ? fail_with_timeout(pd, err) : -1;
        }
    }
    return waiter.err == NULL ? 0 : -1;
}

const struct histogram *pd_tso_time(const struct pd_client *pd)
{
    return &pd->tso_time;
}

uint64_t pd_tso_seen(const struct pd_client *pd)
{
    return pd->tso_seen;
}

uint64_t pd_horizon_seen(const struct pd_client *pd)
{
    return pd->horizon_seen;
}

uint64_t pd_schema_version_seen(const struct pd_client *pd)
{
    return pd->schema_version_seen;
}

struct pd_client *pd_client_new(struct io *io, struct rpc *rpc, const char *addresses)
{
    struct pd_client *pd = MEM_NEW(struct pd_client);
    pd->io = io;
    pd->rpc = rpc;
    pd->tso_task.run = close_tso_batch;

    struct arena arena = {0};
    struct addresses members = addresses_split(addresses, &arena);
    for (size_t i = 0; i < members.len; i++)
        pd_client_add_member(pd, members.items[i]);
    arena_fini(&arena);
    return pd;
}

void pd_client_set_claim(struct pd_client *pd, void (*fill)(void *owner, Pd__Claim *claim), void *owner)
{
    pd->fill_claim = fill;
    pd->claim_owner = owner;
}

void pd_client_free(struct pd_client *pd)
{
    LIST_FOR_EACH (member, &pd->members, struct member, link) {
        arena_fini(&member->probe_arena);
        free(member);
    }
    free(pd);
}
