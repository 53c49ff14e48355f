#include "kvnode/region/region.h"

#include <inttypes.h>

#include "common/base/mem.h"
#include "kvnode/region/leader.h"

/* A store that has not been elected by then is not going to be. */
#define BEQUEST_LIFE_MS 2000

_Static_assert(SPACE_COUNT <= GROUP_RANGES_MAX, "a group must have a range in each space");

/* ---- Looking ---- */

static struct region *region_of(struct keymap_node *node)
{
    return KEYMAP_ITEM(node, struct region, node);
}

struct region *regions_from(const struct regions *regions, struct slice key)
{
    struct region *region = region_of(keymap_at_or_before(&regions->by_start, key));
    if (region != NULL && key_before_end(key, region->range.end))
        return region;
    return region_of(keymap_at_or_after(&regions->by_start, key));
}

struct region *region_next(const struct region *region)
{
    return region_of(keymap_next(&region->node));
}

static bool has_fresh_bequest(const struct region *region)
{
    return region->bequest.term != 0 && io_now_ms(region->regions->io) < region->bequest.made_ms + BEQUEST_LIFE_MS;
}

uint64_t region_likely_leader(const struct region *region)
{
    uint64_t leader = raft_group_leader(region->group);
    return leader == 0 && has_fresh_bequest(region) ? region->regions->store_id : leader;
}

Meta__Region *region_describe(const struct region *region, struct arena *arena)
{
    const struct group_members *members = raft_group_members(region->group);
    Meta__Region *meta = ARENA_NEW(arena, Meta__Region);
    meta__region__init(meta);
    meta->id = region->id;
    meta->start_key = bytes_of(arena_copy(arena, region->range.start));
    meta->end_key = bytes_of(arena_copy(arena, region->range.end));
    meta->range_epoch = region->descriptor->range_epoch;
    meta->members_epoch = members->version;
    meta->leader_store_id = region_likely_leader(region);
    meta->term = raft_group_term(region->group);
    meta->n_replicas = members->len;
    meta->replicas = ARENA_ARRAY(arena, Meta__Replica *, members->len);
    for (size_t i = 0; i < members->len; i++) {
        Meta__Replica *replica = meta->replicas[i] = ARENA_NEW(arena, Meta__Replica);
        meta__replica__init(replica);
        replica->id = members->items[i].replica_id;
        replica->store_id = members->items[i].node_id;
        replica->is_voter = members->items[i].is_voter;
    }
    return meta;
}

/* ---- Changing ---- */

void region_await_change(struct region *region, struct region_wait *wait)
{
    list_append(&region->waits, &wait->link);
}

void region_announce_change(struct region *region)
{
    region_waits_end(&region->waits, NULL);
}

void regions_tell_pd(struct regions *regions)
{
    regions->has_news = true;
    fiber_cond_signal(&regions->news);
}

void region_adopt_descriptor(struct region *region, const Region__Descriptor *descriptor)
{
    struct arena old = region->descriptor_arena;
    region->descriptor_arena = (struct arena){0};
    region->descriptor = message_copy(descriptor, &region->descriptor_arena);
    arena_fini(&old);
    region->range = descriptor_range(region->descriptor);
    region->node.key = region->range.start; /* the same bytes as before */
    region->highest_fence = descriptor_fence_in(region->descriptor, region->range);
    region->size = *region->descriptor->size;
}

void region_drop_bequest(struct region *region)
{
    buf_fini(&region->bequest.locks);
    region->bequest = (struct bequest){0};
}

/* ---- The Raft host's handlers ---- */

static Region__Descriptor *decode_or_halt(struct regions *regions, struct slice bytes, struct arena *arena)
{
    Region__Descriptor *descriptor = descriptor_decode(bytes, arena);
    if (descriptor != NULL)
        return descriptor;
    struct error err;
    error_format(&err, ERR_CORRUPT, "A region's descriptor is malformed");
    io_halt(regions->io, &err);
    return descriptor_new((struct key_range){0}, 0, arena);
}

static void *on_opened(void *owner, struct raft_group *group, struct slice bytes)
{
    struct regions *regions = owner;
    struct region *region = MEM_NEW(struct region);
    region->regions = regions;
    region->group = group;
    region->id = raft_group_id(group);
    struct arena arena = {0};
    region_adopt_descriptor(region, decode_or_halt(regions, bytes, &arena));
    arena_fini(&arena);
    hashmap_put(&regions->by_id, HASH_KEY(region->id), region);
    list_append(&regions->unaudited, &region->audit_link);
    if (keymap_insert(&regions->by_start, &region->node) != NULL) {
        struct error err;
        error_format(&err, ERR_CORRUPT, "Region %" PRIu64 " starts at the same key as another", region->id);
        io_halt(regions->io, &err);
    }
    return region;
}

static void on_closed(void *user)
{
    struct region *region = user;
    struct regions *regions = region->regions;
    leader_leave_office(region);
    region_announce_change(region);
    hashmap_remove(&regions->by_id, HASH_KEY(region->id));
    list_remove(&region->audit_link);
    if (keymap_get(&regions->by_start, region->node.key) == &region->node)
        keymap_remove(&regions->by_start, &region->node);
    region_drop_bequest(region);
    buf_fini(&region->merge_locks);
    arena_fini(&region->descriptor_arena);
    free(region);
}

static void on_written(void *user, uint64_t index)
{
    struct region *region = user;
    if (region->leader != NULL)
        leader_written(region->leader, index);
}

static void on_changed(void *user)
{
    struct region *region = user;
    uint64_t term = raft_group_term(region->group);
    bool is_serving = raft_group_is_serving(region->group);
    if (!is_serving || term != region->led_term)
        leader_leave_office(region);
    if (is_serving && term != region->led_term) {
        if (!has_fresh_bequest(region) || region->bequest.term != term)
            region_drop_bequest(region);
        region->led_term = term;
        leader_take_office(region);
    }
    if (is_serving || term > region->bequest.term)
        region_drop_bequest(region);
    if (region->leader != NULL)
        leader_note_news(region->leader);
    region_announce_change(region);
}

static size_t ranges_of(void *owner, struct slice bytes, struct arena *arena, struct key_range ranges[GROUP_RANGES_MAX])
{
    const Region__Descriptor *descriptor = descriptor_decode(bytes, arena);
    if (descriptor == NULL)
        return 0;
    layout_all_ranges(descriptor_range(descriptor), arena, ranges);
    return SPACE_COUNT;
}

static uint64_t heir_of(void *owner, struct slice bytes)
{
    struct arena arena = {0};
    const Region__Descriptor *descriptor = descriptor_decode(bytes, &arena);
    uint64_t heir_id = descriptor != NULL && descriptor->freeze != NULL ? descriptor->freeze->heir_id : 0;
    arena_fini(&arena);
    return heir_id;
}

static bool has_absorbed(void *owner, struct slice heir_bytes, struct slice source_bytes)
{
    struct arena arena = {0};
    const Region__Descriptor *heir = descriptor_decode(heir_bytes, &arena);
    const Region__Descriptor *source = descriptor_decode(source_bytes, &arena);
    bool has = heir != NULL && source != NULL && heir->range_epoch > source->range_epoch &&
               key_range_contains(descriptor_range(heir), descriptor_range(source).start);
    arena_fini(&arena);
    return has;
}

static const char *address_of(void *owner, uint64_t store_id)
{
    const struct regions *regions = owner;
    return peers_address(&regions->peers, store_id);
}

/* ---- Starting and stopping ---- */

int regions_open(struct regions *regions, const char *folder, uint64_t store_id, size_t log_bytes_max, bool must_exist,
                 struct error *err)
{
    static const struct raft_host_handlers handlers = {
        .opened = on_opened,
        .closed = on_closed,
        .apply = region_apply,
        .written = on_written,
        .changed = on_changed,
        .ranges = ranges_of,
        .address_of = address_of,
        .heir_of = heir_of,
        .has_absorbed = has_absorbed,
    };
    struct raft_host_options options = {
        .folder = folder,
        .node_id = store_id,
        .log_bytes_max = log_bytes_max,
        .must_exist = must_exist,
        .handlers = &handlers,
        .owner = regions,
    };
    regions->store_id = store_id;
    return raft_host_open(regions->io, regions->rpc, regions->store, &options, &regions->host, err);
}

int regions_found(struct regions *regions, const Meta__Region *meta, struct error *err)
{
    struct key_range range = {slice_of_bytes(meta->start_key), slice_of_bytes(meta->end_key)};
    if (meta->id == 0 || meta->n_replicas == 0 || meta->n_replicas > GROUP_MEMBERS_MAX ||
        !key_before_end(range.start, range.end))
        return error_set(err, ERR_BAD_REQUEST, "pd sent a malformed first region");
    struct group_members members = {.len = meta->n_replicas, .version = meta->members_epoch};
    for (size_t i = 0; i < members.len; i++) {
        const Meta__Replica *replica = meta->replicas[i];
        members.items[i] = (struct group_member){replica->id, replica->store_id, replica->is_voter};
    }
    struct arena arena = {0};
    struct buf descriptor = {0};
    message_encode(descriptor_new(range, meta->range_epoch, &arena), &descriptor);
    raft_host_found(regions->host, meta->id, &members, buf_slice(&descriptor));
    buf_fini(&descriptor);
    arena_fini(&arena);
    return 0;
}

void regions_stop(struct regions *regions)
{
    if (regions->host == NULL)
        return;
    raft_host_stop(regions->host);
    for (struct region *region = regions_from(regions, SLICE_NONE); region != NULL; region = region_next(region)) {
        leader_leave_office(region);
        region->led_term = raft_group_term(region->group);
        region_announce_change(region);
    }
}

void regions_fini(struct regions *regions)
{
    if (regions->host != NULL)
        raft_host_free(regions->host);
    checksums_fini(&regions->checksums);
    sweeper_fini(&regions->sweeper);
    sampler_fini(&regions->sampler);
    hashmap_fini(&regions->by_id);
    peers_fini(&regions->peers);
    arena_fini(&regions->scratch);
    buf_fini(&regions->encoded);
}
