/* What a change of one table asks of others. */
#pragma once

#include "sqlnode/catalog/edit.h"
#include "sqlnode/context/context.h"

/* Fails with ERR_IN_USE while a job is at work on the table, or on one that a foreign key ties it to. */
MUST_CHECK int require_idle(const struct schema *schema, const struct table *table, struct arena *arena,
                            struct error *err);
/* Fails unless the table's database exists and takes tables, and no other table there has its name. */
MUST_CHECK int require_free_name(const struct schema *schema, const struct table *table, struct error *err);

/* What has become of a column in a later definition of its table, or NULL. */
const struct column *column_successor(const struct column *column, const struct table *table);
/* Makes a key that refers to `before` refer to `after`, a later definition of it. Returns whether any name changed. */
bool follow_parent_names(struct foreign_key *key, const struct table *before, const struct table *after,
                         struct arena *arena);
/* As edit_put_table(). Foreign keys that refer to the table follow its new name, and those of its columns. */
MUST_CHECK int put_table_and_follow(struct edit *edit, const struct table *table, struct error *err);

/* Swaps the rows of `plain` with those of the partition that `marked` gives an id, and raises the counters of both
 * tables above all the ids that either has used. Yields. */
MUST_CHECK int exchange_partition(const struct services *services, struct table *partitioned, struct table *plain,
                                  const struct partitioning *marked, struct arena *arena, struct error *err);

/* Yields. All later batches of the counter lie above `floor`. */
MUST_CHECK int raise_counter(const struct services *services, uint64_t counter_id, uint64_t floor, struct error *err);
