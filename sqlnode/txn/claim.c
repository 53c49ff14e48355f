#include "sqlnode/txn/claim.h"

#include "common/node/garbage.h"
#include "sqlnode/txn/state.h"

#define POLL_MS 2

/* Timestamps are granted in the order of asking, so the first transaction is the oldest. */
static void fill_claim(void *owner, Pd__Claim *message)
{
    struct kv_client *client = owner;
    const struct txn *oldest = LIST_ITEM(client->open_txns.first, struct txn, open_link);
    message->loop_id = client->claim.loop_id;
    message->sequence = ++client->claim.sequence;
    message->has_transactions = oldest != NULL;
    message->oldest_ts = oldest != NULL ? oldest->start_ts : 0;
    message->unsettled_ts = client->claim.unsettled_ts;
}

void claim_withdraw(struct kv_client *client, uint64_t deadline_ms)
{
    struct io *io = kv_client_io(client);
    struct tso unused;
    struct error err;
    while (client->open_txns.len > 0 && io_now_ms(io) < deadline_ms) {
        if (fiber_sleep(io, POLL_MS, &err) < 0)
            return;
    }
    if (pd_tso(kv_client_pd(client), deadline_ms, &unused, &err) < 0)
        io_log(io, LOG_DEBUG, "cannot withdraw the claim on the horizon: %s", err.message);
}

static void withdraw(void *argument)
{
    struct kv_client *client = argument;
    if (client->open_txns.len == 0)
        claim_withdraw(client, io_now_ms(kv_client_io(client)) + HOLD_INTERVAL_MS);
}

/* A loop that has fallen idle would otherwise hold the horizon until its collector next reports. */
static void withdraw_if_idle(struct io_timer *timer)
{
    struct kv_client *client = CONTAINER_OF(timer, struct kv_client, claim.withdrawal);
    client->claim.is_withdrawing = false;
    if (client->open_txns.len == 0)
        fiber_spawn(kv_client_io(client), withdraw, client);
}

void claim_start(struct kv_client *client, uint64_t loop_id)
{
    client->claim.loop_id = loop_id;
    client->claim.withdrawal.fire = withdraw_if_idle;
    pd_client_set_claim(kv_client_pd(client), fill_claim, client);
}

void claim_stop(struct kv_client *client)
{
    io_timer_stop(kv_client_io(client), &client->claim.withdrawal);
}

void claim_note_unsettled(struct kv_client *client, uint64_t start_ts)
{
    client->claim.unsettled_ts = MAX(client->claim.unsettled_ts, start_ts);
}

void claim_note_end(struct kv_client *client)
{
    struct claim *claim = &client->claim;
    if (client->open_txns.len > 0 || claim->is_withdrawing || claim->withdrawal.fire == NULL)
        return;
    struct io *io = kv_client_io(client);
    claim->is_withdrawing = true;
    io_timer_start(io, &claim->withdrawal, io_now_ms(io) + HORIZON_STEP_MS);
}
