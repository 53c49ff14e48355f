#include "pd/schedule/leaders.h"

#define CANDIDATES_MAX 64
#define NEIGHBOURS_EACH_SIDE 2
/* Outweighs any neighbourhood, so that balancing undoes a scatter only when nothing else can move. */
#define SCATTERED_PENALTY (4 * NEIGHBOURS_EACH_SIDE + 1)

struct move {
    struct map_region *region;
    struct map_store *to;
    int merit;
};

/* As it will be once the moves under way are done. */
static int64_t leader_count(const struct map_store *store)
{
    return (int64_t)store->led_regions.len + store->leaders_arriving;
}

static const struct map_store *coming_leader(const struct map_region *region)
{
    return region->next_leader != NULL ? region->next_leader : region->leader;
}

/* The replica's store, if it could lead. */
static struct map_store *able_store(const struct map *map, const struct map_replica *replica, uint64_t now_ms)
{
    struct map_store *store = map_store(map, replica->store_id);
    return store != NULL && replica->is_voter && map_store_is_up(store, now_ms) ? store : NULL;
}

/* Neighbours are mostly of one table, so a move that breaks up a run of one leader spreads that table's load. */
static int merit_of(const struct map_region *region, const struct map_store *to)
{
    int merit = region->scattered_to == region->leader ? -SCATTERED_PENALTY : 0;
    struct keymap_node *(*const steps[])(const struct keymap_node *) = {keymap_prev, keymap_next};
    for (size_t side = 0; side < ARRAY_LEN(steps); side++) {
        struct keymap_node *node = steps[side](&region->node);
        for (int i = 0; i < NEIGHBOURS_EACH_SIDE && node != NULL; i++, node = steps[side](node)) {
            const struct map_store *leader = coming_leader(KEYMAP_ITEM(node, struct map_region, node));
            merit += (leader == region->leader) - (leader == to);
        }
    }
    return merit;
}

static bool is_better(struct move move, struct move best)
{
    if (best.region == NULL)
        return true;
    if (leader_count(move.to) != leader_count(best.to))
        return leader_count(move.to) < leader_count(best.to);
    return move.merit > best.merit;
}

/* Looks at a few of the store's regions, and at others the next time, so that the cost does not grow with them. */
static struct move best_move_from(const struct map *map, struct map_store *from, uint64_t now_ms)
{
    struct move best = {0};
    size_t candidate_count = MIN(from->led_regions.len, CANDIDATES_MAX);
    for (size_t i = 0; i < candidate_count; i++) {
        struct map_region *region = LIST_ITEM(list_pop(&from->led_regions), struct map_region, leader_link);
        list_append(&from->led_regions, &region->leader_link);
        for (size_t r = 0; r < region->replica_count && region->next_leader == NULL; r++) {
            struct map_store *to = able_store(map, &region->replicas[r], now_ms);
            if (to == NULL || region->replicas[r].is_lagging || now_ms - to->up_since_ms < STORE_WARM_UP_MS ||
                leader_count(to) + 1 >= leader_count(from))
                continue;
            struct move move = {region, to, merit_of(region, to)};
            if (is_better(move, best))
                best = move;
        }
    }
    return best;
}

void leaders_balance(struct map *map, uint64_t now_ms)
{
    LIST_FOR_EACH (region, &map->moves, struct map_region, move_link) {
        if (now_ms >= region->move_deadline_ms || !map_store_is_up(region->next_leader, now_ms))
            map_end_move(region);
    }
    /* Each store gives one leader a round, so that none is emptied while another stays full. */
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (size_t i = 0; i < map->store_count && map->moves.len < LEADER_MOVES_MAX; i++) {
            if (!map_store_is_up(map->stores[i], now_ms))
                continue;
            struct move move = best_move_from(map, map->stores[i], now_ms);
            if (move.region != NULL) {
                map_start_move(map, move.region, move.to, now_ms + LEADER_MOVE_TIMEOUT_MS);
                has_moved = true;
            }
        }
    }
}

/* How many of the scattered regions a store has been given. */
struct share {
    uint64_t store_id;
    size_t count;
};

static struct share *share_of(struct hashmap *shares, const struct map_store *store, struct arena *arena)
{
    struct share *share = hashmap_get(shares, HASH_KEY(store->meta->id));
    if (share == NULL) {
        share = ARENA_NEW(arena, struct share);
        share->store_id = store->meta->id;
        hashmap_put(shares, HASH_KEY(share->store_id), share);
    }
    return share;
}

/* Doubled, so that of two equal stores the one that leads the region already wins. */
static int64_t load_without(const struct map_store *store, const struct map_region *region)
{
    return 2 * leader_count(store) - (store == coming_leader(region) ? 3 : 0);
}

void leaders_scatter(struct map *map, struct key_range range, uint64_t now_ms)
{
    struct arena arena = {0};
    struct hashmap shares = {0};
    for (struct map_region *region = map_first_in(map, range); region != NULL; region = map_next_in(region, range)) {
        struct map_store *best = NULL;
        struct share *best_share = NULL;
        for (size_t r = 0; r < region->replica_count; r++) {
            struct map_store *store = able_store(map, &region->replicas[r], now_ms);
            if (store == NULL)
                continue;
            struct share *share = share_of(&shares, store, &arena);
            if (best == NULL || share->count < best_share->count ||
                (share->count == best_share->count && load_without(store, region) < load_without(best, region))) {
                best = store;
                best_share = share;
            }
        }
        if (best != NULL) {
            best_share->count++;
            region->scattered_to = best;
            map_start_move(map, region, best, now_ms + LEADER_MOVE_TIMEOUT_MS);
        }
    }
    hashmap_fini(&shares);
    arena_fini(&arena);
}
