/* UPDATE and DELETE. A statement must not meet its own changes, so they wait until all rows have been read, unless
 * nothing that is still to be read could show them. Those of one table wait in a spool. */
#include <inttypes.h>

#include "common/codec/pack.h"
#include "sqlnode/exec/spool.h"
#include "sqlnode/exec/value_table.h"
#include "sqlnode/exec/write.h"
#include "sqlnode/plan/statistics.h"

#define BATCH_BYTES_MAX (4 * MIB)

/* The changes to one table, under however many names the statement has for it. */
struct table_changes {
    struct writer_options options;
    struct table_writer *writer;
    struct value *input_values; /* see O1 */
    VEC(const struct value *) old_rows;
    VEC(struct value *) new_rows;
    struct value_table found; /* in a join, which may give a row many times: by its key */
};

struct found_row {
    size_t position;
    uint64_t targets; /* a bit for each that has changed it */
};

struct changer {
    struct run *run;
    const struct write_targets *targets;
    struct table_changes *tables; /* a table's is at the position of its first target */
    bool is_join;
    struct arena arena;
    size_t charged_bytes;
    struct spool spool; /* an old row and a new one, or for a DELETE the old one alone */
};

static struct table_changes *changes_of(const struct changer *changer, size_t target)
{
    size_t first = 0;
    while (changer->targets->items[first].source->table != changer->targets->items[target].source->table)
        first++;
    return &changer->tables[first];
}

static bool assigns_unique_key(const struct write_target *target)
{
    const struct table *table = target->source->table;
    for (size_t i = 0; i <= table->index_count; i++) {
        const struct index *index = i < table->index_count ? &table->indexes[i] : table->handle;
        for (size_t part = 0;
             (index->is_unique || index->is_clustered || index->shard_bits > 0) && part < index->part_count; part++) {
            const struct column *column = &table->columns[index->parts[part].column];
            bool is_assigned = column->generation_expression != NULL || column->is_now_on_update;
            for (size_t j = 0; j < target->assignments.len; j++)
                is_assigned |= target->assignments.items[j].column == index->parts[part].column;
            if (is_assigned)
                return true;
        }
    }
    return false;
}

/* One scan never sees later writes, but fetches by key and the scans of further partitions and shards do. */
static bool may_write_while_reading(const struct changer *changer)
{
    const struct write_target *target = &changer->targets->items[0];
    const struct sources *sources = &changer->run->plan->sources;
    const struct table *table = target->source->table;
    size_t use_count = 0;
    for (size_t i = 0; i < sources->len; i++)
        use_count += sources->items[i]->table == table;
    if (changer->is_join || use_count > 1 || changer->run->plan->merges_indexes ||
        target->source->bound->children.len > 0)
        return false;
    return target->assignments.len == 0 ||
           (sources->len == 1 && table->partitioning.partition_count == 1 && !assigns_unique_key(target));
}

static int add_change(struct changer *changer, size_t position, struct error *err)
{
    struct run *run = changer->run;
    const struct write_target *target = &changer->targets->items[position];
    struct table_changes *changes = changes_of(changer, position);
    size_t column_count = target->source->table->column_count;
    struct value *slots = &run->slots[target->source->first_slot], *key = &slots[column_count];
    if (value_is_null(*key))
        return 0;
    bool is_new = true;
    struct found_row only = {0}, *found = changer->is_join ? value_table_put(&changes->found, key, &is_new) : &only;
    if ((found->targets >> position & 1) != 0)
        return 0;
    found->targets |= UINT64_C(1) << position;

    size_t row_bytes = column_count * sizeof(*slots);
    memcpy(changes->input_values, slots, row_bytes);
    if (is_new) {
        struct value *old_row = memcpy(arena_alloc(&changer->arena, row_bytes), slots, row_bytes);
        values_keep(old_row, column_count, &changer->arena);
        found->position = changes->old_rows.len;
        VEC_PUSH(&changer->arena, &changes->old_rows, old_row);
        VEC_PUSH(&changer->arena, &changes->new_rows, old_row);
    }
    if (run->plan->kind == STATEMENT_DELETE)
        return 0;
    struct value *row = writer_copy_row(changes->writer, changes->new_rows.items[found->position], &changer->arena);
    changes->new_rows.items[found->position] = row;
    if (assign_columns(run, changes->writer, target->source, &target->assignments, row, &changer->arena, err) < 0)
        return -1;
    memcpy(slots, changes->input_values, row_bytes);
    return writer_end_row(changes->writer, row, &changer->arena, err);
}

static void forget_rows(struct changer *changer)
{
    for (size_t i = 0; i < changer->targets->len; i++) {
        memset(&changer->tables[i].old_rows, 0, sizeof(changer->tables[i].old_rows));
        memset(&changer->tables[i].new_rows, 0, sizeof(changer->tables[i].new_rows));
    }
    arena_reset(&changer->arena);
}

static int write_changes(struct changer *changer, struct error *err)
{
    for (size_t i = 0; i < changer->targets->len; i++) {
        struct table_changes *changes = &changer->tables[i];
        for (size_t first = 0; first < changes->old_rows.len; first += WRITER_BATCH_ROWS) {
            size_t count = MIN(changes->old_rows.len - first, WRITER_BATCH_ROWS);
            const struct value *const *old_rows = &changes->old_rows.items[first];
            changer->run->eval->arena = &changer->arena;
            if ((changer->run->plan->kind == STATEMENT_DELETE
                     ? writer_delete(changes->writer, old_rows, count, err)
                     : writer_update(changes->writer, old_rows, &changes->new_rows.items[first], count, err)) < 0)
                return -1;
            if (first > 0 && run_pause(changer->run, err) < 0)
                return -1;
        }
    }
    forget_rows(changer);
    return 0;
}

static int spool_changes(struct changer *changer, struct error *err)
{
    struct table_changes *changes = &changer->tables[0];
    struct buf *record = &changer->spool.record;
    size_t column_count = changer->targets->items[0].source->table->column_count;
    for (size_t i = 0; i < changes->old_rows.len; i++) {
        record->len = 0;
        for (size_t j = 0; j < column_count; j++)
            pack_value(record, changes->old_rows.items[i][j]);
        for (size_t j = 0; changer->run->plan->kind != STATEMENT_DELETE && j < column_count; j++)
            pack_value(record, changes->new_rows.items[i][j]);
        if (spool_add(&changer->spool, buf_slice(record), err) < 0)
            return -1;
    }
    forget_rows(changer);
    return 0;
}

static int unspool_change(struct changer *changer, struct slice record, struct error *err)
{
    struct table_changes *changes = &changer->tables[0];
    size_t column_count = changer->targets->items[0].source->table->column_count;
    size_t count = changer->run->plan->kind == STATEMENT_DELETE ? column_count : 2 * column_count;
    struct value *values = ARENA_ARRAY(&changer->arena, struct value, count);
    struct reader packed = reader_of(record);
    for (size_t i = 0; i < count; i++)
        values[i] = unpack_value(&packed);
    if (packed.failed)
        return fail_damaged_spool(err);
    values_keep(values, count, &changer->arena);
    VEC_PUSH(&changer->arena, &changes->old_rows, values);
    VEC_PUSH(&changer->arena, &changes->new_rows, values + count - column_count);
    return 0;
}

static bool is_short_of_memory(const struct changer *changer)
{
    return changer->arena.reserved_bytes > MIN(BATCH_BYTES_MAX, changer->run->memory_quota / 4);
}

static int write_spooled_changes(struct changer *changer, struct error *err)
{
    struct spool_reader reader = {0};
    struct slice record;
    int status = spool_changes(changer, err);
    spool_reader_start(&reader, &changer->spool, 0, spool_size(&changer->spool));
    while (status >= 0 && (status = spool_read(&reader, &record, err)) > 0) {
        status = unspool_change(changer, record, err);
        if (status == 0 && is_short_of_memory(changer))
            status = write_changes(changer, err);
    }
    spool_reader_fini(&reader);
    return status < 0 ? -1 : write_changes(changer, err);
}

static int change_rows(struct changer *changer, struct op *rows, struct error *err)
{
    bool is_streamed = may_write_while_reading(changer);
    int status = operator_open(rows, ALL_ROWS, err);
    while (status >= 0 && (status = operator_next(rows, err)) > 0) {
        size_t bytes = changer->arena.reserved_bytes;
        for (size_t i = 0; i < changer->targets->len; i++) {
            if (add_change(changer, i, err) < 0)
                return -1;
            bytes += value_table_bytes(&changer->tables[i].found);
        }
        if (is_streamed && (changer->tables[0].old_rows.len == WRITER_BATCH_ROWS || is_short_of_memory(changer)))
            status = write_changes(changer, err);
        else if (!changer->is_join && is_short_of_memory(changer))
            status = spool_changes(changer, err);
        else
            status = run_hold(changer->run, &changer->charged_bytes, bytes, err);
    }
    if (status < 0)
        return -1;
    return spool_size(&changer->spool) > 0 ? write_spooled_changes(changer, err) : write_changes(changer, err);
}

static void report(struct context *context, enum statement_kind kind, const struct write_counts *counts)
{
    if (kind == STATEMENT_DELETE) {
        context->outcome.affected_rows = counts->deleted;
        return;
    }
    uint64_t matched = counts->updated + counts->unchanged + counts->skipped;
    context->outcome.affected_rows = context->counts_found_rows ? matched : counts->updated;
    context->outcome.info =
        arena_printf(&context->arena, "Rows matched: %" PRIu64 "  Changed: %" PRIu64 "  Warnings: %" PRIu64, matched,
                     counts->updated, context->eval.warnings.count);
}

int run_change(struct run *run, struct op *rows, struct error *err)
{
    const struct write_targets *targets = &run->plan->targets;
    struct changer changer = {run, targets, RUN_ARRAY(run, struct table_changes, targets->len), run->plan->changes_join,
                              .spool = {run, .is_spilling = true}};
    for (size_t i = 0; i < targets->len; i++) {
        struct table_changes *changes = &changer.tables[i];
        const struct source *source = targets->items[i].source;
        changes->options =
            (struct writer_options){run->plan->ignores_errors, .allowed_partitions = source->selected_partitions};
        changes->writer = writer_new(run->context, source->bound, &changes->options);
        changes->input_values = RUN_ARRAY(run, struct value, source->table->column_count);
        changes->found = (struct value_table){.key_count = 1, .payload_bytes = sizeof(struct found_row)};
    }
    int status = change_rows(&changer, rows, err);
    struct write_counts total = {0};
    for (size_t i = 0; i < targets->len; i++) {
        const struct write_counts *counts = writer_counts(changer.tables[i].writer);
        statistics_count_changes(run->context, targets->items[i].source->table, counts->deleted + counts->updated);
        total.deleted += counts->deleted;
        total.updated += counts->updated;
        total.unchanged += counts->unchanged;
        total.skipped += counts->skipped;
        writer_free(changer.tables[i].writer);
        value_table_fini(&changer.tables[i].found);
    }
    if (status == 0)
        report(run->context, run->plan->kind, &total);
    spool_fini(&changer.spool);
    arena_fini(&changer.arena);
    return status;
}
