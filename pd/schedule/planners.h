/* What the files of the scheduler offer each other. The time is `schedule->now_ms`. */
#pragma once

#include "pd/schedule/schedule.h"

/* Balancing leaves a region where a user or a scatter put it for this long, unless nothing else can move. */
#define HOLD_MS (10 * 60 * 1000)
/* Differences in load below this are noise. */
#define LOAD_NOTICED 200

/* ---- rules.c: what stores are fit for, and how lineups compare ---- */

bool store_is_lost(const struct schedule *schedule, const struct map_store *store);
/* Its replicas must go elsewhere. */
bool store_is_leaving(const struct schedule *schedule, const struct map_store *store);
/* It may be given leaders and replicas. */
bool store_is_able(const struct schedule *schedule, const struct map_store *store);
/* Able, and for long enough that balancing may use it. */
bool store_is_warm(const struct schedule *schedule, const struct map_store *store);

/* A tight store gets replicas only for repair; a critical one sheds them. */
enum free_space { SPACE_AMPLE, SPACE_TIGHT, SPACE_CRITICAL };

enum free_space store_free_space(const struct map_store *store);

bool replica_is_healthy(const struct schedule *schedule, const struct map_replica *replica);
/* It has the right number of voters, all healthy, and no standby. */
bool region_is_whole(const struct schedule *schedule, const struct map_region *region);
bool region_is_held(const struct schedule *schedule, const struct map_region *region);
bool region_is_kept(const struct schedule *schedule, const struct map_region *region);
/* It has no move, no errand, and is not frozen. */
bool region_is_free(const struct map_region *region);
bool can_lead(const struct schedule *schedule, const struct map_region *region, const struct map_store *store);

/* How many of the lineup's other stores are on the store's host, or in its zone. */
size_t lineup_host_mates(const struct lineup *lineup, const struct map_store *store);
size_t lineup_zone_mates(const struct lineup *lineup, const struct map_store *store);
/* Whether the store could join: it is not in the lineup, and neither is its host. */
bool lineup_admits(const struct lineup *lineup, const struct map_store *store);
/* Clears `leader` if that is the store. */
struct lineup lineup_without(const struct lineup *lineup, const struct map_store *store);
/* The store becomes the leader if there is none. */
void lineup_add(struct lineup *lineup, struct map_store *store);

bool load_is_negligible(int64_t amount, int64_t store_load);
/* Whether moving `amount` of load leaves its receiver not much busier than its giver was. */
bool keeps_load_even(int64_t amount, int64_t giver_load, int64_t receiver_load);

/* Candidates are compared figure by figure, and the lowest wins. */
struct rank {
    int64_t figures[5];
};

struct choice {
    struct map_store *store; /* NULL until one is offered */
    struct rank rank;
};

/* Returns whether the store is the best so far. */
bool choice_offer(struct choice *choice, struct map_store *store, struct rank rank);

/* ---- moves.c ---- */

void move_start(struct schedule *schedule, struct map_region *region, Pd__Move__Purpose purpose,
                const struct lineup *goal);
void move_leader(struct schedule *schedule, struct map_region *region, Pd__Move__Purpose purpose,
                 struct map_store *leader);
/* Works out the next step of the region's move, or ends it. */
void move_advance(struct schedule *schedule, struct map_region *region);
/* `key` is for a SPLIT. A split quietly does not start if there is no id for it. */
void errand_start(struct schedule *schedule, struct map_region *region, Pd__Order__Kind kind, struct slice key);

/* ---- The planners. Each that is given a region needs a free one, and returns whether it has a plan for it. ----
 */

bool replicas_mend(struct schedule *schedule, struct map_region *region);
bool replicas_balance(struct schedule *schedule, struct map_region *region);
bool merges_plan(struct schedule *schedule, struct map_region *right);
void merges_see_through(struct schedule *schedule);
void leaders_balance(struct schedule *schedule);
void load_balance(struct schedule *schedule);
/* Those that are silent as of this time; all, for UINT64_MAX. */
void ids_forget_writers(struct schedule *schedule, uint64_t now_ms);

/* Whether balancing may send it one more replica now. */
bool store_takes_balance(const struct schedule *schedule, const struct map_store *store);

/* ---- scatter.c ---- */

/* Deals regions out to the stores, so that each gets about as many of these leaders and replicas as any other. */
struct dealer {
    struct schedule *schedule;
    struct share {
        int64_t leaders;
        int64_t replicas;
    } * shares; /* by store index */
};

struct dealer dealer_new(struct schedule *schedule, struct arena *arena);
void dealer_count(struct dealer *dealer, const struct lineup *lineup);
/* The next lineup for the region, which is not counted yet. Its `leader` is NULL if no store can lead. */
struct lineup dealer_choose(const struct dealer *dealer, const struct map_region *region);
