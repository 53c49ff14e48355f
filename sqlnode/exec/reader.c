/* Reads a table through one index, and tests its conditions. Where the index does not cover the query, the rows of a
 * batch of entries are fetched together, and come in the order of those entries. */
#include "sqlnode/exec/reader.h"

#include "sqlnode/exec/patch.h"
#include "sqlnode/exec/remote.h"
#include "sqlnode/exec/value_table.h"
#include "sqlnode/table/keys.h"

/* With no limit in sight, the first batch of rows is this large. Rows may be wide, so batches grow by what they see. */
#define FIRST_FETCH_ROWS 256
#define FETCH_BYTES_MAX (8 * MIB)
#define ADDED_RANGES_BYTES_MAX (8 * MIB)

struct table_reader {
    struct op op;
    struct range_set ranges;
    bool has_added_ranges;
    bool is_reversed;
    struct cursor cursor;
    struct patch *patch;
    struct entry_layout entry_layout;
    struct entry_layout row_layout; /* if it fetches rows */
    struct remote remote;

    struct arena batch;
    struct slices row_keys;
    struct slice *rows;
    size_t position;
    size_t batch_limit;
    bool has_no_more_entries;
};

static struct value *table_row(const struct op *op)
{
    return &op->run->slots[op->plan->source->first_slot];
}

int reader_add_ranges(struct op *op, struct error *err)
{
    struct table_reader *reader = (struct table_reader *)op;
    if (!reader->has_added_ranges) {
        cursor_close(&reader->cursor);
        range_set_clear(&reader->ranges);
        reader->has_added_ranges = true;
        reader->is_reversed = op->plan->access->is_reversed;
    }
    return range_set_add(&reader->ranges, op->run, op->plan, err);
}

void reader_go_forwards(struct op *op)
{
    ((struct table_reader *)op)->is_reversed = false;
}

bool reader_has_enough_ranges(const struct op *op)
{
    return ((const struct table_reader *)op)->ranges.arena.reserved_bytes > ADDED_RANGES_BYTES_MAX;
}

void reader_drop_ranges(struct op *op)
{
    ((struct table_reader *)op)->has_added_ranges = false;
}

bool reader_takes_locks(const struct op *op)
{
    return ((const struct table_reader *)op)->cursor.locks;
}

static void prepare(struct table_reader *reader)
{
    const struct plan *plan = reader->op.plan;
    const struct table *table = plan->source->table;
    struct arena *arena = &reader->op.run->context->arena;
    reader->entry_layout = index_layout(table, plan->access->index, plan->wanted, arena);
    if (plan->access->fetches_rows)
        reader->row_layout = index_layout(table, table->handle, plan->wanted, arena);
    if (plan->pushdown != NULL)
        remote_init(&reader->remote, &reader->op);
}

static int reader_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct table_reader *reader = (struct table_reader *)op;
    if (op->open_count == 1)
        prepare(reader);
    if (!reader->has_added_ranges && reader_add_ranges(op, err) < 0)
        return -1;
    reader->has_added_ranges = false;
    range_set_finish(&reader->ranges);
    reader->row_keys.len = reader->position = 0;
    reader->batch_limit = MAX(MIN(wanted, FIRST_FETCH_ROWS), 1);
    reader->has_no_more_entries = false;
    if (cursor_open(&reader->cursor, op->run, op->plan, &reader->ranges, wanted, reader->is_reversed, err) < 0 ||
        patch_new(&reader->cursor, &reader->patch, err) < 0)
        return -1;
    if (op->plan->pushdown != NULL && reader->patch == NULL && !reader->ranges.is_inexact)
        reader->cursor.fragment = &reader->remote.fragment;
    return 0;
}

static int next_entry(struct table_reader *reader, struct entry *entry, struct error *err)
{
    if (reader->patch != NULL)
        return patch_next(reader->patch, &reader->op.scratch, entry, err);
    return cursor_next(&reader->cursor, entry, err);
}

/* Returns 1 if the entry passes the conditions that need no more than it, 0 if not, or -1. */
static int test_entry(struct op *op, struct entry entry, struct error *err)
{
    const struct plan *plan = op->plan;
    if (plan->access->entry_conditions.len == 0)
        return 1;
    operator_begin_row(op);
    if (entry_decode(&((struct table_reader *)op)->entry_layout, entry.key, entry.value, &op->scratch, table_row(op),
                     err) < 0)
        return -1;
    return operator_test_each(op, &plan->access->entry_conditions, err);
}

static int fetch_batch(struct table_reader *reader, struct error *err)
{
    struct op *op = &reader->op;
    arena_reset(&reader->batch);
    reader->row_keys = (struct slices){0};
    reader->position = 0;
    while (reader->row_keys.len < reader->batch_limit && !reader->has_no_more_entries) {
        struct entry entry;
        struct slice row_key;
        int status = run_tick(op->run, err) < 0 ? -1 : next_entry(reader, &entry, err);
        reader->has_no_more_entries = status == 0;
        if (status > 0)
            status = test_entry(op, entry, err);
        if (status < 0 ||
            (status > 0 && index_entry_row_key(op->plan->source->table, op->plan->access->index, entry.key, entry.value,
                                               &reader->batch, &row_key, err) < 0))
            return -1;
        if (status > 0)
            VEC_PUSH(&reader->batch, &reader->row_keys, row_key);
    }
    size_t count = reader->row_keys.len;
    reader->rows = arena_alloc(&reader->batch, count * sizeof(*reader->rows));
    if (count > 0 &&
        cursor_fetch(&reader->cursor, reader->row_keys.items, count, &reader->batch, reader->rows, err) < 0)
        return -1;
    bool is_large = reader->batch.reserved_bytes > FETCH_BYTES_MAX;
    reader->batch_limit = is_large ? MAX(count / 2, 1) : MIN(reader->batch_limit * 2, BATCH_ROWS_MAX);
    return 0;
}

static int next_fetched_row(struct table_reader *reader, struct entry *row, struct error *err)
{
    for (;;) {
        while (reader->position < reader->row_keys.len) {
            *row = (struct entry){reader->row_keys.items[reader->position], reader->rows[reader->position]};
            reader->position++;
            if (row->value.data != NULL)
                return 1;
        }
        if (reader->has_no_more_entries)
            return 0;
        if (fetch_batch(reader, err) < 0)
            return -1;
    }
}

/* Fills the slots from a stored row. Returns 1 if it passes the conditions, 0 if not, or -1. */
static int read_stored(struct table_reader *reader, struct entry entry, struct error *err)
{
    struct op *op = &reader->op;
    const struct plan *plan = op->plan;
    const struct entry_layout *layout = plan->access->fetches_rows ? &reader->row_layout : &reader->entry_layout;
    if (entry_decode(layout, entry.key, entry.value, &op->scratch, table_row(op), err) < 0)
        return -1;
    op->run->slots[source_key_slot(plan->source)] = value_of_string(entry.key);
    if (plan->pushdown != NULL)
        op->run->slots[plan->pushdown->result_slot] = VALUE_OF_NULL;
    int status = reader->ranges.is_inexact ? operator_test_each(op, &plan->access->range_conditions, err) : 1;
    return status > 0 ? operator_test(op, err) : status;
}

static int reader_next(struct op *op, struct error *err)
{
    struct table_reader *reader = (struct table_reader *)op;
    const struct access *access = op->plan->access;
    for (;;) {
        struct entry entry;
        int status = access->fetches_rows ? next_fetched_row(reader, &entry, err) : next_entry(reader, &entry, err);
        if (status <= 0)
            return status;
        operator_begin_row(op);
        bool is_result = reader->cursor.fragment != NULL && record_is_result(entry.value);
        status = is_result ? remote_read_result(op, entry, err) : read_stored(reader, entry, err);
        if (status != 0)
            return status;
        if (run_tick(op->run, err) < 0)
            return -1;
    }
}

static void reader_close(struct op *op)
{
    struct table_reader *reader = (struct table_reader *)op;
    cursor_close(&reader->cursor);
    range_set_fini(&reader->ranges);
    arena_fini(&reader->batch);
}

const struct operator_class table_class = {sizeof(struct table_reader), reader_open, reader_next, reader_close};
