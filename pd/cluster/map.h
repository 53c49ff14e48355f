/* The leader's picture of the stores and regions. It lives in memory: each reign learns the regions again from the
 * stores, whose Raft groups are the authority on them.
 *
 * Each store has tallies over its regions, so that no decision has to walk them. Only map.c changes what they count. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/keymap.h"
#include "common/node/pd_client.h"
#include "common/raft/host.h"
#include "proto/pd.pb-c.h"

#define STORE_SILENCE_MS_MAX (4 * HEARTBEAT_MS)
/* A replica costs something however empty it is, so empty ones are spread too. */
#define REPLICA_WEIGHT_BYTES MIB
/* A region with no more load than this is cold. */
#define COLD_LOAD_MAX 20

struct store_tally {
    int64_t replicas;
    int64_t bytes;
    int64_t copies; /* that it sends or receives */

    /* As they will be once the moves under way are done. */
    int64_t leaders;
    int64_t weight;
    int64_t load;       /* of the regions that it leads */
    int64_t write_load; /* of all that it has a replica of */
    int64_t arrivals;   /* replicas that it has yet to get */
};

struct map_store {
    Meta__Store *meta; /* in `arena` */
    struct arena arena;
    size_t index; /* in the map's array */
    size_t host;  /* these two: equal where the labels are */
    size_t zone;
    Pd__StoreRole role;

    uint64_t heard_ms;      /* 0 until its first heartbeat of this reign */
    uint64_t able_since_ms; /* the start of its current run of heartbeats that did not shun leaders */
    bool has_reported;      /* it has sent all its regions in this reign */
    uint64_t heard_serial;
    bool is_out_of_order; /* a late heartbeat may have overwritten newer reports, since the last full one */
    bool shuns_leaders;
    uint64_t capacity_bytes; /* 0 if unknown */
    uint64_t available_bytes;
    uint64_t split_bytes;
    uint32_t busy_percent;

    struct list led_regions;
    struct list hot_regions; /* those of them that are not cold */
    uint64_t next_relief_ms;
    uint64_t next_follower_relief_ms;
    struct store_tally tally;
    bool has_new_orders;
    uint64_t next_copy_ms;
};

struct map_replica {
    uint64_t id;
    struct map_store *store;
    bool is_voter;
    bool is_lagging;
};

/* Where a region's voters are, or are to be. */
struct lineup {
    struct map_store *stores[GROUP_MEMBERS_MAX];
    size_t len;
    struct map_store *leader;
};

struct move_step {
    Pd__Order__Kind kind;
    struct map_store *store;
    uint64_t new_id;
};

struct map_move {
    struct map_region *region;
    Pd__Move__Purpose purpose;
    struct lineup goal;
    struct move_step step;
    uint64_t started_ms;
    uint64_t step_started_ms;
    struct list_link link;
};

/* An order that changes a region's range epoch, which also ends it. */
struct map_errand {
    Pd__Order__Kind kind;
    struct slice key; /* owned */
    uint64_t new_id;
    uint64_t deadline_ms;
    struct list_link link;
};

struct map_region {
    uint64_t id;
    struct keymap_node node; /* by start key, which it owns */
    struct slice end_key;
    uint64_t range_epoch;
    uint64_t members_epoch;
    uint64_t term;
    struct map_replica replicas[GROUP_MEMBERS_MAX];
    size_t replica_count;
    struct map_store *leader;
    struct list_link leader_link;

    Meta__RegionStats stats;
    int64_t load; /* in simple requests a second */
    int64_t write_load;
    uint64_t led_since_ms;
    bool is_ramping; /* its leader is new and reports too little, so the load may only rise */
    struct list_link hot_link;
    uint64_t warm_ms;   /* when it was last not cold */
    uint64_t shaped_ms; /* when this reign learned of its range epoch */

    uint64_t next_region_id;
    uint64_t frozen_for_epoch;
    struct list_link frozen_link;
    bool is_start_pinned;
    bool is_start_dropped;

    struct map_move *move;  /* NULL if none is under way. A change of range ends it. */
    uint64_t held_until_ms; /* it was put where it is for a reason that balancing does not see */
    uint64_t kept_until_ms; /* it holds an ID batch that is in use, so only a repair may move or merge it */
    uint64_t next_split_ms;
    struct map_errand errand;
};

/* A zeroed map is empty. */
struct map {
    struct map_store **stores; /* in order of arrival */
    size_t store_count;
    struct hashmap stores_by_id;
    struct keymap regions;
    struct hashmap regions_by_id;
    struct list moves;
    struct list errands;
    struct list frozen;
};

#define FOR_EACH_STORE(item, map) \
    for (struct map_store * item, **item##_at = (map)->stores; \
         item##_at != NULL && item##_at < (map)->stores + (map)->store_count && (item = *item##_at, true); \
         item##_at++)

#define FOR_EACH_REPLICA(item, region) \
    for (const struct map_replica *item = (region)->replicas; item < (region)->replicas + (region)->replica_count; \
         item++)

void map_fini(struct map *map);

/* ---- Stores ---- */

/* NULL if unknown. */
struct map_store *map_store(const struct map *map, uint64_t id);
/* Adds or updates the store, and returns whether anything changed. */
bool map_put_store(struct map *map, const Meta__Store *meta);
bool map_store_is_up(const struct map_store *store, uint64_t now_ms);

/* ---- Regions ---- */

/* Whether a report has the shape that map_put_region() needs. */
bool map_report_is_valid(const Pd__RegionReport *report);
/* Takes in a leader's report and returns its region, or NULL if the map has newer news. Regions that it outdates are
 * dropped. */
struct map_region *map_put_region(struct map *map, struct map_store *leader, const Pd__RegionReport *report,
                                  uint64_t now_ms);
/* An idle region sends no more reports, so its load would otherwise stay at the peak of its ramp. */
void map_end_ramp(struct map_region *region, uint64_t now_ms);
/* The result borrows from the region, so encode it before yielding. */
Pd__RegionReport *map_describe_region(const struct map_region *region, struct arena *arena);
Meta__Replica *map_describe_replica(const struct map_replica *replica, struct arena *arena);

/* Regions by the voters that are up: all that they should have, a majority, or fewer. */
struct region_health {
    uint64_t healthy;
    uint64_t degraded;
    uint64_t unavailable;
};

/* It walks the regions. */
struct region_health map_health(const struct map *map, size_t replicas_per_region, uint64_t now_ms);
/* Whether the regions cover all keys. It walks them. */
bool map_is_complete(const struct map *map);
/* Whether the replica is certainly no member of its region, now or later. */
bool map_has_dropped(const struct map *map, const Pd__HeldReplica *held);

/* Each returns NULL where there is none. */
struct map_region *map_region(const struct map *map, uint64_t id);
struct map_region *map_region_of(const struct map *map, struct slice key);
const struct map_replica *map_replica_on(const struct map_region *region, const struct map_store *store);
/* Regions that overlap the range, in either order. */
struct map_region *map_first_in(const struct map *map, struct key_range range);
struct map_region *map_last_in(const struct map *map, struct key_range range);
struct map_region *map_next_in(const struct map_region *region, struct key_range range);
struct map_region *map_prev_in(const struct map_region *region, struct key_range range);

static inline int64_t map_region_weight(const struct map_region *region)
{
    return (int64_t)(region->stats.approximate_bytes + REPLICA_WEIGHT_BYTES);
}

/* ---- Moves ---- */

/* The region's voters and leader as they are, and as they will be after its move. */
struct lineup map_lineup(const struct map_region *region);
struct lineup map_coming_lineup(const struct map_region *region);
bool lineup_has(const struct lineup *lineup, const struct map_store *store);

/* Starts a move, or gives the one under way a new goal. */
void map_set_goal(struct map *map, struct map_region *region, Pd__Move__Purpose purpose, const struct lineup *goal,
                  uint64_t now_ms);
void map_set_step(struct map_region *region, struct move_step step, uint64_t now_ms);
/* Does nothing if none is under way. */
void map_end_move(struct map_region *region);

/* Replaces the region's errand, and copies the key. */
void map_set_errand(struct map *map, struct map_region *region, struct map_errand errand);
/* Does nothing if it has none. */
void map_end_errand(struct map_region *region);
