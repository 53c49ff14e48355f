/* pd's own members: where they are, and who is to join or leave.
 *
 * The ledger has a record for each. A request changes only the record, and whoever leads then brings the Raft group
 * into line, a step at a time. So a change outlives a failover, and the leader can be asked to remove itself. */
#pragma once

#include "pd/ledger/ledger.h"
#include "proto/pd.pb-c.h"
#include "proto/pd_record.pb-c.h"

/* Founders are numbered from 1 by their place in --members. Those that join later have ids from counter 0, above this.
 */
#define FOUNDERS_MAX 5

/* Set the first three, then call roster_init(). */
struct roster {
    struct io *io;
    struct rpc *rpc;
    struct addresses seeds; /* --members or --join */

    size_t founder_count;
    struct arena arena;
    VEC(PdRecord__Member) members;
    bool lacks_address;
    uint64_t put_count; /* RECORD_MEMBER_CHANGES as of the last change that this member made */
    uint64_t put_term;
};

/* `founders` is empty on a member that was started with --join. Their addresses outrank the ledger's. */
void roster_init(struct roster *roster, struct addresses founders);
void roster_fini(struct roster *roster);

/* NULL while unknown. */
const char *roster_address(struct roster *roster, uint64_t id);
/* `ledger` may be NULL. The response borrows from the roster. */
void roster_describe(const struct roster *roster, const struct ledger *ledger, Pd__MembersResponse *response,
                     struct arena *arena);

/* Call it a few times a second. It yields only if an address has been missed, to ask the others. */
void roster_refresh(struct roster *roster, struct ledger *ledger);

/* On the leader. The first two change a record, so follow them with ledger_sync(). They fail with ERR_STORE_BUSY
 * while the store does not show the last such change. */
MUST_CHECK int roster_join(struct roster *roster, struct ledger *ledger, const Pd__Member *joiner, struct error *err);
MUST_CHECK int roster_remove(struct roster *roster, struct ledger *ledger, uint64_t id, struct error *err);
void roster_take_step(const struct roster *roster, struct ledger *ledger);
