/* A whole placement driver, for main() and for the simulator. */
#pragma once

#include "common/io/io.h"

struct pd_settings {
    const char *data;      /* --data */
    const char *listen;    /* --listen */
    const char *advertise; /* --advertise: this member's entry in `members`; empty for `listen` */
    const char *members;   /* --members: all members' addresses, in the same order on each; empty for one alone */
    uint64_t replicas;     /* --replicas: of each region; fixed when the cluster is first started */
    const char *tls_dir;   /* --tls-dir: program_main() loads it */
};

struct pd;

MUST_CHECK int pd_start(struct io *io, const struct pd_settings *settings, struct pd **pd, struct error *err);
/* Drains `io` and frees everything. */
void pd_stop(struct pd *pd);
