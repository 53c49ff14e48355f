#include "pd/cluster/horizon.h"

#include "common/base/mem.h"
#include "common/node/garbage.h"

struct claim {
    uint64_t loop_id;
    uint64_t sequence;
    uint64_t oldest_ts;
    uint64_t granted_ts;
    struct list_link link;
};

static void claim_free(struct horizon *horizon, struct claim *claim)
{
    hashmap_remove(&horizon->claims_by_id, HASH_KEY(claim->loop_id));
    list_remove(&claim->link);
    free(claim);
}

void horizon_fini(struct horizon *horizon)
{
    LIST_FOR_EACH (claim, &horizon->claims, struct claim, link)
        claim_free(horizon, claim);
    hashmap_fini(&horizon->claims_by_id);
}

void horizon_hear(struct horizon *horizon, const Pd__Claim *heard, uint64_t granted_ts)
{
    horizon->unsettled_ts = MAX(horizon->unsettled_ts, heard->unsettled_ts);
    struct claim *claim = hashmap_get(&horizon->claims_by_id, HASH_KEY(heard->loop_id));
    /* A request from a broken connection may come after its successors. */
    if (claim != NULL && heard->sequence < claim->sequence)
        return;
    if (!heard->has_transactions) {
        if (claim != NULL)
            claim_free(horizon, claim);
        return;
    }
    if (claim == NULL) {
        claim = MEM_NEW(struct claim);
        claim->loop_id = heard->loop_id;
        hashmap_put(&horizon->claims_by_id, HASH_KEY(claim->loop_id), claim);
        list_append(&horizon->claims, &claim->link);
    }
    claim->sequence = heard->sequence;
    claim->oldest_ts = heard->oldest_ts;
    claim->granted_ts = granted_ts;
}

static bool is_unsettled(const struct horizon *horizon, uint64_t released_ts)
{
    return horizon->unsettled_ts != 0 && horizon->unsettled_ts >= released_ts;
}

void horizon_advance(struct horizon *horizon, uint64_t issued_ts, uint64_t released_ts, uint64_t now_ms)
{
    if (now_ms < horizon->next_move_ms)
        return;
    horizon->next_move_ms = now_ms + HORIZON_STEP_MS;
    uint64_t ts = issued_ts;
    LIST_FOR_EACH (claim, &horizon->claims, struct claim, link) {
        if (claim->granted_ts < released_ts) /* Z2 */
            claim_free(horizon, claim);
        else
            ts = MIN(ts, claim->oldest_ts);
    }
    if (!is_unsettled(horizon, released_ts))
        horizon->ts = MAX(horizon->ts, ts);
}

bool horizon_awaits(const struct horizon *horizon, uint64_t released_ts, uint64_t safe_ts)
{
    LIST_FOR_EACH (claim, &horizon->claims, struct claim, link) {
        if (claim->granted_ts < safe_ts)
            return true;
    }
    return is_unsettled(horizon, released_ts) && !is_unsettled(horizon, safe_ts);
}
