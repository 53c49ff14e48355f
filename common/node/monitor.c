#include "common/node/monitor.h"

#include <glib.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "common/io/fiber.h"
#include "common/io/process.h"

#define STATUS_UNAVAILABLE 503
#define STATUS_INTERVAL_MS 1000

static void serve_health(void *owner, struct http_request *request, struct http_response *response)
{
    const struct monitor *monitor = owner;
    struct error err;
    if (monitor->kind->check_health(monitor->node, &err) < 0)
        http_refuse(response, STATUS_UNAVAILABLE, err.message);
    else
        buf_put_string(&response->body, "ok\n");
}

static void write_process_metrics(const struct monitor *monitor, struct metrics *metrics)
{
    struct process_usage usage = process_usage();
    metrics_family(metrics, METRIC_GAUGE, "build_info", "version", "Always 1.");
    metrics_sample(metrics, SHOAL_VERSION, 1);
    metrics_gauge(metrics, "process_start_time_seconds", (double)monitor->started_us / 1e6,
                  "When the process started, since 1970.");
    metrics_counter(metrics, "process_cpu_seconds_total", usage.cpu_seconds, "Processor time of all threads.");
    metrics_gauge(metrics, "process_resident_memory_bytes", (double)usage.resident_bytes, "Memory in use.");
    metrics_gauge(metrics, "process_open_fds", (double)usage.open_files, "Open files and sockets.");
    metrics_gauge(metrics, "process_max_fds", (double)usage.open_files_max, "The limit on open files and sockets.");
}

static void serve_metrics(void *owner, struct http_request *request, struct http_response *response)
{
    const struct monitor *monitor = owner;
    struct metrics metrics = {&response->body};
    struct error err;
    bool is_healthy = monitor->kind->check_health(monitor->node, &err) == 0;
    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_family(&metrics, METRIC_GAUGE, "healthy", "role", "1 if /health answers 200, else 0.");
    metrics_sample(&metrics, monitor->kind->role, is_healthy);
    write_process_metrics(monitor, &metrics);
    monitor->kind->write_metrics(monitor->node, &metrics);
}

/* Keeps the line that `systemctl status` shows. */
static void report_status(void *argument)
{
    const struct monitor *monitor = argument;
    struct error err, shown = {0};
    while (fiber_sleep(monitor->io, STATUS_INTERVAL_MS, &err) == 0) {
        if (monitor->kind->check_health(monitor->node, &err) == 0)
            error_format(&err, ERR_NONE, "serving");
        if (strcmp(g_strdelimit(err.message, "\n", ' '), shown.message) != 0)
            sd_notifyf(0, "STATUS=%s", err.message);
        shown = err;
    }
}

int monitor_start(struct monitor *monitor, struct io *io, const char *address, const char *tls_folder,
                  const struct monitored *kind, void *node, struct error *err)
{
    static const struct http_route routes[] = {{"/health", serve_health}, {"/metrics", serve_metrics}};
    *monitor = (struct monitor){.io = io, .kind = kind, .node = node, .started_us = io_wall_us(io)};
    if (address == NULL)
        return 0;
    bool is_default = address[0] == '\0';
    char chosen[ADDRESS_BYTES_MAX];
    for (unsigned i = 0; monitor->server == NULL; i++) {
        if (is_default) {
            snprintf(chosen, sizeof(chosen), "127.0.0.1:%u", kind->default_port + i);
            address = chosen;
        }
        if (http_server_new(io, address, tls_folder, &monitor->server, err) < 0 &&
            (!is_default || err->code != ERR_IN_USE || i + 1 == MONITOR_DEFAULT_PORTS))
            return error_set(err, err->code, "--http: %s", err->message);
    }
    http_serve(monitor->server, routes, ARRAY_LEN(routes), monitor);
    if (g_getenv("NOTIFY_SOCKET") != NULL)
        fiber_spawn(io, report_status, monitor);
    io_log(io, LOG_INFO, "serving HTTP at %s", address);
    return 0;
}
