/* The child processes of `shoal dev`, and the signals that concern them. Every wait is made here, so none misses a
 * child's death or a request to stop. */
#pragma once

#include "deploy/cli/dev_plan.h"

struct children {
    struct dev_plan *plan;
    int signal_fd;
    bool stop_requested; /* by SIGINT or SIGTERM */
    bool one_has_died;
    bool stopping;
};

/* Takes over SIGINT, SIGTERM and SIGCHLD for the rest of the process's life. */
MUST_CHECK int children_init(struct children *children, struct dev_plan *plan, struct error *err);
MUST_CHECK int children_start(struct children *children, struct error *err);
/* Ends all of them, by force if need be, and waits until they have gone. */
void children_stop(struct children *children);

/* Waits for input on `fd`, for a signal, or for `timeout_ms`; -1 stands for no descriptor, and for no timeout.
 * Returns whether `fd` is ready. Reports any child that has died. */
bool children_wait(struct children *children, int fd, int timeout_ms);

/* The last lines of this run, which as a rule give the reason for an exit or a wait. */
void print_log_excerpt(const struct dev_node *node);
