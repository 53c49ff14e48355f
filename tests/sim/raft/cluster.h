/* Raft hosts in the simulated world, under a small key-value owner that checks them as they run.
 *
 * Keys are the numbers below KEY_COUNT, and a group holds a range of them. These hold at all times, or the test fails:
 * a term has one leader; all replicas apply the same entries, each once; a read under a lease is never stale. */
#pragma once

#include "common/raft/state.h"
#include "tests/sim/world/world.h"

#define NODES_MAX 5
#define KEY_COUNT 64
#define FIRST_GROUP 1
/* As a history, which is otherwise odd or 0: FIRST_GROUP may absorb the group. */
#define HISTORY_FROZEN 2
#define RAFT_FOLDER "/data/raft"
#define STORE_PATH "/data/store"
#define PUPPET_ADDRESS "puppet:1"

struct test_node {
    struct cluster *cluster;
    uint64_t id;
    char address[16];
    struct sim_node *sim;
    struct io *io;
    struct rpc *rpc;
    struct store *store;
    struct raft_host *host; /* NULL while down */
    size_t opens;           /* of groups, in this run */
};

/* What the owner knows of a group. */
struct shard {
    struct test_node *node;
    struct raft_group *group;
    uint8_t start; /* these three are the descriptor */
    uint8_t end;
    uint64_t history; /* a hash of the entries so far */
    uint64_t applied_index;
    uint64_t written_index;
};

/* Each write gets a version when the first replica applies it. */
struct key_model {
    uint64_t write_id; /* the newest; 0 if it was a delete */
    uint64_t deleted_version;
    uint64_t seen_version; /* the newest that a client was told of */
};

struct cluster {
    struct world *world;
    struct test_node nodes[NODES_MAX];
    size_t node_count;
    size_t log_bytes_max;
    unsigned guards_off;

    struct arena arena;
    struct hashmap facts; /* of struct fact */
    struct key_model keys[KEY_COUNT];
    uint64_t versions;
    uint64_t next_id; /* for groups, replicas and writes */
    uint64_t acknowledged;
    uint64_t pending;
    uint64_t reads;
};

/* Nodes have ids from 1, and are down. Any other id is at PUPPET_ADDRESS. */
struct cluster *cluster_new(uint64_t seed, size_t node_count, size_t log_bytes_max);
void cluster_free(struct cluster *cluster);
/* Started, with FIRST_GROUP serving all keys from the first `voters` nodes. */
struct cluster *cluster_founded(uint64_t seed, size_t node_count, size_t voters, size_t log_bytes_max);
/* Replicas 1 to `count` on the nodes of the same ids. Those after `voters` are standbys. */
struct group_members members_of(size_t count, size_t voters);
void descriptor_write(struct buf *out, uint8_t start, uint8_t end, uint64_t history);

void node_start(struct test_node *node);
void node_found(struct test_node *node, const struct group_members *members);
/* NULL if the node is down, or has no open group with that key. */
struct shard *node_shard(struct test_node *node, uint8_t key);

/* The one with a lease, or NULL. */
struct shard *cluster_leader(struct cluster *cluster, uint8_t key);
struct shard *cluster_await_leader(struct cluster *cluster, uint8_t key, uint64_t limit_ms);
/* Each waits for a leader and then for the acknowledgement. */
void cluster_write(struct cluster *cluster, uint8_t key, size_t padding);
void cluster_split(struct cluster *cluster, uint8_t key);
/* Removes the replicas that their leaders have dropped, as a placement driver would. */
void cluster_collect_replicas(struct cluster *cluster);
/* Waits until every member that is up has all that was ever applied, and no node has any other key. */
void cluster_await_agreement(struct cluster *cluster, uint64_t limit_ms);

/* These propose, and return the error code of a refusal. */
enum error_code shard_put(struct shard *shard, uint8_t key, size_t padding);
enum error_code shard_delete(struct shard *shard, uint8_t key);
enum error_code shard_split(struct shard *shard, uint8_t key);
/* Reads and checks the key, if the shard has a lease and its writes are in the store. */
void shard_try_read(struct shard *shard, uint8_t key);
