/* NEXTVAL, LASTVAL and SETVAL. */
#include "sqlnode/plan/binder.h"
#include "sqlnode/table/sequence.h"

static struct context *context_of(struct eval *eval)
{
    return CONTAINER_OF(eval, struct context, eval);
}

static int evaluate_next(struct eval *eval, const struct expr *expr, const struct value *row, struct value *result,
                         struct error *err)
{
    return sequence_next(context_of(eval), expr->state, result, err);
}

static int evaluate_last(struct eval *eval, const struct expr *expr, const struct value *row, struct value *result,
                         struct error *err)
{
    *result = sequence_last(context_of(eval), expr->state);
    return 0;
}

static int evaluate_set(struct eval *eval, const struct expr *expr, const struct value *row, struct value *result,
                        struct error *err)
{
    const struct table *sequence = expr->state;
    bool is_used = true;
    if (expr_eval(eval, expr->arguments[0], row, result, err) < 0 ||
        (expr->argument_count > 1 && expr_test(eval, expr->arguments[1], row, &is_used, err) < 0))
        return -1;
    if (value_is_null(*result))
        return 0;
    /* With a third argument of 0, as in MariaDB's dumps, the value itself is still to come. */
    int64_t given = result->i, used = given;
    if (!is_used && __builtin_sub_overflow(given, sequence->sequence.increment > 0 ? 1 : -1, &used))
        used = given;
    if (sequence_set(context_of(eval), sequence, used, result, err) < 0)
        return -1;
    *result = value_is_null(*result) ? *result : value_of_int(given);
    return 0;
}

static const struct sequence_function {
    struct expr_callback callback;
    size_t arguments_min;
    size_t arguments_max;
    unsigned privilege;
} functions[] = {
    {{"NEXTVAL", evaluate_next}, 1, 1, PRIV_INSERT},
    {{"LASTVAL", evaluate_last}, 1, 1, PRIV_SELECT},
    {{"SETVAL", evaluate_set}, 2, 3, PRIV_INSERT},
};

const struct sequence_function *find_sequence_function(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(functions); i++) {
        if (strcmp(functions[i].callback.name, name) == 0)
            return &functions[i];
    }
    return NULL;
}

const struct expr *bind_sequence_call(struct binder *binder, const struct sequence_function *function,
                                      const struct ast_expr *ast)
{
    struct context *context = binder->planner.context;
    bool has_right_count = ast->args.len >= function->arguments_min && ast->args.len <= function->arguments_max;
    const struct ast_expr *name = has_right_count ? ast->args.items[0] : NULL;
    if (name == NULL || name->kind != AST_COLUMN || name->column.database != NULL || ast->call->over != NULL ||
        ast->call->is_distinct)
        return bind_fail_null(binder, ERR_PARSE, "You have an error in your SQL syntax near '%.*s'",
                              SLICE_PRINTF(ast->text));
    const char *database = name->column.table != NULL ? name->column.table : binder->database;
    if (require_privileges(binder, function->privilege, database, name->column.name) < 0)
        return NULL;
    const struct table *sequence = sequence_require(context->schema, database, name->column.name, binder->err);
    if (sequence == NULL)
        return NULL;
    context_note_table(context, sequence);
    binder->planner.statement->needs_fresh_schema = true;

    struct type type = type_integer(TYPE_BIGINT, false);
    const struct expr *arguments[2];
    for (size_t i = 1; i < ast->args.len; i++) {
        const struct expr *argument = bind_expr(binder, ast->args.items[i]);
        if (argument == NULL)
            return NULL;
        arguments[i - 1] = expr_convert(binder->eval, argument, type);
    }
    return expr_callback(binder->eval, &function->callback, (void *)sequence, type, USES_VOLATILE, arguments,
                         ast->args.len - 1);
}
