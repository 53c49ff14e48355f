/* Binding and running a call from its row. */
#include <glib.h>

#include "common/expr/coerce.h"

/* More arguments than this are gathered in the arena. */
#define STACK_ARGUMENTS_MAX 4

const struct builtin *const builtin_families[] = {
    compare_builtins,     logic_builtins,      arithmetic_builtins,  control_builtins,    session_builtins,
    bit_builtins,         math_builtins,       string_builtins,      date_builtins,       interval_builtins,
    date_format_builtins, json_query_builtins, json_modify_builtins, json_value_builtins, json_schema_builtins,
    compress_builtins,    encoding_builtins,   hash_builtins,        regexp_builtins,     NULL,
};

const struct builtin *builtin_find(const char *name)
{
    char initial = g_ascii_toupper(name[0]);
    for (size_t i = 0; builtin_families[i] != NULL; i++) {
        for (const struct builtin *builtin = builtin_families[i]; builtin->name != NULL; builtin++) {
            if (builtin->name[0] == initial && g_ascii_strcasecmp(builtin->name, name) == 0)
                return builtin;
        }
    }
    return NULL;
}

bool expr_function_exists(const char *name)
{
    return builtin_find(name) != NULL;
}

const char *call_label(struct eval *eval, const struct expr *call)
{
    char *label = arena_string(eval->arena, slice_of_string(call->name));
    for (char *letter = label; *letter != '\0'; letter++)
        *letter = g_ascii_tolower(*letter);
    return label;
}

struct value call_out_of_range(struct eval *eval, const struct expr *call, const char *type_label)
{
    /* A parameter may stand for a literal of the statement's text. */
    const struct expr **arguments = ARENA_ARRAY(eval->arena, const struct expr *, call->argument_count);
    for (size_t i = 0; i < call->argument_count; i++) {
        const struct expr *given = call->arguments[i];
        arguments[i] =
            given->kind == EXPR_PARAMETER ? expr_constant(eval, expr_value(eval, given, NULL), given->type) : given;
    }
    struct expr shown = *call;
    shown.arguments = arguments;
    struct buf text = {0};
    expr_format(&shown, &text);
    eval_fail(eval, ERR_VALUE_OUT_OF_RANGE, "%s value is out of range in '%s'", type_label, buf_string(&text));
    buf_fini(&text);
    return VALUE_OF_NULL;
}

int call_wrong_count(const char *name, struct error *err)
{
    return error_set(err, ERR_WRONG_PARAMCOUNT, "Incorrect parameter count in the call to native function '%s'", name);
}

int fail_too_deep_nesting(struct error *err)
{
    return error_set(err, ERR_STACK_OVERRUN, "An expression is nested more than %d levels deep", EXPR_DEPTH_MAX);
}

static enum argument_kind argument_kind(const struct builtin *builtin, size_t index)
{
    index = MIN(index, ARRAY_LEN(builtin->arguments) - 1);
    while (index > 0 && builtin->arguments[index] == ARG_AS_BEFORE)
        index--;
    return (enum argument_kind)builtin->arguments[index];
}

static int64_t convert_to_bigint(struct eval *eval, struct value value, const struct type *from)
{
    int128_t number = convert_to_integer(eval, value, from);
    return (int64_t)MIN(number, INT64_MAX);
}

static struct value convert_argument(struct eval *eval, const struct expr *call, size_t index, struct value value)
{
    const struct type *from = argument_type(call, index);
    switch (argument_kind(call->builtin, index)) {
    case ARG_INT:
        return value_of_int(convert_to_bigint(eval, value, from));
    case ARG_BITS:
        return value_of_uint((uint64_t)convert_to_signed(eval, value, from));
    case ARG_DOUBLE:
        return value_of_double(convert_to_double(eval, value, from));
    case ARG_EXACT:
        return convert_to_exact(eval, value, from);
    case ARG_TEXT:
        return convert_to_text_implicitly(eval, value, from, call->collation->charset);
    case ARG_MORE_TEXT:
        return convert_to_text_exactly(eval, value, from, call->collation->charset);
    case ARG_BYTES:
        return value_of_string(convert_to_own_text(eval, value, from));
    case ARG_UTF8:
        return convert_to_text(eval, value, from, &charsets[CHARSET_UTF8MB4]);
    case ARG_DATETIME:
        return convert_to_datetime(eval, value, from, loose_date_rules(eval, from));
    case ARG_DAY:
        return convert_to_datetime(eval, value, from, DATES_REAL);
    case ARG_TIME:
        return convert_to_time(eval, value, from);
    case ARG_JSON:
        return value.kind == VALUE_JSON
                   ? value
                   : convert_to_json_document(eval, value, from, call_label(eval, call), index + 1);
    default:
        return value;
    }
}

static struct value run_body(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value on_stack[STACK_ARGUMENTS_MAX];
    struct value *arguments = call->argument_count <= ARRAY_LEN(on_stack)
                                  ? on_stack
                                  : ARENA_ARRAY(eval->arena, struct value, call->argument_count);
    size_t argument_bytes = 0;
    for (size_t i = 0; i < call->argument_count; i++) {
        struct value value = expr_value(eval, call->arguments[i], row);
        argument_bytes += value.len;
        size_t reserved = eval->arena->reserved_bytes;
        arguments[i] =
            value_is_null(value) ? value : eval_charged(eval, reserved, convert_argument(eval, call, i, value));
        if (value_is_null(arguments[i]) && (call->builtin->flags & FN_TAKES_NULL) == 0)
            return VALUE_OF_NULL;
    }
    if (eval_should_stop(eval, argument_bytes))
        return VALUE_OF_NULL;
    size_t reserved = eval->arena->reserved_bytes;
    return eval_charged(eval, reserved, call->builtin->body(eval, call, arguments));
}

bool constant_integer(struct eval *eval, const struct expr *expr, int64_t *number)
{
    if (expr->kind != EXPR_CONSTANT || value_is_null(expr->value))
        return false;
    struct trial trial = trial_begin(eval);
    *number = convert_to_bigint(eval, expr->value, &expr->type);
    return trial_end(eval, trial);
}

struct expr *call_new(struct eval *eval, const struct builtin *builtin, const struct expr *const *arguments,
                      size_t count)
{
    struct expr *call = expr_new(eval, EXPR_CALL, type_of(TYPE_NULL), arguments, count);
    unsigned flags = builtin->flags;
    call->builtin = builtin;
    call->name = builtin->name;
    call->op = (flags & FN_OPERATOR) != 0 ? (enum expr_op)builtin->variant : OP_NONE;
    call->evaluate = (flags & FN_LAZY) != 0 ? builtin->body : run_body;
    call->collation = eval->collation;
    call->coercibility = COERCE_LITERAL;
    call->own_uses =
        (uint8_t)(((flags & FN_STATEMENT) != 0 ? USES_STATEMENT : 0) | ((flags & FN_SESSION) != 0 ? USES_SESSION : 0) |
                  ((flags & FN_VOLATILE) != 0 ? USES_VOLATILE : 0));
    expr_inherit(call);
    return call;
}

const struct expr *expr_fold(struct eval *eval, const struct expr *expr, unsigned allowed_uses)
{
    if (expr->kind == EXPR_CONSTANT || (expr->uses & ~allowed_uses) != 0)
        return expr;
    /* An argument that would not fold has warned or failed. Trying it again at each level would take quadratic time. */
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (expr->arguments[i]->kind != EXPR_CONSTANT)
            return expr;
    }
    struct trial trial = trial_begin(eval);
    eval_spend(eval, 0); /* once folding has spent all that it may, the rest is left for evaluation to refuse */
    struct value value = expr_value(eval, expr, NULL);
    if (!trial_end(eval, trial))
        return expr;
    struct expr *constant = expr_new(eval, EXPR_CONSTANT, expr->type, NULL, 0);
    constant->value = value;
    constant->coercibility = expr->coercibility;
    return constant;
}

static int derive_call_collation(struct eval *eval, struct expr *call, struct error *err)
{
    VEC(const struct expr *) texts = {0};
    for (size_t i = 0; i < call->argument_count; i++) {
        if (argument_kind(call->builtin, i) == ARG_TEXT)
            VEC_PUSH(eval->arena, &texts, call->arguments[i]);
    }
    if (texts.len == 0)
        return 0;
    struct derived_collation derived;
    if (derive_collation(eval, call_label(eval, call), texts.items, texts.len,
                         (call->builtin->flags & FN_COMPARES) != 0, &derived, err) < 0)
        return -1;
    call->collation = derived.collation;
    call->coercibility = (uint8_t)derived.coercibility;
    return 0;
}

static void settle_nullability(struct expr *call)
{
    if ((call->builtin->flags & (FN_TOTAL | FN_NEVER_NULL)) == 0)
        return;
    call->type.is_nullable = false;
    for (size_t i = 0; i < call->argument_count && (call->builtin->flags & FN_TOTAL) != 0; i++)
        call->type.is_nullable |= argument_type(call, i)->is_nullable;
}

static int bind(struct eval *eval, const struct builtin *builtin, const struct expr *const *arguments, size_t count,
                struct expr **result, struct error *err)
{
    struct expr *call = call_new(eval, builtin, arguments, count);
    if (count < builtin->arguments_min || count > builtin->arguments_max)
        return call_wrong_count(call->name, err);
    if ((builtin->flags & FN_SESSION) != 0 && eval->session == NULL)
        return error_set(err, ERR_NOT_SUPPORTED_YET, "%s needs a session, and cannot be used here", builtin->name);
    if (derive_call_collation(eval, call, err) < 0 || builtin->resolve(eval, call, err) < 0)
        return -1;
    call->depth = 1;
    expr_inherit(call);
    if (call->depth > EXPR_DEPTH_MAX)
        return fail_too_deep_nesting(err);
    settle_nullability(call);
    call->coercibility = (uint8_t)usual_coercibility(&call->type, (enum coercibility)call->coercibility);
    *result = call;
    return 0;
}

int expr_call(struct eval *eval, const char *name, const struct expr *const *arguments, size_t count,
              const struct expr **result, struct error *err)
{
    const struct builtin *builtin = builtin_find(name);
    if (builtin == NULL)
        return error_set(err, ERR_DOES_NOT_EXIST, "FUNCTION %s does not exist", name);
    struct expr *call;
    if (bind(eval, builtin, arguments, count, &call, err) < 0)
        return -1;
    *result = expr_fold(eval, call, 0);
    return 0;
}

int call_rebind(struct eval *eval, const struct expr *like, const struct expr *const *arguments,
                const struct expr **result, struct error *err)
{
    enum coercibility coercibility = (enum coercibility)like->coercibility;
    if (like->builtin->resolve == NULL) {
        *result = cast_new(eval, like->builtin, arguments, like->argument_count, like->type, coercibility);
        return 0;
    }
    struct expr *call;
    if (bind(eval, like->builtin, arguments, like->argument_count, &call, err) < 0)
        return -1;
    /* Constants may have narrowed the type. Readers of the result still expect the old one. */
    if (call->type.id != like->type.id || call->type.is_unsigned != like->type.is_unsigned ||
        call->type.collation != like->type.collation) {
        *result = cast_new(eval, &implicit_cast, (const struct expr *[]){call}, 1, like->type, coercibility);
        return 0;
    }
    call->type = like->type;
    call->coercibility = like->coercibility;
    *result = expr_fold(eval, call, 0);
    return 0;
}

int result_boolean(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = (struct type){.id = TYPE_BIGINT, .length = 1, .is_nullable = true, .is_boolean = true};
    return 0;
}

int result_int(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_integer(TYPE_BIGINT, false);
    return 0;
}

int result_small_int(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_of(TYPE_BIGINT);
    call->type.length = type_of(TYPE_INT).length;
    return 0;
}

int result_uint(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_integer(TYPE_BIGINT, true);
    return 0;
}

int result_double(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_of(TYPE_DOUBLE);
    return 0;
}

int result_json(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_of(TYPE_JSON);
    return 0;
}

int result_blob(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_text(LONG_TEXT_BYTES, COLLATION_BINARY);
    return 0;
}

int result_text(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_text(LONG_TEXT_BYTES, call->collation);
    return 0;
}

int result_short_text(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(UINT8_MAX, call->collation);
    return 0;
}

int result_first_text(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(type_display_length(argument_type(call, 0)), call->collation);
    return 0;
}
