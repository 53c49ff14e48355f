/* All that one row puts into the key space. Writers, backfills and ADMIN CHECK TABLE agree because all ask here. */
#pragma once

#include "sqlnode/table/bound.h"

struct entry {
    struct slice key; /* `data` is NULL where the row has no such entry */
    struct slice value;
    const struct index *index;
    enum element_state state;
    bool is_unique; /* another row could have this key */
};

/* Whether it may be missing, or be stored with another row's value. */
static inline bool entry_is_contested(const struct entry *entry)
{
    return entry->is_unique && entry->state != STATE_PUBLIC;
}

/* Zero it, and set the first two fields. */
struct entry_maker {
    struct context *context;
    const struct bound_table *bound;
    struct buf key;
    struct buf value;
};

void entry_maker_fini(struct entry_maker *maker);

/* The same for every row, and so is the index at each position. The row's own entry is first. */
size_t table_entry_count(const struct table *table);

/* `*entries` lives in `arena`. Fails with ERR_NO_PARTITION_FOR_VALUE, unless the row `is_stored` and lacks only a place
 * in the next layout. With `hidden_only`, it leaves out those that are public. */
MUST_CHECK int row_entries(struct entry_maker *maker, const struct value *row, bool is_stored, bool hidden_only,
                           struct arena *arena, struct entry **entries, struct error *err);

/* Fails with ERR_DUP_ENTRY, in MySQL's words. */
MUST_CHECK int refuse_duplicate(struct context *context, const struct table *table, const struct index *index,
                                const struct value *row, struct error *err);
