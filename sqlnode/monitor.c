#include "sqlnode/monitor.h"

#include "sqlnode/session/host.h"
#include "sqlnode/sqlnode.h"

/* Each rides out an election. */
#define TIMESTAMP_TIMEOUT_MS 2000
#define STORE_SILENCE_MS_MAX 4000

static int check_health(void *node, struct error *err)
{
    const struct session_host *host = node;
    const struct services *services = &host->loops[0]->services;
    if (host->board_read_ms == 0)
        return error_set(err, ERR_UNAVAILABLE, "this node has not reached the cluster yet");
    struct tso tso;
    if (pd_tso(services->pd, io_now_ms(services->io) + TIMESTAMP_TIMEOUT_MS, &tso, err) < 0)
        return error_set(err, err->code, "pd gives no timestamp: %s", err->message);
    if (io_now_ms(services->io) - host->board_read_ms > STORE_SILENCE_MS_MAX)
        return error_set(err, ERR_UNAVAILABLE, "the kvnodes do not answer reads");
    return 0;
}

static void write_metrics(void *node, struct metrics *metrics)
{
    const struct session_host *host = node;
    metrics_gauge(metrics, "sql_connections", (double)host->connection_count, "Open client connections.");
}

const struct monitored sqlnode_monitored = {"sqlnode", SQLNODE_HTTP_PORT, check_health, write_metrics};
