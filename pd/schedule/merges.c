/* Merges small, cold neighbours: the left one absorbs the right. kvnode/region/merge.h has the protocol, and is safe
 * whatever pd orders, but for THAW.
 *
 * A frozen region serves nothing, so pd sees every freeze through from the reports alone, whoever began it. */
#include "common/codec/key.h"
#include "pd/schedule/planners.h"

#define MERGES_MAX 8
#define ABSORB_PATIENCE_MS 2000
/* Against the size at which regions split: one of the two is small, and the result has room to grow. */
#define SMALL_DIVISOR 5
#define MERGED_DIVISOR 2

static struct map_region *left_neighbour(const struct map_region *region)
{
    struct map_region *left = KEYMAP_ITEM(keymap_prev(&region->node), struct map_region, node);
    return left != NULL && left->next_region_id == region->id ? left : NULL;
}

void merges_see_through(struct schedule *schedule)
{
    LIST_FOR_EACH (right, &schedule->map->frozen, struct map_region, frozen_link) {
        struct map_region *left = left_neighbour(right);
        if (left == NULL || left->range_epoch < right->frozen_for_epoch)
            continue;
        bool is_ruled_out = left->range_epoch > right->frozen_for_epoch;
        bool is_late = schedule->now_ms >= right->shaped_ms + ABSORB_PATIENCE_MS;
        struct map_region *region = is_ruled_out ? right : left;
        Pd__Order__Kind kind = is_ruled_out ? PD__ORDER__KIND__THAW
                               : is_late    ? PD__ORDER__KIND__RULE_OUT_MERGE
                                            : PD__ORDER__KIND__ABSORB;
        /* A frozen left one is absorbed or thaws first, and either rules this merge out. */
        if (region->errand.kind != kind && (is_ruled_out || left->frozen_for_epoch == 0))
            errand_start(schedule, region, kind, SLICE_NONE);
    }
}

static bool is_at_rest(const struct schedule *schedule, const struct map_region *region)
{
    return schedule->now_ms >= MAX(region->shaped_ms, region->warm_ms) + schedule->policy.merge_after_s * 1000 &&
           region->load <= COLD_LOAD_MAX && region_is_free(region) && !region_is_kept(schedule, region) &&
           region_is_whole(schedule, region);
}

static bool starts_table(const struct map_region *region)
{
    return region->node.key.len == KEY_TABLE_PREFIX_BYTES && key_parse(region->node.key).kind == KEY_TABLE &&
           !region->is_start_dropped;
}

static bool are_small(const struct map_region *left, const struct map_region *right)
{
    uint64_t split_bytes = MIN(left->leader->split_bytes, right->leader->split_bytes);
    uint64_t left_bytes = left->stats.approximate_bytes, right_bytes = right->stats.approximate_bytes;
    return MIN(left_bytes, right_bytes) < split_bytes / SMALL_DIVISOR &&
           left_bytes + right_bytes < split_bytes / MERGED_DIVISOR;
}

/* Returns whether the two are on the same stores already. */
static bool bring_together(struct schedule *schedule, struct map_region *left, struct map_region *right)
{
    bool is_left_smaller = left->stats.approximate_bytes < right->stats.approximate_bytes;
    struct map_region *guest = is_left_smaller ? left : right, *host = is_left_smaller ? right : left;
    struct lineup goal = map_lineup(host);
    bool is_together = true, has_room = true;
    for (size_t i = 0; i < goal.len; i++) {
        const struct map_store *store = goal.stores[i];
        bool is_there = map_replica_on(guest, store) != NULL;
        is_together &= is_there;
        has_room &= is_there || (store_is_warm(schedule, store) && store_free_space(store) == SPACE_AMPLE &&
                                 store->tally.arrivals == 0);
    }
    if (is_together || !has_room)
        return is_together;
    goal.leader = lineup_has(&goal, guest->leader) ? guest->leader : goal.leader;
    move_start(schedule, guest, PD__MOVE__PURPOSE__MERGE, &goal);
    left->held_until_ms = right->held_until_ms = schedule->now_ms + HOLD_MS;
    return false;
}

bool merges_plan(struct schedule *schedule, struct map_region *right)
{
    if (schedule->policy.merge_after_s == 0 || right->is_start_pinned ||
        schedule->map->frozen.len + schedule->map->errands.len >= MERGES_MAX || starts_table(right) ||
        !is_at_rest(schedule, right))
        return false;
    struct map_region *left = left_neighbour(right), *next = map_region(schedule->map, right->next_region_id);
    if (left == NULL || !is_at_rest(schedule, left) || !are_small(left, right) ||
        (next != NULL && (next->frozen_for_epoch != 0 || next->errand.kind != PD__ORDER__KIND__NONE)))
        return false;
    if (bring_together(schedule, left, right))
        errand_start(schedule, right, PD__ORDER__KIND__FREEZE, SLICE_NONE);
    return right->move != NULL || right->errand.kind != PD__ORDER__KIND__NONE;
}
