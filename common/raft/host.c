/* Opening and stopping the host. */
#include "common/base/mem.h"
#include "common/raft/state.h"

#define DEFAULT_ELECTION_MS 1000
#define DEFAULT_LOG_BYTES_MAX (128 * MIB)
#define HEARTBEATS_IN_ELECTION 10
#define TICKS_IN_HEARTBEAT 5
#define TICK_MS_MIN 2
#define UNSYNCED_BYTES_MAX (32 * MIB)

bool host_is_congested(const struct raft_host *host)
{
    return wal_unsynced_bytes(host->wal) >= UNSYNCED_BYTES_MAX || apply_is_backed_up(host) ||
           (host->is_checkpointing && wal_bytes(host->wal) >= 2 * trim_hard_limit(host));
}

static void quieten(struct raft_host *host)
{
    host->is_stopped = true;
    io_timer_stop(host->io, &host->tick);
    io_task_cancel(&host->send_task);
    io_task_cancel(&host->apply_task);
    if (host->wal != NULL)
        wal_stop(host->wal);
    fiber_cond_broadcast(&host->checkpoint_moved);
}

void host_halt(struct raft_host *host, const struct error *reason)
{
    if (!host->is_stopped)
        io_halt(host->io, reason);
    quieten(host);
}

static struct raft_host *host_new(struct io *io, struct rpc *rpc, struct store *store,
                                  const struct raft_host_options *options)
{
    struct raft_host *host = MEM_NEW(struct raft_host);
    host->io = io;
    host->rpc = rpc;
    host->store = store;
    host->options = *options;
    host->options.folder = mem_strdup(options->folder);
    if (options->election_ms == 0)
        host->options.election_ms = DEFAULT_ELECTION_MS;
    if (options->log_bytes_max == 0)
        host->options.log_bytes_max = DEFAULT_LOG_BYTES_MAX;
    host->tick_ms = MAX(host->options.election_ms / HEARTBEATS_IN_ELECTION / TICKS_IN_HEARTBEAT, TICK_MS_MIN);
    host->heartbeat_ms = MAX(host->options.election_ms / HEARTBEATS_IN_ELECTION, TICK_MS_MIN);
    host->boot_id = io_random(io) | 1;
    transport_init(host);
    apply_init(host);
    return host;
}

int raft_host_open(struct io *io, struct rpc *rpc, struct store *store, const struct raft_host_options *options,
                   struct raft_host **opened, struct error *err)
{
    ASSERT(options->node_id != 0);
    struct raft_host *host = *opened = host_new(io, rpc, store, options);
    if (recovery_run(host, err) < 0) {
        raft_host_free(host);
        *opened = NULL;
        return -1;
    }
    /* The last run may have promised a leader to give no vote, and that promise was not written down. */
    uint64_t start_ms = io_exact_now_ms(io);
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        replica_start(group);
        election_note_contact(group, start_ms);
    }
    replacements_resume(host);
    transport_start(host);
    snapshot_serve(host);
    timers_start(host);
    return 0;
}

void raft_host_stop(struct raft_host *host)
{
    quieten(host);
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        leader_end_proposals(group);
        fiber_cond_broadcast(&group->lease_waiters);
    }
}

void raft_host_free(struct raft_host *host)
{
    quieten(host);
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        group_close(group);
        group_free(group);
    }
    hashmap_fini(&host->groups_by_id);
    size_t position = 0;
    for (struct tombstone *tombstone; (tombstone = hashmap_next(&host->tombstones, &position)) != NULL;)
        free(tombstone);
    hashmap_fini(&host->tombstones);
    LIST_FOR_EACH (replacement, &host->replacements, struct replacement, link)
        replacement_free(replacement);

    snapshot_fini(host);
    apply_fini(host);
    transport_fini(host);
    if (host->wal != NULL)
        wal_free(host->wal);
    free((char *)host->options.folder);
    free(host);
}
