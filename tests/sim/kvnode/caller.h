/* Sends single requests to the kvnodes of a simulated cluster, with none of a client's retries, so that a test sees
 * each answer as it is. Everything here is called from outside the nodes. */
#pragma once

#include "common/rpc/message.h"
#include "proto/kv.pb-c.h"
#include "tests/sim/cluster/cluster.h"
#include "tests/unit/suite.h"

#define KEY(text) bytes_of(SLICE_LITERAL(text))

struct caller {
    struct cluster *cluster;
    struct arena arena;
};

/* A region, and the store to ask. */
struct target {
    struct member *store;
    Kv__Header header;
};

struct call {
    struct rpc_call rpc;
    bool is_done;
    void *response; /* NULL after an error */
    struct error err;
};

/* One pd and three kvnodes. */
struct caller *caller_new(uint64_t region_bytes);
void caller_free(struct caller *caller);

/* These run the world. */
uint64_t take_ts(struct caller *caller);
struct region_reports list_regions(struct caller *caller);
/* The key's region, on its leader. */
struct target *target_of(struct caller *caller, const char *key);
/* Fails the test if there is no answer within a few seconds. */
struct call *await(struct caller *caller, struct call *call);
/* Also fails it on an error. Returns the reason of the refusal, or 0. */
Kv__Refusal__Reason refusal_of(struct caller *caller, struct call *call);
/* The response, which must be no refusal. */
void *answer_of(struct caller *caller, struct call *call);
/* The one value in the answer to a Get or a Lock; "-" if it is absent. */
const char *value_of(struct caller *caller, struct call *call);

/* These only start a call. */
struct call *send_request(struct caller *caller, const struct target *target, enum rpc_method method,
                          const void *request);
struct call *send_get(struct caller *caller, struct target *target, const char *key, uint64_t read_ts);
struct call *send_lock(struct caller *caller, struct target *target, const char *key, uint64_t start_ts,
                       uint32_t wait_ms);
struct call *send_unlock(struct caller *caller, struct target *target, uint64_t start_ts);
/* In one phase, with no check for conflicts. */
struct call *send_put(struct caller *caller, struct target *target, const char *key, const char *value,
                      uint64_t start_ts);
struct call *send_split(struct caller *caller, struct target *target, const char *key);

Kv__PrewriteRequest one_phase_request(struct target *target, struct slice mutations, uint64_t start_ts);

void add_region_cases(TCase *tests);
