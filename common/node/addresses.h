/* Lists of addresses, as flags give them. */
#pragma once

#include "common/base/arena.h"

struct addresses VEC_OF(const char *);

/* Splits at commas. An empty text gives an empty list. */
struct addresses addresses_split(const char *text, struct arena *arena);
