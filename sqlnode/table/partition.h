/* Which partition holds a row, and which ones a query can leave out. Nothing here yields. */
#pragma once

#include "sqlnode/table/bound.h"

/* Needs only the partitioning columns of `row`. `*partition` is NULL if there is none for them. */
MUST_CHECK int partition_locate(struct context *context, const struct bound_table *table, const struct value *row,
                                const struct partition **partition, struct error *err);

/* The same in `next_partitioning`. */
MUST_CHECK int partition_locate_next(struct context *context, const struct bound_table *table, const struct value *row,
                                     const struct partition **partition, struct error *err);
/* Fails with the error for a row that `partitioning`, which is one of those two, has no partition for. */
MUST_CHECK int partition_refuse_row(struct context *context, const struct bound_table *table,
                                    const struct partitioning *partitioning, const struct value *row,
                                    struct error *err);

/* Orders two tuples of bounds or list members. */
int partition_compare(const struct table *table, const struct partitioning *partitioning,
                      const struct partition_value *a, const struct partition_value *b);

/* Values of the column's type. An open `low` takes in NULL; for IS NULL both are NULL. */
struct value_interval {
    struct value low;
    struct value high;
    bool has_low;
    bool has_high;
    bool excludes_low;
    bool excludes_high;
};

/* Sets the flag of each partition that may hold a row within `intervals`, one for each of `partitioning.columns`.
 * It clears none, so call it once for each arm of an OR. */
void partition_prune(struct context *context, const struct bound_table *table, const struct value_interval *intervals,
                     bool *is_needed);

/* Sets the flags of the partitions that a PARTITION clause names. */
MUST_CHECK int partition_select(const struct table *table, const char *const *names, size_t count, bool *is_selected,
                                struct error *err);
