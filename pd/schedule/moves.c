/* From a goal to orders. The next step depends only on the goal and on the region's last report, so a lost order, a
 * new leader or a new goal needs no case of its own:
 *
 *   a standby          promote it if the goal has its store, or else remove it
 *   a voter too many   remove one that the goal lacks, once it does not lead
 *   a store missing    add a standby there, when both stores have their turn
 *   the wrong leader   transfer
 *
 * So replicas are swapped one at a time, and the new one votes before the old one goes. */
#include "pd/schedule/planners.h"

#define COPIES_PER_STORE_MAX 4
#define STEP_TIMEOUT_MS 10000
#define ERRAND_TIMEOUT_MS 4000
#define COPY_TIMEOUT_MS (10 * 60 * 1000)

static const struct move_step waiting = {PD__ORDER__KIND__NONE};

/* 0 if there are none left. */
static uint64_t take_id(struct schedule *schedule)
{
    if (schedule->ids_left == 0)
        return 0;
    schedule->ids_left--;
    return schedule->next_id++;
}

/* ---- Removing ---- */

/* S2 */
static bool can_spare(const struct schedule *schedule, const struct map_region *region, const struct map_store *store)
{
    size_t rest = 0, healthy = 0;
    FOR_EACH_REPLICA (replica, region) {
        if (replica->is_voter && replica->store != store) {
            rest++;
            healthy += replica_is_healthy(schedule, replica);
        }
    }
    return rest >= schedule->replicas_per_region && healthy > rest / 2;
}

static struct move_step step_to_shed(const struct schedule *schedule, const struct map_region *region,
                                     const struct lineup *voters)
{
    const struct lineup *goal = &region->move->goal;
    struct choice surplus = {0}, successor = {0};
    FOR_EACH_REPLICA (replica, region) {
        struct map_store *store = replica->store;
        if (!lineup_has(goal, store))
            choice_offer(&surplus, store,
                         (struct rank){{lineup_host_mates(voters, store) == 0, replica_is_healthy(schedule, replica),
                                        store == region->leader}});
        else if (can_lead(schedule, region, store))
            choice_offer(&successor, store, (struct rank){{store != goal->leader, store->tally.leaders}});
    }
    if (!can_spare(schedule, region, surplus.store))
        return waiting;
    if (surplus.store != region->leader)
        return (struct move_step){PD__ORDER__KIND__REMOVE, surplus.store};
    return successor.store != NULL ? (struct move_step){PD__ORDER__KIND__TRANSFER_LEADER, successor.store} : waiting;
}

/* ---- Adding ---- */

static bool has_turn(const struct schedule *schedule, const struct map_store *store)
{
    return store->tally.copies < COPIES_PER_STORE_MAX && store->next_copy_ms <= schedule->now_ms + SCHEDULE_TICK_MS;
}

static void charge_copy(const struct schedule *schedule, struct map_store *store, uint64_t bytes)
{
    if (schedule->policy.move_bytes_per_s != 0)
        store->next_copy_ms =
            MAX(store->next_copy_ms, schedule->now_ms) + bytes * 1000 / schedule->policy.move_bytes_per_s;
}

static struct move_step step_to_add(struct schedule *schedule, const struct map_region *region, struct map_store *store)
{
    struct move_step last = region->move->step;
    if (last.kind == PD__ORDER__KIND__ADD_STANDBY && last.store == store)
        return last;
    if (!has_turn(schedule, store) || !has_turn(schedule, region->leader) || schedule->ids_left == 0)
        return waiting;
    charge_copy(schedule, store, region->stats.approximate_bytes);
    charge_copy(schedule, region->leader, region->stats.approximate_bytes);
    return (struct move_step){PD__ORDER__KIND__ADD_STANDBY, store, take_id(schedule)};
}

/* ---- Advancing ---- */

/* False once the goal is reached. */
static bool find_step(struct schedule *schedule, const struct map_region *region, struct move_step *step)
{
    const struct lineup *goal = &region->move->goal;
    FOR_EACH_REPLICA (replica, region) {
        if (!replica->is_voter) {
            bool is_wanted = lineup_has(goal, replica->store);
            *step = (struct move_step){is_wanted ? PD__ORDER__KIND__PROMOTE : PD__ORDER__KIND__REMOVE, replica->store};
            return true;
        }
    }
    struct lineup voters = map_lineup(region);
    if (voters.len > goal->len) {
        *step = step_to_shed(schedule, region, &voters);
        return true;
    }
    for (size_t i = 0; i < goal->len; i++) {
        if (!lineup_has(&voters, goal->stores[i])) {
            *step = step_to_add(schedule, region, goal->stores[i]);
            return true;
        }
    }
    *step = (struct move_step){PD__ORDER__KIND__TRANSFER_LEADER, goal->leader};
    return goal->leader != region->leader;
}

static bool is_hopeless(const struct schedule *schedule, const struct map_region *region)
{
    const struct map_move *move = region->move;
    struct lineup voters = map_lineup(region);
    bool has_copy_left = false;
    for (size_t i = 0; i < move->goal.len; i++) {
        if (lineup_has(&voters, move->goal.stores[i]))
            continue;
        if (!store_is_able(schedule, move->goal.stores[i]))
            return true;
        has_copy_left = true;
    }
    if (move->step.kind == PD__ORDER__KIND__TRANSFER_LEADER && !store_is_able(schedule, move->step.store))
        return true;
    bool is_slow_step = move->step.kind == PD__ORDER__KIND__PROMOTE ||
                        (move->step.kind == PD__ORDER__KIND__NONE && has_copy_left && voters.len <= move->goal.len);
    return schedule->now_ms >= move->step_started_ms + (is_slow_step ? COPY_TIMEOUT_MS : STEP_TIMEOUT_MS);
}

/* Only a standby needs clearing away. The planners deal with whatever else the move has left. */
static void give_up(struct schedule *schedule, struct map_region *region)
{
    struct lineup voters = map_lineup(region);
    Pd__Move__Purpose purpose = region->move->purpose;
    map_end_move(region);
    if (voters.len < region->replica_count)
        map_set_goal(schedule->map, region, purpose, &voters, schedule->now_ms);
}

void move_advance(struct schedule *schedule, struct map_region *region)
{
    if (region->move != NULL && is_hopeless(schedule, region))
        give_up(schedule, region);
    if (region->move == NULL)
        return;
    struct move_step step, last = region->move->step;
    if (!find_step(schedule, region, &step))
        map_end_move(region);
    else if (step.kind != last.kind || step.store != last.store)
        map_set_step(region, step, schedule->now_ms);
}

void move_start(struct schedule *schedule, struct map_region *region, Pd__Move__Purpose purpose,
                const struct lineup *goal)
{
    map_set_goal(schedule->map, region, purpose, goal, schedule->now_ms);
    move_advance(schedule, region);
}

void move_leader(struct schedule *schedule, struct map_region *region, Pd__Move__Purpose purpose,
                 struct map_store *leader)
{
    struct lineup goal = map_lineup(region);
    goal.leader = leader;
    move_start(schedule, region, purpose, &goal);
}

void errand_start(struct schedule *schedule, struct map_region *region, Pd__Order__Kind kind, struct slice key)
{
    bool is_split = kind == PD__ORDER__KIND__SPLIT || kind == PD__ORDER__KIND__SPLIT_BY_LOAD;
    struct map_errand errand = {kind, key, is_split ? take_id(schedule) : 0, schedule->now_ms + ERRAND_TIMEOUT_MS};
    if (!is_split || errand.new_id != 0)
        map_set_errand(schedule->map, region, errand);
}
