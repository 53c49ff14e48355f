/* Tells pd what its dashboard shows of SQL: this node's throughput and latency, the names of tables and indexes, and
 * the hotspots. pd asks one sqlnode at a time for the last two. */
#pragma once

#include "sqlnode/session/host.h"

/* Starts a fiber that ends with the loop. Once for each node. */
void activity_start_reporting(struct session_loop *loop);
