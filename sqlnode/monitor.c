#include "sqlnode/monitor.h"

#include <stdio.h>

#include "sqlnode/session/host.h"
#include "sqlnode/sqlnode.h"
#include "sqlnode/txn/stats.h"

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

/* The counts of all loops. */
struct sums {
    struct statement_counts statements;
    struct kv_stats kv;
    struct histogram tso_time;
};

static void add_loop(struct sums *sums, const struct session_loop *loop)
{
    const struct statement_counts *counts = &loop->counts;
    for (size_t i = 0; i < STATEMENT_CLASS_COUNT; i++)
        histogram_merge(&sums->statements.latency[i], &counts->latency[i]);
    for (size_t i = 0; i < ERROR_SLOT_COUNT; i++)
        counter_add(&sums->statements.errors[i], counts->errors[i]);
    counter_add(&sums->statements.sent_rows, counts->sent_rows);
    counter_add(&sums->statements.affected_rows, counts->affected_rows);
    counter_add(&sums->statements.examined_rows, counts->examined_rows);

    const struct kv_stats *kv = kv_client_stats(loop->services.kv);
    for (size_t i = 0; i < COMMIT_FORM_COUNT; i++)
        counter_add(&sums->kv.commits[i], kv->commits[i]);
    histogram_merge(&sums->kv.commit_time, &kv->commit_time);
    histogram_merge(&sums->kv.lock_time, &kv->lock_time);
    counter_add(&sums->kv.blocked_requests, kv->blocked_requests);
    counter_add(&sums->kv.misrouted_requests, kv->misrouted_requests);
    histogram_merge(&sums->tso_time, pd_tso_time(loop->services.pd));
}

static void write_connections(struct session_host *host, struct metrics *metrics)
{
    metrics_gauge(metrics, "sql_threads", (double)host->loop_count, "Threads that serve clients.");
    metrics_gauge(metrics, "sql_connections", (double)host->connection_count, "Open client connections.");
    metrics_gauge(metrics, "sql_max_connections", (double)globals_number(&host->globals, VAR_MAX_CONNECTIONS),
                  "The variable max_connections.");
    metrics_counter(metrics, "sql_accepted_connections_total", (double)host_counter(host, COUNTER_CONNECTIONS),
                    "Connections that clients have opened.");
    metrics_counter(metrics, "sql_failed_logins_total", (double)host_counter(host, COUNTER_ABORTED_CONNECTS),
                    "Connections that ended without a login.");
    metrics_gauge(metrics, "sql_prepared_statements", (double)host->prepared_count, "Open prepared statements.");
    metrics_gauge(metrics, "sql_schema_version", (double)catalog_latest_version(host->catalog),
                  "The newest schema that this node has loaded.");
}

/* These have a sample from the start, since a rate would miss the errors that made a new one appear. */
static bool is_watched(enum error_code code)
{
    return code == ERR_PD_TIMEOUT || code == ERR_STORE_BUSY || code == ERR_UNAVAILABLE || code == ERR_DISK_FULL ||
           code == ERR_OUTCOME_UNKNOWN || code == ERR_LOCK_WAIT_TIMEOUT || code == ERR_DEADLOCK;
}

static void write_statements(const struct session_host *host, const struct statement_counts *counts,
                             struct metrics *metrics)
{
    metrics_family(metrics, METRIC_COUNTER, "sql_statements_total", "kind", "Statements that have ended.");
    for (size_t i = 0; i < STATEMENT_CLASS_COUNT; i++)
        metrics_sample(metrics, statement_class_names[i], (double)histogram_count(&counts->latency[i]));
    metrics_family(metrics, METRIC_HISTOGRAM, "sql_statement_duration_seconds", "kind",
                   "From the start of parsing to the last row.");
    for (size_t i = 0; i < STATEMENT_CLASS_COUNT; i++)
        metrics_histogram_sample(metrics, statement_class_names[i], &counts->latency[i]);
    metrics_family(metrics, METRIC_COUNTER, "sql_errors_total", "code", "Statements that failed, by error number.");
    for (size_t i = 0; i < ERROR_SLOT_COUNT; i++) {
        char code[16];
        snprintf(code, sizeof(code), "%u", error_slot_codes[i]);
        if (counts->errors[i] > 0 || is_watched(error_slot_codes[i]))
            metrics_sample(metrics, code, (double)counts->errors[i]);
    }
    metrics_counter(metrics, "sql_slow_statements_total", (double)host_slow_count(host),
                    "Statements that count as slow, logged or not.");
    metrics_counter(metrics, "sql_statement_retries_total", (double)host_counter(host, COUNTER_STATEMENT_RETRIES),
                    "Times that a statement ran again, unseen by its client.");
    metrics_family(metrics, METRIC_COUNTER, "sql_rows_total", "use", "Rows that statements have handled.");
    metrics_sample(metrics, "examined", (double)counts->examined_rows);
    metrics_sample(metrics, "sent", (double)counts->sent_rows);
    metrics_sample(metrics, "affected", (double)counts->affected_rows);
}

static void write_transactions(const struct sums *sums, struct metrics *metrics)
{
    static const char *const forms[COMMIT_FORM_COUNT] = {[COMMIT_ONE_PHASE] = "one_phase",
                                                         [COMMIT_ASYNC] = "async",
                                                         [COMMIT_TWO_PHASE] = "two_phase",
                                                         [COMMIT_STREAMED] = "streamed"};
    metrics_family(metrics, METRIC_COUNTER, "txn_commits_total", "form",
                   "Commits that wrote, the node's own included.");
    for (size_t i = 0; i < COMMIT_FORM_COUNT; i++)
        metrics_sample(metrics, forms[i], (double)sums->kv.commits[i]);
    metrics_histogram(metrics, "txn_commit_duration_seconds", &sums->kv.commit_time, "Commits, failed ones included.");
    metrics_histogram(metrics, "txn_lock_duration_seconds", &sums->kv.lock_time,
                      "Taking row locks, with the wait for their holders.");
    metrics_histogram(metrics, "txn_tso_duration_seconds", &sums->tso_time, "Requests to pd for timestamps.");
    metrics_counter(metrics, "txn_blocked_requests_total", (double)sums->kv.blocked_requests,
                    "Requests that a store sent back because of another transaction's lock.");
    metrics_counter(metrics, "txn_misrouted_requests_total", (double)sums->kv.misrouted_requests,
                    "Requests that met a new leader or a split.");
}

static void write_metrics(void *node, struct metrics *metrics)
{
    struct session_host *host = node;
    struct sums sums = {0};
    for (size_t i = 0; i < host->loop_count; i++)
        add_loop(&sums, host->loops[i]);
    write_connections(host, metrics);
    write_statements(host, &sums.statements, metrics);
    write_transactions(&sums, metrics);
}

const struct monitored sqlnode_monitored = {"sqlnode", SQLNODE_HTTP_PORT, check_health, write_metrics};
