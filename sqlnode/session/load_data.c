/* LOAD DATA LOCAL INFILE. It is one statement, so the whole file goes in or none of it does. */
#include "sqlnode/session/delimited.h"
#include "sqlnode/session/state.h"
#include "sqlnode/table/partition.h"
#include "sqlnode/table/writer.h"

#define BATCH_BYTES_MAX (4 * MIB)
/* In place of a column. */
#define TO_VARIABLE SIZE_MAX

struct target {
    size_t column;
    const char *name;
    const struct expr *value; /* of SET; NULL for DEFAULT, and for a field */
};

struct load {
    struct session *session;
    const struct ast_load_data *ast;
    const struct table *table;
    struct type field_type;
    VEC(struct target) fields;
    VEC(struct target) assignments;
    struct table_writer *writer;
    struct delimited_reader reader;
    uint64_t record_count;

    struct arena batch_arena;
    struct value *batch[WRITER_BATCH_ROWS];
    size_t batch_len;
    uint64_t batch_line; /* of its first row */
};

/* ---- Binding ---- */

static int find_target(const struct load *load, const char *name, struct target *target, struct error *err)
{
    const struct column *column = table_find_column(load->table, name);
    if (column == NULL || column_position(load->table, column) >= load->table->public_column_count)
        return error_set(err, ERR_BAD_FIELD, "Unknown column '%s' in 'field list'", name);
    *target = (struct target){column_position(load->table, column), column->name};
    return 0;
}

static int bind_fields(struct load *load, struct error *err)
{
    struct context *context = &load->session->context;
    struct arena *arena = &load->session->arena;
    struct ast_exprs targets = load->ast->targets;
    for (size_t i = 0; targets.len == 0 && i < load->table->public_column_count; i++) {
        if (load->table->columns[i].visibility == COLUMN_VISIBLE)
            VEC_PUSH(arena, &load->fields, (struct target){i, load->table->columns[i].name});
    }
    for (size_t i = 0; i < targets.len; i++) {
        struct target target = {TO_VARIABLE, targets.items[i]->variable.name};
        /* A variable gets its type now, since the expressions of SET are bound with it. */
        int status = targets.items[i]->kind == AST_COLUMN
                         ? find_target(load, targets.items[i]->column.name, &target, err)
                         : user_variable_write(context, target.name, VALUE_OF_NULL, &load->field_type, err);
        if (status < 0)
            return -1;
        VEC_PUSH(arena, &load->fields, target);
    }
    return 0;
}

static int bind_assignments(struct load *load, struct error *err)
{
    struct arena *arena = &load->session->arena;
    for (size_t i = 0; i < load->ast->assignments.len; i++) {
        const struct ast_assignment *assignment = &load->ast->assignments.items[i];
        bool is_default = assignment->value->kind == AST_DEFAULT && assignment->value->args.len == 0;
        struct target target;
        if (find_target(load, assignment->column.name, &target, err) < 0 ||
            (!is_default && statement_bind_row_expr(&load->session->context, load->table, assignment->value,
                                                    "field list", arena, &target.value, err) < 0))
            return -1;
        VEC_PUSH(arena, &load->assignments, target);
    }
    return 0;
}

static int bind_charset(struct load *load, struct error *err)
{
    const struct collation *collation = context_collation(&load->session->context, VAR_COLLATION_DATABASE);
    if (load->ast->charset != NULL) {
        const struct charset *charset = charset_by_name(load->ast->charset);
        if (charset == NULL)
            return error_set(err, ERR_UNKNOWN_CHARACTER_SET, "Unknown character set: '%.64s'", load->ast->charset);
        collation = charset->default_collation;
    }
    load->field_type = type_text(LONG_TEXT_BYTES, collation);
    return 0;
}

static int bind_writer(struct load *load, struct error *err)
{
    struct context *context = &load->session->context;
    struct arena *arena = &load->session->arena;
    struct writer_options *options = ARENA_NEW(arena, struct writer_options);
    options->ignores_errors = load->ast->is_ignore;
    options->on_duplicate = load->ast->is_replace ? DUPLICATE_REPLACE : DUPLICATE_FAIL;
    struct ast_names partitions = load->ast->partitions;
    if (partitions.len > 0) {
        bool *allowed = ARENA_ARRAY(arena, bool, load->table->partitioning.partition_count);
        options->allowed_partitions = allowed;
        if (partition_select(load->table, partitions.items, partitions.len, allowed, err) < 0)
            return -1;
    }
    const struct bound_table *bound;
    if (table_bind(context, load->table, statement_bind_stored, arena, &bound, err) < 0)
        return -1;
    load->writer = writer_new(context, bound, options);
    return 0;
}

/* ---- Rows ---- */

/* An error, or under IGNORE a warning. */
static int complain(struct load *load, const struct error *complaint, struct error *err)
{
    if (!load->ast->is_ignore) {
        *err = *complaint;
        return -1;
    }
    warnings_add(&load->session->context.eval.warnings, LEVEL_WARNING, complaint->code, "%s", complaint->message);
    return 0;
}

static int check_field_count(struct load *load, struct fields fields, struct error *err)
{
    size_t wanted = load->fields.len;
    /* As in MySQL, a line may end with the terminator of fields. */
    bool has_empty_extra =
        fields.len == wanted + 1 && fields.items[wanted].data != NULL && fields.items[wanted].len == 0;
    if (fields.len == wanted || has_empty_extra)
        return 0;
    struct error complaint;
    if (fields.len < wanted)
        error_format(&complaint, ERR_TOO_FEW_FIELDS, "Row %lu doesn't contain data for all columns: none for '%s'%s",
                     load->record_count, load->fields.items[fields.len].name,
                     fields.len == 1 ? "; the line has no separator that FIELDS TERMINATED BY names" : "");
    else
        error_format(&complaint, ERR_TOO_MANY_FIELDS_IN_ROW,
                     "Row %lu was truncated; it contained more data than there were input columns: more after '%s'",
                     load->record_count, load->fields.items[wanted - 1].name);
    return complain(load, &complaint, err);
}

static int assign_field(struct load *load, struct value *row, const struct target *target, const struct slice *field,
                        struct error *err)
{
    struct value value = field != NULL && field->data != NULL ? value_of_string(*field) : VALUE_OF_NULL;
    if (target->column == TO_VARIABLE)
        return user_variable_write(&load->session->context, target->name, value, &load->field_type, err);
    /* A generated column's field is read and dropped, as a dump of the table has one. */
    if (field == NULL || load->table->columns[target->column].generation_expression != NULL)
        return 0;
    return writer_assign(load->writer, row, target->column, value, &load->field_type, &load->batch_arena, err);
}

static int assign_expression(struct load *load, struct value *row, const struct target *target, struct error *err)
{
    if (target->value == NULL)
        return writer_assign_default(load->writer, row, target->column, &load->batch_arena, err);
    struct value value;
    if (expr_eval(&load->session->context.eval, target->value, row, &value, err) < 0)
        return -1;
    return writer_assign(load->writer, row, target->column, value, &target->value->type, &load->batch_arena, err);
}

static int add_row(struct load *load, struct fields fields, struct error *err)
{
    load->record_count++;
    if (load->batch_len == 0)
        load->batch_line = load->reader.line_number;
    if (check_field_count(load, fields, err) < 0)
        return -1;
    struct value *row = load->batch[load->batch_len++] = writer_new_row(load->writer, &load->batch_arena);
    for (size_t i = 0; i < load->fields.len; i++)
        if (assign_field(load, row, &load->fields.items[i], i < fields.len ? &fields.items[i] : NULL, err) < 0)
            return -1;
    for (size_t i = 0; i < load->assignments.len; i++)
        if (assign_expression(load, row, &load->assignments.items[i], err) < 0)
            return -1;
    return writer_end_row(load->writer, row, &load->batch_arena, err);
}

static int fail_in_lines(uint64_t first, uint64_t last, struct error *err)
{
    if (first == last)
        return error_set(err, err->code, "%.450s (line %lu of the file)", err->message, first);
    return error_set(err, err->code, "%.450s (in lines %lu to %lu of the file)", err->message, first, last);
}

static int write_batch(struct load *load, struct error *err)
{
    if (load->batch_len > 0 && writer_insert(load->writer, load->batch, load->batch_len, err) < 0)
        return fail_in_lines(load->batch_line, load->reader.line_number, err);
    load->batch_len = 0;
    arena_reset(&load->batch_arena);
    return session_pause(load->session, 0, err);
}

/* Where a row has one field, such a line is a value. */
static bool is_blank_line(const struct load *load, struct fields fields)
{
    if (load->fields.len < 2 || fields.len != 1 || fields.items[0].len == 0)
        return false;
    for (size_t i = 0; i < fields.items[0].len; i++) {
        if (fields.items[0].data[i] != ' ' && fields.items[0].data[i] != '\t')
            return false;
    }
    return true;
}

static int load_rows(struct load *load, struct error *err)
{
    struct fields fields;
    int status;
    while ((status = delimited_next(&load->reader, &fields, err)) > 0) {
        if (is_blank_line(load, fields))
            continue;
        if (add_row(load, fields, err) < 0)
            return fail_in_lines(load->reader.line_number, load->reader.line_number, err);
        bool is_full = load->batch_len == WRITER_BATCH_ROWS || load->batch_arena.reserved_bytes > BATCH_BYTES_MAX;
        if (is_full && write_batch(load, err) < 0)
            return -1;
    }
    return status < 0 ? -1 : write_batch(load, err);
}

/* ---- The statement ---- */

static int read_from_client(void *owner, struct slice *chunk, struct error *err)
{
    struct session_client *client = owner;
    return client->read_file(client, chunk, err);
}

static void report(struct load *load)
{
    struct context *context = &load->session->context;
    const struct write_counts *counts = writer_counts(load->writer);
    context->outcome.affected_rows = counts->inserted + counts->deleted;
    context->outcome.info =
        arena_printf(&context->arena, "Records: %lu  Deleted: %lu  Skipped: %lu  Warnings: %lu", load->record_count,
                     counts->deleted, counts->skipped, context->eval.warnings.count);
}

static int load_file(struct load *load, struct error *err)
{
    struct session_client *client = load->session->client;
    struct eval *eval = &load->session->context.eval;
    if (client->request_file(client, load->ast->file, err) < 0)
        return -1;
    load->reader = (struct delimited_reader){
        .format = load->ast,
        .line_bytes_max = eval->max_allowed_packet,
        .field_count_max = load->fields.len + 2,
        .is_text = load->field_type.collation != COLLATION_BINARY,
        .read = read_from_client,
        .owner = client,
    };
    eval->arena = &load->batch_arena;
    /* In every sql_mode: a file is too long for its author to notice a value that was cut. */
    eval->is_strict = !load->ast->is_ignore;
    int status = load_rows(load, err);
    eval->is_strict = false;
    eval->arena = &load->session->context.arena;
    /* The client reads no answer until it has sent the whole file. */
    if (delimited_drain(&load->reader, err) < 0)
        status = -1;
    if (status == 0)
        report(load);
    delimited_fini(&load->reader);
    arena_fini(&load->batch_arena);
    return status;
}

struct load_runnable {
    struct runnable runnable;
    const struct ast_load_data *ast;
};

static int run_load(struct session *session, const struct runnable *runnable, struct error *err)
{
    struct load load = {
        .session = session,
        .ast = CONTAINER_OF(runnable, struct load_runnable, runnable)->ast,
        .table = runnable->tables.items[0],
    };
    if (bind_charset(&load, err) < 0 || bind_fields(&load, err) < 0 || bind_assignments(&load, err) < 0 ||
        bind_writer(&load, err) < 0)
        return -1;
    int status = load_file(&load, err);
    writer_free(load.writer);
    return status;
}

int session_load_data(struct session *session, const struct ast_load_data *ast, struct error *err)
{
    if (delimited_check_format(ast, err) < 0)
        return -1;
    /* It is planned as an INSERT of one row of defaults, which finds and checks the table. */
    struct ast_insert insert = {.table = ast->table, .rows = {&(struct ast_exprs){0}, 1, 1}};
    struct ast_statement statement = {.kind = AST_INSERT, .insert = &insert};
    struct load_runnable load = {{.ast = &statement, .plan_arena = &session->arena, .run = run_load}, ast};
    int status = runnable_run(session, &load.runnable, &session->client->receiver, err);
    runnable_forget_plan(&load.runnable);
    return status;
}
