/* What a kvnode does about damaged data. It takes no part in any region meanwhile. */
#pragma once

#include "kvnode/kvnode.h"

/* Runs the loop until the peers have shown that they can do without this store, then marks the folder so that
 * kvnode_start() joins as a new one. Fails, leaving the folder as it was, where no waiting can help, and with
 * ERR_SHUTDOWN if the loop is stopped. Drains `io`. */
MUST_CHECK int salvage_run(struct io *io, const struct kvnode_settings *settings, struct error *err);
