/* Stores that exist only as heartbeats, for driving the real scheduler. They obey at once, but for copies, and fail the
 * test on any order that a region must never be given. */
#pragma once

#include "pd/schedule/schedule.h"

#define MODEL_REPLICAS 3

struct model_store {
    bool is_down;
    bool shuns_leaders;
    bool is_busy;
    uint64_t available_bytes; /* of 1,000 MiB */
    bool owes_full_report;
};

struct model_region {
    uint8_t bounds[2][4];
    struct map_replica replicas[GROUP_MEMBERS_MAX]; /* with no `store` */
    uint64_t store_ids[GROUP_MEMBERS_MAX];
    size_t replica_count;
    uint64_t leader;
    uint64_t term;
    uint64_t members_epoch;
    uint64_t bytes;
    uint64_t requests;
    uint64_t written_keys;
    uint64_t copied_ms; /* when its standby catches up */
    bool is_due;
};

/* Stores and regions are numbered from 1. Region i starts at the four bytes of i, big-endian. */
struct model {
    struct map map;
    struct schedule schedule;
    uint64_t now_ms;
    struct model_store *stores;
    size_t store_count;
    struct model_region *regions;
    size_t region_count;
    size_t (*zone_of)(uint64_t store_id); /* optional, like the next */
    size_t (*host_of)(uint64_t store_id);
    uint64_t order_counts[16]; /* by kind, of those that had an effect */
};

/* All regions hold 10 MiB, on stores 1 to 3, and store 1 leads them. Follow with model_start_pd(). */
struct model *model_new(size_t store_count, size_t region_count);
/* The regions are strewn over nine tenths of the stores, and store 1 is down. */
struct model *model_new_unsettled(size_t store_count, size_t region_count);
void model_free(struct model *model);
/* Also a failover: the new pd knows the stores and nothing else. */
void model_start_pd(struct model *model, struct placement_policy policy);
void model_run(struct model *model, uint64_t duration_ms);
/* Runs until no order has been given for a minute, and returns how long that took, without the minute. */
uint64_t model_settle(struct model *model);

/* For a pd elsewhere. What each store has to say now, by its id; NULL for one that is down. */
Pd__HeartbeatRequest **model_make_heartbeats(struct model *model, struct arena *arena);
void model_obey(struct model *model, uint64_t store_id, const Pd__HeartbeatResponse *response);

const struct store_tally *model_tally(const struct model *model, uint64_t store_id);
struct key_range model_range(const struct model *model, size_t first_region, size_t last_region);
