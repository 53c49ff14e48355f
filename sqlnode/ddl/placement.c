#include "sqlnode/ddl/placement.h"

#include "common/codec/key.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/table/ids.h"
#include "sqlnode/table/keys.h"

/* Each region is a Raft group that costs something even when idle. In a cluster with this many for each store, a new
 * table shares a region with its neighbours until it grows or gets hot. */
#define PLENTIFUL_REGIONS_PER_STORE 256

#define BOUNDARY_PREFIX_BYTES 10

struct placement {
    const struct services *services;
    const struct table *table;
    struct arena *arena;
    struct buf key;
    struct key_list starts; /* of new partitions */
    struct key_list pinned;
};

void add_partition_owners(struct table_list tables, struct hashmap *owners, struct arena *arena)
{
    for (size_t t = 0; t < tables.len; t++) {
        struct id_list ids = table_partition_ids(tables.items[t], arena);
        for (size_t i = 0; i < ids.len; i++)
            hashmap_put(owners, HASH_KEY(ids.items[i]), (void *)tables.items[t]);
    }
}

static struct slice take_key(struct placement *placement)
{
    struct slice key = arena_copy(placement->arena, buf_slice(&placement->key));
    placement->key.len = 0;
    return key;
}

static void add_row_points(struct placement *placement, uint64_t partition_id)
{
    const struct table *table = placement->table;
    struct id_source ids = table->has_row_id ? row_id_source(table) : auto_id_source(table);
    if (table->index_count > !table->has_row_id)
        VEC_PUSH(placement->arena, &placement->pinned,
                 index_range(table->handle, partition_id, placement->arena).start);
    for (uint64_t k = 1; k < 1u << table->pre_split_bits; k++) {
        index_put_prefix(table->handle, partition_id, 0, &placement->key);
        index_put_part(table, table->handle, 0, id_value(&ids, k << (ids.value_bits - table->pre_split_bits)),
                       &placement->key);
        VEC_PUSH(placement->arena, &placement->pinned, take_key(placement));
    }
}

static void add_shard_points(struct placement *placement, const struct index *index, uint64_t partition_id)
{
    struct key_range range = index_range(index, partition_id, placement->arena);
    VEC_PUSH(placement->arena, &placement->pinned, range.start);
    for (unsigned shard = 1; shard < index_shard_count(index); shard++) {
        index_put_prefix(index, partition_id, shard, &placement->key);
        VEC_PUSH(placement->arena, &placement->pinned, take_key(placement));
    }
    VEC_PUSH(placement->arena, &placement->pinned, range.end);
}

uint64_t placement_region_count(const struct table *table)
{
    uint64_t count = 1u << table->pre_split_bits;
    for (size_t i = 0; i < table->index_count; i++)
        count += index_shard_count(&table->indexes[i]) - 1;
    return count * table->partitioning.partition_count;
}

static int add_recorded_point(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct placement *placement = owner;
    key_put_table_prefix(&placement->key, (int64_t)load_be(key.data + 2, sizeof(uint64_t)));
    buf_put(&placement->key, slice_after(key, BOUNDARY_PREFIX_BYTES));
    VEC_PUSH(placement->arena, &placement->pinned, take_key(placement));
    return 0;
}

static int add_recorded_points(struct placement *placement, uint64_t first_id, uint64_t last_id, struct error *err)
{
    struct txn *txn;
    if (txn_begin(placement->services->kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &txn, err) < 0)
        return -1;
    struct key_range records = store_range(SECTION_BOUNDARIES, first_id, last_id + 1, placement->arena);
    int result = store_scan(txn, records, false, add_recorded_point, placement, err);
    txn_rollback(txn);
    return result;
}

static int count_spare_regions(const struct placement *placement, size_t *spare, struct error *err)
{
    Pd__Empty request = PD__EMPTY__INIT;
    const Pd__StoresResponse *response = pd_call(placement->services->pd, RPC_PD_GET_STORES, &request,
                                                 pd_deadline_ms(placement->services), placement->arena, err);
    if (response == NULL)
        return -1;
    size_t used = 0, plenty = response->n_stores * PLENTIFUL_REGIONS_PER_STORE;
    for (size_t i = 0; i < response->n_stores; i++)
        used += response->stores[i]->leader_count;
    *spare = plenty - MIN(used, plenty);
    return 0;
}

static struct key_range span_of_partitions(struct key_list keys, struct arena *arena)
{
    int64_t low = INT64_MAX, high = 0;
    for (size_t i = 0; i < keys.len; i++) {
        int64_t id = key_parse(keys.items[i]).table_id;
        low = MIN(low, id);
        high = MAX(high, id);
    }
    return (struct key_range){partition_range((uint64_t)low, arena).start, partition_range((uint64_t)high, arena).end};
}

int split_and_scatter(const struct services *services, struct key_list keys, uint64_t wait_ms, size_t *made_count,
                      double *scattered_ratio, struct error *err)
{
    *made_count = 0;
    *scattered_ratio = 0;
    if (keys.len == 0)
        return 0;
    if (kv_split(services->kv, keys.items, keys.len, true, made_count, err) < 0)
        return -1;
    struct arena arena = {0};
    int result = *made_count == 0
                     ? 0
                     : kv_scatter(services->kv, span_of_partitions(keys, &arena), wait_ms, scattered_ratio, err);
    arena_fini(&arena);
    return result;
}

static int split_starts(struct placement *placement, uint64_t wait_ms, struct error *err)
{
    struct kv_client *kv = placement->services->kv;
    size_t spare, made_count;
    double ratio;
    if (count_spare_regions(placement, &spare, err) < 0)
        return -1;
    size_t count = placement->starts.len <= spare ? placement->starts.len : spare > 0 || placement->pinned.len > 0;
    if (count == 0)
        return 0;
    if (kv_split(kv, placement->starts.items, count, placement->pinned.len > 0, &made_count, err) < 0)
        return -1;
    return placement->pinned.len > 0
               ? 0
               : kv_scatter(kv, span_of_partitions(placement->starts, placement->arena), wait_ms, &ratio, err);
}

static int place(struct placement *placement, const struct hashmap *earlier_owners, uint64_t wait_ms, struct error *err)
{
    const struct table *table = placement->table;
    struct id_list ids = table_partition_ids(table, placement->arena);
    uint64_t first_new_id = UINT64_MAX, last_new_id = 0;
    for (const uint64_t *id = ids.items; id < ids.items + ids.len; id++) {
        const struct table *owner = hashmap_get(earlier_owners, HASH_KEY(*id));
        if (owner == NULL) {
            first_new_id = MIN(first_new_id, *id);
            last_new_id = MAX(last_new_id, *id);
            VEC_PUSH(placement->arena, &placement->starts, partition_range(*id, placement->arena).start);
        }
        if (table->pre_split_bits > (owner != NULL ? owner->pre_split_bits : 0))
            add_row_points(placement, *id);
        for (const struct index *index = table->indexes; index < table->indexes + table->index_count; index++) {
            if (index->shard_bits > 0 && (owner == NULL || table_find_index_by_id(owner, index->id) == NULL))
                add_shard_points(placement, index, *id);
        }
    }
    bool replaces_partitions = last_new_id != 0 && earlier_owners->len > 0;
    if ((replaces_partitions && add_recorded_points(placement, first_new_id, last_new_id, err) < 0) ||
        (placement->starts.len > 0 && split_starts(placement, wait_ms, err) < 0))
        return -1;
    size_t made_count;
    double ratio;
    return split_and_scatter(placement->services, placement->pinned, wait_ms, &made_count, &ratio, err);
}

int place_table(const struct services *services, const struct table *table, const struct hashmap *earlier_owners,
                uint64_t wait_ms, struct error *err)
{
    struct arena arena = {0};
    struct placement placement = {.services = services, .table = table, .arena = &arena};
    int result = table->kind == TABLE_STORED ? place(&placement, earlier_owners, wait_ms, err) : 0;
    buf_fini(&placement.key);
    arena_fini(&arena);
    return result;
}

static int put_boundary(struct txn *txn, uint64_t partition_id, struct slice suffix, struct arena *arena,
                        struct error *err)
{
    struct buf key = {0};
    buf_put(&key, store_key(SECTION_BOUNDARIES, partition_id, arena));
    buf_put(&key, suffix);
    int result = txn_put(txn, buf_slice(&key), SLICE_LITERAL(""), err);
    buf_fini(&key);
    return result;
}

int boundary_record(struct txn *txn, struct slice key, struct arena *arena, struct error *err)
{
    return put_boundary(txn, (uint64_t)key_parse(key).table_id, slice_after(key, KEY_TABLE_PREFIX_BYTES), arena, err);
}

struct inheritance {
    struct edit *edit;
    uint64_t new_id;
};

static int inherit(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct inheritance *heir = owner;
    return put_boundary(heir->edit->txn, heir->new_id, slice_after(key, BOUNDARY_PREFIX_BYTES), heir->edit->arena, err);
}

int boundaries_inherit(struct edit *edit, uint64_t old_id, uint64_t new_id, struct error *err)
{
    return store_scan(edit->txn, store_range(SECTION_BOUNDARIES, old_id, old_id + 1, edit->arena), false, inherit,
                      &(struct inheritance){edit, new_id}, err);
}
