/* Decides where regions live and are led. It does no I/O: it takes in heartbeats and the time, keeps goals in the map,
 * and answers each store with the orders for the regions that it leads.
 *
 * S1. Nothing here is stored. What a move has done so far shows in its region's members, and a region with a standby
 *     or a voter too many is finished off by whichever pd leads.
 * S2. A voter is removed only while the region has more than it should, and only if a majority of the rest is healthy.
 * S3. A move that is not forced lowers the spread of one measure, and is not made where it would put that of an
 *     earlier one out of balance: zones, the leaders' load, all replicas' writes, and last size or number of leaders.
 *     So a steady cluster makes none.
 * S4. No call's work grows with the number of regions, but for those that a user asks for, and with the hot ones. */
#pragma once

#include "pd/cluster/map.h"
#include "pd/schedule/policy.h"

#define SCHEDULE_TICK_MS 250
/* A store that has just come back is catching up, so balancing gives it nothing for this long. */
#define STORE_WARM_UP_MS 2000

/* Set the first four; the rest starts zeroed. */
struct schedule {
    struct map *map;
    struct placement_policy policy;
    size_t replicas_per_region;
    uint64_t began_ms;

    /* Unused ids of counter 0, which the owner has reserved durably. */
    uint64_t next_id;
    uint64_t ids_left;

    /* The rest is private. */
    uint64_t now_ms;
    struct buf patrol_key;
    struct list id_writers;
    size_t zone_count;    /* these two: of the stores that could take a replica at the last survey */
    int64_t least_weight; /* INT64_MAX if there were none */
};

void schedule_fini(struct schedule *schedule);

/* Call it every SCHEDULE_TICK_MS. After this and the calls below, wake the stores that have `has_new_orders`. */
void schedule_tick(struct schedule *schedule, uint64_t now_ms);
/* The heartbeat is well-formed, and from `store`. */
void schedule_hear(struct schedule *schedule, struct map_store *store, const Pd__HeartbeatRequest *heartbeat,
                   uint64_t now_ms);
/* Fills in the orders and the dropped replicas. They borrow from the heartbeat. */
void schedule_answer(struct schedule *schedule, struct map_store *store, const Pd__HeartbeatRequest *heartbeat,
                     Pd__HeartbeatResponse *response, struct arena *arena);

/* Spreads the regions in the range evenly, whatever else the stores hold. */
void schedule_scatter(struct schedule *schedule, struct key_range range, uint64_t now_ms);
/* Returns whether it is giving the writer's batches regions of their own. */
bool schedule_place_ids(struct schedule *schedule, const Pd__PlaceIdsRequest *request, uint64_t now_ms);

/* ---- For operators. These fail with ERR_BAD_REQUEST and the reason. ---- */

/* Changes the store in the map; the caller makes that durable. */
MUST_CHECK int schedule_set_role(struct schedule *schedule, uint64_t store_id, Pd__StoreRole role, uint64_t now_ms,
                                 struct error *err);
MUST_CHECK int schedule_transfer(struct schedule *schedule, uint64_t region_id, uint64_t store_id, uint64_t now_ms,
                                 struct error *err);
void schedule_describe_stores(struct schedule *schedule, uint64_t now_ms, Pd__StoresResponse *response,
                              struct arena *arena);
void schedule_describe_moves(struct schedule *schedule, uint64_t now_ms, Pd__MovesResponse *response,
                             struct arena *arena);
