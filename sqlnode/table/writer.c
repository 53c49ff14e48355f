#include "common/base/mem.h"
#include "sqlnode/table/foreign_key.h"

struct table_writer *writer_new(struct context *context, const struct bound_table *table,
                                const struct writer_options *options)
{
    struct table_writer *writer = mem_alloc(sizeof(*writer) + table->table->column_count);
    *writer = (struct table_writer){
        .context = context,
        .table = table->table,
        .bound = table,
        .options = options,
        .maker = {context, table},
    };
    return writer;
}

void writer_free(struct table_writer *writer)
{
    if (writer == NULL)
        return;
    references_free(writer->references);
    entry_maker_fini(&writer->maker);
    arena_fini(&writer->scratch);
    free(writer);
}

const struct write_counts *writer_counts(const struct table_writer *writer)
{
    return &writer->counts;
}

int writer_skip_row(struct table_writer *writer, struct txn_savepoint savepoint, struct error *err)
{
    static const enum error_code ignorable[] = {
        ERR_DUP_ENTRY,      ERR_ROW_IS_REFERENCED,      ERR_NO_REFERENCED_ROW,
        ERR_CHECK_VIOLATED, ERR_NO_PARTITION_FOR_VALUE, ERR_ROW_OUTSIDE_PARTITIONS,
    };
    for (size_t i = 0; writer->options->ignores_errors && i < ARRAY_LEN(ignorable); i++) {
        if (err->code != ignorable[i])
            continue;
        txn_rollback_to(writer->context->txn, savepoint);
        warnings_add(&writer->context->eval.warnings, LEVEL_WARNING, err->code, "%s", err->message);
        writer->counts.skipped++;
        return 0;
    }
    return -1;
}

/* Since the caller read the row, a cascade may have changed or deleted it. An update then keeps what both did. */
static int apply_to_current_row(struct table_writer *writer, const struct row_change *change, struct error *err)
{
    const struct table *table = writer->table;
    if (table->foreign_key_count == 0)
        return change_apply(writer, change, err);
    struct value *current;
    if (writer_lock_row(writer, change->old_entries[0].key, &current, err) < 0)
        return -1;
    if (current == NULL)
        return 0;
    if (rows_identical(table, current, change->old_row))
        return change_apply(writer, change, err);
    for (size_t i = 0; change->new_row != NULL && i < table->public_column_count; i++) {
        if (value_identical(change->new_row[i], change->old_row[i]))
            change->new_row[i] = current[i];
    }
    return change_run(writer, &(struct row_change){current, change->new_row}, err);
}

static bool changes_nothing(const struct table *table, const struct value *old_row, const struct value *new_row)
{
    size_t last = table->column_count - 1;
    return rows_identical(table, old_row, new_row) && value_identical(old_row[last], new_row[last]);
}

static int change_rows(struct table_writer *writer, const struct value *const *old_rows, struct value *const *new_rows,
                       size_t count, struct error *err)
{
    struct txn *txn = writer->context->txn;
    arena_reset(&writer->scratch);
    struct row_change *changes = ARENA_ARRAY(&writer->scratch, struct row_change, count);
    size_t change_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct row_change change = {.old_row = old_rows[i], .new_row = new_rows != NULL ? new_rows[i] : NULL};
        if (new_rows != NULL && changes_nothing(writer->table, old_rows[i], new_rows[i]))
            writer->counts.unchanged++;
        else if (change_prepare(writer, &change, err) == 0)
            changes[change_count++] = change;
        else if (writer_skip_row(writer, txn_savepoint(txn), err) < 0)
            return -1;
    }
    if (changes_lock(writer, changes, change_count, err) < 0)
        return -1;
    for (size_t i = 0; i < change_count; i++) {
        struct txn_savepoint savepoint = txn_savepoint(txn);
        if (apply_to_current_row(writer, &changes[i], err) < 0 && writer_skip_row(writer, savepoint, err) < 0)
            return -1;
    }
    return txn_make_room(txn, err);
}

int writer_update(struct table_writer *writer, const struct value *const *old_rows, struct value *const *new_rows,
                  size_t count, struct error *err)
{
    return change_rows(writer, old_rows, new_rows, count, err);
}

int writer_delete(struct table_writer *writer, const struct value *const *old_rows, size_t count, struct error *err)
{
    return change_rows(writer, old_rows, NULL, count, err);
}
