/* A kvnode's /health and /metrics. */
#pragma once

#include "common/node/monitor.h"

/* Its node is a struct heartbeat. */
extern const struct monitored kvnode_monitored;
