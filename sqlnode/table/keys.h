/* Where a table's rows and index entries lie in the key space, and how to read them back. Nothing here yields.
 *
 * The rows are the entries of the clustered index `table->handle`, so ranges are planned alike for every index.
 * An index has one run of keys for each partition and each of its shards; within a run, key order is SQL order, with
 * NULL first. Entries that are equal in all parts follow the order of the handle. */
#pragma once

#include "common/codec/entry.h"
#include "sqlnode/catalog/schema.h"

/* In the keys of a sharded index, ahead of the parts. */
#define SHARD_BYTES 2

static inline unsigned index_shard_count(const struct index *index)
{
    return 1u << index->shard_bits;
}

/* Appends what all keys of one run start with. */
void index_put_prefix(const struct index *index, uint64_t partition_id, unsigned shard, struct buf *key);
/* Appends one part. `value` is NULL or of the column's type. It is cut to the part's prefix, if there is one, so
 * such a part gives only inclusive bounds. No part's encoding is a prefix of another's. */
void index_put_part(const struct table *table, const struct index *index, size_t part, struct value value,
                    struct buf *key);
/* Appends the one key that holds these values, which are not NULL, of all the parts of a unique index. */
void index_put_unique_key(const struct table *table, const struct index *index, uint64_t partition_id,
                          const struct value *values, struct buf *key);

/* Whether the handle is one integer column, which keys hold without a flag byte. */
bool table_has_integer_handle(const struct table *table);

/* The keys that start with `prefix`. */
struct key_range prefix_range(struct slice prefix, struct arena *arena);
/* All shards of an index in one partition. */
struct key_range index_range(const struct index *index, uint64_t partition_id, struct arena *arena);
/* A partition's rows and indexes. */
struct key_range partition_range(uint64_t partition_id, struct arena *arena);

struct key_list VEC_OF(struct slice);
struct key_ranges VEC_OF(struct key_range);

/* In key order, what each run of the index holds from `low` to `high`. Both are inclusive, and are the values of the
 * first `part_count` parts. */
struct key_ranges index_leading_ranges(const struct table *table, const struct index *index, const struct value *low,
                                       const struct value *high, size_t part_count, struct arena *arena);
/* Sorts them, and joins those that touch or overlap. They all have an end. */
void key_ranges_normalize(struct key_ranges *ranges);

/* Whether index_decode() gives the column: it is whole in the index, or whole in the handle. */
bool index_covers(const struct table *table, const struct index *index, size_t column);

/* `row` has `table->column_count` values, and borrows from the key, the value and `arena`. `wanted` has as many flags,
 * or is NULL for all; values that are not wanted may be left alone. They fail with ERR_CORRUPT. */
MUST_CHECK int table_decode_row(const struct table *table, struct slice key, struct slice value, const bool *wanted,
                                struct arena *arena, struct value *row, struct error *err);
/* Fills the covered columns from an entry of any index, clustered or not. */
MUST_CHECK int index_decode(const struct table *table, const struct index *index, struct slice key, struct slice value,
                            const bool *wanted, struct arena *arena, struct value *row, struct error *err);
/* For decoding many entries in that way. It lives in `arena`, and borrows from the table. */
struct entry_layout index_layout(const struct table *table, const struct index *index, const bool *wanted,
                                 struct arena *arena);
/* The key of the row that an entry of a secondary index points at. */
MUST_CHECK int index_entry_row_key(const struct table *table, const struct index *index, struct slice key,
                                   struct slice value, struct arena *arena, struct slice *row_key, struct error *err);

/* The reverse of index_decode(): appends the key and the value of a row's entry. Returns whether the key is unique,
 * so that another row could have it too. */
bool index_encode(const struct table *table, const struct index *index, uint64_t partition_id, const struct value *row,
                  struct buf *key, struct buf *value);
