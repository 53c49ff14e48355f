/* Evens out load. A store that has carried well more than the average for a few seconds gives up one region's load at
 * a time, in the cheapest way that helps:
 *
 *   1. Another replica leads the region.
 *   2. A store that has no replica takes the leader's place.
 *   3. The region is split, since it is too hot to fit anywhere.
 *
 * The last two cost copies, or turn one-phase commits into slower ones. So they are only for a store whose loop is
 * short of processor time, with another store to turn to that is not. */
#include "pd/schedule/planners.h"

#define UNEVEN_LOAD_MIN (2 * LOAD_NOTICED)
#define UNEVEN_FOR_MS 3000
#define RELIEF_INTERVAL_MS 2000
#define SPLIT_INTERVAL_MS 10000

static bool is_busy(const struct schedule *schedule, const struct map_store *store)
{
    return schedule->policy.busy_percent != 0 && store->busy_percent >= schedule->policy.busy_percent;
}

/* The gain exceeds what keeps_load_even() allows other planners to give away (S3). */
static bool would_relieve(int64_t amount, const struct map_store *from, const struct map_store *to)
{
    return to->tally.load + amount < from->tally.load - LOAD_NOTICED / 2 - from->tally.load / 8;
}

static bool could_take_over(const struct schedule *schedule, const struct map_region *region,
                            const struct map_store *to)
{
    if (!store_is_warm(schedule, to))
        return false;
    if (map_replica_on(region, to) != NULL)
        return can_lead(schedule, region, to);
    struct lineup voters = map_lineup(region), rest = lineup_without(&voters, region->leader);
    return is_busy(schedule, region->leader) && !is_busy(schedule, to) && region_is_whole(schedule, region) &&
           to->tally.arrivals == 0 && store_free_space(to) == SPACE_AMPLE && lineup_admits(&rest, to) &&
           lineup_zone_mates(&rest, to) <= lineup_zone_mates(&rest, region->leader);
}

static void hand_to(struct schedule *schedule, struct map_region *region, struct map_store *to)
{
    struct lineup goal = map_lineup(region);
    if (!lineup_has(&goal, to)) {
        goal = lineup_without(&goal, region->leader);
        lineup_add(&goal, to);
    }
    goal.leader = to;
    move_start(schedule, region, PD__MOVE__PURPOSE__LOAD, &goal);
}

static bool is_candidate(const struct schedule *schedule, const struct map_region *region)
{
    return region_is_free(region) && !region_is_kept(schedule, region) &&
           region->replica_count == schedule->replicas_per_region &&
           !load_is_negligible(region->load, region->leader->tally.load);
}

static void relieve(struct schedule *schedule, struct map_store *from)
{
    struct choice best = {0};
    struct map_region *chosen = NULL, *hottest = NULL;
    LIST_FOR_EACH (region, &from->hot_regions, struct map_region, hot_link) {
        if (!is_candidate(schedule, region))
            continue;
        FOR_EACH_STORE (to, schedule->map) {
            if (!would_relieve(region->load / 2, from, to) || !could_take_over(schedule, region, to))
                continue;
            int64_t peak = MAX(from->tally.load - region->load, to->tally.load + region->load);
            if (would_relieve(region->load, from, to)) {
                if (choice_offer(&best, to, (struct rank){{map_replica_on(region, to) == NULL, peak}}))
                    chosen = region;
            } else if (!is_busy(schedule, to) && schedule->now_ms >= region->next_split_ms &&
                       (hottest == NULL || region->load > hottest->load)) {
                hottest = region;
            }
        }
    }
    if (chosen != NULL) {
        hand_to(schedule, chosen, best.store);
    } else if (hottest != NULL && is_busy(schedule, from)) {
        hottest->next_split_ms = schedule->now_ms + SPLIT_INTERVAL_MS;
        errand_start(schedule, hottest, PD__ORDER__KIND__SPLIT_BY_LOAD, SLICE_NONE);
    }
}

void load_balance(struct schedule *schedule)
{
    int64_t total = 0, count = 0;
    FOR_EACH_STORE (store, schedule->map) {
        total += store_is_warm(schedule, store) ? store->tally.load : 0;
        count += store_is_warm(schedule, store);
    }
    FOR_EACH_STORE (store, schedule->map) {
        int64_t load = store->tally.load;
        if (!store_is_warm(schedule, store) || load < UNEVEN_LOAD_MIN || load <= (total + total / 5) / count) {
            store->next_relief_ms = schedule->now_ms + UNEVEN_FOR_MS;
        } else if (schedule->now_ms >= store->next_relief_ms) {
            store->next_relief_ms = schedule->now_ms + RELIEF_INTERVAL_MS;
            relieve(schedule, store);
        }
    }
}
