#include "pd/cluster/map.h"

#include "common/base/mem.h"
#include "common/rpc/message.h"

/* ---- Stores ---- */

struct map_store *map_store(const struct map *map, uint64_t id)
{
    return hashmap_get(&map->stores_by_id, HASH_KEY(id));
}

bool map_put_store(struct map *map, const Meta__Store *meta)
{
    struct map_store *store = map_store(map, meta->id);
    if (store == NULL) {
        store = MEM_NEW(struct map_store);
        map->stores = mem_realloc(map->stores, (map->store_count + 1) * sizeof(*map->stores));
        map->stores[map->store_count++] = store;
    } else if (strcmp(store->meta->address, meta->address) == 0 && strcmp(store->meta->host, meta->host) == 0 &&
               strcmp(store->meta->zone, meta->zone) == 0) {
        return false;
    } else {
        hashmap_remove(&map->stores_by_id, HASH_KEY(meta->id));
        arena_reset(&store->arena);
    }
    store->meta = message_copy(meta, &store->arena);
    hashmap_put(&map->stores_by_id, HASH_KEY(store->meta->id), store);
    return true;
}

bool map_store_is_up(const struct map_store *store, uint64_t now_ms)
{
    return store->heard_ms != 0 && now_ms - store->heard_ms <= STORE_SILENCE_MS_MAX;
}

/* ---- Moves ---- */

void map_start_move(struct map *map, struct map_region *region, struct map_store *to, uint64_t deadline_ms)
{
    map_end_move(region);
    if (to == region->leader)
        return;
    region->next_leader = to;
    region->move_deadline_ms = deadline_ms;
    region->leader->leaders_arriving--;
    to->leaders_arriving++;
    list_append(&map->moves, &region->move_link);
}

void map_end_move(struct map_region *region)
{
    if (region->next_leader == NULL)
        return;
    region->leader->leaders_arriving++;
    region->next_leader->leaders_arriving--;
    region->next_leader = NULL;
    list_remove(&region->move_link);
}

/* ---- Regions ---- */

static struct map_region *if_in(struct keymap_node *node, struct key_range range)
{
    struct map_region *region = KEYMAP_ITEM(node, struct map_region, node);
    return region != NULL && key_range_overlaps((struct key_range){node->key, region->end_key}, range) ? region : NULL;
}

struct map_region *map_first_in(const struct map *map, struct key_range range)
{
    struct map_region *region = if_in(keymap_at_or_before(&map->regions, range.start), range);
    return region != NULL ? region : if_in(keymap_at_or_after(&map->regions, range.start), range);
}

struct map_region *map_last_in(const struct map *map, struct key_range range)
{
    struct keymap_node *past = range.end.len == 0 ? NULL : keymap_at_or_after(&map->regions, range.end);
    return if_in(past != NULL ? keymap_prev(past) : keymap_last(&map->regions), range);
}

struct map_region *map_next_in(const struct map_region *region, struct key_range range)
{
    return if_in(keymap_next(&region->node), range);
}

struct map_region *map_prev_in(const struct map_region *region, struct key_range range)
{
    return if_in(keymap_prev(&region->node), range);
}

static void drop_region(struct map *map, struct map_region *region)
{
    map_end_move(region);
    list_remove(&region->leader_link);
    keymap_remove(&map->regions, &region->node);
    hashmap_remove(&map->regions_by_id, HASH_KEY(region->id));
    slice_free(region->node.key);
    slice_free(region->end_key);
    free(region);
}

static struct key_range range_of(const Meta__Region *meta)
{
    return (struct key_range){slice_of_bytes(meta->start_key), slice_of_bytes(meta->end_key)};
}

bool map_report_is_valid(const Pd__RegionReport *report)
{
    const Meta__Region *meta = report->region;
    return meta != NULL && meta->id != 0 && meta->n_replicas > 0 && meta->n_replicas <= GROUP_MEMBERS_MAX &&
           key_before_end(range_of(meta).start, range_of(meta).end);
}

static bool is_outdated(const struct map *map, const struct map_region *known, const Meta__Region *meta)
{
    if (known != NULL && (meta->term < known->term || meta->range_epoch < known->range_epoch ||
                          meta->members_epoch < known->members_epoch))
        return true;
    struct key_range range = range_of(meta);
    for (const struct map_region *other = map_first_in(map, range); other != NULL; other = map_next_in(other, range)) {
        if (other->range_epoch > meta->range_epoch)
            return true;
    }
    return false;
}

/* A region whose range has changed is a new one to the scheduler, too. */
static struct map_region *replace_range(struct map *map, struct map_region *known, const Meta__Region *meta)
{
    struct key_range range = range_of(meta);
    if (known != NULL)
        drop_region(map, known);
    for (struct map_region *other; (other = map_first_in(map, range)) != NULL;)
        drop_region(map, other);

    struct map_region *region = MEM_NEW(struct map_region);
    region->id = meta->id;
    region->node.key = slice_clone(range.start);
    region->end_key = slice_clone(range.end);
    region->range_epoch = meta->range_epoch;
    meta__region_stats__init(&region->stats);
    ASSERT(keymap_insert(&map->regions, &region->node) == NULL);
    hashmap_put(&map->regions_by_id, HASH_KEY(region->id), region);
    return region;
}

static void set_leader(struct map *map, struct map_region *region, struct map_store *leader)
{
    if (region->leader == leader)
        return;
    struct map_store *next_leader = region->next_leader;
    map_end_move(region);
    list_remove(&region->leader_link);
    region->leader = leader;
    list_append(&leader->led_regions, &region->leader_link);
    if (next_leader != NULL)
        map_start_move(map, region, next_leader, region->move_deadline_ms);
}

static bool is_lagging(const Pd__RegionReport *report, uint64_t store_id)
{
    for (size_t i = 0; i < report->n_lagging_store_ids; i++) {
        if (report->lagging_store_ids[i] == store_id)
            return true;
    }
    return false;
}

void map_put_region(struct map *map, struct map_store *leader, const Pd__RegionReport *report)
{
    const Meta__Region *meta = report->region;
    struct map_region *region = hashmap_get(&map->regions_by_id, HASH_KEY(meta->id));
    if (is_outdated(map, region, meta))
        return;
    if (region == NULL || region->range_epoch != meta->range_epoch)
        region = replace_range(map, region, meta);

    region->members_epoch = meta->members_epoch;
    region->term = meta->term;
    region->replica_count = meta->n_replicas;
    for (size_t i = 0; i < meta->n_replicas; i++) {
        const Meta__Replica *replica = meta->replicas[i];
        region->replicas[i] = (struct map_replica){replica->id, replica->store_id, replica->is_voter,
                                                   is_lagging(report, replica->store_id)};
    }
    if (report->stats != NULL) {
        ProtobufCMessage header = region->stats.base; /* the report's may point at unknown fields in its arena */
        region->stats = *report->stats;
        region->stats.base = header;
    }
    set_leader(map, region, leader);
}

Pd__RegionReport *map_describe_region(const struct map_region *region, struct arena *arena)
{
    Meta__Region *meta = ARENA_NEW(arena, Meta__Region);
    meta__region__init(meta);
    meta->id = region->id;
    meta->start_key = bytes_of(region->node.key);
    meta->end_key = bytes_of(region->end_key);
    meta->range_epoch = region->range_epoch;
    meta->members_epoch = region->members_epoch;
    meta->leader_store_id = region->leader->meta->id;
    meta->term = region->term;
    meta->n_replicas = region->replica_count;
    meta->replicas = ARENA_ARRAY(arena, Meta__Replica *, region->replica_count);

    Pd__RegionReport *report = ARENA_NEW(arena, Pd__RegionReport);
    pd__region_report__init(report);
    report->region = meta;
    report->stats = (Meta__RegionStats *)&region->stats;
    report->is_scattering = region->next_leader != NULL && region->next_leader == region->scattered_to;
    report->lagging_store_ids = ARENA_ARRAY(arena, uint64_t, region->replica_count);
    for (size_t i = 0; i < region->replica_count; i++) {
        const struct map_replica *replica = &region->replicas[i];
        meta->replicas[i] = map_describe_replica(replica, arena);
        if (replica->is_lagging)
            report->lagging_store_ids[report->n_lagging_store_ids++] = replica->store_id;
    }
    return report;
}

Meta__Replica *map_describe_replica(const struct map_replica *replica, struct arena *arena)
{
    Meta__Replica *meta = ARENA_NEW(arena, Meta__Replica);
    meta__replica__init(meta);
    meta->id = replica->id;
    meta->store_id = replica->store_id;
    meta->is_voter = replica->is_voter;
    return meta;
}

void map_fini(struct map *map)
{
    while (map->regions.root != NULL)
        drop_region(map, KEYMAP_ITEM(map->regions.root, struct map_region, node));
    for (size_t i = 0; i < map->store_count; i++) {
        arena_fini(&map->stores[i]->arena);
        free(map->stores[i]);
    }
    free(map->stores);
    hashmap_fini(&map->stores_by_id);
    hashmap_fini(&map->regions_by_id);
}
