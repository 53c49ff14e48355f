/* A sqlnode's /health and /metrics. */
#pragma once

#include "common/node/monitor.h"

/* Its node is the struct session_host, and it runs on that one's first loop. */
extern const struct monitored sqlnode_monitored;
