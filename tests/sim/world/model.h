/* What the parts of the world share. */
#pragma once

#include "common/base/hashmap.h"
#include "common/io/backend.h"
#include "tests/sim/world/world.h"

#define SIM_NODES_MAX 64

struct time_range {
    uint64_t min_us;
    uint64_t max_us;
};

struct world {
    struct rng rng;      /* the world's own choices */
    struct rng test_rng; /* apart, so that a change to a model does not change a test's plan */
    uint64_t now_us;
    uint64_t hash;
    bool has_stopped_hashing;
    bool logs;
    bool running;
    bool are_all_scheduled;   /* no code of a node or of the test has run since every process was looked at */
    struct timer_heap events; /* its deadlines are in microseconds */
    struct coroutine_pool stacks;

    struct sim_node *nodes[SIM_NODES_MAX];
    size_t node_count;

    struct time_range net_delay;
    struct hashmap ports; /* by address */
    struct list connections;
};

struct sim_node {
    struct world *world;
    size_t index;
    char *name;
    struct sim_program program;
    void *owner;

    struct process *process; /* NULL while down */
    struct process *dying;   /* it crashed in its own code, which is still running */
    bool paused;
    bool powered_off;
    struct error halt_reason;

    /* The monotonic clock read `clock_us` at the true time `clock_set_us`. */
    uint64_t clock_us;
    uint64_t clock_set_us;
    int64_t drift_ppm;
    uint64_t wall_offset_us; /* from the monotonic clock */

    struct disk *disk;
    struct time_range sync_delay;
    uint64_t disk_capacity_bytes;
    bool disk_stalled;
    bool syncs_fail;

    struct link_state {
        bool cut;
        uint64_t extra_us;
    } links[SIM_NODES_MAX]; /* from this node */
};

/* One life of a node. After a crash it is dead: it has no connections, and its disk is a copy that nobody will see. */
struct process {
    struct io io;
    struct sim_node *node;
    struct disk *disk;
    bool dead;
    bool executing;

    struct io_timer turn;
    uint64_t turn_count;
    uint64_t turn_is_for_ms; /* the deadline that `turn` is set for; 0 for waiting work */
    struct list events;      /* tasks for the start of the next turn */
    struct list posted;
    size_t open_handles; /* streams, listeners, files and stores */

    struct list queued_jobs[IO_LANE_COUNT];
    size_t lane_load[IO_LANE_COUNT];
    struct list running_jobs;
    struct list finished_jobs;
    struct running_job *current_job;
};

static inline struct process *process_of(struct io *io)
{
    return CONTAINER_OF(io, struct process, io);
}

/* world.c */
void world_record(struct sim_node *node, uint64_t number, struct slice bytes);
void world_note(struct sim_node *node, const char *format, ...) PRINTF_LIKE(2, 3);
uint64_t world_pick_us(struct world *world, struct time_range range);

static inline bool world_chance(struct world *world, unsigned percent)
{
    return rng_below(&world->rng, 100) < percent;
}

/* node.c */
/* Brings the process's clock up to date, and sets the time of its next turn. */
void process_schedule(struct process *process);
void process_add_event(struct process *process, struct io_task *event);

/* jobs.c */
void jobs_submit(struct io *io, enum io_lane lane, struct io_job *job);
void jobs_complete(struct process *process);
/* Runs every job to its end, in no simulated time. */
void jobs_rush(struct process *process);
/* Inside a job, these take simulated time. */
void jobs_await_transfer(struct process *process);
MUST_CHECK int jobs_await_sync(struct process *process, const char *path, struct error *err);

/* network.c */
extern const struct net_backend sim_net_backend;
/* Takes away the process's listeners and connections. */
void net_drop_process(struct process *process, bool silently);
/* Sends again what a cut or a power cut held back. */
void net_retransmit(struct world *world);
void net_fini(struct world *world);
