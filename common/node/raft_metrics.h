/* The metrics that pd and the kvnodes share. */
#pragma once

#include "common/node/metrics.h"
#include "common/raft/host.h"

void raft_write_metrics(const struct raft_host *host, struct metrics *metrics);
