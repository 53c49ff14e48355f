/* Timestamps for one reign. See common/node/tso.h for their form.
 *
 * I1. A timestamp is handed out only once a limit above it is durable.
 * I2. A reign starts at the last durable limit, so timestamps rise across restarts and elections, whatever the clocks
 *     say. */
#pragma once

#include "common/node/pd_client.h"
#include "pd/ledger/ledger.h"

struct timestamps {
    struct io *io;
    struct ledger *ledger;
    uint64_t next_ts;
    uint64_t issued_count;
    uint64_t durable_limit_ts;
    uint64_t limit_ts;              /* the newest that was put */
    uint64_t limit_mark;            /* of that change */
    uint64_t schema_version;        /* durable, so it never goes back */
    uint64_t stored_schema_version; /* the newest that was put */
};

void timestamps_init(struct timestamps *timestamps, struct io *io, struct ledger *ledger);

/* The first of `count`. Hand them out only after timestamps_cover(), which yields when the limit has to move first. */
struct tso timestamps_take(struct timestamps *timestamps, uint32_t count);
MUST_CHECK int timestamps_cover(struct timestamps *timestamps, struct error *err);

/* Raises the schema version that timestamps carry. Yields. */
MUST_CHECK int timestamps_publish_schema(struct timestamps *timestamps, uint64_t schema_version, struct error *err);
