#include "sqlnode/ddl/revision.h"

#include "sqlnode/ddl/job.h"
#include "sqlnode/ddl/placement.h"
#include "sqlnode/table/ids.h"

int publish_version(const struct services *services, uint64_t version, struct error *err)
{
    if (pd_schema_version_seen(services->pd) >= version)
        return 0;
    Pd__PublishSchemaRequest request = PD__PUBLISH_SCHEMA_REQUEST__INIT;
    request.schema_version = version;
    struct arena arena = {0};
    const void *answer = pd_call(services->pd, RPC_PD_PUBLISH_SCHEMA, &request, pd_deadline_ms(services), &arena, err);
    arena_fini(&arena);
    return answer != NULL ? 0 : -1;
}

int revision_begin(struct revision *revision, const struct services *services, const _Atomic bool *interrupted,
                   struct arena *arena, struct error *err)
{
    *revision = (struct revision){.services = services};
    if (edit_begin(&revision->edit, services->catalog, services->kv, interrupted, arena, err) < 0)
        return -1;
    return publish_version(services, schema_version(revision->edit.base), err);
}

void revision_fini(struct revision *revision)
{
    edit_fini(&revision->edit);
}

/* The changed tables as one of the two schemas has them. */
static struct table_list changed_tables(const struct edit *edit, const struct schema *schema)
{
    struct table_list tables = {0};
    for (size_t i = 0; i < edit->changed.len; i++) {
        struct record_id id = edit->changed.items[i];
        const struct table *table = id.kind == RECORD_TABLE ? schema_find_table_by_id(schema, id.id) : NULL;
        if (table != NULL)
            VEC_PUSH(edit->arena, &tables, table);
    }
    return tables;
}

static void add_partitions(const struct table *table, struct arena *arena, struct key_ranges *ranges)
{
    struct id_list ids = table_partition_ids(table, arena);
    for (size_t i = 0; i < ids.len; i++)
        VEC_PUSH(arena, ranges, partition_range(ids.items[i], arena));
}

/* Writers of a parent read and change its children, so they depend on the children's definitions too. */
static void add_parents(const struct edit *edit, const struct table *table, struct key_ranges *ranges)
{
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        struct table_name name = table->foreign_keys[i].parent;
        const struct table *parent = schema_find_table(edit->base, name.database, name.name);
        if (parent != NULL)
            add_partitions(parent, edit->arena, ranges);
    }
}

static struct key_ranges ranges_to_fence(const struct edit *edit)
{
    struct key_ranges ranges = {0};
    struct table_list before = changed_tables(edit, edit->base), after = changed_tables(edit, edit->draft);
    for (size_t i = 0; i < before.len; i++) {
        add_partitions(before.items[i], edit->arena, &ranges);
        add_parents(edit, before.items[i], &ranges);
    }
    for (size_t i = 0; i < after.len; i++)
        add_parents(edit, after.items[i], &ranges);
    key_ranges_normalize(&ranges);
    return ranges;
}

static Kv__Range **encode_ranges(struct key_ranges ranges, struct arena *arena)
{
    Kv__Range **encoded = ARENA_ARRAY(arena, Kv__Range *, ranges.len);
    for (size_t i = 0; i < ranges.len; i++) {
        kv__range__init(encoded[i] = ARENA_NEW(arena, Kv__Range));
        encoded[i]->start = bytes_of(ranges.items[i].start);
        encoded[i]->end = bytes_of(ranges.items[i].end);
    }
    return encoded;
}

int revision_fence_first(struct revision *revision, struct error *err)
{
    struct key_ranges ranges = ranges_to_fence(&revision->edit);
    for (size_t i = 0; i < ranges.len; i++) {
        if (kv_fence(revision->services->kv, ranges.items[i], schema_version(revision->edit.draft), err) < 0)
            return -1;
    }
    return 0;
}

/* Which table has each partition. A partition may pass from one table to another. */
static struct hashmap owners_of_partitions(struct table_list tables, struct arena *arena)
{
    struct hashmap owners = {0};
    add_partition_owners(tables, &owners, arena);
    return owners;
}

static void add_lost_ranges(const struct table *before, const struct hashmap *owners, struct arena *arena,
                            struct key_ranges *ranges)
{
    struct id_list ids = table_partition_ids(before, arena);
    for (const uint64_t *id = ids.items; id < ids.items + ids.len; id++) {
        const struct table *owner = hashmap_get(owners, HASH_KEY(*id));
        if (owner == NULL) {
            VEC_PUSH(arena, ranges, partition_range(*id, arena));
            VEC_PUSH(arena, ranges, store_range(SECTION_BOUNDARIES, *id, *id + 1, arena));
        }
        for (size_t i = 0; owner != NULL && i < before->index_count; i++) {
            if (table_find_index_by_id(owner, before->indexes[i].id) == NULL)
                VEC_PUSH(arena, ranges, index_range(&before->indexes[i], *id, arena));
        }
    }
}

static void add_lost_counters(const struct table *before, const struct table *after, struct arena *arena,
                              struct id_list *ids)
{
    const struct table *kept = after != NULL ? after : &(const struct table){0};
    if (before->auto_id.counter.id != 0 && before->auto_id.counter.id != kept->auto_id.counter.id) {
        VEC_PUSH(arena, ids, before->auto_id.counter.id);
        VEC_PUSH(arena, ids, explicit_values_counter_id(before->auto_id.counter.id));
    }
    if (before->row_id_counter.id != 0 && before->row_id_counter.id != kept->row_id_counter.id)
        VEC_PUSH(arena, ids, before->row_id_counter.id);
    if (before->sequence.counter.id != 0 && before->sequence.counter.id != kept->sequence.counter.id)
        VEC_PUSH(arena, ids, before->sequence.counter.id);
}

static void note_garbage(const struct edit *edit, Catalog__Job *job)
{
    struct arena *arena = edit->arena;
    struct key_ranges ranges = {0};
    struct id_list counter_ids = {0};
    for (size_t i = 0; job->garbage != NULL && i < job->garbage->n_ranges; i++)
        VEC_PUSH(arena, &ranges, range_of_record(job->garbage->ranges[i]));
    for (size_t i = 0; job->garbage != NULL && i < job->garbage->n_counter_ids; i++)
        VEC_PUSH(arena, &counter_ids, job->garbage->counter_ids[i]);

    struct table_list before = changed_tables(edit, edit->base);
    struct hashmap owners = owners_of_partitions(changed_tables(edit, edit->draft), arena);
    for (size_t i = 0; i < before.len; i++) {
        add_lost_ranges(before.items[i], &owners, arena, &ranges);
        add_lost_counters(before.items[i], schema_find_table_by_id(edit->draft, before.items[i]->id), arena,
                          &counter_ids);
    }
    hashmap_fini(&owners);
    if (ranges.len == 0 && counter_ids.len == 0)
        return;
    key_ranges_normalize(&ranges);
    catalog__garbage__init(job->garbage = ARENA_NEW(arena, Catalog__Garbage));
    job->garbage->n_ranges = ranges.len;
    job->garbage->ranges = encode_ranges(ranges, arena);
    job->garbage->n_counter_ids = counter_ids.len;
    job->garbage->counter_ids = counter_ids.items;
}

/* Placement only helps speed, so a failure here does not fail the change. */
static void place_new_ranges(const struct revision *revision)
{
    const struct edit *edit = &revision->edit;
    struct hashmap owners = owners_of_partitions(changed_tables(edit, edit->base), edit->arena);
    struct table_list after = changed_tables(edit, edit->draft);
    struct error err;
    for (size_t i = 0; i < after.len; i++) {
        if (place_table(revision->services, after.items[i], &owners, revision->scatter_wait_ms, &err) < 0)
            io_log(revision->services->io, LOG_WARNING, "Table %s.%s was not given its regions: %s",
                   after.items[i]->database, after.items[i]->name, err.message);
    }
    hashmap_fini(&owners);
}

int revision_commit(struct revision *revision, struct error *err)
{
    struct edit *edit = &revision->edit;
    Catalog__Job *job = revision->job;
    struct key_ranges fences = ranges_to_fence(edit);
    job->schema_version = schema_version(edit->draft);
    job->n_fences = fences.len;
    job->fences = encode_ranges(fences, edit->arena);
    job->heartbeat_ts = txn_start_ts(edit->txn);
    note_garbage(edit, job);
    if (job_store(edit->txn, job, edit->arena, err) < 0 || edit_commit(edit, err) < 0)
        return -1;
    place_new_ranges(revision);
    return 0;
}
