#include "pd/cluster/map.h"

#include "common/base/mem.h"
#include "common/rpc/message.h"

/* A new leader's averages start from nothing, so until then the load that its predecessor reported stands. */
#define LOAD_RAMP_MS 4000
/* Keeps sums of reported figures from overflowing. */
#define STAT_MAX ((uint64_t)1 << 40)

/* ---- Stores ---- */

struct map_store *map_store(const struct map *map, uint64_t id)
{
    return hashmap_get(&map->stores_by_id, HASH_KEY(id));
}

/* Numbers a label after the first store that has it. */
static size_t label_number(struct hashmap *first_holders, const char *label, struct map_store *store)
{
    const struct map_store *first = hashmap_get(first_holders, slice_of_string(label));
    if (first == NULL)
        hashmap_put(first_holders, slice_of_string(label), store);
    return first != NULL ? first->index : store->index;
}

static void number_labels(struct map *map)
{
    struct hashmap hosts = {0}, zones = {0};
    FOR_EACH_STORE (store, map) {
        store->host = label_number(&hosts, store->meta->host, store);
        store->zone = label_number(&zones, store->meta->zone, store);
    }
    hashmap_fini(&hosts);
    hashmap_fini(&zones);
}

bool map_put_store(struct map *map, const Meta__Store *meta)
{
    struct map_store *store = map_store(map, meta->id);
    if (store == NULL) {
        store = MEM_NEW(struct map_store);
        map->stores = mem_realloc(map->stores, (map->store_count + 1) * sizeof(*map->stores));
        store->index = map->store_count;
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
    number_labels(map);
    return true;
}

bool map_store_is_up(const struct map_store *store, uint64_t now_ms)
{
    return store->heard_ms != 0 && now_ms - store->heard_ms <= STORE_SILENCE_MS_MAX;
}

/* ---- Lineups and tallies ---- */

const struct map_replica *map_replica_on(const struct map_region *region, const struct map_store *store)
{
    FOR_EACH_REPLICA (replica, region) {
        if (replica->store == store)
            return replica;
    }
    return NULL;
}

bool lineup_has(const struct lineup *lineup, const struct map_store *store)
{
    for (size_t i = 0; i < lineup->len; i++) {
        if (lineup->stores[i] == store)
            return true;
    }
    return false;
}

struct lineup map_lineup(const struct map_region *region)
{
    struct lineup lineup = {.leader = region->leader};
    FOR_EACH_REPLICA (replica, region) {
        if (replica->is_voter)
            lineup.stores[lineup.len++] = replica->store;
    }
    return lineup;
}

struct lineup map_coming_lineup(const struct map_region *region)
{
    return region->move != NULL ? region->move->goal : map_lineup(region);
}

/* Every change to a region is made between a call with -1 and one with 1. */
static void tally(const struct map_region *region, int64_t sign)
{
    if (region->leader == NULL)
        return;
    FOR_EACH_REPLICA (replica, region) {
        replica->store->tally.replicas += sign;
        replica->store->tally.bytes += sign * (int64_t)region->stats.approximate_bytes;
    }
    struct lineup coming = map_coming_lineup(region);
    coming.leader->tally.leaders += sign;
    coming.leader->tally.load += sign * region->load;
    for (size_t i = 0; i < coming.len; i++) {
        struct map_store *store = coming.stores[i];
        const struct map_replica *replica = map_replica_on(region, store);
        store->tally.weight += sign * map_region_weight(region);
        store->tally.write_load += sign * region->write_load;
        store->tally.arrivals += sign * (replica == NULL || !replica->is_voter);
    }
    struct move_step step = region->move != NULL ? region->move->step : (struct move_step){0};
    if (step.kind == PD__ORDER__KIND__ADD_STANDBY || step.kind == PD__ORDER__KIND__PROMOTE) {
        step.store->tally.copies += sign;
        region->leader->tally.copies += sign;
    }
}

/* ---- Moves ---- */

void map_set_goal(struct map *map, struct map_region *region, Pd__Move__Purpose purpose, const struct lineup *goal,
                  uint64_t now_ms)
{
    ASSERT(lineup_has(goal, goal->leader));
    tally(region, -1);
    if (region->move == NULL) {
        region->move = MEM_NEW(struct map_move);
        *region->move = (struct map_move){.region = region, .started_ms = now_ms, .step_started_ms = now_ms};
        list_append(&map->moves, &region->move->link);
    }
    region->move->purpose = purpose;
    region->move->goal = *goal;
    tally(region, 1);
}

void map_set_step(struct map_region *region, struct move_step step, uint64_t now_ms)
{
    tally(region, -1);
    region->move->step = step;
    region->move->step_started_ms = now_ms;
    region->leader->has_new_orders |= step.kind != PD__ORDER__KIND__NONE;
    tally(region, 1);
}

void map_end_move(struct map_region *region)
{
    if (region->move == NULL)
        return;
    tally(region, -1);
    list_remove(&region->move->link);
    free(region->move);
    region->move = NULL;
    tally(region, 1);
}

void map_set_errand(struct map *map, struct map_region *region, struct map_errand errand)
{
    map_end_errand(region);
    region->errand = errand;
    region->errand.key = slice_clone(errand.key);
    list_append(&map->errands, &region->errand.link);
    region->leader->has_new_orders = true;
}

void map_end_errand(struct map_region *region)
{
    list_remove(&region->errand.link);
    slice_free(region->errand.key);
    region->errand = (struct map_errand){0};
}

/* ---- Regions ---- */

struct map_region *map_region(const struct map *map, uint64_t id)
{
    return hashmap_get(&map->regions_by_id, HASH_KEY(id));
}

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

struct map_region *map_region_of(const struct map *map, struct slice key)
{
    struct map_region *region = map_first_in(map, (struct key_range){key});
    return region != NULL && slice_compare(region->node.key, key) <= 0 ? region : NULL;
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

struct region_health map_health(const struct map *map, size_t replicas_per_region, uint64_t now_ms)
{
    const struct key_range all = {0};
    struct region_health health = {0};
    for (const struct map_region *region = map_first_in(map, all); region != NULL; region = map_next_in(region, all)) {
        size_t voter_count = 0, up_count = 0;
        FOR_EACH_REPLICA (replica, region) {
            voter_count += replica->is_voter;
            up_count += replica->is_voter && map_store_is_up(replica->store, now_ms);
        }
        if (2 * up_count <= voter_count)
            health.unavailable++;
        else if (up_count < replicas_per_region)
            health.degraded++;
        else
            health.healthy++;
    }
    return health;
}

bool map_is_complete(const struct map *map)
{
    struct slice next = SLICE_NONE;
    for (const struct keymap_node *node = keymap_first(&map->regions); node != NULL; node = keymap_next(node)) {
        if (!slice_equal(node->key, next))
            return false;
        next = CONTAINER_OF(node, struct map_region, node)->end_key;
    }
    return map->regions.len > 0 && next.len == 0;
}

/* Reports are of committed memberships. A replica gets its data only once the membership that adds it has
 * committed, so a later one without it is final: replica ids are not used twice. */
bool map_has_dropped(const struct map *map, const Pd__HeldReplica *held)
{
    const struct map_region *region = map_region(map, held->region_id);
    if (region == NULL) {
        /* A region keeps its start key until it is absorbed. */
        struct slice key = slice_of_bytes(held->start_key);
        const struct map_region *holder = map_first_in(map, (struct key_range){key});
        return holder != NULL && slice_compare(holder->node.key, key) <= 0 && holder->range_epoch > held->range_epoch;
    }
    if (region->members_epoch <= held->members_epoch)
        return false;
    FOR_EACH_REPLICA (replica, region) {
        if (replica->id == held->replica_id)
            return false;
    }
    return true;
}

static void drop_region(struct map *map, struct map_region *region)
{
    map_end_move(region);
    map_end_errand(region);
    tally(region, -1);
    list_remove(&region->hot_link);
    list_remove(&region->frozen_link);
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

static bool has_sound_replicas(const struct map *map, const struct map_store *leader, const Meta__Region *meta)
{
    bool has_leader = false;
    for (size_t i = 0; i < meta->n_replicas; i++) {
        if (map_store(map, meta->replicas[i]->store_id) == NULL)
            return false;
        has_leader |= meta->replicas[i]->store_id == leader->meta->id && meta->replicas[i]->is_voter;
    }
    return has_leader;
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

static bool is_lagging(const Pd__RegionReport *report, uint64_t store_id)
{
    for (size_t i = 0; i < report->n_lagging_store_ids; i++) {
        if (report->lagging_store_ids[i] == store_id)
            return true;
    }
    return false;
}

static int64_t bounded(uint64_t figure)
{
    return (int64_t)MIN(figure, STAT_MAX);
}

static void take_stats(struct map_region *region, const Meta__RegionStats *stats)
{
    ProtobufCMessage header = region->stats.base; /* the report's may point at unknown fields in its arena */
    region->stats = *stats;
    region->stats.base = header;
    region->stats.approximate_bytes = (uint64_t)bounded(stats->approximate_bytes);
}

/* The divisors are rough costs against that of one request: a scanned key is far cheaper, a written one nearly as dear.
 */
static void weigh_load(struct map_region *region, uint64_t now_ms)
{
    const Meta__RegionStats *stats = &region->stats;
    int64_t write_load = bounded(stats->written_keys) / 2 + bounded(stats->written_bytes) / 2048;
    int64_t load =
        write_load + bounded(stats->requests) + bounded(stats->read_keys) / 32 + bounded(stats->read_bytes) / 16384;
    region->is_ramping = now_ms < region->led_since_ms + LOAD_RAMP_MS;
    region->load = region->is_ramping ? MAX(region->load, load) : load;
    region->write_load = region->is_ramping ? MAX(region->write_load, write_load) : write_load;
}

static void list_if_hot(struct map_region *region, uint64_t now_ms)
{
    list_remove(&region->hot_link);
    if (region->load > COLD_LOAD_MAX) {
        list_append(&region->leader->hot_regions, &region->hot_link);
        region->warm_ms = now_ms;
    }
}

void map_end_ramp(struct map_region *region, uint64_t now_ms)
{
    if (!region->is_ramping || now_ms < region->led_since_ms + LOAD_RAMP_MS)
        return;
    tally(region, -1);
    weigh_load(region, now_ms);
    list_if_hot(region, now_ms);
    tally(region, 1);
}

struct map_region *map_put_region(struct map *map, struct map_store *leader, const Pd__RegionReport *report,
                                  uint64_t now_ms)
{
    const Meta__Region *meta = report->region;
    struct map_region *region = map_region(map, meta->id);
    if (is_outdated(map, region, meta) || !has_sound_replicas(map, leader, meta))
        return NULL;
    if (region == NULL || region->range_epoch != meta->range_epoch) {
        region = replace_range(map, region, meta);
        region->shaped_ms = now_ms;
        region->next_region_id = report->next_region_id;
        region->frozen_for_epoch = report->frozen_for_epoch;
        if (region->frozen_for_epoch != 0)
            list_append(&map->frozen, &region->frozen_link);
    }
    region->is_start_pinned = report->is_start_pinned;
    region->is_start_dropped = report->is_start_dropped;

    tally(region, -1);
    region->members_epoch = meta->members_epoch;
    region->term = meta->term;
    region->replica_count = meta->n_replicas;
    for (size_t i = 0; i < meta->n_replicas; i++) {
        const Meta__Replica *replica = meta->replicas[i];
        region->replicas[i] = (struct map_replica){replica->id, map_store(map, replica->store_id), replica->is_voter,
                                                   is_lagging(report, replica->store_id)};
    }
    if (region->leader != leader) {
        list_remove(&region->leader_link);
        list_append(&leader->led_regions, &region->leader_link);
        region->leader = leader;
        region->led_since_ms = now_ms;
    }
    if (report->stats != NULL) {
        take_stats(region, report->stats);
        weigh_load(region, now_ms);
    }
    list_if_hot(region, now_ms);
    tally(region, 1);
    return region;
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
    report->is_scattering = region->move != NULL && region->move->purpose == PD__MOVE__PURPOSE__SCATTER;
    report->lagging_store_ids = ARENA_ARRAY(arena, uint64_t, region->replica_count);
    for (size_t i = 0; i < region->replica_count; i++) {
        const struct map_replica *replica = &region->replicas[i];
        meta->replicas[i] = map_describe_replica(replica, arena);
        if (replica->is_lagging)
            report->lagging_store_ids[report->n_lagging_store_ids++] = replica->store->meta->id;
    }
    return report;
}

Meta__Replica *map_describe_replica(const struct map_replica *replica, struct arena *arena)
{
    Meta__Replica *meta = ARENA_NEW(arena, Meta__Replica);
    meta__replica__init(meta);
    meta->id = replica->id;
    meta->store_id = replica->store->meta->id;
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
