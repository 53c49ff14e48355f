#include "pd/monitor.h"

#include "common/node/tso.h"
#include <glib.h>
#include <inttypes.h>

#include "common/node/raft_metrics.h"
#include "pd/pd.h"
#include "pd/service/service.h"

static int check_health(void *node, struct error *err)
{
    const struct service *service = node;
    if (service->ledger == NULL || ledger_group(service->ledger) == NULL)
        return error_set(err, ERR_UNAVAILABLE, "this member has not joined the others yet");
    if (!ledger_knows_leader(service->ledger))
        return error_set(err, ERR_UNAVAILABLE, "pd has no leader: this member does not reach a majority");
    return 0;
}

static void write_stores(struct reign *reign, struct metrics *metrics)
{
    static const struct {
        const char *name;
        const char *field; /* of pd.StoreStatus */
        const char *help;
    } families[] = {
        {"pd_store_up", "is_up", "1 if the store reports, else 0."},
        {"pd_store_lost", "is_lost", "1 if it has been silent so long that its replicas are being replaced."},
        {"pd_store_leaders", "leader_count", "Regions that the store leads."},
        {"pd_store_replicas", "replica_count", "Replicas that the store holds."},
        {"pd_store_size_bytes", "held_bytes", "The size of those replicas, before compression."},
        {"pd_store_capacity_bytes", "capacity_bytes", "The size of the store's disk."},
        {"pd_store_available_bytes", "available_bytes", "The room on the store's disk."},
        {"pd_store_load", "load", "The work of the regions that it leads, in simple requests a second."},
    };
    struct arena arena = {0};
    Pd__StoresResponse stores = PD__STORES_RESPONSE__INIT;
    schedule_describe_stores(&reign->schedule, io_now_ms(reign->io), &stores, &arena);
    for (size_t f = 0; f < ARRAY_LEN(families); f++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(&pd__store_status__descriptor, families[f].field);
        metrics_family(metrics, METRIC_GAUGE, families[f].name, "store", families[f].help);
        for (size_t i = 0; i < stores.n_stores; i++) {
            const void *value = (const char *)stores.stores[i] + field->offset;
            metrics_sample(metrics, arena_printf(&arena, "%" PRIu64, stores.stores[i]->store->id),
                           field->type == PROTOBUF_C_TYPE_BOOL ? *(const protobuf_c_boolean *)value
                                                               : (double)*(const uint64_t *)value);
        }
    }
    arena_fini(&arena);
}

static void write_regions(const struct reign *reign, struct metrics *metrics)
{
    struct region_health health = map_health(&reign->map, reign->schedule.replicas_per_region, io_now_ms(reign->io));
    metrics_family(metrics, METRIC_GAUGE, "pd_regions", "state",
                   "Regions whose replicas are all up (healthy), a majority (degraded), or fewer (unavailable).");
    metrics_sample(metrics, "healthy", (double)health.healthy);
    metrics_sample(metrics, "degraded", (double)health.degraded);
    metrics_sample(metrics, "unavailable", (double)health.unavailable);
    metrics_gauge(metrics, "pd_all_regions_reported", map_is_complete(&reign->map),
                  "0 while some keys have had no leader since this member began to lead.");
}

static void write_moves(const struct reign *reign, struct metrics *metrics)
{
    const ProtobufCEnumDescriptor *purposes = &pd__move__purpose__descriptor;
    uint64_t now_ms = io_now_ms(reign->io);
    uint64_t earliest_ms = now_ms;
    metrics_family(metrics, METRIC_GAUGE, "pd_moves", "purpose", "Moves of replicas and leaders that are under way.");
    for (const ProtobufCEnumValue *purpose = purposes->values; purpose < purposes->values + purposes->n_values;
         purpose++) {
        uint64_t count = 0;
        LIST_FOR_EACH (move, &reign->map.moves, struct map_move, link) {
            count += (int)move->purpose == purpose->value;
            earliest_ms = MIN(earliest_ms, move->step_started_ms);
        }
        g_autofree char *name = g_ascii_strdown(purpose->name, -1);
        metrics_sample(metrics, name, (double)count);
    }
    metrics_gauge(metrics, "pd_longest_move_step_seconds", (double)(now_ms - earliest_ms) / 1000,
                  "How long the slowest of them has been at its present step.");
}

static void write_hotspots(const struct watch *watch, struct metrics *metrics)
{
    metrics_family(metrics, METRIC_GAUGE, "pd_hotspots", "cause",
                   "Rows of information_schema.HOTSPOTS, up to 10 s ago.");
    for (enum hotspot_cause cause = 0; cause < CAUSE_COUNT; cause++) {
        size_t count = 0;
        for (size_t i = 0; i < watch->hotspots.len; i++)
            count += strcmp(watch->hotspots.items[i]->cause, hotspot_cause_name(cause)) == 0;
        metrics_sample(metrics, hotspot_cause_name(cause), (double)count);
    }
}

static void write_metrics(void *node, struct metrics *metrics)
{
    const struct service *service = node;
    struct reign *reign = service->reign;
    metrics_gauge(metrics, "pd_is_leader", reign != NULL, "1 on the member that leads, else 0.");
    if (service->ledger != NULL && ledger_host(service->ledger) != NULL)
        raft_write_metrics(ledger_host(service->ledger), metrics);
    if (reign == NULL)
        return;
    metrics_counter(metrics, "pd_timestamps_total", (double)reign->timestamps.issued_count,
                    "Timestamps issued since this member began to lead.");
    metrics_gauge(metrics, "pd_horizon_timestamp_seconds", (double)tso_ms(reign->horizon.ts) / 1000,
                  "Versions that were overwritten before this time may be pruned; 0 until it first moves.");
    metrics_gauge(metrics, "pd_waiting_transactions", (double)reign->waits.waiters.len,
                  "Transactions that have lately waited for another's lock.");
    write_stores(reign, metrics);
    write_regions(reign, metrics);
    write_moves(reign, metrics);
    write_hotspots(&reign->watch, metrics);
}

const struct monitored pd_monitored = {"pd", PD_HTTP_PORT, check_health, write_metrics};
