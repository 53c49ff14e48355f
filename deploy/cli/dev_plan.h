/* The nodes of a local cluster: how many there are, their ports, and their command lines. */
#pragma once

#include "common/base/arena.h"
#include "common/io/io.h"

#define DEV_HOST "127.0.0.1"
/* From --port on: the sqlnodes, then the pd members, then the kvnodes. Each kind has two ports for each
 * node that it may have: first those of --listen, then those of --http. */
#define DEV_PORT_COUNT 100
#define DEV_SQL_MAX 20
#define DEV_PD_MAX 5
#define DEV_KV_MAX 25

/* A number is 0 where its flag was not given. */
struct dev_settings {
    const char *folder;
    uint64_t port;
    uint64_t pd_count;
    uint64_t kv_count;
    uint64_t sql_count;
    uint64_t log_bytes;
    uint64_t region_bytes;
    uint64_t sql_threads;
    const char *pd_flags;
};

struct dev_shape {
    uint64_t pd_count;
    uint64_t kv_count;
    uint64_t sql_count;
    uint64_t replicas;
    bool has_served;
};

struct dev_node {
    const char *role;
    const char *name;
    const char *address;
    const char *http_address;
    uint16_t http_port;
    uint16_t sql_port; /* 0 but for a sqlnode */
    const char *log_path;
    VEC(const char *) argv; /* a NULL follows the last */

    int pid; /* 0 while it does not run */
    uint64_t log_start;
};

struct dev_plan {
    const char *folder; /* absolute */
    struct dev_shape shape;
    VEC(struct dev_node) nodes;
};

/* Joins the flags with the shape that `plan->folder` has, and refuses a change that would lose data. Writes nothing. */
MUST_CHECK int dev_plan_make(struct dev_plan *plan, struct io *io, const struct dev_settings *settings,
                             struct arena *arena, struct error *err);
MUST_CHECK int dev_plan_save_shape(const struct dev_plan *plan, struct io *io, struct error *err);

/* The manifest is cluster.json. */
MUST_CHECK int dev_manifest_remove(const struct dev_plan *plan, struct io *io, struct error *err);
MUST_CHECK int dev_manifest_write(const struct dev_plan *plan, struct io *io, struct error *err);
