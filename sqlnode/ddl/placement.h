/* The regions that new tables, partitions and sharded indexes start with. */
#pragma once

#include "sqlnode/catalog/edit.h"
#include "sqlnode/context/context.h"
#include "sqlnode/table/keys.h"

/* The most regions that one statement may make. */
#define NEW_REGIONS_MAX 32768

/* Maps the id of each of their partitions, which it keeps in `arena`, to the table. */
void add_partition_owners(struct table_list tables, struct hashmap *owners, struct arena *arena);

/* Splits and scatters what is new in `table`. `earlier_owners` maps the id of each partition that is not new to the
 * table that had it. Yields, for at most `wait_ms` beyond the splits. */
MUST_CHECK int place_table(const struct services *services, const struct table *table,
                           const struct hashmap *earlier_owners, uint64_t wait_ms, struct error *err);
/* How many regions PRE_SPLIT_REGIONS and SHARD_BITS give the table. */
uint64_t placement_region_count(const struct table *table);

/* Makes these keys boundaries that no merge removes, scatters the regions between them, and counts the new ones. */
MUST_CHECK int split_and_scatter(const struct services *services, struct key_list keys, uint64_t wait_ms,
                                 size_t *made_count, double *scattered_ratio, struct error *err);

/* Records a boundary that a user asked for, so that TRUNCATE can make it again. */
MUST_CHECK int boundary_record(struct txn *txn, struct slice key, struct arena *arena, struct error *err);
/* Gives a new partition the recorded boundaries of the one that it replaces. Yields. */
MUST_CHECK int boundaries_inherit(struct edit *edit, uint64_t old_id, uint64_t new_id, struct error *err);
