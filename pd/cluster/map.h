/* The leader's picture of the stores and regions. It lives in memory: each reign learns the regions again from the
 * stores, whose Raft groups are the authority on them. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/keymap.h"
#include "common/node/pd_client.h"
#include "common/raft/host.h"
#include "proto/pd.pb-c.h"

#define STORE_SILENCE_MS_MAX (4 * HEARTBEAT_MS)

struct map_store {
    Meta__Store *meta; /* in `arena` */
    struct arena arena;
    uint64_t heard_ms;    /* 0 until its first heartbeat of this reign */
    uint64_t up_since_ms; /* the start of its current run of heartbeats */
    bool has_reported;    /* it has sent all its regions in this reign */
    uint64_t capacity_bytes;
    uint64_t available_bytes;
    uint64_t replica_count;
    struct list led_regions;
    int64_t leaders_arriving; /* by moves under way; negative for those that leave */
};

struct map_replica {
    uint64_t id;
    uint64_t store_id;
    bool is_voter;
    bool is_lagging;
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
    Meta__RegionStats stats;
    struct map_store *leader;
    struct list_link leader_link;

    /* The move under way, if `next_leader` is set. It ends when that store reports the region. */
    struct map_store *next_leader;
    uint64_t move_deadline_ms;
    struct list_link move_link;
    const struct map_store *scattered_to; /* where scattering last put it, or NULL */
};

/* A zeroed map is empty. */
struct map {
    struct map_store **stores; /* in order of arrival */
    size_t store_count;
    struct hashmap stores_by_id;
    struct keymap regions;
    struct hashmap regions_by_id;
    struct list moves;
};

void map_fini(struct map *map);

/* NULL if unknown. */
struct map_store *map_store(const struct map *map, uint64_t id);
/* Adds or updates the store, and returns whether anything changed. */
bool map_put_store(struct map *map, const Meta__Store *meta);
bool map_store_is_up(const struct map_store *store, uint64_t now_ms);

/* Whether a report has the shape that map_put_region() needs. */
bool map_report_is_valid(const Pd__RegionReport *report);
/* Takes in a leader's report unless it is older than what the map has. Regions that it outdates are dropped. */
void map_put_region(struct map *map, struct map_store *leader, const Pd__RegionReport *report);
/* The result borrows from the region, so encode it before yielding. */
Pd__RegionReport *map_describe_region(const struct map_region *region, struct arena *arena);
Meta__Replica *map_describe_replica(const struct map_replica *replica, struct arena *arena);

/* Regions that overlap the range, in either order. Each returns NULL when there are no more. */
struct map_region *map_first_in(const struct map *map, struct key_range range);
struct map_region *map_last_in(const struct map *map, struct key_range range);
struct map_region *map_next_in(const struct map_region *region, struct key_range range);
struct map_region *map_prev_in(const struct map_region *region, struct key_range range);

void map_start_move(struct map *map, struct map_region *region, struct map_store *to, uint64_t deadline_ms);
/* Does nothing if none is under way. */
void map_end_move(struct map_region *region);
