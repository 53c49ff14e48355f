/* A fragment is the part of a plan that runs beside the data. docs/internals/pushdown.md has the whole picture.
 *
 * It works on an array of slots: one for each column of the table, and then one for each definition.
 * It turns a page of stored rows into a page of records, which have a key and a value as stored rows do.
 *
 * F1. A record is a result, or else a stored row that is handed back as it is, for the sqlnode's own operators.
 * F2. A row that warns or fails is handed back. So a fragment reports nothing, and the sqlnode does, in its own order.
 * F3. All results of the rows before a row that is handed back come before it. */
#pragma once

#include "common/codec/entry.h"
#include "common/expr/aggregate.h"

/* A kvnode binds a fragment on its loop. */
#define FRAGMENT_BYTES_MAX (64 * KIB)
#define FRAGMENT_COLUMNS_MAX 8192
#define FRAGMENT_TOP_ROWS_MAX 8192

/* A result's value is this byte, each output packed, and then for a group each partial state, with its length. */
#define FRAGMENT_RESULT_MARK 0

/* What it gives for the rows that pass its conditions. */
enum fragment_kind {
    FRAGMENT_ENTRIES, /* it hands them back */
    FRAGMENT_ROWS,    /* the outputs of each */
    FRAGMENT_GROUPS,  /* for each group of equal `keys`, in the order of their first rows: that row's outputs */
    FRAGMENT_TOP,     /* the outputs of the first `limit` in the order of `keys`; equal ones keep their order */
};

struct fragment_key {
    uint32_t slot;
    bool is_descending;
};

struct fragment_exprs VEC_OF(const struct expr *);

struct fragment {
    enum fragment_kind kind;
    struct entry_layout layout;
    size_t column_count;
    struct type *types; /* of the columns: TYPE_NULL for those that the layout does not fill */
    struct fragment_exprs conditions;
    struct fragment_exprs definitions;
    VEC(struct fragment_key) keys;
    VEC(struct aggregate) aggregates;
    VEC(uint32_t) outputs;
    bool keeps_keys; /* a result has its row's key, rather than an empty one */
    uint64_t limit;  /* the most results that are wanted, or 0 for all */
    /* If not 0: of the keys that start with the same so many datums, only the first that passes matters. */
    uint32_t distinct_parts;
};

static inline const struct type *fragment_slot_type(const struct fragment *fragment, uint32_t slot)
{
    return slot < fragment->column_count ? &fragment->types[slot]
                                         : &fragment->definitions.items[slot - fragment->column_count]->type;
}

static inline bool record_is_result(struct slice value)
{
    return value.len > 0 && value.data[0] == FRAGMENT_RESULT_MARK;
}

/* A sum of doubles would round differently with each cut of the pages, and a list shrinks nothing. */
bool fragment_takes_aggregate(const struct aggregate *aggregate);
/* Whether its work on a row is small whatever the values are, so that an event loop can afford it. */
bool fragment_is_light(const struct fragment *fragment);

/* With the settings and the parameters of `eval`, in its arena. The result has no data if the fragment is too large,
 * or if some constant of it warns or fails, which would have every row handed back. */
struct slice fragment_pack(const struct fragment *fragment, struct eval *eval);
/* Trusts nothing in the bytes, and fails with ERR_BAD_REQUEST if they are malformed; with any other code, they only
 * ask for what this node cannot do. `eval` and `*zone` are as for eval_unpack(). */
MUST_CHECK int fragment_unpack(struct slice bytes, struct eval *eval, struct time_zone **zone,
                               struct fragment *fragment, struct error *err);
