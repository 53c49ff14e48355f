#include "common/node/pd_client.h"
#include "sqlnode/session/state.h"

/* Long enough to ride out the election of a region's leader. */
#define LEASE_MS 8000
#define RENEWAL_MS 1000
/* For clocks that run at different speeds, and for a statement that has just passed its check. */
#define LEASE_MARGIN_MS 1000
#define RETRY_PAUSE_MS_MAX 50
#define AGEING_STEP_MS 250

struct renewal {
    uint64_t lease_id; /* 0 to make a new one */
    uint64_t made_id;
    bool is_lost;
};

static int extend(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    struct renewal *renewal = argument;
    bool is_new = renewal->lease_id == 0;
    struct slice key = lease_key(is_new ? txn_start_ts(txn) : renewal->lease_id, arena);
    Session__Lease *lease = record_lock(txn, key, &session__lease__descriptor, arena, err);
    if (lease == NULL)
        return -1;
    renewal->is_lost = !is_new && lease->renewed_ts == 0;
    renewal->made_id = is_new ? txn_start_ts(txn) : renewal->lease_id;
    lease->renewed_ts = txn_start_ts(txn);
    return renewal->is_lost ? 0 : record_put(txn, key, lease, err);
}

static int renew(struct session *session, struct error *err)
{
    struct held_locks *locks = &session->locks;
    struct renewal renewal = {locks->lease_id};
    uint64_t asked_ms = io_exact_now_ms(session_io(session));
    if (records_update(&session->loop->services, extend, &renewal, err) < 0)
        return -1;
    locks->lease_id = renewal.made_id;
    locks->valid_until_ms = renewal.is_lost ? 0 : asked_ms + LEASE_MS - LEASE_MARGIN_MS;
    return 0;
}

static int delete_lease(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    return txn_delete(txn, lease_key(*(uint64_t *)argument, arena), err);
}

/* The lease stays for a moment after the last lock, so that a client which locks in a loop needs only one. */
static void keep_renewing(void *argument)
{
    struct session *session = argument;
    struct held_locks *locks = &session->locks;
    struct io *io = session_io(session);
    struct error err;
    while (!locks->is_closing) {
        if (fiber_cond_wait(io, &locks->closing, io_now_ms(io) + RENEWAL_MS, &err) == 0 || err.code != ERR_TIMEOUT ||
            locks->lease_users == 0)
            break;
        if (renew(session, &err) < 0)
            io_log(io, LOG_WARNING, "cannot renew the locks of connection %u: %s", session->login.connection_id,
                   err.message);
        if (lease_check(session, &err) < 0)
            break;
    }
    uint64_t lease_id = locks->lease_id;
    locks->lease_id = 0;
    if (records_update(&session->loop->services, delete_lease, &lease_id, &err) < 0)
        io_log(io, LOG_DEBUG, "a lease is left to expire: %s", err.message);
}

int lease_enter(struct session *session, struct error *err)
{
    struct held_locks *locks = &session->locks;
    if (locks->lease_id == 0) {
        if (renew(session, err) < 0)
            return -1;
        fiber_group_spawn(session_io(session), &locks->renewer, keep_renewing, session);
    }
    locks->lease_users++;
    return 0;
}

void lease_leave(struct session *session)
{
    session->locks.lease_users--;
}

int lease_check(struct session *session, struct error *err)
{
    const struct held_locks *locks = &session->locks;
    if (locks->lease_users == 0 || io_exact_now_ms(session_io(session)) < locks->valid_until_ms)
        return 0;
    io_log(session_io(session), LOG_WARNING, "closing connection %u, whose locks have expired",
           session->login.connection_id);
    session->client->hang_up(session->client);
    return error_set(err, ERR_QUERY_INTERRUPTED, "The connection's locks have expired");
}

void lease_close(struct session *session)
{
    session->locks.is_closing = true;
    fiber_cond_broadcast(&session->locks.closing);
    fiber_group_join(session_io(session), &session->locks.renewer);
}

Session__Holder *lease_holder(const struct session *session, struct arena *arena)
{
    Session__Holder *holder = ARENA_NEW(arena, Session__Holder);
    session__holder__init(holder);
    holder->lease_id = session->locks.lease_id;
    holder->connection_id = session->login.connection_id;
    return holder;
}

/* Timestamps leap with pd's wall clock and its elections, so their age is measured here. */
static void keep_ageing(void *argument)
{
    struct session_loop *loop = argument;
    struct io *io = loop->services.io;
    uint64_t seen[LEASE_MS / AGEING_STEP_MS] = {0};
    struct error err;
    for (size_t oldest = 0; fiber_sleep(io, AGEING_STEP_MS, &err) == 0; oldest = (oldest + 1) % ARRAY_LEN(seen)) {
        loop->host->expired_ts = MAX(loop->host->expired_ts, seen[oldest]);
        struct tso tso;
        seen[oldest] = pd_tso(loop->services.pd, io_now_ms(io) + RENEWAL_MS, &tso, &err) == 0 ? tso.ts : 0;
    }
}

void leases_start_ageing(struct session_loop *loop)
{
    fiber_spawn(loop->services.io, keep_ageing, loop);
}

int lease_is_alive(const struct session_loop *loop, struct txn *txn, uint64_t lease_id, struct arena *arena,
                   bool *is_alive, struct error *err)
{
    struct slice key = lease_key(lease_id, arena);
    uint64_t expired_ts = loop->host->expired_ts;
    const Session__Lease *lease = record_latest(&loop->services, key, &session__lease__descriptor, arena, err);
    if (lease != NULL && lease->renewed_ts != 0 && lease->renewed_ts <= expired_ts)
        lease = record_lock(txn, key, &session__lease__descriptor, arena, err);
    if (lease == NULL)
        return -1;
    *is_alive = lease->renewed_ts > expired_ts;
    return *is_alive || lease->renewed_ts == 0 ? 0 : txn_delete(txn, key, err);
}

int pause_before_retry(struct session *session, uint64_t *pause_ms, uint64_t deadline_ms, struct error *err)
{
    uint64_t now_ms = io_exact_now_ms(session_io(session));
    if (now_ms >= deadline_ms)
        return 1;
    *pause_ms = MIN(2 * *pause_ms + 1, RETRY_PAUSE_MS_MAX);
    return session_pause(session, MIN(*pause_ms, deadline_ms - now_ms), err);
}
