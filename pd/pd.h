/* A whole placement driver, for main() and for the simulator. */
#pragma once

#include "common/io/io.h"
#include "pd/schedule/policy.h"

#define PD_HTTP_PORT 8379

struct pd_settings {
    const char *data;      /* --data */
    const char *listen;    /* --listen */
    const char *advertise; /* --advertise: this member's entry in `members`; empty for `listen` */
    const char *members;   /* --members: all members' addresses, in the same order on each; empty for one alone */
    const char *join;      /* --join: members of a running pd, in place of `members`; empty or NULL for a founder */
    uint64_t replicas;     /* --replicas: of each region; fixed when the cluster is first started */
    const char *http;      /* --http: see monitor_start() */
    const char *tls_dir;   /* --tls-dir: program_main() loads it */
    const char *dashboard_password_file; /* --dashboard-password-file */
    struct placement_policy policy;
};

struct pd;

MUST_CHECK int pd_start(struct io *io, const struct pd_settings *settings, struct pd **pd, struct error *err);
/* Yields, for a second at most, until another member leads. For before a planned stop. */
void pd_hand_over(struct pd *pd);
/* Drains `io` and frees everything. */
void pd_stop(struct pd *pd);
