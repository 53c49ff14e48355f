#include "kvnode/region/orders.h"

#include <inttypes.h>

#include "common/base/mem.h"
#include "kvnode/region/merge.h"

#define HAND_OVER_MS 2000
#define HAND_OVER_POLL_MS 5

/* The Raft host refuses whatever is not one safe step from the members in force. */
static void change_members(struct leader *leader, const Pd__Order *order)
{
    const struct group_members *now = raft_group_members(leader->region->group);
    struct group_members next = {0};
    for (size_t i = 0; i < now->len; i++) {
        struct group_member member = now->items[i];
        bool is_named = member.node_id == order->store_id;
        member.is_voter |= is_named && order->kind == PD__ORDER__KIND__PROMOTE;
        if (!is_named || order->kind != PD__ORDER__KIND__REMOVE)
            next.items[next.len++] = member;
    }
    if (order->kind == PD__ORDER__KIND__ADD_STANDBY && next.len < GROUP_MEMBERS_MAX)
        next.items[next.len++] = (struct group_member){order->new_id, order->store_id};
    leader_change_members(leader, &next);
}

/* The order's first copy starts a sample of about a second, and a later one finds it complete. */
static void split_by_load(struct leader *leader, uint64_t child_id)
{
    if (leader->halving_id != child_id) {
        leader_end_halving(leader);
        leader->halving_id = child_id;
        leader->halving = MEM_NEW(struct halving);
        leader->halving->stride = leader->report.per_second.requests / HALVING_SAMPLES + 1;
    }
    if (leader->halving == NULL || leader->halving->sample_count < HALVING_SAMPLES || !leader_admits(leader, false))
        return;
    struct slice key = halving_find_key(leader->halving);
    io_log(leader->region->regions->io, LOG_INFO, "region %" PRIu64 " is hot: %s", leader->region->id,
           key.len > 0 ? "splitting it" : "no key divides its load");
    leader_split_at(leader, key, child_id, false);
    leader_end_halving(leader);
}

void order_drop_replica(struct regions *regions, const Pd__HeldReplica *dropped)
{
    const struct region *region = regions_find(regions, dropped->region_id);
    if (region != NULL && !merge_may_need(region))
        raft_host_remove(regions->host, dropped->region_id, dropped->replica_id);
}

void order_carry_out(struct regions *regions, const Pd__Order *order)
{
    struct leader *leader = leader_find(regions, order->region_id, order->range_epoch);
    if (leader == NULL || raft_group_members(leader->region->group)->version != order->members_epoch)
        return;
    switch (order->kind) {
    case PD__ORDER__KIND__TRANSFER_LEADER:
        leader_transfer(leader, order->store_id);
        break;
    case PD__ORDER__KIND__ADD_STANDBY:
    case PD__ORDER__KIND__PROMOTE:
    case PD__ORDER__KIND__REMOVE:
        change_members(leader, order);
        break;
    case PD__ORDER__KIND__SPLIT:
        if (leader_admits(leader, false))
            leader_split_at(leader, slice_of_bytes(order->key), order->new_id, false);
        break;
    case PD__ORDER__KIND__SPLIT_BY_LOAD:
        split_by_load(leader, order->new_id);
        break;
    case PD__ORDER__KIND__FREEZE:
        merge_freeze(leader);
        break;
    case PD__ORDER__KIND__ABSORB:
        merge_absorb(leader);
        break;
    case PD__ORDER__KIND__RULE_OUT_MERGE:
        merge_rule_out(leader);
        break;
    case PD__ORDER__KIND__THAW:
        merge_thaw(leader);
        break;
    default:
        break;
    }
}

/* Returns whether the region is still worth waiting for. An election that is under way may need this store's vote. */
static bool hand_over(struct region *region, size_t turn)
{
    uint64_t leader = raft_group_leader(region->group);
    if (leader != region->regions->store_id)
        return leader == 0 && region->led_term != 0 && raft_group_term(region->group) == region->led_term + 1;
    uint64_t successor = raft_group_successor(region->group, turn);
    if (successor != 0 && region->leader != NULL)
        leader_transfer(region->leader, successor);
    return successor != 0;
}

void regions_hand_over(struct regions *regions)
{
    uint64_t deadline_ms = io_now_ms(regions->io) + HAND_OVER_MS;
    regions->is_leaving = true;
    regions_tell_pd(regions);
    struct error err;
    size_t waiting_count;
    do {
        waiting_count = 0;
        for (struct region *region = regions_from(regions, SLICE_NONE); region != NULL; region = region_next(region))
            waiting_count += hand_over(region, waiting_count);
    } while (waiting_count > 0 && io_now_ms(regions->io) < deadline_ms &&
             fiber_sleep(regions->io, HAND_OVER_POLL_MS, &err) == 0);
}
