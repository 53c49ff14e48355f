/* A simulated world: machines, their disks and clocks, and the network between them, all in one thread.
 * Every choice comes from the seed, so a run replays exactly. Time moves only inside the world_run_* calls, which are
 * made from outside any node. The rest may also be called from a node's callbacks and fibers.
 *
 * Set SIM_LOG=1 to see the nodes' logs and the faults. */
#pragma once

#include "common/base/rng.h"
#include "common/io/io.h"

struct world;
struct sim_node;

struct world *world_new(uint64_t seed);
/* Stops the nodes that are up, newest first. */
void world_free(struct world *world);

/* For the test's own choices. */
struct rng *world_rng(struct world *world);
/* True time since the world began. A node's own clocks differ from it. */
uint64_t world_now_ms(const struct world *world);
uint64_t world_now_us(const struct world *world);
/* Covers every event so far, with its time and its bytes. Equal seeds give equal hashes. */
uint64_t world_hash(const struct world *world);
/* Saves time in a run whose hash nobody will ask for. */
void world_stop_hashing(struct world *world);

void world_run_for(struct world *world, uint64_t duration_ms);
/* Asks `reached` after every event, so keep it cheap. Returns false if `limit_ms` pass first. */
MUST_CHECK bool world_run_until(struct world *world, bool (*reached)(void *argument), void *argument,
                                uint64_t limit_ms);
/* The same, until `*flag` is set. */
MUST_CHECK bool world_run_until_set(struct world *world, const bool *flag, uint64_t limit_ms);
/* Runs `body` on a fiber of `node` until it returns. After false, the fiber lives on until the node stops. */
MUST_CHECK bool world_run_fiber(struct sim_node *node, void (*body)(void *argument), void *argument, uint64_t limit_ms);

/* ---- Nodes. A node is a machine that runs one process. It may listen on any address that no other has. ---- */

struct sim_program {
    /* Gets a new `io` on each start. On failure it leaves nothing to stop. NULL: the test uses sim_node_io(). */
    int (*start)(void *owner, struct io *io, struct error *err);
    /* Closes what the node opened, calls io_drain() and frees everything. It also runs after a crash, when nothing
     * that it does reaches the disk or the network. NULL: there is nothing to close. */
    void (*stop)(void *owner);
};

/* The node is down, with an empty disk. `name` and `program` are copied; `program` may be NULL. */
struct sim_node *world_add_node(struct world *world, const char *name, const struct sim_program *program, void *owner);

/* The node must be down. Fails as its program's `start` does, or with the reason for a halt during it. */
MUST_CHECK int sim_node_start(struct sim_node *node, struct error *err);

enum sim_stop {
    SIM_SHUT_DOWN, /* as on SIGTERM: the program's `stop` has its full effect */
    SIM_KILL,      /* as on SIGKILL: unsynced writes survive, and peers see their connections end */
    SIM_POWER_CUT, /* unsynced writes are lost or torn, and peers hear nothing until the node is back */
};

/* A node that is down can still lose power. A node that crashes itself runs to the end of its turn, to no effect. */
void sim_node_stop(struct sim_node *node, enum sim_stop how);
/* As on SIGSTOP: the node runs nothing while its clocks go on. Stopping the node ends the pause. */
void sim_node_pause(struct sim_node *node, bool paused);

bool sim_node_is_up(const struct sim_node *node);
const char *sim_node_name(const struct sim_node *node);
/* NULL while the node is down. File and store calls made outside a job take no simulated time. */
struct io *sim_node_io(struct sim_node *node);
/* io_halt() kills the node. This is its reason, or NULL if the node has not halted since it last started. */
const struct error *sim_node_halt_reason(const struct sim_node *node);

/* ---- Clocks. Each node's monotonic clock starts from a random point, and its wall clock from the true time. ---- */

void sim_clock_step(struct sim_node *node, int64_t wall_step_ms);
/* From now on both clocks run fast by this many parts in a million, or slow if it is negative. */
void sim_clock_drift(struct sim_node *node, int64_t drift_ppm);

/* ---- Disks ---- */

/* How long a sync or a checkpoint takes in a job; other writes take a tenth of that. At first 100 to 2,000 us. */
void sim_disk_delay(struct sim_node *node, uint64_t min_us, uint64_t max_us);
/* While stalled, no job gets past a write or a sync. */
void sim_disk_stall(struct sim_node *node, bool stalled);
/* A write that would take the disk past this fails with ERR_DISK_FULL. At first 64 GiB. */
void sim_disk_capacity(struct sim_node *node, uint64_t capacity_bytes);
uint64_t sim_disk_used_bytes(const struct sim_node *node);
/* While set, syncs and checkpoints fail with ERR_IO. */
void sim_disk_fail_syncs(struct sim_node *node, bool failing);
/* Inverts one stored byte. Returns false if the file has no such byte. */
MUST_CHECK bool sim_disk_corrupt(struct sim_node *node, const char *path, uint64_t offset);
/* Empties the disk of a node that is down. */
void sim_disk_wipe(struct sim_node *node);

/* ---- The network. It behaves as TCP does: a cut holds bytes back, and they arrive in order once it heals. ---- */

/* The time that bytes take one way. At first 50 to 500 us. */
void sim_net_delay(struct world *world, uint64_t min_us, uint64_t max_us);
/* Added to that, in one direction. */
void sim_net_slow_link(struct sim_node *from, struct sim_node *to, uint64_t extra_us);
void sim_net_cut_one_way(struct sim_node *from, struct sim_node *to);
void sim_net_cut(struct sim_node *a, struct sim_node *b);
/* Cuts the node off from all others that exist now. */
void sim_net_isolate(struct sim_node *node);
/* Ends all cuts and slow links. */
void sim_net_heal(struct world *world);
/* Breaks the connections between the two. Bytes on their way are lost. */
void sim_net_reset(struct sim_node *a, struct sim_node *b);
