/* The cluster's write hotspots, from pd's sample of the last seconds. Every sqlnode finds the same ones. */
#pragma once

#include "common/base/hashmap.h"
#include "proto/pd.pb-c.h"
#include "sqlnode/context/context.h"

struct hotspots VEC_OF(Pd__Hotspot *);

/* The hottest first. They live in `arena`. Yields, and fails as pd_call() does. */
MUST_CHECK int hotspots_find(const struct services *services, const struct schema *schema, struct arena *arena,
                             struct hotspots *hotspots, struct error *err);

/* The tables that all sessions see, by the ids of their partitions. Its keys are in `arena`. */
struct hashmap tables_by_partition(const struct schema *schema, struct arena *arena);
