/* Lists of addresses, as flags give them. */
#pragma once

#include "common/base/arena.h"

struct addresses VEC_OF(const char *);

/* Splits at commas. An empty text gives an empty list. */
struct addresses addresses_split(const char *text, struct arena *arena);

/* Where others reach a node, in `arena`: `advertise` unless that is empty or NULL, and else `listen`. A host that
 * stands for every address would lead them to themselves, so this machine's name takes its place. */
const char *address_to_advertise(const char *listen, const char *advertise, struct arena *arena);
