/* What `shoal ctl` asks of the scheduler, and why it may be refused. */
#include <inttypes.h>

#include "pd/schedule/planners.h"

static int find_store(const struct schedule *schedule, uint64_t id, struct map_store **store, struct error *err)
{
    *store = map_store(schedule->map, id);
    return *store != NULL ? 0 : error_set(err, ERR_BAD_REQUEST, "there is no store %" PRIu64, id);
}

/* ---- Roles ---- */

static size_t count_other_hosts(const struct schedule *schedule, const struct map_store *leaving)
{
    struct lineup hosts = {0};
    FOR_EACH_STORE (store, schedule->map) {
        if (hosts.len < GROUP_MEMBERS_MAX && store != leaving && store_is_able(schedule, store) &&
            lineup_admits(&hosts, store))
            lineup_add(&hosts, store);
    }
    return hosts.len;
}

/* Such a region cannot change its members, and the store may be all that can bring it back. */
static const struct map_region *find_region_without_quorum(const struct schedule *schedule,
                                                           const struct map_store *store)
{
    static const struct key_range everything = {{0}};
    for (const struct map_region *region = map_first_in(schedule->map, everything); region != NULL;
         region = map_next_in(region, everything)) {
        struct lineup voters = map_lineup(region);
        size_t up_count = 0;
        for (size_t i = 0; i < voters.len; i++)
            up_count += map_store_is_up(voters.stores[i], schedule->now_ms);
        if (lineup_has(&voters, store) && up_count <= voters.len / 2)
            return region;
    }
    return NULL;
}

static int check_drain(const struct schedule *schedule, const struct map_store *store, struct error *err)
{
    const struct map_region *region = find_region_without_quorum(schedule, store);
    if (region != NULL)
        return error_set(err, ERR_BAD_REQUEST,
                         "region %" PRIu64 " has lost its quorum, so its replicas cannot move; start its stores first",
                         region->id);
    size_t host_count = count_other_hosts(schedule, store);
    if (host_count < schedule->replicas_per_region)
        return error_set(err, ERR_BAD_REQUEST,
                         "without store %" PRIu64 ", %zu hosts are up for the %zu replicas of each region; add a "
                         "kvnode first",
                         store->meta->id, host_count, schedule->replicas_per_region);
    return 0;
}

static int check_removal(const struct schedule *schedule, const struct map_store *store, struct error *err)
{
    if (store->role != PD__STORE_ROLE__DRAINING || store->tally.replicas > 0)
        return error_set(err, ERR_BAD_REQUEST, "store %" PRIu64 " has not been drained", store->meta->id);
    if (!map_is_complete(schedule->map))
        return error_set(err, ERR_BAD_REQUEST,
                         "some regions have no leader, so store %" PRIu64 " may hold replicas that they need",
                         store->meta->id);
    return 0;
}

int schedule_set_role(struct schedule *schedule, uint64_t store_id, Pd__StoreRole role, uint64_t now_ms,
                      struct error *err)
{
    schedule->now_ms = now_ms;
    struct map_store *store;
    if (find_store(schedule, store_id, &store, err) < 0)
        return -1;
    if (role == store->role)
        return 0;
    if (store->role == PD__STORE_ROLE__REMOVED)
        return error_set(err, ERR_BAD_REQUEST, "store %" PRIu64 " has been removed", store_id);
    if (role != PD__STORE_ROLE__SERVING && role != PD__STORE_ROLE__DRAINING && role != PD__STORE_ROLE__REMOVED)
        return error_set(err, ERR_BAD_REQUEST, "there is no role %d", (int)role);
    if ((role == PD__STORE_ROLE__DRAINING && check_drain(schedule, store, err) < 0) ||
        (role == PD__STORE_ROLE__REMOVED && check_removal(schedule, store, err) < 0))
        return -1;
    store->role = role;
    return 0;
}

/* ---- Leaders ---- */

int schedule_transfer(struct schedule *schedule, uint64_t region_id, uint64_t store_id, uint64_t now_ms,
                      struct error *err)
{
    schedule->now_ms = now_ms;
    struct map_region *region = map_region(schedule->map, region_id);
    struct map_store *store;
    if (region == NULL)
        return error_set(err, ERR_BAD_REQUEST, "there is no region %" PRIu64, region_id);
    if (find_store(schedule, store_id, &store, err) < 0)
        return -1;
    const char *obstacle = map_replica_on(region, store) == NULL ? "has no replica of it"
                           : region->replica_count != schedule->replicas_per_region
                               ? "must wait for its replicas to move"
                           : !store_is_able(schedule, store)    ? "is down, stalled or draining"
                           : !can_lead(schedule, region, store) ? "has not caught up"
                                                                : NULL;
    if (obstacle != NULL)
        return error_set(err, ERR_BAD_REQUEST, "store %" PRIu64 " cannot lead region %" PRIu64 ": it %s", store_id,
                         region_id, obstacle);
    region->held_until_ms = now_ms + HOLD_MS;
    move_leader(schedule, region, PD__MOVE__PURPOSE__OPERATOR, store);
    return 0;
}

/* ---- Listing ---- */

void schedule_describe_stores(struct schedule *schedule, uint64_t now_ms, Pd__StoresResponse *response,
                              struct arena *arena)
{
    schedule->now_ms = now_ms;
    response->replicas_per_region = (uint32_t)schedule->replicas_per_region;
    response->stores = ARENA_ARRAY(arena, Pd__StoreStatus *, schedule->map->store_count);
    FOR_EACH_STORE (store, schedule->map) {
        if (store->role == PD__STORE_ROLE__REMOVED)
            continue;
        Pd__StoreStatus *status = response->stores[response->n_stores++] = ARENA_NEW(arena, Pd__StoreStatus);
        pd__store_status__init(status);
        status->store = store->meta;
        status->role = store->role;
        status->is_up = map_store_is_up(store, now_ms);
        status->is_lost = store_is_lost(schedule, store);
        status->leader_count = store->led_regions.len;
        status->replica_count = (uint64_t)store->tally.replicas;
        status->held_bytes = (uint64_t)store->tally.bytes;
        status->load = (uint64_t)store->tally.load;
        status->capacity_bytes = store->capacity_bytes;
        status->available_bytes = store->available_bytes;
        status->is_drained =
            store->role == PD__STORE_ROLE__DRAINING && store->tally.replicas == 0 && map_is_complete(schedule->map);
    }
}

static uint64_t *list_ids(const struct lineup *lineup, size_t *count, struct arena *arena)
{
    struct lineup followers = lineup_without(lineup, lineup->leader);
    uint64_t *ids = ARENA_ARRAY(arena, uint64_t, followers.len + 1);
    ids[0] = lineup->leader->meta->id;
    for (size_t i = 0; i < followers.len; i++)
        ids[i + 1] = followers.stores[i]->meta->id;
    *count = followers.len + 1;
    return ids;
}

void schedule_describe_moves(struct schedule *schedule, uint64_t now_ms, Pd__MovesResponse *response,
                             struct arena *arena)
{
    response->moves = ARENA_ARRAY(arena, Pd__Move *, schedule->map->moves.len);
    LIST_FOR_EACH (move, &schedule->map->moves, struct map_move, link) {
        Pd__Move *listed = response->moves[response->n_moves++] = ARENA_NEW(arena, Pd__Move);
        struct lineup voters = map_lineup(move->region);
        pd__move__init(listed);
        listed->region_id = move->region->id;
        listed->purpose = move->purpose;
        listed->from_store_ids = list_ids(&voters, &listed->n_from_store_ids, arena);
        listed->to_store_ids = list_ids(&move->goal, &listed->n_to_store_ids, arena);
        listed->step = move->step.kind;
        listed->step_store_id = move->step.store != NULL ? move->step.store->meta->id : 0;
        listed->age_ms = now_ms - move->started_ms;
    }
}
