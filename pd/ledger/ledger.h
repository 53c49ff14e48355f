/* pd's durable records, replicated by its one Raft group.
 *
 * Only the leader reads and changes them. It keeps its working state in memory, ahead of the log, and builds that
 * state anew for each term that it leads: a "reign". So nothing may be answered from memory until ledger_sync() has
 * confirmed it. */
#pragma once

#include "common/node/addresses.h"
#include "common/raft/host.h"

/* A key is one of these bytes and a big-endian id, which is 0 where there is only one such record. */
enum record_kind {
    RECORD_CLUSTER = 'c',        /* pd_record.Cluster */
    RECORD_MEMBER_CHANGES = 'l', /* a number: how often those of the next kind have changed */
    RECORD_MEMBER = 'm',         /* pd_record.Member */
    RECORD_COUNTER = 'n',        /* a number: the highest id reserved */
    RECORD_STORE_ROLE = 'r',     /* a number: pd.StoreRole */
    RECORD_STORE = 's',          /* meta.Store */
    RECORD_TSO_LIMIT = 't',      /* a number: all issued timestamps are below it */
    RECORD_SCHEMA_VERSION = 'v', /* a number */
};

struct ledger;

struct ledger_handlers {
    /* A reign began or ended. Once it has ended, waits begun in it fail with ERR_NOT_LEADER. */
    void (*began)(void *owner);
    void (*ended)(void *owner);
    /* On any member: its store has new records. */
    void (*written)(void *owner);
    /* NULL while unknown. */
    const char *(*address_of)(void *owner, uint64_t node_id);
};

struct ledger_options {
    const char *folder;
    size_t founder_count; /* their node ids are from 1; 0 on a member that joins a running group */
    uint64_t node_id;
    const struct ledger_handlers *handlers;
    void *owner;
    bool must_exist; /* refuses to start a new log */
};

/* A founder founds the group if the folder has none. It sets `*ledger` even if it fails: stop and free that as usual.
 */
MUST_CHECK int ledger_open(struct io *io, struct rpc *rpc, const struct ledger_options *options, struct ledger **ledger,
                           struct error *err);
/* Yields, for a second at most, until another member leads. */
void ledger_hand_over(struct ledger *ledger);
/* Follow with io_drain(), then ledger_free(). */
void ledger_stop(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* NULL while this member has no data. Never NULL during a reign. */
struct raft_group *ledger_group(const struct ledger *ledger);
/* NULL if the ledger could not be opened. */
const struct raft_host *ledger_host(const struct ledger *ledger);
bool ledger_knows_leader(const struct ledger *ledger);
/* On the leader: whether that member has the log. */
bool ledger_is_held_by(const struct ledger *ledger, uint64_t node_id);

/* ---- Reading this member's store, which lacks the current reign's latest changes. A failed read halts. ---- */

/* 0 if absent. */
uint64_t ledger_get_number(struct ledger *ledger, enum record_kind kind, uint64_t id);
/* NULL if absent. */
void *ledger_get_message(struct ledger *ledger, enum record_kind kind, uint64_t id,
                         const ProtobufCMessageDescriptor *type, struct arena *arena);
void ledger_for_each(struct ledger *ledger, enum record_kind kind, const ProtobufCMessageDescriptor *type,
                     void (*visit)(void *argument, const void *message), void *argument);

/* ---- During a reign. One turn's changes make one entry. ---- */

void ledger_put_number(struct ledger *ledger, enum record_kind kind, uint64_t id, uint64_t number);
void ledger_put_message(struct ledger *ledger, enum record_kind kind, uint64_t id, const void *message);
void ledger_delete(struct ledger *ledger, enum record_kind kind, uint64_t id);

/* Counts the reign's changes; ledger_is_durable() tells whether all up to such a mark have committed. */
uint64_t ledger_mark(const struct ledger *ledger);
bool ledger_is_durable(const struct ledger *ledger, uint64_t mark);

/* Both yield, and succeed only if the same reign still lasts. After a failure, its state may have been freed. */

/* Waits until every change made so far is durable. */
MUST_CHECK int ledger_sync(struct ledger *ledger, struct error *err);
/* Makes sure that no other member has begun a later reign. */
MUST_CHECK int ledger_confirm(struct ledger *ledger, struct error *err);
