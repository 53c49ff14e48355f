/* What the sessions of one sqlnode share, and how they find each other across its loops. */
#pragma once

#include "sqlnode/account/password.h"
#include "sqlnode/session/history.h"
#include "sqlnode/session/locks.h"
#include "sqlnode/session/plan_cache.h"

/* Counted since the node started. */
enum status_counter {
    COUNTER_CONNECTIONS,
    COUNTER_ABORTED_CONNECTS,
    COUNTER_QUESTIONS,
    COUNTER_PLAN_CACHE_HITS,
    COUNTER_STATEMENT_RETRIES,
    STATUS_COUNTER_COUNT,
};

struct session_loop {
    struct services services;
    struct session_host *host;
    uint64_t rights_lease_end_ms;
    _Atomic uint64_t counters[STATUS_COUNTER_COUNT];
    struct statement_counts counts;
    struct buf shape; /* for working out a digest */
    struct known_table_locks table_locks;
    struct plan_cache plans;

    pthread_mutex_t mutex; /* guards `sessions`, the activity of each, and `summaries` */
    struct list sessions;
    struct summaries summaries;
    struct io_task interruption;
};

struct session_host {
    struct catalog *catalog;
    struct autoid_cache *autoid;
    struct globals globals;
    struct password_cache *passwords;
    struct slow_log *slow_log;
    const char *address; /* where it listens */
    uint64_t started_ms;
    struct budget memory;
    _Atomic size_t connection_count;
    _Atomic size_t prepared_count;
    _Atomic uint64_t expired_ts; /* a lease that was last renewed by then has expired */

    /* Its place on the board of peers.h. Only the loop that joined changes these. */
    uint64_t member_id;
    uint64_t answered_serial;
    bool has_stale_globals;
    uint64_t board_read_ms; /* when it last caught up with the board; 0 until it has joined */

    struct session_loop **loops;
    size_t loop_count;
};

struct session_host *session_host_new(struct io *io);
/* Once every loop has drained. */
void session_host_free(struct session_host *host);
/* Before any loop runs. The host owns the result. */
struct session_loop *session_host_add_loop(struct session_host *host, struct io *io, struct pd_client *pd,
                                           struct kv_client *kv);

static inline void loop_count_event(struct session_loop *loop, enum status_counter counter)
{
    loop->counters[counter]++;
}

uint64_t host_counter(const struct session_host *host, enum status_counter counter);

/* Of all loops, since the node started. Any thread may ask. */
struct statement_totals {
    uint64_t reads;
    uint64_t writes;
    uint64_t others;
    uint64_t errors;
    struct histogram latency;
};

void host_statement_totals(const struct session_host *host, struct statement_totals *totals);

/* A reference to a schema with every change that finished before this call. It may not be published yet, so it is for
 * checking names and not for planning. Renews the lease on rights. Yields. */
MUST_CHECK int loop_current_accounts(struct session_loop *loop, const struct schema **accounts, struct error *err);

/* Unique in the cluster, until 2^31 have been given. May yield. */
MUST_CHECK int loop_new_connection_id(struct session_loop *loop, uint32_t *id, struct error *err);

/* A row of SHOW PROCESSLIST. */
struct process {
    uint64_t id;
    const char *user;
    const char *address;
    const char *database;
    uint64_t seconds;
    const char *statement; /* NULL while idle */
    const char *state;
};

struct processes VEC_OF(struct process);

/* These two concern this sqlnode alone. Any thread may call them. */
void host_list_processes(struct session_host *host, uint64_t now_ms, struct arena *arena, struct processes *processes);
/* Returns whether the connection is here. */
bool host_kill(struct session_host *host, uint64_t connection_id, bool is_query_only);
