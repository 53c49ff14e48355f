/* What the files of `shoal ctl` share. */
#pragma once

#include "common/node/pd_client.h"
#include "proto/pd.pb-c.h"

#define CTL_ARGUMENTS_MAX 2

struct ctl {
    struct io *io;
    struct rpc *rpc;
    struct pd_client *pd;
    bool wants_json;
    uint64_t arguments[CTL_ARGUMENTS_MAX];
    struct arena arena;
};

/* All of these yield. */

/* The answer is in the arena. A NULL `request` is the empty one. */
MUST_CHECK void *ctl_ask(struct ctl *ctl, enum rpc_method method, const void *request, struct error *err);

/* Calls `visit` for each region that pd knows, in key order. The report dies when it returns. */
MUST_CHECK int ctl_visit_regions(struct ctl *ctl, void (*visit)(void *argument, const Pd__RegionReport *report),
                                 void *argument, struct error *err);

/* ctl_show.c */
MUST_CHECK int ctl_stores(struct ctl *ctl, struct error *err);
MUST_CHECK int ctl_regions(struct ctl *ctl, struct error *err);
MUST_CHECK int ctl_moves(struct ctl *ctl, struct error *err);
MUST_CHECK int ctl_members(struct ctl *ctl, struct error *err);

/* ctl_check.c */
MUST_CHECK int ctl_check(struct ctl *ctl, struct error *err);

/* ctl_wait.c */
MUST_CHECK int ctl_wait(struct ctl *ctl, struct error *err);

/* ctl_change.c */
MUST_CHECK int ctl_remove_member(struct ctl *ctl, struct error *err);
MUST_CHECK int ctl_drain(struct ctl *ctl, struct error *err);
MUST_CHECK int ctl_resume(struct ctl *ctl, struct error *err);
MUST_CHECK int ctl_remove(struct ctl *ctl, struct error *err);
MUST_CHECK int ctl_transfer(struct ctl *ctl, struct error *err);
