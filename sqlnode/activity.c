#include "sqlnode/activity.h"

#include "common/io/fiber.h"
#include "common/node/hotspot.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/hotspot/hotspots.h"

struct reporter {
    const struct session_loop *loop;
    uint64_t node_id;
    struct statement_totals reported;
    uint64_t reported_ms;
};

static void put_counts(struct reporter *reporter, Pd__ActivityRequest *request, struct arena *arena)
{
    struct statement_totals now, *before = &reporter->reported;
    host_statement_totals(reporter->loop->host, &now);
    uint64_t now_ms = io_now_ms(reporter->loop->services.io);
    request->elapsed_ms = now_ms - reporter->reported_ms;
    request->reads = now.reads - before->reads;
    request->writes = now.writes - before->writes;
    request->others = now.others - before->others;
    request->errors = now.errors - before->errors;
    request->n_latency_counts = HISTOGRAM_BUCKETS;
    request->latency_counts = ARENA_ARRAY(arena, uint64_t, HISTOGRAM_BUCKETS);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        request->latency_counts[i] = now.latency.counts[i] - before->latency.counts[i];
    *before = now;
    reporter->reported_ms = now_ms;
}

static void name_keys(const struct schema *schema, Pd__KeyLabel **labels, size_t count, struct arena *arena)
{
    struct hashmap tables = tables_by_partition(schema, arena);
    for (size_t i = 0; i < count; i++) {
        Pd__KeyLabel *label = labels[i];
        const struct table *table = hashmap_get(&tables, HASH_KEY(label->partition_id));
        const struct index *index = table != NULL ? table_find_index_by_id(table, (uint32_t)label->index_id) : NULL;
        if (table == NULL || (label->index_id != 0 && index == NULL))
            continue;
        label->table = arena_printf(arena, "%s.%s", table->database, table->name);
        label->index = arena_printf(arena, "%s", label->index_id != 0 ? index->name : "");
    }
    hashmap_fini(&tables);
}

static int answer(const struct services *services, const Pd__ActivityResponse *asked, Pd__ActivityRequest *request,
                  struct arena *arena, struct error *err)
{
    struct tso now;
    const struct schema *schema;
    if (pd_tso(services->pd, pd_deadline_ms(services), &now, err) < 0 ||
        catalog_load(services->catalog, services->kv, now.schema_version, &schema, err) < 0)
        return -1;
    if (asked->n_unnamed > 0)
        name_keys(schema, asked->unnamed, asked->n_unnamed, arena);
    request->labels = asked->unnamed;
    request->n_labels = asked->n_unnamed;

    struct hotspots hotspots = {0};
    int result = asked->wants_diagnosis ? hotspots_find(services, schema, arena, &hotspots, err) : 0;
    request->has_diagnosed = asked->wants_diagnosis;
    request->hotspots = hotspots.items;
    request->n_hotspots = hotspots.len;
    schema_release(schema);
    return result;
}

static int report(struct reporter *reporter, struct arena *arena, struct error *err)
{
    const struct services *services = &reporter->loop->services;
    Pd__ActivityRequest counts = PD__ACTIVITY_REQUEST__INIT;
    counts.node_id = reporter->node_id;
    counts.address = (char *)reporter->loop->host->address;
    Pd__ActivityRequest answers = counts;
    put_counts(reporter, &counts, arena);
    const Pd__ActivityResponse *asked =
        pd_call(services->pd, RPC_PD_REPORT_ACTIVITY, &counts, pd_deadline_ms(services), arena, err);
    if (asked == NULL)
        return -1;
    if (asked->n_unnamed == 0 && !asked->wants_diagnosis)
        return 0;
    if (answer(services, asked, &answers, arena, err) < 0)
        return -1;
    return pd_call(services->pd, RPC_PD_REPORT_ACTIVITY, &answers, pd_deadline_ms(services), arena, err) != NULL ? 0
                                                                                                                 : -1;
}

static void keep_reporting(void *argument)
{
    const struct session_loop *loop = argument;
    struct io *io = loop->services.io;
    struct reporter reporter = {loop, io_random(io), .reported_ms = io_now_ms(io)};
    struct error err;
    while (fiber_sleep(io, ACTIVITY_MS, &err) == 0) {
        struct arena arena = {0};
        if (report(&reporter, &arena, &err) < 0)
            io_log(io, LOG_DEBUG, "cannot report to the dashboard: %s", err.message);
        arena_fini(&arena);
    }
}

void activity_start_reporting(struct session_loop *loop)
{
    fiber_spawn(loop->services.io, keep_reporting, loop);
}
