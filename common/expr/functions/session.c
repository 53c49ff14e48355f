/* Variables, and the functions that tell of the session or of their argument's type. */
#include "common/expr/coerce.h"

#define NAME_CHARACTERS_MAX 288

static struct value ask_session(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct value result;
    struct error err;
    enum session_function function = (enum session_function)call->builtin->variant;
    if (eval->session->call(eval, function, arguments, call->argument_count, &result, &err) < 0)
        return eval_fail_with(eval, &err);
    return value_copy(result, eval->arena);
}

static struct value sleep_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (!value_is_null(arguments[0]) && arguments[0].d >= 0)
        return ask_session(eval, call, arguments);
    ((eval->sql_mode & MODE_STRICT) != 0 ? eval_fail : eval_warn)(eval, ERR_WRONG_ARGUMENTS,
                                                                  "Incorrect arguments to sleep.");
    return value_of_int(0);
}

static int result_name(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(NAME_CHARACTERS_MAX, COLLATION_SYSTEM);
    call->coercibility = COERCE_SYSTEM;
    return 0;
}

static int resolve_last_insert_id(struct eval *eval, struct expr *call, struct error *err)
{
    if (call->argument_count > 0)
        call->own_uses |= USES_VOLATILE;
    return result_uint(eval, call, err);
}

static struct value charset_of(struct eval *eval, const struct expr *call, const struct value *row)
{
    const struct type *type = argument_type(call, 0);
    const struct collation *collation = type->id == TYPE_JSON     ? COLLATION_DEFAULT
                                        : type->collation != NULL ? type->collation
                                                                  : COLLATION_BINARY;
    return value_of_string(slice_of_string(call->builtin->variant ? collation->name : collation->charset->name));
}

static struct value coercibility_of(struct eval *eval, const struct expr *call, const struct value *row)
{
    return value_of_int(call->arguments[0]->coercibility);
}

/* Its arguments are the name and the scope. */
static struct value read_variable(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value;
    struct type type;
    struct error err;
    const char *name = (const char *)call->arguments[0]->value.bytes;
    if (eval->session->read_variable(eval, (enum variable_scope)call->arguments[1]->value.i, name, &value, &type,
                                     &err) < 0)
        return eval_fail_with(eval, &err);
    return convert_value(eval, value_copy(value, eval->arena), &type, &call->type);
}

/* The widest type of its class, as MySQL gives a user variable; dates and the rest become strings. */
static struct type user_variable_type(const struct eval *eval, const struct type *type)
{
    switch (type_class(type)) {
    case CLASS_INTEGER:
        return type_integer(TYPE_BIGINT, type_has_unsigned_values(type));
    case CLASS_DECIMAL:
        return type_decimal(DECIMAL_PRECISION_MAX, type->scale);
    case CLASS_REAL:
        return type_of(TYPE_DOUBLE);
    case CLASS_NULL:
        return type_text(MEDIUM_TEXT_BYTES, COLLATION_BINARY);
    default:
        return type_text(MEDIUM_TEXT_BYTES, type->collation != NULL ? type->collation
                                            : type->id == TYPE_JSON ? COLLATION_DEFAULT
                                                                    : eval->collation);
    }
}

/* Its arguments are the name and the value. */
static struct value write_variable(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value =
        convert_value(eval, expr_value(eval, call->arguments[1], row), argument_type(call, 1), &call->type);
    struct error err;
    const char *name = (const char *)call->arguments[0]->value.bytes;
    if (!eval_has_failed(eval) && eval->session->write_user_variable(eval, name, value, &call->type, &err) < 0)
        return eval_fail_with(eval, &err);
    return value;
}

/* With no resolver, binding them again keeps the type that they were given, as for a cast. */
#define VARIABLE (FN_LAZY | FN_TAKES_NULL | FN_SESSION)
static const struct builtin system_variable = {"SYSTEM_VARIABLE", 2, 2, {ARG_ANY}, NULL, read_variable, VARIABLE};
static const struct builtin user_variable = {"USER_VARIABLE", 2, 2, {ARG_ANY}, NULL, read_variable, VARIABLE};
static const struct builtin assignment = {"SET_USER_VARIABLE",   2, 2, {ARG_ANY}, NULL, write_variable,
                                          VARIABLE | FN_VOLATILE};

static int variable_new(struct eval *eval, const struct builtin *builtin, const char *name, const struct expr *second,
                        struct type type, const struct expr **result, struct error *err)
{
    if (second->depth >= EXPR_DEPTH_MAX)
        return fail_too_deep_nesting(err);
    const struct expr *arguments[] = {
        expr_literal(eval, value_of_string(arena_copy(eval->arena, slice_of_string(name)))), second};
    struct expr *call = call_new(eval, builtin, arguments, 2);
    call->type = type;
    call->coercibility =
        (uint8_t)usual_coercibility(&type, builtin == &system_variable ? COERCE_SYSTEM : COERCE_IMPLICIT);
    if (builtin == &user_variable && eval->assigns_user_variables)
        call->uses = call->own_uses |= USES_VOLATILE;
    *result = call;
    return 0;
}

static int check_session(const struct eval *eval, struct error *err)
{
    return eval->session != NULL
               ? 0
               : error_set(err, ERR_NOT_SUPPORTED_YET, "A variable needs a session, and cannot be used here");
}

int expr_variable(struct eval *eval, enum variable_scope scope, const char *name, const struct expr **result,
                  struct error *err)
{
    struct value value;
    struct type type;
    if (check_session(eval, err) < 0 || eval->session->read_variable(eval, scope, name, &value, &type, err) < 0)
        return -1;
    type = scope == SCOPE_USER ? user_variable_type(eval, &type) : type_copy(&type, eval->arena);
    type.is_nullable = true;
    return variable_new(eval, scope == SCOPE_USER ? &user_variable : &system_variable, name,
                        expr_literal(eval, value_of_int(scope)), type, result, err);
}

int expr_set_user_variable(struct eval *eval, const char *name, const struct expr *operand, const struct expr **result,
                           struct error *err)
{
    if (check_session(eval, err) < 0)
        return -1;
    return variable_new(eval, &assignment, name, operand, user_variable_type(eval, &operand->type), result, err);
}

#define ASKS (FN_SESSION | FN_TAKES_NULL)
#define KNOWS (ASKS | FN_NEVER_NULL)
#define ACTS (ASKS | FN_VOLATILE)
#define OF_TYPE (FN_LAZY | FN_TAKES_NULL)

/* clang-format off */
const struct builtin session_builtins[] = {
    {"DATABASE",          0, 0, {0},                    result_name,            ask_session, ASKS,  SESSION_DATABASE},
    {"SCHEMA",            0, 0, {0},                    result_name,            ask_session, ASKS,  SESSION_DATABASE},
    {"USER",              0, 0, {0},                    result_name,            ask_session, ASKS,  SESSION_USER},
    {"SESSION_USER",      0, 0, {0},                    result_name,            ask_session, ASKS,  SESSION_USER},
    {"SYSTEM_USER",       0, 0, {0},                    result_name,            ask_session, ASKS,  SESSION_USER},
    {"CURRENT_USER",      0, 0, {0},                    result_name,            ask_session, ASKS,  SESSION_CURRENT_USER},
    {"CURRENT_ROLE",      0, 0, {0},                    result_name,            ask_session, ASKS,  SESSION_CURRENT_ROLE},
    {"VERSION",           0, 0, {0},                    result_name,            ask_session, KNOWS, SESSION_VERSION},
    {"CONNECTION_ID",     0, 0, {0},                    result_uint,            ask_session, KNOWS, SESSION_CONNECTION_ID},
    {"LAST_INSERT_ID",    0, 1, {ARG_BITS},             resolve_last_insert_id, ask_session, ASKS,  SESSION_LAST_INSERT_ID},
    {"ROW_COUNT",         0, 0, {0},                    result_int,             ask_session, KNOWS, SESSION_ROW_COUNT},
    {"FOUND_ROWS",        0, 0, {0},                    result_int,             ask_session, KNOWS, SESSION_FOUND_ROWS},
    {"UUID_SHORT",        0, 0, {0},                    result_uint,            ask_session, ACTS,  SESSION_UUID_SHORT},
    {"SLEEP",             1, 1, {ARG_DOUBLE},           result_int,             sleep_body,  ACTS,  SESSION_SLEEP},
    {"GET_LOCK",          2, 2, {ARG_UTF8, ARG_DOUBLE}, result_int,             ask_session, ACTS,  SESSION_GET_LOCK},
    {"RELEASE_LOCK",      1, 1, {ARG_UTF8},             result_int,             ask_session, ACTS,  SESSION_RELEASE_LOCK},
    {"RELEASE_ALL_LOCKS", 0, 0, {0},                    result_int,             ask_session, ACTS,  SESSION_RELEASE_ALL_LOCKS},
    {"IS_FREE_LOCK",      1, 1, {ARG_UTF8},             result_int,             ask_session, ACTS,  SESSION_IS_FREE_LOCK},
    {"IS_USED_LOCK",      1, 1, {ARG_UTF8},             result_uint,            ask_session, ACTS,  SESSION_IS_USED_LOCK},
    {"CHARSET",           1, 1, {ARG_ANY},              result_name,            charset_of,  OF_TYPE, false},
    {"COLLATION",         1, 1, {ARG_ANY},              result_name,            charset_of,  OF_TYPE, true},
    {"COERCIBILITY",      1, 1, {ARG_ANY},              result_int,             coercibility_of, OF_TYPE},
    {0},
};
/* clang-format on */
