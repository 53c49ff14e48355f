/* Lengths of time in whole seconds, written as "1h30m0s". Any of the three parts may be left out. */
#pragma once

#include "common/base/arena.h"

/* False if malformed. */
MUST_CHECK bool duration_parse(const char *text, uint64_t *seconds);
const char *duration_format(uint64_t seconds, struct arena *arena);
