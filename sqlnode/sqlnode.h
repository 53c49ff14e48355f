/* A whole sqlnode, for main() and for the simulator. */
#pragma once

#include "common/io/io.h"

#define SQLNODE_HTTP_PORT 8040

struct sqlnode_settings {
    const char *listen; /* --listen */
    const char *pd;     /* --pd: the members' addresses */
    uint64_t threads;   /* --threads; 0 for one to a core. Each one past the first runs a libuv loop of its own */
    uint64_t memory_bytes_max; /* --memory-limit; 0 for half of what the process may have */
    /* Each is NULL or empty for none. */
    const char *root_password_file;
    const char *sql_cert;
    const char *sql_key;
    const char *slow_log;
    const char *http;    /* --http: see monitor_start() */
    const char *tls_dir; /* --tls-dir: program_main() loads it */
};

struct sqlnode;

/* Returns once the address is bound. Clients are greeted as soon as the cluster answers. */
MUST_CHECK int sqlnode_start(struct io *io, const struct sqlnode_settings *settings, struct sqlnode **sqlnode,
                             struct error *err);
/* Drains `io` and frees everything. */
void sqlnode_stop(struct sqlnode *sqlnode);
/* The same, after a short wait for its transactions to end. That runs `io`, which must come from uv_io_new(). */
void sqlnode_retire(struct sqlnode *sqlnode);
