/* Which partition holds a row, and which ones a query can leave out. Nothing here yields. */
#pragma once

#include "sqlnode/table/bound.h"

/* Needs only the partitioning columns of `row`. `*partition` is NULL if there is none for them. */
MUST_CHECK int partition_locate(struct context *context, const struct bound_table *table, const struct value *row,
                                const struct partition **partition, struct error *err);

/* Values of the column's type, both inclusive. An open `low` takes in NULL; for IS NULL both are NULL. */
struct value_interval {
    struct value low;
    struct value high;
    bool has_low;
    bool has_high;
};

/* Sets the flag of each partition that may hold a row within `intervals`, one for each of `partitioning.columns`.
 * It clears none, so call it once for each arm of an OR. */
void partition_prune(struct context *context, const struct bound_table *table, const struct value_interval *intervals,
                     bool *is_needed);

/* Sets the flags of the partitions that a PARTITION clause names. */
MUST_CHECK int partition_select(const struct table *table, const char *const *names, size_t count, bool *is_selected,
                                struct error *err);
