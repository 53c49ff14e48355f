/* What every node serves over HTTP: /health and /metrics. Neither needs a login, so neither may show users' data. */
#pragma once

#include "common/io/http.h"
#include "common/node/metrics.h"

/* How many ports a node tries if --http is not given, so that several on one machine need no flag. */
#define MONITOR_DEFAULT_PORTS 100

#define HTTP_OPTION(offset, default_port) \
    { \
        "http", OPTION_ADDRESS, (offset), "", \
            "Where to serve HTTP; omit for 127.0.0.1:" MONITOR_QUOTE(default_port) " or the next free port" \
    }
#define MONITOR_QUOTE(number) #number

/* Both calls run on a fiber, and may yield. */
struct monitored {
    const char *role;
    uint16_t default_port;
    /* Fails, with the reason, unless the node can do its job now. */
    int (*check_health)(void *node, struct error *err);
    void (*write_metrics)(void *node, struct metrics *metrics);
};

/* Embed it, zeroed. */
struct monitor {
    struct io *io;
    struct http_server *server; /* NULL if the node serves no HTTP */
    const struct monitored *kind;
    void *node;
    uint64_t started_us;
};

/* `address` is --http: empty for the default, or NULL for none, as in the simulator. `tls_folder` is --tls-dir.
 * The node stops `monitor->server` as http.h says. */
MUST_CHECK int monitor_start(struct monitor *monitor, struct io *io, const char *address, const char *tls_folder,
                             const struct monitored *kind, void *node, struct error *err);
