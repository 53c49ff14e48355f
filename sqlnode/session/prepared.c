/* Prepared statements, of the protocol and of PREPARE. */
#include "common/base/mem.h"
#include "sqlnode/plan/statistics.h"
#include "sqlnode/session/state.h"

/* A longer string parameter is planned as a LONGTEXT. */
#define SHORT_PARAMETER_BYTES 16383

struct prepared {
    struct runnable runnable;
    struct arena arena; /* what lasts from plan to plan */
    struct arena plan_arena;
    struct type *types;
    const char *database; /* as in MySQL, the one that was current when it was prepared */
    const char *name;
    uint64_t sql_mode; /* under which it was parsed */
    uint64_t digest;
    uint64_t statistics_generation;
};

static bool is_planned(const struct ast_statement *ast)
{
    return ast->kind >= AST_SELECT && ast->kind <= AST_EXPLAIN;
}

/* Of CREATE TABLE ... SELECT, whose query comes last. */
static bool has_parameters_only_in_query(const struct ast_statement *ast)
{
    const struct ast_query *query = ast->kind == AST_CREATE_TABLE ? ast->create_table->query : NULL;
    return query != NULL && memchr(ast->text.data, '?', (size_t)(query->text.data - ast->text.data)) == NULL;
}

static int check_preparable(const struct ast_statement *ast, struct error *err)
{
    /* A stored definition would keep the question mark, and not the value. */
    bool takes_parameters =
        is_planned(ast) || ast->kind == AST_SET || ast->kind == AST_KILL || has_parameters_only_in_query(ast);
    if ((ast->kind >= AST_PREPARE && ast->kind <= AST_DEALLOCATE) || ast->kind == AST_LOAD_DATA ||
        ast->kind == AST_USE || (ast->parameter_count > 0 && !takes_parameters))
        return error_set(err, ERR_UNSUPPORTED_PS,
                         "This command is not supported in the prepared statement protocol yet");
    return 0;
}

void session_free_prepared(struct session *session, struct prepared *prepared)
{
    runnable_forget_plan(&prepared->runnable);
    arena_fini(&prepared->plan_arena);
    arena_fini(&prepared->arena);
    free(prepared);
    session->loop->host->prepared_count--;
}

static int fill(struct session *session, struct prepared *prepared, struct slice text, struct error *err)
{
    struct context *context = &session->context;
    uint64_t limit = globals_number(context->services->globals, VAR_MAX_PREPARED_STMT_COUNT);
    if (++session->loop->host->prepared_count > limit)
        return error_set(err, ERR_TOO_MANY_PREPARED_STATEMENTS,
                         "Can't create more than max_prepared_stmt_count statements (current value: %lu)", limit);
    struct ast_statement *ast;
    if (session_parse(session, text, true, &prepared->arena, &ast, NULL, err) < 0 || check_preparable(ast, err) < 0)
        return -1;
    if (context->database != NULL)
        prepared->database = arena_string(&prepared->arena, slice_of_string(context->database));
    prepared->types = ARENA_ARRAY(&prepared->arena, struct type, ast->parameter_count);
    for (size_t i = 0; i < ast->parameter_count; i++)
        prepared->types[i] = type_varchar(SHORT_PARAMETER_BYTES, context->eval.collation);
    prepared->sql_mode = context->eval.sql_mode;
    prepared->digest = session_digest(session, ast, prepared->sql_mode);
    prepared->statistics_generation = statistics_generation(context);
    prepared->runnable.ast = ast;
    prepared->runnable.parameter_types = prepared->types;
    return is_planned(ast) ? runnable_plan(session, &prepared->runnable, err) : 0;
}

static int prepare(struct session *session, struct slice text, struct prepared **result, struct error *err)
{
    struct prepared *prepared = MEM_NEW(struct prepared);
    prepared->runnable = (struct runnable){.plan_arena = &prepared->plan_arena, .owns_plan_arena = true};
    if (fill(session, prepared, text, err) < 0) {
        session_free_prepared(session, prepared);
        return -1;
    }
    *result = prepared;
    return 0;
}

int session_prepare(struct session *session, struct slice text, struct prepared **prepared,
                    const struct result_column **columns, size_t *column_count, struct error *err)
{
    session_begin_statement(session, text, NULL);
    if (session_end_statement(session, prepare(session, text, prepared, err), err) < 0)
        return -1;
    const struct runnable *runnable = &(*prepared)->runnable;
    bool gives_rows = runnable->statement != NULL && runnable->ast->into.len == 0;
    *column_count = gives_rows ? statement_columns(runnable->statement, columns) : 0;
    return 0;
}

size_t prepared_parameter_count(const struct prepared *prepared)
{
    return prepared->runnable.ast->parameter_count;
}

/* The widest of its kind, so that one plan serves many values. */
static struct type planned_type(struct value value, const struct type *given)
{
    switch (value.kind) {
    case VALUE_NULL:
        return type_of(TYPE_NULL);
    case VALUE_INT:
    case VALUE_UINT:
        return type_integer(TYPE_BIGINT, value.kind == VALUE_UINT);
    case VALUE_DOUBLE:
        return type_of(TYPE_DOUBLE);
    case VALUE_DECIMAL:
        return type_decimal(DECIMAL_PRECISION_MAX, MIN(value.scale, DECIMAL_SCALE_MAX));
    case VALUE_STRING:
        return value.len <= SHORT_PARAMETER_BYTES ? type_varchar(SHORT_PARAMETER_BYTES, given->collation)
                                                  : type_text(LONG_TEXT_BYTES, given->collation);
    default:
        return type_temporal(given->id, given->scale);
    }
}

static void bind_parameters(struct prepared *prepared, const struct value *parameters, const struct type *types)
{
    for (size_t i = 0; i < prepared_parameter_count(prepared); i++) {
        /* A NULL fits any plan, but must not make text of the FLOAT in COALESCE(?, f). */
        if (value_is_null(parameters[i]) && !prepared->runnable.ast->chooses_parameter)
            continue;
        struct type type = planned_type(parameters[i], &types[i]);
        if (!type_equal(&type, &prepared->types[i])) {
            prepared->types[i] = type;
            runnable_forget_plan(&prepared->runnable);
        }
    }
    prepared->runnable.parameters = parameters;
}

/* So EXECUTE counts as the statement that it runs. */
static void trace_as(struct statement_trace *trace, const struct prepared *prepared, const struct value *parameters)
{
    trace->ast = prepared->runnable.ast;
    trace->sql_mode = prepared->sql_mode;
    trace->is_prepared = true;
    trace->digest = prepared->digest;
    trace->database = prepared->database;
    trace->parameters = parameters;
    trace->parameter_types = prepared->types;
}

static int execute(struct session *session, struct prepared *prepared, const struct value *parameters,
                   const struct type *types, struct error *err)
{
    struct context *context = &session->context;
    uint64_t generation = statistics_generation(context);
    if (prepared->statistics_generation != generation)
        runnable_forget_plan(&prepared->runnable);
    prepared->statistics_generation = generation;
    bind_parameters(prepared, parameters, types);
    trace_as(&session->trace, prepared, parameters);
    context->database = prepared->database;
    int status = session_dispatch(session, &prepared->runnable, err);
    context->database = session->activity.database;
    return status;
}

int session_execute(struct session *session, struct prepared *prepared, const struct value *parameters,
                    const struct type *types, struct error *err)
{
    session_begin_statement(session, prepared->runnable.ast->text, prepared->runnable.ast);
    return session_end_statement(session, execute(session, prepared, parameters, types, err), err);
}

/* ---- By name ---- */

static int prepare_named(struct session *session, const struct runnable *runnable, const char *name, struct error *err)
{
    struct value source;
    struct type type;
    if (session_evaluate(session, runnable, runnable->ast->prepared.source, &source, &type, err) < 0)
        return -1;
    struct slice text = SLICE_LITERAL("NULL");
    if (source.kind == VALUE_STRING) {
        const struct collation *client = context_collation(&session->context, VAR_CHARACTER_SET_CLIENT);
        text = value_slice(source);
        if (type.collation != COLLATION_BINARY && type.collation->charset != client->charset)
            charset_convert(type.collation->charset, client->charset, &text, &session->arena);
    }
    struct prepared *prepared;
    if (prepare(session, text, &prepared, err) < 0)
        return -1;
    prepared->name = arena_string(&prepared->arena, slice_of_string(name));
    hashmap_put(&session->prepared_by_name, slice_of_string(prepared->name), prepared);
    session->context.outcome.info = "Statement prepared";
    return 0;
}

static int execute_named(struct session *session, struct prepared *prepared, struct ast_names variables,
                         struct error *err)
{
    if (variables.len != prepared_parameter_count(prepared))
        return error_set(err, ERR_WRONG_ARGUMENTS, "Incorrect arguments to EXECUTE");
    struct value *parameters = ARENA_ARRAY(&session->arena, struct value, variables.len);
    struct type *types = ARENA_ARRAY(&session->arena, struct type, variables.len);
    for (size_t i = 0; i < variables.len; i++) {
        user_variable_read(&session->context, variables.items[i], &parameters[i], &types[i]);
        parameters[i] = value_copy(parameters[i], &session->arena);
    }
    return execute(session, prepared, parameters, types, err);
}

int session_named_statement(struct session *session, const struct runnable *runnable, struct error *err)
{
    const struct ast_statement *ast = runnable->ast;
    const char *name = folded_name(slice_of_string(ast->prepared.name), &session->arena);
    struct prepared *prepared = hashmap_get(&session->prepared_by_name, slice_of_string(name));
    if (prepared == NULL && ast->kind != AST_PREPARE)
        return error_set(err, ERR_UNKNOWN_STMT_HANDLER, "Unknown prepared statement handler (%.64s) given to %s",
                         ast->prepared.name, ast->kind == AST_EXECUTE ? "EXECUTE" : "DEALLOCATE PREPARE");
    if (ast->kind == AST_EXECUTE)
        return execute_named(session, prepared, ast->prepared.variables, err);
    if (prepared != NULL)
        session_free_prepared(session, hashmap_remove(&session->prepared_by_name, slice_of_string(name)));
    return ast->kind == AST_PREPARE ? prepare_named(session, runnable, name, err) : 0;
}

void session_free_named_statements(struct session *session)
{
    struct prepared *prepared;
    for (size_t position = 0; (prepared = hashmap_next(&session->prepared_by_name, &position)) != NULL;)
        session_free_prepared(session, prepared);
    hashmap_fini(&session->prepared_by_name);
}
