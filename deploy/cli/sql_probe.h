/* Just enough of a MySQL client to tell whether a sqlnode serves. */
#pragma once

#include "deploy/cli/children.h"

/* Logs in as root to database `test`, and runs SELECT 1. It gives up on any signal, and after a few seconds. */
MUST_CHECK int sql_probe(struct children *children, uint16_t port, struct error *err);
