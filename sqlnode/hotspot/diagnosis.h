/* Finds the hotspots in a sample of writes, and names their causes. docs/internals/hotspots.md has the rules.
 * Nothing here yields. */
#pragma once

#include "common/base/hashmap.h"
#include "common/codec/write_sample.h"
#include "common/node/hotspot.h"
#include "sqlnode/catalog/schema.h"

struct evidence {
    struct write_samples samples; /* with their regions and stores */
    const struct hashmap *tables; /* by the ids of their partitions */
    uint64_t hot_writes_per_s;
    size_t store_count;
    uint64_t wall_us;
};

struct finding {
    const struct table *table;
    const struct index *index; /* `table->handle` for the rows */
    enum hotspot_cause cause;
    uint64_t store_id;
    uint64_t writes_per_s;
    size_t front_count; /* of a rising key */
};

struct findings VEC_OF(struct finding);

/* The hottest first. */
struct findings diagnose(const struct evidence *evidence, struct arena *arena);
