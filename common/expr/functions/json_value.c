#include "common/expr/functions/json_value.h"

#include "common/expr/functions/json_path.h"

/* A row's `variant` tells a column of JSON_TABLE from JSON_VALUE. */
static bool is_column(const struct expr *call)
{
    return call->builtin->variant != 0;
}

/* Whether a strict INSERT would store the value in a column of the call's type. */
static bool fit(struct eval *eval, const struct expr *call, struct value *value, const struct type *from)
{
    int128_t integer;
    if (value->kind == VALUE_STRING && type_is_integer(&call->type) &&
        parse_integer(value_slice(*value), &integer) != PARSE_OK)
        return false;
    bool was_strict = eval->is_strict;
    size_t spent_bytes = eval->spent_bytes;
    struct trial trial = trial_begin(eval);
    struct error err;
    eval->is_strict = true;
    bool fits = eval_assign(eval, value, from, &call->type, "", 1, &err) == 0;
    eval->is_strict = was_strict;
    eval->spent_bytes = spent_bytes;
    trial_end(eval, trial);
    return fits;
}

static struct value fail_unfit(struct eval *eval, const struct expr *call, struct value name, enum json_tag tag)
{
    if (!is_column(call))
        return eval_fail(eval, ERR_VALUE_OUT_OF_RANGE, "%s value is out of range in 'json_value'",
                         type_name(&call->type));
    if (tag == JSON_ARRAY || tag == JSON_OBJECT)
        return eval_fail(eval, ERR_WRONG_JSON_TABLE_VALUE,
                         "Can't store an array or an object in the scalar JSON_TABLE column '%.*s'",
                         QUOTED(value_slice(name)));
    if (tag == JSON_STRING && call->type.id <= TYPE_DOUBLE)
        return eval_fail(eval, ERR_INVALID_JSON_VALUE_FOR_CAST, "Invalid JSON value for CAST to %s from column %.*s",
                         type_name(&call->type), QUOTED(value_slice(name)));
    return eval_fail(eval, ERR_JSON_TABLE_VALUE_OUT_OF_RANGE, "Value is out of range for JSON_TABLE's column '%.*s'",
                     QUOTED(value_slice(name)));
}

/* Fails the evaluation if the call's type cannot hold the document. */
static struct value typed(struct eval *eval, const struct expr *call, struct value name, struct slice json)
{
    enum json_tag tag = json_tag(json);
    struct value value = value_of_json(json);
    if (tag == JSON_NULL || call->type.id == TYPE_JSON)
        return tag == JSON_NULL ? VALUE_OF_NULL : value;
    struct type from = type_of(TYPE_JSON);
    if (tag == JSON_STRING || call->type.collation != NULL) {
        value = json_unquoted(eval, value);
        from = type_text(LONG_TEXT_BYTES, COLLATION_DEFAULT);
    }
    bool is_allowed = !json_is_container(json) || (!is_column(call) && call->type.collation != NULL);
    if (!is_column(call) && call->type.id == TYPE_YEAR)
        is_allowed &= tag != JSON_TRUE && json_unquoted(eval, value_of_json(json)).len == strlen("YYYY");
    return is_allowed && fit(eval, call, &value, &from) ? value : fail_unfit(eval, call, name, tag);
}

/* That of a column is JSON text, and that of JSON_VALUE any literal. */
static struct value typed_default(struct eval *eval, const struct expr *call, const struct value *arguments,
                                  size_t index)
{
    struct value value = arguments[index];
    const struct type *from = argument_type(call, index);
    if (value_is_null(value))
        return value;
    if (is_column(call)) {
        value = convert_to_json_document(eval, value, from, "JSON_TABLE", 1);
        return value_is_null(value) ? value : typed(eval, call, arguments[JSON_ARG_NAME], value_slice(value));
    }
    struct slice text = convert_to_own_text(eval, value, from);
    if (fit(eval, call, &value, from))
        return value;
    return eval_fail(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect %s value: '%.*s'", type_name(&call->type),
                     QUOTED(text));
}

static struct value on_empty(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (!(arguments[JSON_ARG_FLAGS].i & JSON_FAILS_ON_EMPTY))
        return typed_default(eval, call, arguments, JSON_ARG_ON_EMPTY);
    if (!is_column(call))
        return eval_fail(eval, ERR_MISSING_JSON_VALUE, "No value was found by 'json_value' on the specified path.");
    return eval_fail(eval, ERR_MISSING_JSON_TABLE_VALUE, "Missing value for JSON_TABLE column '%.*s'",
                     QUOTED(value_slice(arguments[JSON_ARG_NAME])));
}

/* Takes back the evaluation's failure, unless that is what ON ERROR asks for. */
static struct value on_error(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (arguments[JSON_ARG_FLAGS].i & JSON_FAILS_ON_ERROR)
        return VALUE_OF_NULL;
    if (eval->failure.code == ERR_INVALID_JSON_TEXT_IN_PARAM)
        warnings_add(&eval->warnings, LEVEL_WARNING, eval->failure.code, "%s", eval->failure.message);
    eval->failure.code = ERR_NONE;
    return typed_default(eval, call, arguments, JSON_ARG_ON_ERROR);
}

static struct value extract_typed(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct value document = arguments[JSON_ARG_DOCUMENT], name = arguments[JSON_ARG_NAME];
    struct json_path path;
    if (value_is_null(document) || value_is_null(arguments[JSON_ARG_PATH]) ||
        !json_path_parse(eval, arguments[JSON_ARG_PATH], false, &path))
        return VALUE_OF_NULL;
    document = convert_to_json_document(eval, document, argument_type(call, JSON_ARG_DOCUMENT), "json_value", 1);
    if (eval_has_failed(eval))
        return eval->failure.code == ERR_INVALID_JSON_TEXT_IN_PARAM ? on_error(eval, call, arguments) : VALUE_OF_NULL;

    struct documents found = {0};
    json_path_find(eval, &path, value_slice(document), &found);
    struct type integer = type_of(TYPE_BIGINT);
    if (arguments[JSON_ARG_FLAGS].i & JSON_TESTS_EXISTENCE)
        document = convert_to_json_value(eval, value_of_int(found.len > 0), &integer);
    else if (found.len == 0)
        return on_empty(eval, call, arguments);
    else if (found.len == 1)
        document = value_of_json(found.items[0]);
    else if (is_column(call))
        document = json_array_of(eval, call, found);
    else
        document = eval_fail(eval, ERR_MULTIPLE_JSON_VALUES,
                             "More than one value was found by 'json_value' on the specified path.");
    struct value result = value_is_null(document) ? document : typed(eval, call, name, value_slice(document));
    return eval_has_failed(eval) ? on_error(eval, call, arguments) : result;
}

/* A constant path or default that is wrong is refused even if no row comes to need it. */
static int resolve_typed(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = *argument_type(call, JSON_ARG_TYPE);
    call->type.is_nullable = true;
    if (call->type.id == TYPE_NULL)
        return call_wrong_count(call->name, err);
    struct value constants[JSON_ARG_COUNT];
    for (size_t i = 0; i < JSON_ARG_COUNT; i++)
        constants[i] = call->arguments[i]->kind == EXPR_CONSTANT ? call->arguments[i]->value : VALUE_OF_NULL;
    if (constants[JSON_ARG_PATH].kind == VALUE_STRING)
        json_path_parse(eval,
                        convert_to_text(eval, constants[JSON_ARG_PATH], argument_type(call, JSON_ARG_PATH),
                                        &charsets[CHARSET_UTF8MB4]),
                        false, &(struct json_path){0});
    for (size_t i = JSON_ARG_ON_EMPTY; i <= JSON_ARG_ON_ERROR && !eval_has_failed(eval); i++)
        typed_default(eval, call, constants, i);
    return eval_finish(eval, err);
}

static struct value document_of(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return arguments[0];
}

#define TYPED \
    JSON_ARG_COUNT, JSON_ARG_COUNT, \
    { \
        ARG_ANY, ARG_UTF8, ARG_ANY, ARG_INT, ARG_ANY \
    }

/* clang-format off */
const struct builtin json_value_builtins[] = {
    {"JSON_VALUE",         TYPED,            resolve_typed, extract_typed, FN_TAKES_NULL, false},
    {JSON_COLUMN_FUNCTION, TYPED,            resolve_typed, extract_typed, FN_TAKES_NULL, true},
    {"JSON_TABLE",         1, 1, {ARG_JSON}, result_json,   document_of},
    {0},
};
/* clang-format on */
