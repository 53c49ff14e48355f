/* All that the leader holds in memory during one term. */
#pragma once

#include "pd/alloc/counters.h"
#include "pd/alloc/timestamps.h"
#include "pd/cluster/horizon.h"
#include "pd/cluster/safe_point.h"
#include "pd/cluster/waits.h"
#include "pd/dashboard/watch.h"
#include "pd/schedule/schedule.h"
#include "pd/service/roster.h"

struct reign_options {
    struct roster *roster;
    uint32_t replicas_per_region; /* for a new cluster */
    struct placement_policy policy;
};

struct reign {
    struct io *io;
    struct rpc *rpc;
    struct ledger *ledger;
    struct roster *roster;
    struct arena arena;
    PdRecord__Cluster *cluster; /* in `arena` */
    uint64_t cluster_mark;      /* of its last change */
    struct timestamps timestamps;
    struct counters counters;
    struct map map;
    struct schedule schedule;
    struct id_batch coming_ids; /* for the schedule, once `coming_ids_mark` is durable */
    uint64_t coming_ids_mark;
    struct waits waits;
    struct safe_point safe_point;
    struct horizon horizon;
    struct watch watch;
    struct io_timer tick;
};

/* In a new cluster it also chooses the id, and fixes `replicas_per_region`. */
struct reign *reign_new(struct io *io, struct rpc *rpc, struct ledger *ledger, const struct reign_options *options);
void reign_free(struct reign *reign);

/* Takes in a heartbeat. Answer it with reign_instruct() after ledger_sync(). */
MUST_CHECK int reign_hear(struct reign *reign, const Pd__HeartbeatRequest *heartbeat, struct error *err);
/* These fill messages that borrow from the reign, so encode them before yielding. */
void reign_instruct(struct reign *reign, const Pd__HeartbeatRequest *heartbeat, Pd__HeartbeatResponse *response,
                    struct arena *arena);
Meta__Store **reign_list_stores(const struct reign *reign, size_t *count, struct arena *arena);

/* Has each store that has new orders send a heartbeat for them now. */
void reign_wake_stores(struct reign *reign);
