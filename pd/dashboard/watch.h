/* What pd's leader remembers for the dashboard and for the diagnosis of hotspots. It starts afresh with each term, and
 * does no I/O. */
#pragma once

#include "common/node/hotspot.h"
#include "pd/cluster/writes.h"
#include "pd/dashboard/history.h"
#include "pd/dashboard/labels.h"

struct watched_sqlnode {
    struct list_link link;
    uint64_t id;
    char *address;
    uint64_t heard_ms;
    struct statement_rates rates;
};

struct watch {
    struct recent_writes writes;
    struct history minutes;
    struct history hour;
    uint64_t moment_ms;                         /* when the last moment ended */
    uint64_t latency_counts[HISTOGRAM_BUCKETS]; /* since then */
    struct labels labels;
    struct list sqlnodes;

    VEC(Pd__Hotspot *) hotspots; /* in `hotspot_arena` */
    struct arena hotspot_arena;
    uint64_t diagnosed_ms;
    uint64_t asked_ms;  /* for a diagnosis */
    uint64_t viewed_ms; /* when a page last asked for the overview */
};

void watch_init(struct watch *watch, uint64_t now_ms);
void watch_fini(struct watch *watch);
/* Call it a few times a second. */
void watch_tick(struct watch *watch, uint64_t now_ms, uint64_t unix_ms);
void watch_hear_sqlnode(struct watch *watch, const Pd__ActivityRequest *report, uint64_t now_ms,
                        Pd__ActivityResponse *response, struct arena *arena);

bool watched_sqlnode_is_up(const struct watched_sqlnode *node, uint64_t now_ms);
/* False if no sqlnode has answered lately; `hotspots` is then empty. */
bool watch_is_diagnosed(const struct watch *watch, uint64_t now_ms);
