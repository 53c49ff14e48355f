/* The way to pd's leader, for one loop. It finds the leader, follows it, and repeats a call until its deadline. */
#pragma once

#include "common/base/histogram.h"
#include "common/rpc/rpc.h"
#include "proto/pd.pb-c.h"

/* The counter that names stores, regions and replicas. */
#define COUNTER_CLUSTER 0
#define HEARTBEAT_MS 500

struct pd_client;

/* `addresses` is a comma-separated list of pd members. If `rpc` has no cluster id, it gets pd's on first contact. */
struct pd_client *pd_client_new(struct io *io, struct rpc *rpc, const char *addresses);
/* Keeps learning of new members, so that the loop is not stranded if all that it began with are lost at once. */
void pd_client_track_members(struct pd_client *pd);
/* For a member of pd, which knows the others without asking. */
void pd_client_add_member(struct pd_client *pd, const char *address);
/* After rpc_close() and io_drain(). */
void pd_client_free(struct pd_client *pd);
/* `fill` is called for each request for timestamps, once the fibers that it serves are known. */
void pd_client_set_claim(struct pd_client *pd, void (*fill)(void *owner, Pd__Claim *claim), void *owner);

/* All of these yield. They fail with ERR_PD_TIMEOUT, ERR_WRONG_CLUSTER, ERR_SHUTDOWN or pd's own refusal. */

/* As rpc_call(), but the request may run more than once. */
MUST_CHECK void *pd_call(struct pd_client *pd, enum rpc_method method, const void *request, uint64_t deadline_ms,
                         struct arena *arena, struct error *err);

struct tso {
    uint64_t ts;
    uint64_t schema_version;
};

/* A timestamp issued after this call began. One request serves all the fibers that ask in the same turn. */
MUST_CHECK int pd_tso(struct pd_client *pd, uint64_t deadline_ms, struct tso *tso, struct error *err);
/* The highest that pd_tso() has given. Does not yield. */
uint64_t pd_tso_seen(const struct pd_client *pd);
/* The highest horizon that has come with them. Does not yield. */
uint64_t pd_horizon_seen(const struct pd_client *pd);
/* The highest schema version that any timestamp has carried. Does not yield. */
uint64_t pd_schema_version_seen(const struct pd_client *pd);

/* Of the requests for timestamps. Any thread may read it. */
const struct histogram *pd_tso_time(const struct pd_client *pd);

/* Reserves the `count` ids from `*first` on, durably. Fails with ERR_AUTOINC_READ_FAILED if they have run out. */
MUST_CHECK int pd_allocate_ids(struct pd_client *pd, uint64_t counter_id, uint64_t count, uint64_t deadline_ms,
                               uint64_t *first, struct error *err);
