/* A whole kvnode, for main() and for the simulator. */
#pragma once

#include "common/io/io.h"
#include "kvnode/memory.h"

#define KVNODE_HTTP_PORT 8160

struct kvnode_settings {
    const char *data;            /* --data */
    const char *listen;          /* --listen */
    const char *advertise;       /* --advertise: where others reach it; empty for `listen` */
    const char *pd;              /* --pd: the members' addresses */
    const char *host;            /* --host: label; empty for the host in `advertise` */
    const char *zone;            /* --zone: label */
    uint64_t memory_bytes;       /* --memory-size: main() divides it */
    struct memory_shares shares; /* --cache-size and --write-buffer-size */
    uint64_t log_bytes_max;      /* --log-size */
    uint64_t region_bytes;       /* --region-size: a larger region is split; 0 for the default */
    const char *http;            /* --http: see monitor_start() */
    const char *tls_dir;         /* --tls-dir: program_main() loads it */
};

struct kvnode;

/* Returns once the folder is open. The node joins the cluster whenever pd answers. */
MUST_CHECK int kvnode_start(struct io *io, const struct kvnode_settings *settings, struct kvnode **started,
                            struct error *err);
size_t kvnode_replica_count(const struct kvnode *kvnode);
/* Yields, for two seconds at most, until other stores lead its regions. For before a planned stop. */
void kvnode_hand_over(struct kvnode *kvnode);
/* Drains `io` and frees everything. */
void kvnode_stop(struct kvnode *kvnode);
/* For looking at what it holds. */
struct store *kvnode_store(const struct kvnode *kvnode);
