/* What expressions ask of their session. */
#include "sqlnode/session/state.h"

#define SLEEP_MS_MAX 1e15

static struct session *session_of(struct eval *eval)
{
    return CONTAINER_OF(eval, struct session, context.eval);
}

/* BEGIN takes no timestamp until one is needed, as it is now. The statement keeps the schema that it has. */
static int update_current_ts(struct session *session, struct error *err)
{
    struct transaction *transaction = &session->transaction;
    if (transaction->is_open && transaction->txn == NULL) {
        const struct schema *schema = schema_retain(session->context.schema);
        int status = transaction_start(session, err);
        session_set_schema(session, schema);
        schema_release(schema);
        if (status < 0)
            return -1;
    }
    session->context.variables.values[VAR_TIDB_CURRENT_TS].number =
        transaction->txn != NULL ? txn_start_ts(transaction->txn) : 0;
    return 0;
}

static int read_variable(struct eval *eval, enum variable_scope scope, const char *name, struct value *value,
                         struct type *type, struct error *err)
{
    static const enum ast_scope scopes[] = {
        [SCOPE_DEFAULT] = AST_SCOPE_DEFAULT,
        [SCOPE_SESSION] = AST_SCOPE_SESSION,
        [SCOPE_GLOBAL] = AST_SCOPE_GLOBAL,
    };
    struct session *session = session_of(eval);
    struct context *context = &session->context;
    if (scope == SCOPE_USER) {
        user_variable_read(context, name, value, type);
        return 0;
    }
    if (name_equal(name, variable_specs[VAR_TIDB_CURRENT_TS].name) && update_current_ts(session, err) < 0)
        return -1;
    return system_variable_read(context, name, scopes[scope], eval->arena, value, type, err);
}

static int write_user_variable(struct eval *eval, const char *name, struct value value, const struct type *type,
                               struct error *err)
{
    return user_variable_write(&session_of(eval)->context, name, value, type, err);
}

static struct value value_of_text(const char *text)
{
    return text != NULL ? value_of_string(slice_of_string(text)) : VALUE_OF_NULL;
}

static struct value last_insert_id(struct context *context, const struct value *arguments, size_t count)
{
    uint64_t *id = &context->variables.values[VAR_LAST_INSERT_ID].number;
    if (count == 0)
        return value_of_uint(*id);
    *id = value_is_null(arguments[0]) ? 0 : arguments[0].u;
    context->outcome.insert_id = *id;
    return arguments[0];
}

/* As in MySQL, an interrupted sleep gives 1. */
static int sleep_for(struct session *session, double seconds, struct value *result, struct error *err)
{
    int status = session_pause(session, (uint64_t)MIN(seconds * 1000 + 0.999, SLEEP_MS_MAX), err);
    *result = value_of_int(status < 0);
    return status < 0 && err->code != ERR_QUERY_INTERRUPTED ? -1 : 0;
}

/* A timestamp rises, and is unique in the whole cluster. */
static int unique_number(struct session *session, struct value *result, struct error *err)
{
    struct tso tso;
    if (pd_tso(session->loop->services.pd, io_now_ms(session_io(session)) + TIMESTAMP_WAIT_MS, &tso, err) < 0)
        return -1;
    *result = value_of_uint(tso.ts);
    return 0;
}

static int call(struct eval *eval, enum session_function function, const struct value *arguments, size_t count,
                struct value *result, struct error *err)
{
    struct session *session = session_of(eval);
    struct context *context = &session->context;
    switch (function) {
    case SESSION_DATABASE:
        *result = value_of_text(context->database);
        return 0;
    case SESSION_CURRENT_USER: {
        struct ast_user user = rights_resolve_user(&context->rights, (struct ast_user){0});
        *result = value_of_text(arena_printf(eval->arena, "%s@%s", user.name, user.host));
        return 0;
    }
    case SESSION_USER:
        *result = value_of_text(context->user);
        return 0;
    case SESSION_CURRENT_ROLE:
        *result = value_of_text("NONE");
        return 0;
    case SESSION_VERSION:
        *result = value_of_text(SERVER_VERSION);
        return 0;
    case SESSION_CONNECTION_ID:
        *result = value_of_uint(context->connection_id);
        return 0;
    case SESSION_LAST_INSERT_ID:
        *result = last_insert_id(context, arguments, count);
        return 0;
    case SESSION_ROW_COUNT:
        *result = value_of_int(context->row_count);
        return 0;
    case SESSION_FOUND_ROWS:
        *result = value_of_int((int64_t)context->found_rows);
        return 0;
    case SESSION_UUID_SHORT:
        return unique_number(session, result, err);
    case SESSION_SLEEP:
        return sleep_for(session, arguments[0].d, result, err);
    default:
        return named_lock_call(session, function, arguments, result, err);
    }
}

const struct session_hooks session_hooks = {read_variable, write_user_variable, call};
