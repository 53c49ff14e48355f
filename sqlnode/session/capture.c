/* Queries whose one row goes to the session and not to the client. */
#include "sqlnode/session/state.h"

struct capture {
    struct receiver receiver;
    struct arena *arena;
    size_t width;
    struct type *types;
    struct value *row; /* NULL until there is one */
};

static int capture_columns(struct result_sink *sink, const struct result_column *columns, size_t count,
                           struct error *err)
{
    struct capture *capture = CONTAINER_OF(sink, struct capture, receiver.sink);
    if (count != capture->width)
        return error_set(err, ERR_WRONG_NUMBER_OF_COLUMNS,
                         "The used SELECT statements have a different number of columns");
    capture->types = ARENA_ARRAY(capture->arena, struct type, count);
    for (size_t i = 0; i < count; i++)
        capture->types[i] = type_copy(&columns[i].type, capture->arena);
    return 0;
}

static int capture_row(struct result_sink *sink, const struct value *values, struct error *err)
{
    struct capture *capture = CONTAINER_OF(sink, struct capture, receiver.sink);
    if (capture->row != NULL)
        return error_set(err, ERR_TOO_MANY_ROWS, "Result consisted of more than one row");
    capture->row = ARENA_ARRAY(capture->arena, struct value, capture->width);
    for (size_t i = 0; i < capture->width; i++)
        capture->row[i] = value_copy(values[i], capture->arena);
    return 0;
}

static bool capture_rewind(struct receiver *receiver)
{
    CONTAINER_OF(receiver, struct capture, receiver)->row = NULL;
    return true;
}

static struct capture capture_of(struct session *session, size_t width)
{
    return (struct capture){
        .receiver = {{capture_columns, capture_row}, capture_rewind},
        .arena = &session->arena,
        .width = width,
    };
}

int session_evaluate(struct session *session, const struct runnable *outer, struct ast_expr *expr, struct value *value,
                     struct type *type, struct error *err)
{
    struct ast_statement *ast = ast_select_of(expr, &session->arena);
    ast->parameter_count = outer->ast->parameter_count;
    struct runnable runnable = {
        .ast = ast,
        .parameter_types = outer->parameter_types,
        .parameters = outer->parameters,
        .plan_arena = &session->arena,
    };
    struct capture capture = capture_of(session, 1);
    uint64_t found_rows = session->context.found_rows;
    int status = runnable_run(session, &runnable, &capture.receiver, err);
    session->context.found_rows = found_rows;
    runnable_forget_plan(&runnable);
    if (status < 0)
        return -1;
    *value = capture.row != NULL ? capture.row[0] : VALUE_OF_NULL;
    *type = capture.types[0];
    return 0;
}

int session_select_into(struct session *session, struct runnable *runnable, struct error *err)
{
    struct context *context = &session->context;
    struct ast_names variables = runnable->ast->into;
    struct capture capture = capture_of(session, variables.len);
    if (runnable_run(session, runnable, &capture.receiver, err) < 0)
        return -1;
    context->outcome.affected_rows = capture.row != NULL;
    if (capture.row == NULL)
        warnings_add(&context->eval.warnings, LEVEL_WARNING, ERR_NO_DATA,
                     "No data - zero rows fetched, selected, or processed");
    for (size_t i = 0; capture.row != NULL && i < variables.len; i++)
        if (user_variable_write(context, variables.items[i], capture.row[i], &capture.types[i], err) < 0)
            return -1;
    return 0;
}
