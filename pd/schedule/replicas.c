/* Which stores hold a region. Mending restores what must be so; balancing improves a region that is whole. */
#include "pd/schedule/planners.h"

/* Replicas on their way to one store. Balancing leaves room for repairs. */
#define MEND_ARRIVALS_MAX 8
#define BALANCE_ARRIVALS_MAX 3
/* Stores are even enough within this share of the heavier one. */
#define WEIGHT_TOLERANCE_DIVISOR 25

/* ---- Mending ---- */

/* Starts a move to the lineup and one more store, if one is fit and has its turn. */
static bool fill_up(struct schedule *schedule, struct map_region *region, Pd__Move__Purpose purpose, struct lineup goal)
{
    struct choice best = {0};
    FOR_EACH_STORE (store, schedule->map) {
        bool has_room = store->capacity_bytes == 0 || store->available_bytes / 4 > (uint64_t)map_region_weight(region);
        if (store_is_able(schedule, store) && has_room && lineup_admits(&goal, store) &&
            map_replica_on(region, store) == NULL)
            choice_offer(&best, store,
                         (struct rank){{store_free_space(store) == SPACE_CRITICAL,
                                        (int64_t)lineup_zone_mates(&goal, store), store_free_space(store),
                                        store->tally.arrivals >= MEND_ARRIVALS_MAX, store->tally.weight}});
    }
    if (best.store == NULL || best.store->tally.arrivals >= MEND_ARRIVALS_MAX)
        return best.store != NULL;
    lineup_add(&goal, best.store);
    move_start(schedule, region, purpose, &goal);
    return true;
}

/* The replica that the region can best do without. A standby that is fit to stay is worth its copy. */
static struct map_store *least_wanted(const struct schedule *schedule, const struct map_region *region,
                                      const struct lineup *lineup)
{
    struct choice worst = {0};
    for (size_t i = 0; i < lineup->len; i++) {
        struct map_store *store = lineup->stores[i];
        int64_t fitness = store_is_lost(schedule, store)              ? 0
                          : store_is_leaving(schedule, store)         ? 1
                          : lineup_host_mates(lineup, store) > 0      ? 2
                          : !map_store_is_up(store, schedule->now_ms) ? 3
                                                                      : 4;
        choice_offer(&worst, store,
                     (struct rank){{fitness, -(int64_t)lineup_zone_mates(lineup, store),
                                    !map_replica_on(region, store)->is_voter, -(int64_t)store_free_space(store),
                                    -store->tally.weight}});
    }
    return worst.store;
}

/* S1 */
static void finish_half_made_move(struct schedule *schedule, struct map_region *region)
{
    struct lineup goal = map_lineup(region);
    FOR_EACH_REPLICA (replica, region) {
        if (!replica->is_voter && store_is_able(schedule, replica->store))
            lineup_add(&goal, replica->store);
    }
    while (goal.len > schedule->replicas_per_region)
        goal = lineup_without(&goal, least_wanted(schedule, region, &goal));
    struct choice leader = {0};
    for (size_t i = 0; i < goal.len; i++) {
        struct map_store *store = goal.stores[i];
        choice_offer(&leader, store,
                     (struct rank){{store != goal.leader, !store_is_able(schedule, store), store->tally.leaders}});
    }
    goal.leader = leader.store;
    move_start(schedule, region, PD__MOVE__PURPOSE__REPAIR, &goal);
}

bool replicas_mend(struct schedule *schedule, struct map_region *region)
{
    struct lineup voters = map_lineup(region);
    if (voters.len < region->replica_count || voters.len > schedule->replicas_per_region) {
        finish_half_made_move(schedule, region);
        return true;
    }
    if (voters.len < schedule->replicas_per_region)
        return fill_up(schedule, region, PD__MOVE__PURPOSE__REPAIR, voters);

    struct map_store *worst = least_wanted(schedule, region, &voters);
    if (!store_is_leaving(schedule, worst) && lineup_host_mates(&voters, worst) == 0)
        return false;
    Pd__Move__Purpose purpose = worst->role == PD__STORE_ROLE__DRAINING ? PD__MOVE__PURPOSE__DRAIN
                                : store_is_leaving(schedule, worst)     ? PD__MOVE__PURPOSE__REPAIR
                                                                        : PD__MOVE__PURPOSE__SEPARATE;
    return fill_up(schedule, region, purpose, lineup_without(&voters, worst));
}

/* ---- Balancing ---- */

/* The gap must exceed the region by a margin, or the move would only turn it round. */
static bool is_worth_moving(const struct map_region *region, int64_t from_weight, int64_t to_weight)
{
    int64_t weight = map_region_weight(region);
    return to_weight < from_weight - weight - MAX(weight / 2, from_weight / WEIGHT_TOLERANCE_DIVISOR);
}

static bool could_use_more_zones(const struct schedule *schedule, const struct lineup *voters,
                                 const struct map_store *from)
{
    return schedule->zone_count > 1 && lineup_zone_mates(voters, from) * schedule->zone_count >= voters->len;
}

/* False if the swap would do no good, or harm what matters more (S3). */
static bool find_purpose(const struct schedule *schedule, const struct map_region *region, const struct lineup *rest,
                         const struct map_store *from, const struct map_store *to, Pd__Move__Purpose *purpose)
{
    size_t mates_before = lineup_zone_mates(rest, from), mates_after = lineup_zone_mates(rest, to);
    if (mates_after != mates_before) {
        *purpose = PD__MOVE__PURPOSE__SEPARATE;
        return mates_after < mates_before;
    }
    if (store_free_space(from) == SPACE_CRITICAL) {
        *purpose = PD__MOVE__PURPOSE__SPACE;
        return true;
    }
    *purpose = PD__MOVE__PURPOSE__SIZE;
    /* A hold could not take account of a store that has come since. */
    bool is_held = region_is_held(schedule, region) && to->able_since_ms + HOLD_MS <= region->held_until_ms;
    return !is_held && is_worth_moving(region, from->tally.weight, to->tally.weight) &&
           keeps_load_even(region->write_load, from->tally.write_load, to->tally.write_load) &&
           (from != region->leader || keeps_load_even(region->load, from->tally.load, to->tally.load));
}

bool store_takes_balance(const struct schedule *schedule, const struct map_store *store)
{
    return store->tally.arrivals < BALANCE_ARRIVALS_MAX && store_is_warm(schedule, store) &&
           store_free_space(store) == SPACE_AMPLE;
}

bool replicas_balance(struct schedule *schedule, struct map_region *region)
{
    if (!region_is_whole(schedule, region) || region_is_kept(schedule, region))
        return false;
    struct lineup voters = map_lineup(region), goal;
    struct choice best = {0};
    Pd__Move__Purpose best_purpose = PD__MOVE__PURPOSE__SIZE;
    for (size_t i = 0; i < voters.len; i++) {
        const struct map_store *from = voters.stores[i];
        if (!could_use_more_zones(schedule, &voters, from) && store_free_space(from) != SPACE_CRITICAL &&
            !is_worth_moving(region, from->tally.weight, schedule->least_weight))
            continue;
        struct lineup rest = lineup_without(&voters, from);
        FOR_EACH_STORE (to, schedule->map) {
            Pd__Move__Purpose purpose;
            if (to == from || !store_takes_balance(schedule, to) || !lineup_admits(&rest, to) ||
                !find_purpose(schedule, region, &rest, from, to, &purpose))
                continue;
            if (choice_offer(&best, to, (struct rank){{purpose, to->tally.weight - from->tally.weight}})) {
                best_purpose = purpose;
                goal = rest;
            }
        }
    }
    if (best.store == NULL)
        return false;
    lineup_add(&goal, best.store);
    move_start(schedule, region, best_purpose, &goal);
    return true;
}
