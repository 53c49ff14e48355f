/* INSERT and REPLACE. */
#include <inttypes.h>

#include "sqlnode/exec/spool.h"
#include "sqlnode/exec/write.h"
#include "sqlnode/plan/statistics.h"

#define BATCH_BYTES_MAX (4 * MIB)

struct inserter {
    struct run *run;
    const struct insertion *insertion;
    struct table_writer *writer;
    struct arena *arena; /* of the batch */
    VEC(struct value *) rows;
    uint64_t record_count;
};

static int assign_value(struct run *run, struct table_writer *writer, struct value *row, size_t column,
                        const struct expr *expr, struct arena *arena, struct error *err)
{
    struct value value;
    run->eval->arena = arena;
    if (expr == NULL)
        return writer_assign_default(writer, row, column, arena, err);
    if (run_evaluate(run, expr, arena, &value, err) < 0)
        return -1;
    return writer_assign(writer, row, column, value, &expr->type, arena, err);
}

int assign_columns(struct run *run, struct table_writer *writer, const struct source *source,
                   const struct assignments *assignments, struct value *row, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < assignments->len; i++) {
        size_t column = assignments->items[i].column;
        if (assign_value(run, writer, row, column, assignments->items[i].value, arena, err) < 0)
            return -1;
        run->slots[source->first_slot + column] = row[column];
    }
    return 0;
}

static int update_duplicate(void *owner, const struct value *proposed, struct value *updated, struct error *err)
{
    struct inserter *inserter = owner;
    const struct insertion *insertion = inserter->insertion;
    size_t row_bytes = insertion->source->table->column_count * sizeof(struct value);
    memcpy(&inserter->run->slots[insertion->proposed_slot], proposed, row_bytes);
    memcpy(&inserter->run->slots[insertion->source->first_slot], updated, row_bytes);
    struct arena *writers_arena = inserter->run->eval->arena;
    int status = assign_columns(inserter->run, inserter->writer, insertion->source, &insertion->updates, updated,
                                inserter->arena, err);
    inserter->run->eval->arena = writers_arena;
    return status;
}

static int end_row(struct inserter *inserter, struct value *row, struct error *err)
{
    inserter->run->eval->arena = inserter->arena;
    VEC_PUSH(inserter->arena, &inserter->rows, row);
    inserter->record_count++;
    return writer_end_row(inserter->writer, row, inserter->arena, err);
}

static int write_batch(struct inserter *inserter, struct error *err)
{
    inserter->run->eval->arena = inserter->arena;
    return inserter->rows.len > 0 ? writer_insert(inserter->writer, inserter->rows.items, inserter->rows.len, err) : 0;
}

/* A value may read a column of its own row, which has its default until it is assigned. */
static void show_defaults(struct inserter *inserter)
{
    const struct source *source = inserter->insertion->source;
    for (size_t i = 0; i < source->table->column_count; i++) {
        const struct column *column = &source->table->columns[i];
        struct value *value = &inserter->run->slots[source->first_slot + i];
        if (column->default_kind == DEFAULT_CONSTANT)
            *value = column->default_value;
        else if (column->default_kind == DEFAULT_NOW)
            *value = eval_now(inserter->run->eval, &column->type);
        else
            *value = column->type.is_nullable ? VALUE_OF_NULL : value_zero(&column->type);
    }
}

/* All rows are one batch, so that their generated ids are consecutive, unless a subquery must see the rows before. */
static int insert_values(struct inserter *inserter, struct error *err)
{
    const struct insertion *insertion = inserter->insertion;
    const struct expr *const *values = insertion->values;
    struct run *run = inserter->run;
    for (size_t i = 0; i < insertion->row_count; i++) {
        struct value *row = writer_new_row(inserter->writer, inserter->arena);
        if (insertion->values_read_row)
            show_defaults(inserter);
        for (size_t j = 0; j < insertion->columns.len; j++) {
            size_t column = insertion->columns.items[j];
            if (assign_value(run, inserter->writer, row, column, *values++, inserter->arena, err) < 0)
                return -1;
            run->slots[insertion->source->first_slot + column] = row[column];
        }
        if (end_row(inserter, row, err) < 0 || run_tick(run, err) < 0)
            return -1;
        if (insertion->reads_own_table) {
            if (write_batch(inserter, err) < 0)
                return -1;
            inserter->rows.len = 0;
        }
    }
    return write_batch(inserter, err);
}

static int insert_selected_row(struct inserter *inserter, struct error *err)
{
    const struct insertion *insertion = inserter->insertion;
    struct run *run = inserter->run;
    struct value *row = writer_new_row(inserter->writer, inserter->arena);
    run->eval->arena = inserter->arena;
    for (size_t i = 0; i < insertion->columns.len; i++) {
        const struct field *field = run->plan->query.fields.items[i];
        if (writer_assign(inserter->writer, row, insertion->columns.items[i], run->slots[field->slot], &field->type,
                          inserter->arena, err) < 0)
            return -1;
    }
    if (end_row(inserter, row, err) < 0)
        return -1;
    /* Updates that read the query's columns need its row to be the current one. */
    if (inserter->rows.len < WRITER_BATCH_ROWS && inserter->arena->reserved_bytes < BATCH_BYTES_MAX &&
        insertion->query_inputs.len == 0)
        return 0;
    int status = write_batch(inserter, err);
    arena_reset(inserter->arena);
    inserter->rows.items = NULL;
    inserter->rows.len = inserter->rows.capacity = 0;
    return status;
}

/* A query that reads the table is finished before the first row is written. */
static int insert_selected(struct inserter *inserter, struct op *rows, struct error *err)
{
    struct run *run = inserter->run;
    bool is_spooled = inserter->insertion->reads_own_table;
    struct slots slots = inserter->insertion->query_inputs;
    slots.capacity = slots.len;
    for (size_t i = 0; i < run->plan->query.fields.len; i++)
        VEC_PUSH(&run->context->arena, &slots, run->plan->query.fields.items[i]->slot);
    struct spool spool = {.run = run};
    struct spool_reader reader = {0};
    int status = is_spooled ? spool_add_all(&spool, rows, &slots, err) : operator_open(rows, ALL_ROWS, err);
    spool_reader_start(&reader, &spool, 0, spool_size(&spool));
    while (status >= 0 && (status = is_spooled ? spool_read_slots(&reader, &slots, err) : operator_next(rows, err)) > 0)
        status = insert_selected_row(inserter, err);
    spool_reader_fini(&reader);
    spool_fini(&spool);
    return status < 0 ? -1 : write_batch(inserter, err);
}

static void report(const struct inserter *inserter, bool has_query)
{
    struct context *context = inserter->run->context;
    const struct write_counts *counts = writer_counts(inserter->writer);
    uint64_t found_unchanged = context->counts_found_rows ? counts->unchanged : 0;
    context->outcome.affected_rows = counts->inserted + counts->deleted + 2 * counts->updated + found_unchanged;
    statistics_count_changes(context, inserter->insertion->source->table, counts->inserted + counts->updated);
    if (!has_query && inserter->record_count == 1)
        return;
    uint64_t duplicates = inserter->run->plan->ignores_errors
                              ? inserter->record_count - counts->inserted - counts->updated
                              : counts->deleted + counts->updated + found_unchanged;
    context->outcome.info =
        arena_printf(&context->arena, "Records: %" PRIu64 "  Duplicates: %" PRIu64 "  Warnings: %" PRIu64,
                     inserter->record_count, duplicates, context->eval.warnings.count);
}

int run_insert(struct run *run, struct op *rows, struct error *err)
{
    const struct insertion *insertion = &run->plan->insertion;
    struct arena batch = {0};
    struct inserter inserter = {run, insertion, .arena = rows != NULL ? &batch : &run->context->arena};
    struct writer_options options = {.ignores_errors = run->plan->ignores_errors,
                                     .is_single_row = insertion->row_count == 1,
                                     .refuses_null_updates = insertion->row_count <= 1,
                                     .allowed_partitions = insertion->source->selected_partitions,
                                     .on_duplicate = insertion->on_duplicate,
                                     .update_duplicate = update_duplicate,
                                     .owner = &inserter};
    inserter.writer = writer_new(run->context, insertion->source->bound, &options);
    int status = rows != NULL ? insert_selected(&inserter, rows, err) : insert_values(&inserter, err);
    if (status == 0)
        report(&inserter, rows != NULL);
    writer_free(inserter.writer);
    arena_fini(&batch);
    return status;
}
