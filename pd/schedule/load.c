/* Evens out load. A store that has carried well more than the average for a few seconds gives up one region's load at
 * a time, in the cheapest way that helps:
 *
 *   1. Another replica leads the region.
 *   2. A store that has no replica takes the leader's place.
 *   3. The region is split, since it is too hot to fit anywhere.
 *
 * The last two cost copies, or turn one-phase commits into slower ones. So they are only for a store whose loop is
 * short of processor time, with another store to turn to that is not. On the same terms, a store that applies well
 * more than the average of writes gives up a replica that it only follows. */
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
static bool would_relieve(int64_t amount, int64_t giver_load, int64_t receiver_load)
{
    return receiver_load + amount < giver_load - LOAD_NOTICED / 2 - giver_load / 8;
}

static bool is_worth_a_copy(const struct schedule *schedule, const struct map_region *region,
                            const struct map_store *from, const struct map_store *to)
{
    struct lineup voters = map_lineup(region), rest = lineup_without(&voters, from);
    return is_busy(schedule, from) && !is_busy(schedule, to) && region_is_whole(schedule, region) &&
           to->tally.arrivals == 0 && store_free_space(to) == SPACE_AMPLE && lineup_admits(&rest, to) &&
           lineup_zone_mates(&rest, to) <= lineup_zone_mates(&rest, from);
}

static bool could_take_over(const struct schedule *schedule, const struct map_region *region,
                            const struct map_store *to)
{
    if (!store_is_warm(schedule, to))
        return false;
    if (map_replica_on(region, to) != NULL)
        return can_lead(schedule, region, to);
    return is_worth_a_copy(schedule, region, region->leader, to);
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
           region->replica_count == schedule->replicas_per_region;
}

static void relieve(struct schedule *schedule, struct map_store *from)
{
    struct choice best = {0};
    struct map_region *chosen = NULL, *hottest = NULL;
    LIST_FOR_EACH (region, &from->hot_regions, struct map_region, hot_link) {
        if (!is_candidate(schedule, region) || load_is_negligible(region->load, from->tally.load))
            continue;
        FOR_EACH_STORE (to, schedule->map) {
            if (!would_relieve(region->load / 2, from->tally.load, to->tally.load) ||
                !could_take_over(schedule, region, to))
                continue;
            int64_t peak = MAX(from->tally.load - region->load, to->tally.load + region->load);
            if (would_relieve(region->load, from->tally.load, to->tally.load)) {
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

static void relieve_follower(struct schedule *schedule, struct map_store *from)
{
    struct choice best = {0};
    struct map_region *chosen = NULL;
    FOR_EACH_STORE (leader, schedule->map) {
        LIST_FOR_EACH (region, &leader->hot_regions, struct map_region, hot_link) {
            int64_t amount = region->write_load;
            if (leader == from || map_replica_on(region, from) == NULL || !is_candidate(schedule, region) ||
                load_is_negligible(amount, from->tally.write_load))
                continue;
            FOR_EACH_STORE (to, schedule->map) {
                int64_t peak = MAX(from->tally.write_load - amount, to->tally.write_load + amount);
                if (would_relieve(amount, from->tally.write_load, to->tally.write_load) &&
                    store_is_warm(schedule, to) && is_worth_a_copy(schedule, region, from, to) &&
                    choice_offer(&best, to, (struct rank){{peak}}))
                    chosen = region;
            }
        }
    }
    if (chosen == NULL)
        return;
    struct lineup voters = map_lineup(chosen), goal = lineup_without(&voters, from);
    lineup_add(&goal, best.store);
    move_start(schedule, chosen, PD__MOVE__PURPOSE__LOAD, &goal);
}

/* Returns whether the store has been uneven for long enough, and has had no relief lately. */
static bool is_due(const struct schedule *schedule, bool is_uneven, uint64_t *next_relief_ms)
{
    bool has_turn = is_uneven && schedule->now_ms >= *next_relief_ms;
    if (has_turn || !is_uneven)
        *next_relief_ms = schedule->now_ms + (has_turn ? RELIEF_INTERVAL_MS : UNEVEN_FOR_MS);
    return has_turn;
}

static bool stands_out(int64_t load, int64_t total, int64_t store_count)
{
    return load >= UNEVEN_LOAD_MIN && load > (total + total / 5) / store_count;
}

void load_balance(struct schedule *schedule)
{
    int64_t total = 0, write_total = 0, count = 0;
    FOR_EACH_STORE (store, schedule->map) {
        if (store_is_warm(schedule, store)) {
            total += store->tally.load;
            write_total += store->tally.write_load;
            count++;
        }
    }
    FOR_EACH_STORE (store, schedule->map) {
        bool is_warm = store_is_warm(schedule, store);
        if (is_due(schedule, is_warm && stands_out(store->tally.load, total, count), &store->next_relief_ms))
            relieve(schedule, store);
        bool applies_too_much =
            is_warm && is_busy(schedule, store) && stands_out(store->tally.write_load, write_total, count);
        if (is_due(schedule, applies_too_much, &store->next_follower_relief_ms))
            relieve_follower(schedule, store);
    }
}
