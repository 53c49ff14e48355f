/* Rows in memory: hash tables for operators, lists, and a batch that is read ahead and replayed. */
#pragma once

#include "common/types/value_table.h"
#include "sqlnode/exec/operator.h"

/* These leave the entries alone, so they suit a zeroed table. */
void value_table_for_exprs(struct value_table *table, struct run *run, const struct exprs *keys, size_t payload_bytes);
void value_table_for_slots(struct value_table *table, struct run *run, const struct slots *keys, size_t payload_bytes);

/* ---- Lists of rows, as payloads ---- */

struct stored_row {
    struct stored_row *next;
    bool is_marked; /* for its holder */
    struct value values[];
};

struct row_list {
    struct stored_row *first;
    struct stored_row *last;
};

/* Appends a row with room for `count` values. */
struct stored_row *row_list_extend(struct row_list *list, size_t count, struct arena *arena);
/* Appends a copy of the slots. */
void row_list_add(struct row_list *list, const struct run *run, const struct slots *slots, struct arena *arena);

/* ---- Batches ---- */

#define BATCH_ROWS_MAX 1024

struct row_batch {
    struct op *input;
    const struct slots *slots;
    struct arena arena;
    struct row_list rows;
    size_t count;
    size_t limit;
    struct value *input_values; /* see O1 */
    bool is_last;
};

/* The input is open. Batches start at `wanted` rows, and double. */
void row_batch_start(struct row_batch *batch, struct op *input, const struct slots *slots, uint64_t wanted);
/* Returns 1 with some rows, 0 at the end of the input, or -1. */
MUST_CHECK int row_batch_fill(struct row_batch *batch, struct error *err);
