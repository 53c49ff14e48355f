/* Random clients for a simulated cluster: transactions of every kind, single reads, ids, splits and fences. */
#pragma once

#include "tests/sim/cluster/cluster.h"
#include "tests/sim/cluster/history.h"

/* Set the first three fields, and leave the rest zeroed. */
struct workload {
    struct cluster *cluster;
    size_t key_count;      /* up to KEY_COUNT; fewer make for more conflicts */
    uint64_t pause_ms_max; /* between a client's operations */

    struct history history;
    bool is_stopping;
    size_t client_count;
    size_t acknowledged_counts[CLUSTER_NODES_MAX]; /* commits with writes, by member */
    uint64_t newest_ts;
    uint64_t schema_version;

    /* Where garbage is collected, the observer copies versions first, and holds the safe point back until it has. */
    struct version_records archive[KEY_COUNT]; /* oldest first */
    struct txn *archive_hold;                  /* all up to its start is in the archive; NULL before the first */
};

struct slice workload_key(size_t key, struct arena *arena);

/* Starts clients on every sqlnode, and again whenever one restarts. */
void workload_start(struct workload *workload);
/* Runs the world until every sqlnode has committed one more write, and then until the clients have ended. */
void workload_finish(struct workload *workload);
/* Runs the world to fill in `history.versions` from the stores, anew. */
void workload_read_back(struct workload *workload);
/* After the last read_back: lets old versions go. */
void workload_end_archiving(struct workload *workload);
/* After that: runs the world until the stores hold no garbage and no lock. */
void workload_await_collection(struct workload *workload);
