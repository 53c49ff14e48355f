/* Blocking connections to the nodes of a local cluster. */
#pragma once

#include "deploy/cli/children.h"

#define PROBE_TIMEOUT_MS 5000

/* Returns a socket, or -1. */
MUST_CHECK int loopback_connect(uint16_t port, struct error *err);
/* Whether the node's /health is 200. It gives up on any signal, and after a few seconds. */
MUST_CHECK int loopback_probe_health(struct children *children, uint16_t http_port, struct error *err);
