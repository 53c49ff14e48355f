#include "sqlnode/exec/exec.h"

#include "sqlnode/exec/explain.h"
#include "sqlnode/exec/spool.h"
#include "sqlnode/exec/subquery.h"
#include "sqlnode/exec/write.h"
#include "sqlnode/parse/parse.h"

struct statement {
    struct statement_plan plan;
    enum statement_access access;
    struct explanation explanation;
    const struct result_column *columns;
    size_t column_count;
    struct slots result_slots;
};

static struct plan_options options_for(const struct type *parameter_types)
{
    return (struct plan_options){parameter_types, &subquery_callback, statement_bind_stored};
}

static struct result_column *describe_fields(const struct fields *fields, struct arena *arena)
{
    struct result_column *columns = ARENA_ARRAY(arena, struct result_column, fields->len);
    for (size_t i = 0; i < fields->len; i++) {
        const struct field *field = fields->items[i];
        columns[i] = (struct result_column){field->name, field->type, .table_alias = field->table_alias};
        if (field->table == NULL)
            continue;
        size_t position = column_position(field->table, field->column);
        enum column_key key = table_column_key(field->table, position);
        columns[i].database = field->table->database;
        columns[i].table = field->table->name;
        columns[i].column = field->column->name;
        columns[i].origin = field->column;
        columns[i].is_primary_key = key == COLUMN_KEY_PRIMARY;
        columns[i].is_unique_key = key == COLUMN_KEY_UNIQUE;
        columns[i].is_key = key == COLUMN_KEY_MULTIPLE;
        columns[i].is_auto_increment =
            field->table->auto_id.kind == AUTO_ID_INCREMENT && field->table->auto_id.column == position;
    }
    return columns;
}

/* NULL unless the statement's query is one lookup of a unique key. */
static const struct access *sole_lookup(const struct statement_plan *statement)
{
    const struct plan *plan = statement->query.plan;
    while (plan->inputs.len == 1 && plan->kind != PLAN_CACHE)
        plan = plan_input(plan);
    return statement->sources.len == 1 && plan->kind == PLAN_TABLE && plan->access->is_single_point ? plan->access
                                                                                                    : NULL;
}

static bool reads_single_key(const struct statement_plan *statement)
{
    const struct access *lookup = sole_lookup(statement);
    return lookup != NULL && !lookup->fetches_rows;
}

static enum statement_access access_of(const struct statement_plan *plan)
{
    if (plan->kind != STATEMENT_SELECT && plan->kind != STATEMENT_DO)
        return ACCESS_WRITE;
    if (plan->has_locks)
        return ACCESS_LOCKING_READ;
    if (plan->needs_fresh_schema)
        return ACCESS_READ;
    return plan->sources.len == 0 ? ACCESS_NONE : reads_single_key(plan) ? ACCESS_SINGLE_KEY : ACCESS_READ;
}

int statement_prepare(struct context *context, const struct ast_statement *ast, const struct type *parameter_types,
                      struct arena *arena, struct statement **result, struct error *err)
{
    struct statement *statement = *result = ARENA_NEW(arena, struct statement);
    struct plan_options options = options_for(parameter_types);
    bool is_explained = ast->kind == AST_EXPLAIN;
    if (is_explained && explanation_init(&statement->explanation, &ast->explain, arena, err) < 0)
        return -1;
    /* Text that only looks like an assignment costs no more than some speed. */
    const uint8_t *colon = ast->text.len > 0 ? memchr(ast->text.data, ':', ast->text.len) : NULL;
    context->eval.assigns_user_variables =
        colon != NULL && memmem(colon, ast->text.len - (size_t)(colon - ast->text.data), ":=", 2) != NULL;
    if (plan_statement(context, is_explained ? ast->explain.statement : ast, &options, arena, &statement->plan, err) <
        0)
        return -1;

    const struct fields *fields = &statement->plan.query.fields;
    for (size_t i = 0; statement->plan.kind == STATEMENT_SELECT && i < fields->len; i++)
        VEC_PUSH(arena, &statement->result_slots, fields->items[i]->slot);
    statement->access = access_of(&statement->plan);
    if (is_explained) {
        statement->columns = statement->explanation.columns;
        statement->column_count = statement->explanation.column_count;
        if (!ast->explain.is_analyze || statement->access == ACCESS_SINGLE_KEY)
            statement->access = ACCESS_READ;
    } else if (statement->plan.kind == STATEMENT_SELECT) {
        statement->columns = describe_fields(fields, arena);
        statement->column_count = fields->len;
    }
    return 0;
}

enum statement_access statement_access(const struct statement *statement)
{
    return statement->access;
}

bool statement_reads_snapshot(const struct statement *statement)
{
    for (size_t i = 0; i < statement->plan.sources.len; i++) {
        if (statement->plan.sources.items[i]->view == TXN_SNAPSHOT)
            return true;
    }
    return false;
}

bool statement_needs_fresh_schema(const struct statement *statement)
{
    return statement->plan.needs_fresh_schema;
}

bool statement_goes_by_key(const struct statement *statement)
{
    const struct statement_plan *plan = &statement->plan;
    return !plan->needs_fresh_schema && (plan->query.plan == NULL || sole_lookup(plan) != NULL);
}

size_t statement_columns(const struct statement *statement, const struct result_column **columns)
{
    *columns = statement->columns;
    return statement->column_count;
}

/* A locking read may have to run again, so it sends nothing until it has all its rows. The columns wait for the first
 * row, so that an early error comes alone. */
static int send_rows(struct run *run, const struct statement *statement, struct op *root, struct result_sink *sink,
                     struct error *err)
{
    const struct slots *slots = &statement->result_slots;
    bool is_spooled = statement->plan.has_locks;
    struct spool spool = {.run = run};
    struct spool_reader reader = {0};
    struct value *values = RUN_ARRAY(run, struct value, slots->len);
    uint64_t count = 0;
    int status = is_spooled ? spool_add_all(&spool, root, slots, err) : operator_open(root, ALL_ROWS, err);
    spool_reader_start(&reader, &spool, 0, spool_size(&spool));
    while (status >= 0) {
        status = is_spooled ? spool_read_slots(&reader, slots, err) : operator_next(root, err);
        run->eval->arena = &run->context->arena;
        if (status >= 0 && count == 0 && sink->columns(sink, statement->columns, statement->column_count, err) < 0)
            status = -1;
        if (status <= 0)
            break;
        slots_read(run, slots, values);
        status = sink->row(sink, values, err);
        count++;
    }
    if (status == 0)
        run->context->found_rows = statement->plan.calculates_found_rows ? run->found_rows : count;
    if (is_spooled) {
        spool_reader_fini(&reader);
        spool_fini(&spool);
    }
    return status;
}

/* `root` may be NULL. */
static int run_without_result(struct run *run, struct op *root, struct error *err)
{
    enum statement_kind kind = run->plan->kind;
    if (kind != STATEMENT_SELECT && kind != STATEMENT_DO) {
        run->eval->is_strict = (run->eval->sql_mode & MODE_STRICT) != 0 && !run->plan->ignores_errors;
        return kind == STATEMENT_INSERT ? run_insert(run, root, err) : run_change(run, root, err);
    }
    int status = operator_open(root, ALL_ROWS, err);
    while (status >= 0 && (status = operator_next(root, err)) > 0)
        continue;
    return status;
}

int statement_run(struct context *context, const struct statement *statement, const struct value *parameters,
                  struct result_sink *sink, struct error *err)
{
    struct eval *eval = &context->eval;
    struct arena *callers_arena = eval->arena;
    eval->arena = &context->arena;
    eval->parameters = parameters;
    struct run *run = run_new(context, &statement->plan);
    struct op *root = statement->plan.query.plan != NULL ? operator_new(run, statement->plan.query.plan) : NULL;
    int status;
    if (statement->explanation.columns != NULL) {
        run->is_timed = statement->explanation.is_analyzed;
        status = run->is_timed ? run_without_result(run, root, err) : 0;
        if (status == 0)
            status = explain(run, &statement->explanation, sink, err);
    } else {
        status = statement->plan.kind == STATEMENT_SELECT ? send_rows(run, statement, root, sink, err)
                                                          : run_without_result(run, root, err);
    }
    run_close(run);
    eval->is_strict = false;
    eval->arena = callers_arena;
    return status;
}

struct value_catcher {
    struct result_sink sink;
    struct arena *arena;
    struct value value;
};

static int ignore_columns(struct result_sink *sink, const struct result_column *columns, size_t count,
                          struct error *err)
{
    return 0;
}

static int catch_value(struct result_sink *sink, const struct value *values, struct error *err)
{
    struct value_catcher *catcher = CONTAINER_OF(sink, struct value_catcher, sink);
    catcher->value = value_copy(values[0], catcher->arena);
    return 0;
}

int statement_fetch_value(struct context *context, const struct statement *statement, struct value *value,
                          struct type *type, struct error *err)
{
    struct value_catcher catcher = {{ignore_columns, catch_value}, &context->arena};
    uint64_t found_rows = context->found_rows;
    int status = statement_run(context, statement, NULL, &catcher.sink, err);
    context->found_rows = found_rows;
    *value = catcher.value;
    *type = statement->columns[0].type;
    return status;
}

int statement_evaluate(struct context *context, const struct ast_expr *ast, struct value *value, struct type *type,
                       struct error *err)
{
    struct statement *statement;
    if (statement_prepare(context, ast_select_of(ast, &context->arena), NULL, &context->arena, &statement, err) < 0)
        return -1;
    if (statement_access(statement) != ACCESS_NONE)
        return error_set(err, ERR_NOT_SUPPORTED_YET,
                         "This version of Shoal doesn't yet support 'a subquery in this place'");
    return statement_fetch_value(context, statement, value, type, err);
}

int statement_bind_row_expr(struct context *context, const struct table *table, const struct ast_expr *ast,
                            const char *clause, struct arena *arena, const struct expr **expr, struct error *err)
{
    return plan_row_expr(context, table, ast, clause, arena, expr, err);
}

int statement_bind_stored(struct context *context, const struct table *table, const char *text, struct arena *arena,
                          const struct expr **expr, struct error *err)
{
    struct ast_expr *ast;
    if (parse_expression(slice_of_string(text), &(struct parse_options){0}, arena, &ast, err) < 0)
        return -1;
    return plan_row_expr(context, table, ast, "stored expression", arena, expr, err);
}

int statement_describe_query(struct context *context, const struct ast_query *query, struct arena *arena,
                             const struct result_column **columns, size_t *count, struct error *err)
{
    struct plan_options options = options_for(NULL);
    struct fields fields;
    if (plan_query_fields(context, query, &options, arena, &fields, err) < 0)
        return -1;
    *columns = describe_fields(&fields, arena);
    *count = fields.len;
    return 0;
}
