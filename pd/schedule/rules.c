#include "pd/schedule/planners.h"

/* Free space is tight below a fifth of the disk or this much, whichever is less, and critical below half of that. */
#define TIGHT_BYTES_MAX ((uint64_t)32 * 1024 * MIB)

/* ---- Stores ---- */

bool store_is_lost(const struct schedule *schedule, const struct map_store *store)
{
    uint64_t patience_ms = MAX(schedule->policy.repair_after_s * 1000, STORE_SILENCE_MS_MAX);
    return schedule->policy.repair_after_s != 0 &&
           schedule->now_ms > MAX(store->heard_ms, schedule->began_ms) + patience_ms;
}

bool store_is_leaving(const struct schedule *schedule, const struct map_store *store)
{
    return store->role != PD__STORE_ROLE__SERVING || store_is_lost(schedule, store);
}

bool store_is_able(const struct schedule *schedule, const struct map_store *store)
{
    return store->role == PD__STORE_ROLE__SERVING && !store->shuns_leaders && map_store_is_up(store, schedule->now_ms);
}

bool store_is_warm(const struct schedule *schedule, const struct map_store *store)
{
    return store_is_able(schedule, store) && schedule->now_ms >= store->able_since_ms + STORE_WARM_UP_MS;
}

enum free_space store_free_space(const struct map_store *store)
{
    uint64_t tight_bytes = MIN(store->capacity_bytes / 5, TIGHT_BYTES_MAX);
    if (store->available_bytes >= tight_bytes)
        return SPACE_AMPLE;
    return store->available_bytes >= tight_bytes / 2 ? SPACE_TIGHT : SPACE_CRITICAL;
}

/* ---- Regions ---- */

bool replica_is_healthy(const struct schedule *schedule, const struct map_replica *replica)
{
    return !replica->is_lagging && !replica->store->shuns_leaders && map_store_is_up(replica->store, schedule->now_ms);
}

bool region_is_whole(const struct schedule *schedule, const struct map_region *region)
{
    FOR_EACH_REPLICA (replica, region) {
        if (!replica->is_voter || !replica_is_healthy(schedule, replica))
            return false;
    }
    return region->replica_count == schedule->replicas_per_region;
}

bool region_is_held(const struct schedule *schedule, const struct map_region *region)
{
    return schedule->now_ms < region->held_until_ms;
}

bool region_is_kept(const struct schedule *schedule, const struct map_region *region)
{
    return schedule->now_ms < region->kept_until_ms;
}

bool region_is_free(const struct map_region *region)
{
    return region->move == NULL && region->errand.kind == PD__ORDER__KIND__NONE && region->frozen_for_epoch == 0;
}

bool can_lead(const struct schedule *schedule, const struct map_region *region, const struct map_store *store)
{
    const struct map_replica *replica = map_replica_on(region, store);
    return replica != NULL && replica->is_voter && !replica->is_lagging && store_is_able(schedule, store);
}

/* ---- Lineups ---- */

size_t lineup_host_mates(const struct lineup *lineup, const struct map_store *store)
{
    size_t count = 0;
    for (size_t i = 0; i < lineup->len; i++)
        count += lineup->stores[i] != store && lineup->stores[i]->host == store->host;
    return count;
}

size_t lineup_zone_mates(const struct lineup *lineup, const struct map_store *store)
{
    size_t count = 0;
    for (size_t i = 0; i < lineup->len; i++)
        count += lineup->stores[i] != store && lineup->stores[i]->zone == store->zone;
    return count;
}

bool lineup_admits(const struct lineup *lineup, const struct map_store *store)
{
    return !lineup_has(lineup, store) && lineup_host_mates(lineup, store) == 0;
}

struct lineup lineup_without(const struct lineup *lineup, const struct map_store *store)
{
    struct lineup rest = {.leader = lineup->leader != store ? lineup->leader : NULL};
    for (size_t i = 0; i < lineup->len; i++) {
        if (lineup->stores[i] != store)
            rest.stores[rest.len++] = lineup->stores[i];
    }
    return rest;
}

void lineup_add(struct lineup *lineup, struct map_store *store)
{
    ASSERT(lineup->len < GROUP_MEMBERS_MAX);
    lineup->stores[lineup->len++] = store;
    if (lineup->leader == NULL)
        lineup->leader = store;
}

/* ---- Comparing ---- */

bool load_is_negligible(int64_t amount, int64_t store_load)
{
    return amount <= COLD_LOAD_MAX + store_load / 100;
}

/* The allowance is below the least gain for which load is moved, so that two kinds of move cannot undo each other. */
bool keeps_load_even(int64_t amount, int64_t giver_load, int64_t receiver_load)
{
    return receiver_load + amount <= giver_load + LOAD_NOTICED / 2 + giver_load / 10 ||
           load_is_negligible(amount, giver_load);
}

bool choice_offer(struct choice *choice, struct map_store *store, struct rank rank)
{
    size_t i = 0;
    while (i + 1 < ARRAY_LEN(rank.figures) && rank.figures[i] == choice->rank.figures[i])
        i++;
    if (choice->store != NULL && rank.figures[i] >= choice->rank.figures[i])
        return false;
    *choice = (struct choice){store, rank};
    return true;
}
