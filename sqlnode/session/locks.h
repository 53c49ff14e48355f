/* Locks that outlast transactions, and exclude across the cluster: those of GET_LOCK and of LOCK TABLES.
 *
 * Each is a replicated record that names its holder's lease. The session renews the lease while it holds any lock, and
 * hangs up on its client if it cannot. Whoever finds a lease expired deletes it, so its holder cannot renew it later.
 * Whatever can fail yields. */
#pragma once

#include "common/io/fiber.h"
#include "sqlnode/session/records.h"

struct session;
struct session_loop;

struct held_table {
    uint64_t id;
    bool is_write;
};

/* What one session holds. Zeroed, it is nothing. */
struct held_locks {
    uint64_t lease_id;       /* 0 for none */
    uint64_t valid_until_ms; /* on this node's clock, by when the lease is sure to be unexpired */
    size_t lease_users;      /* the locks, and an attempt to take one */
    bool is_closing;
    struct fiber_cond closing;
    struct fiber_group renewer;

    struct hashmap names;
    struct held_table *tables;
    size_t table_count;
};

/* ---- lease.c ---- */

/* Gives the session a lease if it has none, and keeps it until the matching lease_leave(). */
MUST_CHECK int lease_enter(struct session *session, struct error *err);
void lease_leave(struct session *session);
/* Hangs up, and fails, if the session's locks may have passed to another. Does not yield. */
MUST_CHECK int lease_check(struct session *session, struct error *err);
/* Yields until the lease is deleted. */
void lease_close(struct session *session);

/* Starts a fiber without which no lease expires. One loop of a sqlnode calls it. */
void leases_start_ageing(struct session_loop *loop);

Session__Holder *lease_holder(const struct session *session, struct arena *arena);
/* If it is not alive, `txn` makes sure that it never is again. */
MUST_CHECK int lease_is_alive(const struct session_loop *loop, struct txn *txn, uint64_t lease_id, struct arena *arena,
                              bool *is_alive, struct error *err);

/* For waiting on a lock: pauses a little longer each time. Gives 1 without pausing once the deadline has passed. */
MUST_CHECK int pause_before_retry(struct session *session, uint64_t *pause_ms, uint64_t deadline_ms, struct error *err);

/* ---- named_locks.c ---- */

/* SESSION_GET_LOCK to SESSION_IS_USED_LOCK. */
MUST_CHECK int named_lock_call(struct session *session, enum session_function function, const struct value *arguments,
                               struct value *result, struct error *err);
void named_locks_close(struct session *session);

/* ---- table_locks.c ---- */

/* A loop's copy of the cluster's table locks. Taking one makes a new schema version, so the copy has every lock that
 * concerns a statement if it was read at that statement's version or later. It may also have some that are gone. */
struct known_table_locks {
    uint64_t schema_version;
    struct arena arena;
    const Session__TableLocks *record;
};

MUST_CHECK int table_locks_take(struct session *session, struct ast_table_locks wanted, struct error *err);
MUST_CHECK int table_locks_release(struct session *session, struct error *err);

/* Waits until no other session's lock forbids using these tables, as of the context's schema. Gives 1 if it waited. */
MUST_CHECK int table_locks_admit(struct session *session, struct table_list tables, bool is_write, struct error *err);
/* The same for the tables that a schema change names. It leaves the context with the current schema. */
MUST_CHECK int table_locks_admit_ddl(struct session *session, const struct ast_statement *ast, struct error *err);
/* For writes that a statement does not name, such as a cascade's, and for those of earlier statements.
 * Another session's lock is ERR_DEADLOCK, since that session may be waiting for these rows. */
MUST_CHECK int table_locks_check_writes(struct session *session, const struct txn *txn, struct error *err);
