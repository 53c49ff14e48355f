/* Definitions as text. What SHOW CREATE prints parses back to the same definition. Each function appends. */
#pragma once

#include "sqlnode/context/context.h"

/* `next_id` is the first id of the table's AUTO_INCREMENT or AUTO_RANDOM counter that no sqlnode has reserved. */
void describe_table(const struct context *context, const struct table *table, uint64_t next_id, struct buf *out);
/* `context` may be NULL for a NOT NULL column without a default. */
void describe_column(const struct context *context, const struct table *table, const struct column *column,
                     struct buf *out);
void describe_view(const struct table *table, struct buf *out);
/* What it makes carries on after the first `taken_count` values. */
void describe_sequence(const struct table *table, uint64_t taken_count, struct buf *out);
void describe_database(const struct database *database, bool if_not_exists, struct buf *out);

/* The `Default` and the `Extra` of SHOW COLUMNS. The first returns false for NULL. */
bool describe_default(const struct context *context, const struct table *table, const struct column *column,
                      struct buf *out);
void describe_extra(const struct table *table, const struct column *column, struct buf *out);
/* A partition's bound or members, without the parentheses around them all. */
void describe_partition_values(const struct table *table, const struct partition *partition, struct buf *out);
