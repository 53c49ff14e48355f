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
    if (expr_eval(eval, expr->arguments[0], row, result, err) < 0)
        return -1;
    return value_is_null(*result) ? 0 : sequence_set(context_of(eval), expr->state, result->i, result, err);
}

static const struct sequence_function {
    struct expr_callback callback;
    size_t argument_count;
    unsigned privilege;
} functions[] = {
    {{"NEXTVAL", evaluate_next}, 1, PRIV_INSERT},
    {{"LASTVAL", evaluate_last}, 1, PRIV_SELECT},
    {{"SETVAL", evaluate_set}, 2, PRIV_INSERT},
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
    const struct ast_expr *name = ast->args.len == function->argument_count ? ast->args.items[0] : NULL;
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
    const struct expr *used = NULL;
    if (ast->args.len > 1) {
        if ((used = bind_expr(binder, ast->args.items[1])) == NULL)
            return NULL;
        used = expr_convert(binder->eval, used, type);
    }
    return expr_callback(binder->eval, &function->callback, (void *)sequence, type, USES_VOLATILE, &used,
                         ast->args.len - 1);
}
