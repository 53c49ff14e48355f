/* Moves leaders until the stores that can lead differ by at most one, and the others have none. */
#include "pd/schedule/planners.h"

#define LEADER_MOVES_MAX 128
#define CANDIDATES_MAX 64
#define NEIGHBOURS_EACH_SIDE 2

/* Neighbours are mostly of one table, so a move that breaks up a run of one leader spreads that table's load. */
static int64_t merit_of(const struct map_region *region, const struct map_store *to)
{
    int64_t merit = 0;
    struct keymap_node *(*const steps[])(const struct keymap_node *) = {keymap_prev, keymap_next};
    for (size_t side = 0; side < ARRAY_LEN(steps); side++) {
        struct keymap_node *node = steps[side](&region->node);
        for (int i = 0; i < NEIGHBOURS_EACH_SIDE && node != NULL; i++, node = steps[side](node)) {
            const struct map_region *neighbour = KEYMAP_ITEM(node, struct map_region, node);
            const struct map_store *leader = neighbour->move != NULL ? neighbour->move->goal.leader : neighbour->leader;
            merit += (leader == region->leader) - (leader == to);
        }
    }
    return merit;
}

static bool would_gain(const struct schedule *schedule, const struct map_region *region, const struct map_store *to)
{
    const struct map_store *from = region->leader;
    if (!store_is_able(schedule, from))
        return true;
    return to->tally.leaders + 1 < from->tally.leaders && store_is_warm(schedule, to) &&
           !region_is_kept(schedule, region) && keeps_load_even(region->load, from->tally.load, to->tally.load);
}

/* Looks at a few of the store's regions, and at others the next time (S4). */
static bool give_one(struct schedule *schedule, struct map_store *from)
{
    struct choice best = {0};
    struct map_region *chosen = NULL;
    for (size_t left = MIN(from->led_regions.len, CANDIDATES_MAX); left > 0; left--) {
        struct map_region *region = LIST_ITEM(list_pop(&from->led_regions), struct map_region, leader_link);
        list_append(&from->led_regions, &region->leader_link);
        if (!region_is_free(region) || region->replica_count > schedule->replicas_per_region)
            continue;
        FOR_EACH_REPLICA (replica, region) {
            struct map_store *to = replica->store;
            if (would_gain(schedule, region, to) && can_lead(schedule, region, to) &&
                choice_offer(
                    &best, to,
                    (struct rank){{to->tally.leaders, region_is_held(schedule, region), -merit_of(region, to)}}))
                chosen = region;
        }
    }
    if (chosen != NULL)
        move_leader(schedule, chosen, PD__MOVE__PURPOSE__LEADERS, best.store);
    return chosen != NULL;
}

void leaders_balance(struct schedule *schedule)
{
    size_t move_count = 0;
    LIST_FOR_EACH (move, &schedule->map->moves, struct map_move, link)
        move_count += move->purpose == PD__MOVE__PURPOSE__LEADERS;
    struct arena arena = {0};
    VEC(struct map_store *) givers = {0};
    int64_t fewest = INT64_MAX - 1;
    FOR_EACH_STORE (store, schedule->map)
        fewest = store_is_warm(schedule, store) ? MIN(fewest, store->tally.leaders) : fewest;
    FOR_EACH_STORE (store, schedule->map) {
        if (map_store_is_up(store, schedule->now_ms) &&
            (!store_is_able(schedule, store) || store->tally.leaders > fewest + 1))
            VEC_PUSH(&arena, &givers, store);
    }
    /* Each store gives one leader a round, so that none is emptied while another stays full. The first differs from
     * tick to tick, since there may be more stores than moves. */
    for (size_t turn = schedule->now_ms; givers.len > 0 && move_count < LEADER_MOVES_MAX; turn++) {
        struct map_store **giver = &givers.items[turn % givers.len];
        if (give_one(schedule, *giver))
            move_count++;
        else
            *giver = givers.items[--givers.len];
    }
    arena_fini(&arena);
}
