/* Generated ids: AUTO_INCREMENT, AUTO_RANDOM and the hidden row id. An id is a shard, then a value of a counter. */
#pragma once

#include "sqlnode/context/context.h"

#define AUTO_RANDOM_COUNTER_BITS_MIN 27

struct id_source {
    const struct table *table;
    size_t column;
    struct autoid_counter counter;
    unsigned shard_bits;
    unsigned value_bits;  /* those that an id may use, of which the shard has the highest */
    uint64_t counter_max; /* for an id with room for a shard, also the mask of its counter */
    bool is_row_id;
};

/* The table must have such a column. */
struct id_source auto_id_source(const struct table *table);
struct id_source row_id_source(const struct table *table);

/* An id as a value of the column. */
struct value id_value(const struct id_source *source, uint64_t id);
/* The reverse; a negative number wraps around. */
uint64_t id_of_value(struct value value);

/* All of these may yield. */

/* Puts consecutive new ids into the rows. Fails if the column has no room for them. */
MUST_CHECK int ids_generate(struct context *context, const struct id_source *source, struct value *const *rows,
                            size_t count, struct error *err);
/* Moves the counter past the explicit values that these rows are about to store. */
MUST_CHECK int ids_rebase(struct context *context, const struct id_source *source, struct value *const *rows,
                          size_t count, struct error *err);

/* A second counter, above 0 once rows may hold ids that the first has yet to give. The catalog's own have even ids. */
static inline uint64_t explicit_values_counter_id(uint64_t counter_id)
{
    return counter_id + 1;
}

/* The index that holds the column alone and refuses duplicates, or NULL. */
const struct index *ids_unique_index(const struct id_source *source);
/* Whether a stored row has an id among those that ids_generate() just gave these rows. If so, it also moves the counter
 * past the run of ids that are taken. */
MUST_CHECK int ids_skip_taken(struct context *context, const struct id_source *source, struct value *const *rows,
                              size_t count, bool *were_taken, struct error *err);
