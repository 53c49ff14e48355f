#include "sqlnode/hotspot/hotspots.h"

#include "sqlnode/ddl/placement.h"
#include "sqlnode/ddl/split_points.h"
#include "sqlnode/ddl/widen_ids.h"
#include "sqlnode/hotspot/cure.h"
#include "sqlnode/table/ids.h"

struct hashmap tables_by_partition(const struct schema *schema, struct arena *arena)
{
    struct hashmap owners = {0};
    struct database_list databases = schema_databases(schema, arena);
    for (size_t i = 0; i < databases.len; i++)
        add_partition_owners(schema_tables(schema, databases.items[i]->name, arena), &owners, arena);
    return owners;
}

static int read_counters(const struct services *services, const struct table *table, struct circumstances *known,
                         struct error *err)
{
    if (table->has_row_id)
        return autoid_next_unreserved(services->io, services->pd, table->row_id_counter.id, &known->next_id, err);
    if (table->auto_id.kind == AUTO_ID_NONE)
        return 0;
    uint64_t counter_id = table->auto_id.counter.id, next_mark;
    if (autoid_next_unreserved(services->io, services->pd, counter_id, &known->next_id, err) < 0 ||
        autoid_next_unreserved(services->io, services->pd, explicit_values_counter_id(counter_id), &next_mark, err) < 0)
        return -1;
    known->had_explicit_ids = next_mark > 1;
    return 0;
}

static Pd__Hotspot *describe(const struct finding *finding, struct circumstances circumstances, struct arena *arena)
{
    Pd__Hotspot *hotspot = ARENA_NEW(arena, Pd__Hotspot);
    pd__hotspot__init(hotspot);
    hotspot->database = arena_printf(arena, "%s", finding->table->database);
    hotspot->table = arena_printf(arena, "%s", finding->table->name);
    hotspot->index = arena_printf(arena, "%s", finding->index->is_clustered ? "" : finding->index->name);
    hotspot->store_id = finding->store_id;
    hotspot->writes_per_s = finding->writes_per_s;
    hotspot->cause = (char *)hotspot_cause_name(finding->cause);
    struct buf fix = {0};
    cure_write(finding, circumstances, &fix);
    hotspot->fix = arena_string(arena, buf_slice(&fix));
    buf_fini(&fix);
    return hotspot;
}

int hotspots_find(const struct services *services, const struct schema *schema, struct arena *arena,
                  struct hotspots *hotspots, struct error *err)
{
    struct evidence evidence = {.wall_us = io_wall_us(services->io)};
    const Pd__WritesResponse *response =
        fetch_recent_writes(services, (struct key_range){0}, arena, &evidence.samples, err);
    if (response == NULL)
        return -1;
    if (evidence.samples.len == 0)
        return 0;
    struct hashmap tables = tables_by_partition(schema, arena);
    evidence.tables = &tables;
    evidence.hot_writes_per_s = MAX(response->hot_writes_per_s, 1);
    evidence.store_count = response->store_count;
    struct findings findings = diagnose(&evidence, arena);
    hashmap_fini(&tables);

    for (size_t i = 0; i < findings.len; i++) {
        const struct finding *finding = &findings.items[i];
        const struct table *table = finding->table;
        struct circumstances circumstances = {
            .store_count = evidence.store_count,
            .is_parent = schema_child_tables(schema, table, arena).len > 0,
            .is_id_in_foreign_key = table->auto_id.kind != AUTO_ID_NONE &&
                                    is_column_in_foreign_key(schema, table, table->auto_id.column, arena),
        };
        bool is_about_ids = finding->cause == CAUSE_RISING_ROWID || finding->cause == CAUSE_RISING_PRIMARY_KEY;
        if (is_about_ids && read_counters(services, table, &circumstances, err) < 0)
            return -1;
        VEC_PUSH(arena, hotspots, describe(finding, circumstances, arena));
    }
    return 0;
}
