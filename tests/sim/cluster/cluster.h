/* A whole cluster in a simulated world: the real pds and kvnodes, and sqlnodes that run the real transaction client
 * and id cache under a test's own fibers. Whatever goes wrong here ends the test with a panic. */
#pragma once

#include "common/io/fiber.h"
#include "common/node/compare.h"
#include "common/node/garbage.h"
#include "pd/schedule/policy.h"
#include "sqlnode/autoid/autoid.h"
#include "sqlnode/txn/collector.h"
#include "sqlnode/txn/txn.h"
#include "tests/sim/world/world.h"

#define CLUSTER_NODES_MAX 16
/* Longer than any call keeps trying. */
#define CLUSTER_PATIENCE_MS 120000

enum role { ROLE_PD, ROLE_KV, ROLE_SQL, ROLE_COUNT };

struct member {
    struct cluster *cluster;
    struct sim_node *node;
    enum role role;
    char name[16]; /* pd1, kv2, sql3 */
    char address[24];
    const char *join; /* for a pd that is not to be a founder */

    /* While it is up, by role. */
    struct pd *pd;
    struct kvnode *kvnode;
    struct io *io;
    struct rpc *rpc;
    struct pd_client *pd_client;
    struct kv_client *client;
    struct autoid_cache *ids;
    struct collector collector;
};

struct cluster_shape {
    size_t counts[ROLE_COUNT];
    uint64_t log_bytes_max; /* these two: of each kvnode; 0 for the default */
    uint64_t region_bytes;
    uint64_t life_ms; /* of old versions; 0 collects no garbage */
    struct placement_policy policy;
};

struct cluster {
    struct world *world;
    struct cluster_shape shape;
    struct member members[CLUSTER_NODES_MAX]; /* in the order of the roles */
    size_t member_count;
    struct member observer; /* one more sqlnode, for the test's own questions */
    struct buf pd_addresses;
    size_t round_count;       /* of garbage collection, that had something to do */
    struct key_range dropped; /* to be erased, unless `dropped_ts` is 0 */
    uint64_t dropped_ts;
    struct member *wiped; /* the kvnode that has lost its disk, if one has */

    /* Optional: runs whenever a sqlnode other than the observer starts, or is about to stop. */
    void (*sqlnode_changed)(struct member *member, bool is_up, void *owner);
    void *owner;
};

/* Returns once the cluster serves. */
struct cluster *cluster_new(uint64_t seed, struct cluster_shape shape);
void cluster_free(struct cluster *cluster);

struct member *cluster_member(struct cluster *cluster, enum role role, size_t index);
/* Does nothing to a member that is up. Fails the test if it has halted. */
void member_start(struct member *member);
/* Cuts its links to the other members of that role. */
void member_cut_from(struct member *member, enum role role);
/* Ends every fault: cuts, pauses, stalls, and nodes that are down. */
void cluster_heal(struct cluster *cluster);

/* For a sqlnode that is starting. */
void member_start_collector(struct member *member);

struct stored_counts {
    size_t rows;
    size_t locks;
    size_t garbage; /* now or later: any other record */
};

/* Of a kvnode that is up. */
struct stored_counts member_count_stored(struct member *member);
/* Changes the last byte of a key's newest version, behind the log's back. */
void member_tamper(struct member *member, struct slice key);

/* These run the world. */

/* Runs `body` to its end on a fiber of the sqlnode. */
void member_run(struct member *member, void (*body)(void *argument), void *argument);
/* Splits at the keys, and waits until the leaders are spread and may use the fast commit forms. */
void cluster_split(struct cluster *cluster, const struct slice *keys, size_t count);
struct member *cluster_region_leader(struct cluster *cluster, struct slice key);
/* Counts the regions by their verdict. */
struct verdict_counts {
    size_t of[REPLICAS_DAMAGED + 1];
};

struct verdict_counts cluster_compare_replicas(struct cluster *cluster);
struct member *cluster_pd_leader(struct cluster *cluster);

/* The newest version of a key at `read_ts`. Its `commit_ts` is 0 if there is none. Yields. */
struct stored_version {
    uint64_t commit_ts;
    struct slice value;
};

struct stored_version read_stored_version(struct kv_client *client, struct slice key, uint64_t read_ts,
                                          struct arena *arena);
/* Yields. */
MUST_CHECK int publish_schema(struct kv_client *client, uint64_t schema_version, struct error *err);

/* For calls that nothing should fail. `call` takes `&fatal` as its error. */
#define MUST_SUCCEED(call) \
    do { \
        struct error fatal; \
        if ((call) < 0) \
            PANIC("%s: error %d: %s", #call, fatal.code, fatal.message); \
    } while (0)

#define EXPECT(condition, ...) ((condition) ? (void)0 : PANIC(__VA_ARGS__))
