/* The host's one timer. All heartbeats fall on the same tick, so that they share a notice. */
#include <inttypes.h>

#include "common/raft/state.h"

#define STALL_ELECTION_TIMEOUTS 2
#define SNAPSHOT_QUIET_ELECTION_TIMEOUTS 10

static void watch_disk(struct raft_host *host, uint64_t now_ms)
{
    if (wal_unsynced_bytes(host->wal) == 0 || now_ms < host->calm_until_ms)
        host->log_moved_ms = now_ms;
    if (!apply_is_backed_up(host) || now_ms < host->calm_until_ms)
        host->store_moved_ms = now_ms;
    uint64_t waited_ms = now_ms - MIN(host->log_moved_ms, host->store_moved_ms);
    bool is_stalled = waited_ms >= STALL_ELECTION_TIMEOUTS * host->options.election_ms;
    if (is_stalled && !host->is_disk_stalled)
        io_log(host->io, LOG_WARNING, "the disk has stalled for %" PRIu64 " ms; handing over leadership", waited_ms);
    host->is_disk_stalled = is_stalled;
}

bool raft_host_is_disk_stalled(const struct raft_host *host)
{
    return host->is_disk_stalled;
}

static void tick_groups(struct raft_host *host, uint64_t now_ms, bool is_heartbeat)
{
    LIST_FOR_EACH (group, &host->awake, struct raft_group, awake_link) {
        if (group_is_leader(group))
            leader_drive_transfer(group);
        if (group_is_leader(group) && is_heartbeat)
            leader_heartbeat(group);
        else if (now_ms >= MAX(group->campaign_ms, host->calm_until_ms))
            election_campaign(group);
    }
}

static void tick(struct io_timer *timer)
{
    struct raft_host *host = CONTAINER_OF(timer, struct raft_host, tick);
    uint64_t now_ms = io_now_ms(host->io), election_ms = host->options.election_ms;
    /* After a pause of our own, the others' silence means nothing until we have read what they sent. */
    if (now_ms > host->next_tick_ms + election_ms / 2)
        host->calm_until_ms = now_ms + 2 * host->heartbeat_ms;
    if (now_ms >= host->calm_until_ms)
        transport_watch_peers(host);
    watch_disk(host, now_ms);

    bool is_heartbeat = now_ms >= host->next_heartbeat_ms;
    tick_groups(host, now_ms, is_heartbeat);
    if (is_heartbeat) {
        host->next_heartbeat_ms = now_ms + host->heartbeat_ms;
        transport_ping(host);
        snapshot_expire_arrivals(host, now_ms - MIN(now_ms, SNAPSHOT_QUIET_ELECTION_TIMEOUTS * election_ms));
        trim_check(host);
        wal_cap_if_quiet(host->wal);
    }
    host->next_tick_ms = now_ms + host->tick_ms;
    if (!host->is_stopped)
        io_timer_start(host->io, timer, host->next_tick_ms);
}

void timers_start(struct raft_host *host)
{
    host->tick.fire = tick;
    host->log_moved_ms = host->store_moved_ms = io_now_ms(host->io);
    host->next_tick_ms = io_now_ms(host->io) + host->tick_ms;
    io_timer_start(host->io, &host->tick, host->next_tick_ms);
}
