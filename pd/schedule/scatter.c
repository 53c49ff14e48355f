/* Spreading regions that belong together, such as those of a table that was split ahead of its load. */
#include "pd/schedule/planners.h"

/* A larger region keeps its stores, so that a scatter stays quick. */
#define DEALT_BYTES_MAX (8 * MIB)

struct dealer dealer_new(struct schedule *schedule, struct arena *arena)
{
    return (struct dealer){schedule, ARENA_ARRAY(arena, struct share, schedule->map->store_count)};
}

void dealer_count(struct dealer *dealer, const struct lineup *lineup)
{
    dealer->shares[lineup->leader->index].leaders++;
    for (size_t i = 0; i < lineup->len; i++)
        dealer->shares[lineup->stores[i]->index].replicas++;
}

static bool can_hold(const struct dealer *dealer, const struct map_region *region, const struct map_store *store)
{
    return store_is_able(dealer->schedule, store) &&
           (map_replica_on(region, store) != NULL || store_free_space(store) == SPACE_AMPLE);
}

static struct map_store *choose_leader(const struct dealer *dealer, const struct map_region *region, bool may_copy)
{
    struct lineup coming = map_coming_lineup(region);
    struct choice best = {0};
    FOR_EACH_STORE (store, dealer->schedule->map) {
        const struct map_replica *replica = map_replica_on(region, store);
        bool is_voter = replica != NULL && replica->is_voter, leads = store == coming.leader;
        const struct share *share = &dealer->shares[store->index];
        if (can_hold(dealer, region, store) && (is_voter || may_copy))
            choice_offer(&best, store,
                         (struct rank){{share->leaders, may_copy ? share->replicas : 0, !is_voter,
                                        store->tally.leaders - leads, !leads}});
    }
    return best.store;
}

/* False if the stores do not suffice. */
static bool choose_followers(const struct dealer *dealer, const struct map_region *region, struct lineup *lineup)
{
    while (lineup->len < dealer->schedule->replicas_per_region) {
        struct choice best = {0};
        FOR_EACH_STORE (store, dealer->schedule->map) {
            if (can_hold(dealer, region, store) && lineup_admits(lineup, store))
                choice_offer(
                    &best, store,
                    (struct rank){{(int64_t)lineup_zone_mates(lineup, store), dealer->shares[store->index].replicas,
                                   map_replica_on(region, store) == NULL, store->tally.weight}});
        }
        if (best.store == NULL)
            return false;
        lineup_add(lineup, best.store);
    }
    return true;
}

struct lineup dealer_choose(const struct dealer *dealer, const struct map_region *region)
{
    struct lineup lineup = {0};
    struct map_store *leader =
        region->stats.approximate_bytes <= DEALT_BYTES_MAX ? choose_leader(dealer, region, true) : NULL;
    if (leader != NULL) {
        lineup_add(&lineup, leader);
        if (choose_followers(dealer, region, &lineup))
            return lineup;
    }
    lineup = map_lineup(region);
    lineup.leader = choose_leader(dealer, region, false);
    return lineup;
}

void schedule_scatter(struct schedule *schedule, struct key_range range, uint64_t now_ms)
{
    schedule->now_ms = now_ms;
    struct arena arena = {0};
    struct dealer dealer = dealer_new(schedule, &arena);
    for (struct map_region *region = map_first_in(schedule->map, range); region != NULL;
         region = map_next_in(region, range)) {
        /* A move that is changing the members goes on, or repeated scatters could keep a repair from ever ending. */
        bool is_changing = region->replica_count != schedule->replicas_per_region;
        struct lineup lineup = is_changing ? map_coming_lineup(region) : dealer_choose(&dealer, region);
        if (lineup.leader == NULL)
            continue;
        dealer_count(&dealer, &lineup);
        region->held_until_ms = now_ms + HOLD_MS;
        if (!is_changing)
            move_start(schedule, region, PD__MOVE__PURPOSE__SCATTER, &lineup);
    }
    arena_fini(&arena);
}
