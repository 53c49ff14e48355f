#include "kvnode/region/merge.h"

#include <inttypes.h>

#include "common/base/mem.h"
#include "proto/kv.pb-c.h"

#define CHECK_TIMEOUT_MS 1000

bool merge_may_need(const struct region *source)
{
    const Region__Freeze *freeze = source->descriptor->freeze;
    const struct region *heir = freeze != NULL ? regions_find(source->regions, freeze->heir_id) : NULL;
    return heir != NULL && heir->descriptor->range_epoch <= freeze->heir_epoch;
}

static bool are_on_same_stores(const struct region *heir, const struct region *source)
{
    const struct group_members *ours = raft_group_members(heir->group), *theirs = raft_group_members(source->group);
    size_t shared_count = 0;
    for (size_t i = 0; i < ours->len; i++) {
        for (size_t j = 0; j < theirs->len; j++)
            shared_count += ours->items[i].node_id == theirs->items[j].node_id;
    }
    return shared_count == ours->len && shared_count == theirs->len;
}

static bool can_reshape(struct leader *leader)
{
    return leader_admits(leader, true) && !raft_group_is_changing_members(leader->region->group);
}

static Region__Merge step_of(Region__Merge__Step step)
{
    Region__Merge merge = REGION__MERGE__INIT;
    merge.step = step;
    return merge;
}

/* ---- Freezing and thawing ---- */

void merge_freeze(struct leader *source)
{
    const struct region *region = source->region;
    const struct region *heir = KEYMAP_ITEM(keymap_prev(&region->node), struct region, node);
    if (heir == NULL || heir->descriptor->next_region_id != region->id || heir->descriptor->freeze != NULL ||
        region->descriptor->is_start_pinned || !are_on_same_stores(heir, region) || !can_reshape(source))
        return;
    Region__Freeze freeze = REGION__FREEZE__INIT;
    freeze.heir_id = heir->id;
    freeze.heir_epoch = heir->descriptor->range_epoch;
    struct buf locks = {0};
    mvcc_export_locks(&source->mvcc, region->range, io_now_ms(region->regions->io), &locks);
    Region__Merge merge = step_of(REGION__MERGE__STEP__FREEZE);
    merge.freeze = &freeze;
    merge.locks = bytes_of(buf_slice(&locks));
    if (locks.len <= MVCC_BATCH_BYTES)
        leader_merge(source, &merge);
    buf_fini(&locks);
}

void merge_thaw(struct leader *source)
{
    Region__Merge merge = step_of(REGION__MERGE__STEP__THAW);
    if (leader_is_frozen(source))
        leader_merge(source, &merge);
}

void merge_rule_out(struct leader *heir)
{
    Region__Merge merge = step_of(REGION__MERGE__STEP__RULE_OUT);
    if (leader_admits(heir, true))
        leader_merge(heir, &merge);
}

/* ---- Step 2, on each store ---- */

/* NULL unless this store has the source frozen for the heir as it is now. */
static const struct region *frozen_source_of(const struct region *heir)
{
    const struct region *source = regions_find(heir->regions, heir->descriptor->next_region_id);
    const Region__Freeze *freeze = source != NULL ? source->descriptor->freeze : NULL;
    return freeze != NULL && freeze->heir_id == heir->id && freeze->heir_epoch == heir->descriptor->range_epoch ? source
                                                                                                                : NULL;
}

static int check_here(struct regions *regions, const Kv__CheckMergeRequest *request, struct error *err)
{
    const struct region *heir = regions_find(regions, request->heir_id);
    const struct region *source = heir != NULL ? frozen_source_of(heir) : NULL;
    if (request->store_id != regions->store_id || source == NULL ||
        heir->descriptor->range_epoch != request->heir_epoch ||
        raft_group_members(heir->group)->version != request->heir_members_epoch ||
        source->descriptor->range_epoch != request->source_epoch)
        return error_set(err, ERR_STORE_BUSY, "Store %" PRIu64 " is not ready for the merge", regions->store_id);
    raft_group_log_applied(source->group);
    return raft_host_await_log(regions->host, raft_group_log_applied(heir->group), err);
}

static void handle_check(void *regions, struct rpc_request *request)
{
    struct error err;
    Kv__StatusResponse response = KV__STATUS_RESPONSE__INIT;
    if (check_here(regions, request->message, &err) < 0)
        rpc_fail(request, &err);
    else
        rpc_reply(request, &response);
}

void merge_serve(struct regions *regions)
{
    static const struct rpc_handler handler = {RPC_KV_CHECK_MERGE, handle_check, .on_fiber = true};
    rpc_serve(regions->rpc, &handler, 1, regions);
}

/* ---- Steps 2 and 3, on the heir's leader ---- */

struct absorption {
    struct regions *regions;
    Kv__CheckMergeRequest request;
    struct group_members members;
};

static int check_store(struct absorption *absorption, uint64_t store_id, struct error *err)
{
    struct regions *regions = absorption->regions;
    absorption->request.store_id = store_id;
    if (store_id == regions->store_id)
        return check_here(regions, &absorption->request, err);
    const char *address = peers_address(&regions->peers, store_id);
    if (address == NULL)
        return error_set(err, ERR_NOT_CONNECTED, "Store %" PRIu64 " has no known address", store_id);
    struct arena arena = {0};
    bool is_ready = rpc_call(rpc_peer(regions->rpc, address), RPC_KV_CHECK_MERGE, &absorption->request,
                             io_now_ms(regions->io) + CHECK_TIMEOUT_MS, &arena, err) != NULL;
    arena_fini(&arena);
    return is_ready ? 0 : -1;
}

static void propose_absorption(struct leader *heir, const struct absorption *absorption)
{
    const struct region *source = frozen_source_of(heir->region);
    if (source == NULL || source->descriptor->range_epoch != absorption->request.source_epoch ||
        raft_group_members(heir->region->group)->version != absorption->members.version || !can_reshape(heir))
        return;
    Region__Merge merge = step_of(REGION__MERGE__STEP__ABSORB);
    merge.source = (Region__Descriptor *)source->descriptor;
    leader_merge(heir, &merge);
    io_log(source->regions->io, LOG_INFO, "merging region %" PRIu64 " into %" PRIu64, source->id, heir->region->id);
}

static void absorb(void *argument)
{
    struct absorption *absorption = argument;
    struct error err;
    int result = 0;
    for (size_t i = 0; result == 0 && i < absorption->members.len; i++)
        result = check_store(absorption, absorption->members.items[i].node_id, &err);
    struct leader *heir = leader_find(absorption->regions, absorption->request.heir_id, absorption->request.heir_epoch);
    if (heir != NULL && result == 0)
        propose_absorption(heir, absorption);
    struct region *region = regions_find(absorption->regions, absorption->request.heir_id);
    if (region != NULL)
        region->is_checking_merge = false;
    free(absorption);
}

void merge_absorb(struct leader *heir)
{
    struct region *region = heir->region;
    const struct region *source = frozen_source_of(region);
    if (region->is_checking_merge || source == NULL || !are_on_same_stores(region, source) || !can_reshape(heir))
        return;
    region->is_checking_merge = true;
    struct absorption *absorption = MEM_NEW(struct absorption);
    *absorption =
        (struct absorption){region->regions, KV__CHECK_MERGE_REQUEST__INIT, *raft_group_members(region->group)};
    absorption->request.heir_id = region->id;
    absorption->request.heir_epoch = region->descriptor->range_epoch;
    absorption->request.heir_members_epoch = absorption->members.version;
    absorption->request.source_epoch = source->descriptor->range_epoch;
    fiber_spawn(region->regions->io, absorb, absorption);
}
