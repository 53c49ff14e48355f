/* The part of the writer that inserts: it gives out ids, and decides what becomes of a duplicate. */
#include "sqlnode/table/ids.h"
#include "sqlnode/table/keys.h"
#include "sqlnode/table/writer_state.h"

/* One column of generated ids, within a batch. */
struct id_column {
    struct id_source source;
    bool *is_generated; /* by row */
    VEC(struct value *) generated_rows;
};

struct batch {
    struct table_writer *writer;
    struct value *const *rows;
    size_t count;
    struct row_change *changes;
    struct error **refusals; /* by row: why it could not be prepared, or NULL */
    struct id_column ids[2]; /* the user's column first */
    size_t id_count;
};

static bool asks_for_id(const struct context *context, const struct id_source *source, struct value value)
{
    if (value_is_null(value))
        return true;
    bool keeps_zero = !source->is_row_id && (context->eval.sql_mode & MODE_NO_AUTO_VALUE_ON_ZERO);
    return !keeps_zero && (value.kind == VALUE_DOUBLE ? value.d == 0 : value.u == 0);
}

static int add_id_column(struct batch *batch, struct id_source source, struct error *err)
{
    struct context *context = batch->writer->context;
    struct arena *arena = &batch->writer->scratch;
    struct id_column *column = &batch->ids[batch->id_count++];
    *column = (struct id_column){source, ARENA_ARRAY(arena, bool, batch->count)};
    for (size_t i = 0; i < batch->count; i++) {
        column->is_generated[i] = asks_for_id(context, &source, batch->rows[i][source.column]);
        if (column->is_generated[i])
            VEC_PUSH(arena, &column->generated_rows, batch->rows[i]);
    }
    if (column->generated_rows.len < batch->count && !source.is_row_id &&
        source.table->auto_id.kind == AUTO_ID_RANDOM &&
        !context_number(context, VAR_ALLOW_AUTO_RANDOM_EXPLICIT_INSERT) && !context->holds_write_lock)
        return error_set(err, ERR_INVALID_AUTO_RANDOM,
                         "Invalid auto random: Explicit insertion on auto_random column is disabled. Try to set "
                         "@@allow_auto_random_explicit_insert = true.");
    return 0;
}

/* As in MySQL, an explicit value moves the ids of the rows after it. */
static int draw_ids(struct batch *batch, const struct id_column *column, struct error *err)
{
    struct context *context = batch->writer->context;
    for (size_t start = 0, end = 1; start < batch->count; start = end++) {
        while (end < batch->count && column->is_generated[end] == column->is_generated[start])
            end++;
        int result = column->is_generated[start]
                         ? ids_generate(context, &column->source, batch->rows + start, end - start, err)
                         : ids_rebase(context, &column->source, batch->rows + start, end - start, err);
        if (result < 0)
            return -1;
    }
    return 0;
}

/* A refusal waits for its row's turn, so that errors and warnings come in the order of the rows. */
static void prepare_rows(struct batch *batch)
{
    struct table_writer *writer = batch->writer;
    for (size_t i = 0; i < batch->count; i++) {
        struct error refusal;
        batch->changes[i] = (struct row_change){.new_row = batch->rows[i]};
        batch->refusals[i] = NULL;
        if (change_prepare(writer, &batch->changes[i], &refusal) < 0) {
            batch->refusals[i] = ARENA_NEW(&writer->scratch, struct error);
            *batch->refusals[i] = refusal;
        }
    }
}

/* Where an index makes the ids unique, the locks just taken tell whether any is in use. */
static int has_conflict_on(struct batch *batch, const struct id_column *column, const struct index *index,
                           bool *has_conflict, struct error *err)
{
    *has_conflict = false;
    for (size_t i = 0; i < batch->count && !*has_conflict; i++) {
        const struct row_change *change = &batch->changes[i];
        if (!column->is_generated[i] || batch->refusals[i] != NULL)
            continue;
        struct slice taken = SLICE_LITERAL("");
        for (size_t position = 0; taken.data != NULL && !*has_conflict; position++) {
            if (change_find_conflict(batch->writer, change, &position, &taken, err) < 0)
                return -1;
            *has_conflict = taken.data != NULL && change->new_entries[position].index == index;
        }
    }
    return 0;
}

static int ids_were_taken(struct batch *batch, const struct id_column *column, bool *were_taken, struct error *err)
{
    const struct index *unique = ids_unique_index(&column->source);
    *were_taken = false;
    if (column->generated_rows.len == 0 || (unique != NULL && writer_defers_checks(batch->writer)))
        return 0;
    if (unique != NULL && has_conflict_on(batch, column, unique, were_taken, err) < 0)
        return -1;
    if (unique != NULL && !*were_taken)
        return 0;
    bool were_seen;
    if (ids_skip_taken(batch->writer->context, &column->source, column->generated_rows.items,
                       column->generated_rows.len, &were_seen, err) < 0)
        return -1;
    *were_taken |= were_seen;
    return 0;
}

/* Another sqlnode may have stored explicit values within this one's range of ids. The whole block is then drawn again,
 * since drivers work out a statement's ids from the first. */
static int prepare_with_free_ids(struct batch *batch, struct error *err)
{
    bool needs_ids[] = {batch->id_count > 0, batch->id_count > 1};
    do {
        for (size_t i = 0; i < batch->id_count; i++) {
            if (needs_ids[i] && draw_ids(batch, &batch->ids[i], err) < 0)
                return -1;
        }
        prepare_rows(batch);
        if (changes_lock(batch->writer, batch->changes, batch->count, err) < 0)
            return -1;
        for (size_t i = 0; i < batch->id_count; i++) {
            if (ids_were_taken(batch, &batch->ids[i], &needs_ids[i], err) < 0)
                return -1;
        }
    } while (needs_ids[0] || needs_ids[1]);
    return 0;
}

/* The OK packet has the first generated id, or else the id of the last row, unless LAST_INSERT_ID(x) has set one. */
static void report_id(struct table_writer *writer, const struct value *row, bool is_generated)
{
    struct outcome *outcome = &writer->context->outcome;
    if (writer->table->auto_id.kind == AUTO_ID_NONE || outcome->first_generated_id != 0)
        return;
    uint64_t id = id_of_value(row[writer->table->auto_id.column]);
    if (is_generated)
        outcome->first_generated_id = id;
    if (is_generated || outcome->insert_id == writer->reported_id)
        outcome->insert_id = writer->reported_id = id;
}

/* Finds and locks the first row that has one of the change's public unique keys. `*row` is NULL if there is none. */
static int lock_row_in_the_way(struct table_writer *writer, const struct row_change *change, const struct index **index,
                               struct value **row, struct error *err)
{
    size_t position = 0;
    struct slice taken;
    *row = NULL;
    if (change_find_conflict(writer, change, &position, &taken, err) < 0)
        return -1;
    if (taken.data == NULL || change->new_entries[position].state != STATE_PUBLIC)
        return 0;
    struct slice key = change->new_entries[position].key;
    *index = change->new_entries[position].index;
    if (!(*index)->is_clustered &&
        index_entry_row_key(writer->table, *index, key, taken, &writer->scratch, &key, err) < 0)
        return -1;
    if (writer_lock_row(writer, key, row, err) < 0)
        return -1;
    if (*row == NULL)
        return error_set(err, ERR_DATA_INCONSISTENT, "Index '%s' of table '%s' has an entry without a row",
                         (*index)->name, writer->table->name);
    return 0;
}

static int update_instead(struct table_writer *writer, const struct value *proposed, const struct value *existing,
                          struct error *err)
{
    const struct writer_options *options = writer->options;
    struct row_change update = {existing, writer_copy_row(writer, existing, &writer->scratch)};
    if (options->update_duplicate(options->owner, proposed, update.new_row, err) < 0 ||
        writer_end_row(writer, update.new_row, &writer->scratch, err) < 0)
        return -1;
    if (rows_identical(writer->table, existing, update.new_row)) {
        writer->counts.unchanged++;
        return 0;
    }
    if (change_run(writer, &update, err) < 0)
        return -1;
    report_id(writer, update.new_row, false);
    return 0;
}

/* MySQL replaces in place after a duplicate in the last unique key, and then counts an identical row only once. */
static bool replaces_in_place(const struct table_writer *writer, const struct index *index)
{
    const struct table *table = writer->table;
    for (size_t i = table->index_count; i-- > 0;) {
        if (table->indexes[i].is_unique && table->indexes[i].state == STATE_PUBLIC)
            return &table->indexes[i] == index && writer->bound->children.len == 0;
    }
    return false;
}

static int insert_row(struct table_writer *writer, const struct row_change *change, bool is_id_generated,
                      struct error *err)
{
    while (writer->options->on_duplicate != DUPLICATE_FAIL) {
        const struct index *index = NULL;
        struct value *existing;
        if (lock_row_in_the_way(writer, change, &index, &existing, err) < 0)
            return -1;
        if (existing == NULL)
            break;
        if (writer->options->on_duplicate == DUPLICATE_UPDATE)
            return update_instead(writer, change->new_row, existing, err);
        if (change_run(writer, &(struct row_change){.old_row = existing}, err) < 0)
            return -1;
        if (replaces_in_place(writer, index) && rows_identical(writer->table, existing, change->new_row))
            writer->counts.deleted--;
    }
    if (change_apply(writer, change, err) < 0)
        return -1;
    report_id(writer, change->new_row, is_id_generated);
    return 0;
}

int writer_insert(struct table_writer *writer, struct value *const *rows, size_t count, struct error *err)
{
    const struct table *table = writer->table;
    if (txn_make_room(writer->context->txn, err) < 0)
        return -1;
    arena_reset(&writer->scratch);
    struct batch batch = {
        .writer = writer,
        .rows = rows,
        .count = count,
        .changes = ARENA_ARRAY(&writer->scratch, struct row_change, count),
        .refusals = ARENA_ARRAY(&writer->scratch, struct error *, count),
    };
    bool has_auto_id = table->auto_id.kind != AUTO_ID_NONE;
    if ((has_auto_id && add_id_column(&batch, auto_id_source(table), err) < 0) ||
        (table->has_row_id && add_id_column(&batch, row_id_source(table), err) < 0) ||
        prepare_with_free_ids(&batch, err) < 0)
        return -1;

    uint64_t last_row_number = writer->row_number;
    for (size_t i = 0; i < count; i++) {
        struct txn_savepoint savepoint = txn_savepoint(writer->context->txn);
        writer->row_number = last_row_number - count + i; /* for the messages of ON DUPLICATE KEY UPDATE */
        if (batch.refusals[i] != NULL)
            *err = *batch.refusals[i];
        else if (insert_row(writer, &batch.changes[i], has_auto_id && batch.ids[0].is_generated[i], err) == 0)
            continue;
        if (writer_skip_row(writer, savepoint, err) < 0)
            return -1;
    }
    writer->row_number = last_row_number;
    return 0;
}
