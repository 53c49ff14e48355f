/* pd's /health and /metrics. */
#pragma once

#include "common/node/monitor.h"

/* Its node is a struct service. */
extern const struct monitored pd_monitored;
