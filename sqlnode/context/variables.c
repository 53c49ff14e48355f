#include "sqlnode/context/variables.h"

#include <glib.h>
#include <math.h>

#include "common/base/mem.h"
#include "common/node/garbage.h"
#include "common/types/decimal.h"
#include "common/types/temporal.h"
#include "sqlnode/context/context.h"
#include "sqlnode/context/duration.h"

#define YEAR_S 31536000

/* The words of variables.def. */
#define SESSION VARIABLE_IN_SESSION
#define GLOBAL VARIABLE_IN_GLOBAL
#define BOTH (SESSION | GLOBAL)
#define READ_ONLY VARIABLE_READ_ONLY
#define SESSION_READ_ONLY VARIABLE_SESSION_READ_ONLY
#define FIXED VARIABLE_FIXED
#define NO_EFFECT VARIABLE_NO_EFFECT
#define REPLANS VARIABLE_REPLANS
#define NULLABLE VARIABLE_NULLABLE
#define SWITCH .type = VARIABLE_SWITCH, .choices = "OFF,ON"
#define NUMBER(least, most) .type = VARIABLE_NUMBER, .min = (least), .max = (most)
#define DURATION(least_s, most_s) .type = VARIABLE_DURATION, .min = (least_s), .max = (most_s)
#define SECONDS(least, most) .type = VARIABLE_SECONDS, .min = (least), .max = (most)
#define CHOICE(list) .type = VARIABLE_CHOICE, .choices = (list)
#define SQL_MODE .type = VARIABLE_SQL_MODE
#define CHARSET .type = VARIABLE_CHARSET
#define COLLATION .type = VARIABLE_COLLATION
#define TEXT .type = VARIABLE_TEXT
#define TIME_ZONE .type = VARIABLE_TIME_ZONE
#define CHARSET_OF(id) CHARSET, .slot = VAR_##id
#define ALIAS(id) NUMBER(0, UINT64_MAX), .slot = VAR_##id

/* A view of another variable overrides the slot. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverride-init"
const struct variable_spec variable_specs[VARIABLE_COUNT] = {
#define VARIABLE(id, name_, scope, type, default_, flags_, effect_) \
    {.name = name_, .slot = VAR_##id, type, .flags = (scope) | (flags_), .default_text = default_, .effect = effect_},
#include "sqlnode/context/variables.def"
#undef VARIABLE
};
#pragma GCC diagnostic pop

static int compare_name(const void *name, const void *spec)
{
    return g_ascii_strcasecmp(name, ((const struct variable_spec *)spec)->name);
}

const struct variable_spec *variable_find(const char *name, struct error *err)
{
    const struct variable_spec *spec = bsearch(name, variable_specs, VARIABLE_COUNT, sizeof(*spec), compare_name);
    if (spec == NULL)
        error_format(err, ERR_UNKNOWN_SYSTEM_VARIABLE, "Unknown system variable '%s'", name);
    return spec;
}

/* ---- From SQL values, and back ---- */

/* Its `data` is NULL past the last one. */
static struct slice choice_at(const struct variable_spec *spec, uint64_t position)
{
    const char *choice = spec->choices;
    for (; position > 0; position--) {
        choice = strchr(choice, ',');
        if (choice++ == NULL)
            return SLICE_NONE;
    }
    return slice_of(choice, strcspn(choice, ","));
}

static int fail_value(const struct variable_spec *spec, const char *text, struct error *err)
{
    return error_set(err, ERR_WRONG_VALUE_FOR_VAR, "Variable '%s' can't be set to the value of '%.200s'", spec->name,
                     text);
}

static int fail_type(const struct variable_spec *spec, struct error *err)
{
    return error_set(err, ERR_WRONG_TYPE_FOR_VAR, "Incorrect argument type to variable '%s'", spec->name);
}

static int parse_choice(const struct variable_spec *spec, const char *text, uint64_t *position, struct error *err)
{
    for (*position = 0; choice_at(spec, *position).data != NULL; ++*position)
        if (text_is_word(choice_at(spec, *position), text))
            return 0;
    return fail_value(spec, text, err);
}

static int parse_string(const struct variable_spec *spec, const char *text, struct variable_value *parsed,
                        struct error *err)
{
    switch (spec->type) {
    case VARIABLE_NUMBER:
    case VARIABLE_SECONDS:
        return fail_type(spec, err);
    case VARIABLE_DURATION: {
        bool is_valid =
            duration_parse(text, &parsed->number) && parsed->number >= spec->min && parsed->number <= spec->max;
        return is_valid ? 0 : fail_value(spec, text, err);
    }
    case VARIABLE_SWITCH:
        parsed->number = g_ascii_strcasecmp(text, "TRUE") == 0;
        if (parsed->number || g_ascii_strcasecmp(text, "FALSE") == 0)
            return 0;
        return parse_choice(spec, text, &parsed->number, err);
    case VARIABLE_CHOICE:
        return parse_choice(spec, text, &parsed->number, err);
    case VARIABLE_SQL_MODE:
        return sql_mode_parse(slice_of_string(text), &parsed->number, err);
    case VARIABLE_CHARSET: {
        const struct charset *charset = charset_by_name(text);
        if (charset == NULL)
            return error_set(err, ERR_UNKNOWN_CHARACTER_SET, "Unknown character set: '%.64s'", text);
        parsed->collation = charset->default_collation;
        return 0;
    }
    case VARIABLE_COLLATION:
        parsed->collation = collation_by_name(text);
        return parsed->collation != NULL ? 0
                                         : error_set(err, ERR_UNKNOWN_COLLATION, "Unknown collation: '%.64s'", text);
    case VARIABLE_TIME_ZONE: {
        struct time_zone *zone;
        if (time_zone_new(text, &zone, err) < 0)
            return -1;
        time_zone_free(zone);
        break;
    }
    case VARIABLE_TEXT:
        break;
    }
    parsed->text = text;
    return 0;
}

/* For a number that has been moved into the variable's range. */
static int report_clamping(const struct variable_spec *spec, const char *text, struct eval *eval, struct error *err)
{
    if (eval->sql_mode & MODE_STRICT_ALL_TABLES)
        return fail_value(spec, text, err);
    warnings_add(&eval->warnings, LEVEL_WARNING, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect %s value: '%s'",
                 spec->name, text);
    return 0;
}

static int parse_seconds(const struct variable_spec *spec, struct value value, struct eval *eval,
                         struct variable_value *parsed, struct error *err)
{
    if (value.kind < VALUE_INT || value.kind > VALUE_DECIMAL)
        return fail_type(spec, err);
    double given = value.kind == VALUE_DOUBLE    ? value.d
                   : value.kind == VALUE_DECIMAL ? decimal_to_double(value)
                                                 : (double)value_integer(value);
    double seconds = fmin(fmax(given, (double)spec->min), (double)spec->max);
    parsed->number = (uint64_t)llround(seconds * MICROS_PER_SECOND);
    return seconds == given ? 0 : report_clamping(spec, arena_printf(eval->arena, "%.15g", given), eval, err);
}

static int parse_integer(const struct variable_spec *spec, struct value value, struct eval *eval,
                         struct variable_value *parsed, struct error *err)
{
    bool is_negative = value.kind == VALUE_INT && value.i < 0;
    const char *text = arena_printf(eval->arena, is_negative ? "%ld" : "%lu", value.u);
    parsed->number = value.u;
    switch (spec->type) {
    case VARIABLE_NUMBER:
        parsed->number = is_negative ? spec->min : MAX(spec->min, MIN(value.u, spec->max));
        return !is_negative && parsed->number == value.u ? 0 : report_clamping(spec, text, eval, err);
    case VARIABLE_SWITCH:
    case VARIABLE_CHOICE:
        return choice_at(spec, value.u).data != NULL ? 0 : fail_value(spec, text, err);
    case VARIABLE_SQL_MODE: {
        /* Through the names, so that combinations expand and an unknown bit is noticed. */
        if (parse_string(spec, variable_format(spec, *parsed, eval->arena), parsed, err) < 0)
            return -1;
        return (value.u & ~parsed->number) == 0 ? 0 : fail_value(spec, text, err);
    }
    case VARIABLE_CHARSET:
    case VARIABLE_COLLATION:
        parsed->collation = value.u <= UINT16_MAX ? collation_by_id((unsigned)value.u) : NULL;
        return parsed->collation != NULL ? 0 : parse_string(spec, text, parsed, err);
    default:
        return fail_type(spec, err);
    }
}

static int check_supported(const struct variable_spec *spec, struct variable_value value, struct arena *arena,
                           struct error *err)
{
    bool is_serializable = spec->slot == VAR_TRANSACTION_ISOLATION && value.number == SERIALIZABLE;
    if (!is_serializable && !(spec->flags & VARIABLE_FIXED))
        return 0;
    const char *text = variable_format(spec, value, arena);
    if (g_ascii_strcasecmp(text, spec->default_text) == 0)
        return 0;
    return error_set(err, ERR_NOT_SUPPORTED_YET, "This version of Shoal doesn't yet support '%s = %.64s'", spec->name,
                     text);
}

int variable_parse(const struct variable_spec *spec, struct value value, const struct type *type, struct eval *eval,
                   struct variable_value *parsed, struct error *err)
{
    *parsed = (struct variable_value){0};
    int status;
    if (spec->type == VARIABLE_SECONDS) {
        status = parse_seconds(spec, value, eval, parsed, err);
    } else if (value_is_null(value)) {
        if (spec->flags & VARIABLE_NULLABLE)
            return 0;
        return spec->type == VARIABLE_NUMBER ? fail_type(spec, err) : fail_value(spec, "NULL", err);
    } else if (value.kind == VALUE_STRING) {
        struct slice text = value_slice(value);
        charset_convert(type->collation->charset, &charsets[CHARSET_UTF8MB4], &text, eval->arena);
        const char *string = arena_string(eval->arena, text);
        status = strlen(string) == text.len ? parse_string(spec, string, parsed, err) : fail_value(spec, string, err);
    } else if (value.kind == VALUE_INT || value.kind == VALUE_UINT) {
        status = parse_integer(spec, value, eval, parsed, err);
    } else {
        return fail_type(spec, err);
    }
    return status < 0 ? -1 : check_supported(spec, *parsed, eval->arena, err);
}

int variable_parse_text(const struct variable_spec *spec, const char *text, struct eval *eval,
                        struct variable_value *parsed, struct error *err)
{
    struct value value = value_of_string(slice_of_string(text));
    if (spec->type == VARIABLE_NUMBER)
        value = value_of_uint(strtoull(text, NULL, 10));
    else if (spec->type == VARIABLE_SECONDS)
        value = value_of_double(g_ascii_strtod(text, NULL));
    else if (text[0] == '\0' && (spec->flags & VARIABLE_NULLABLE))
        value = VALUE_OF_NULL;
    struct type type = value_type(value, COLLATION_DEFAULT);
    return variable_parse(spec, value, &type, eval, parsed, err);
}

const char *variable_format(const struct variable_spec *spec, struct variable_value value, struct arena *arena)
{
    switch (spec->type) {
    case VARIABLE_NUMBER:
        return arena_printf(arena, "%lu", value.number);
    case VARIABLE_SECONDS:
        return arena_printf(arena, "%.6f", (double)value.number / MICROS_PER_SECOND);
    case VARIABLE_DURATION:
        return duration_format(value.number, arena);
    case VARIABLE_SWITCH:
    case VARIABLE_CHOICE:
        return arena_string(arena, choice_at(spec, value.number));
    case VARIABLE_SQL_MODE: {
        struct buf modes = {0};
        sql_mode_format(value.number, &modes);
        const char *text = arena_string(arena, buf_slice(&modes));
        buf_fini(&modes);
        return text;
    }
    case VARIABLE_CHARSET:
        return value.collation != NULL ? value.collation->charset->name : "";
    case VARIABLE_COLLATION:
        return value.collation->name;
    default:
        return arena_string(arena, slice_of_string(value.text));
    }
}

int system_variable_read(struct context *context, const char *name, enum ast_scope scope, struct arena *arena,
                         struct value *value, struct type *type, struct error *err)
{
    const struct variable_spec *spec = variable_find(name, err);
    if (spec == NULL)
        return -1;
    bool is_global = scope == AST_SCOPE_GLOBAL || (scope == AST_SCOPE_DEFAULT && !(spec->flags & SESSION));
    if (!(spec->flags & (is_global ? GLOBAL : SESSION)))
        return error_set(err, ERR_INCORRECT_GLOBAL_LOCAL_VAR, "Variable '%s' is a %s variable", spec->name,
                         is_global ? "SESSION" : "GLOBAL");
    struct variable_value stored =
        is_global ? globals_get(context->services->globals, spec, arena) : context->variables.values[spec->slot];
    if (spec->type == VARIABLE_SWITCH || spec->type == VARIABLE_NUMBER) {
        *type = type_integer(TYPE_BIGINT, spec->type == VARIABLE_NUMBER);
        *value = type->is_unsigned ? value_of_uint(stored.number) : value_of_int((int64_t)stored.number);
        return 0;
    }
    if (spec->type == VARIABLE_SECONDS) {
        *type = type_of(TYPE_DOUBLE);
        type->scale = 6;
        *value = value_of_double((double)stored.number / MICROS_PER_SECOND);
        return 0;
    }
    *type = type_varchar(1024, COLLATION_SYSTEM);
    bool is_null = spec->type == VARIABLE_CHARSET && stored.collation == NULL;
    *value = is_null ? VALUE_OF_NULL : value_of_string(slice_of_string(variable_format(spec, stored, arena)));
    return 0;
}

/* ---- Sets of values ---- */

void variables_init(struct variables *variables)
{
    struct arena arena = {0};
    struct eval eval;
    eval_init(&eval, &arena);
    *variables = (struct variables){0};
    for (size_t id = 0; id < VARIABLE_COUNT; id++) {
        const struct variable_spec *spec = &variable_specs[id];
        struct variable_value value;
        struct error err;
        if (variable_parse_text(spec, spec->default_text, &eval, &value, &err) < 0)
            PANIC("the default of %s: %s", spec->name, err.message);
        variables_store(variables, spec, value);
    }
    eval_fini(&eval);
    arena_fini(&arena);
}

void variables_fini(struct variables *variables)
{
    for (size_t id = 0; id < VARIABLE_COUNT; id++)
        variables_store(variables, &variable_specs[id], (struct variable_value){0});
}

void variables_store(struct variables *variables, const struct variable_spec *spec, struct variable_value value)
{
    struct variable_value *stored = &variables->values[spec->slot];
    if (value.text != NULL)
        value.text = strcmp(value.text, spec->default_text) == 0 ? spec->default_text : mem_strdup(value.text);
    if (stored->text != spec->default_text)
        free((char *)stored->text);
    *stored = value;
}

void globals_init(struct globals *globals)
{
    pthread_mutex_init(&globals->mutex, NULL);
    variables_init(&globals->variables);
    globals->revision = 0;
    globals->logs_full_scans = false;
}

void globals_fini(struct globals *globals)
{
    variables_fini(&globals->variables);
    pthread_mutex_destroy(&globals->mutex);
}

struct variable_value globals_get(struct globals *globals, const struct variable_spec *spec, struct arena *arena)
{
    pthread_mutex_lock(&globals->mutex);
    struct variable_value value = globals->variables.values[spec->slot];
    if (value.text != NULL)
        value.text = arena_string(arena, slice_of_string(value.text));
    pthread_mutex_unlock(&globals->mutex);
    return value;
}

uint64_t globals_number(struct globals *globals, enum variable_id id)
{
    return globals_get(globals, &variable_specs[id], NULL).number;
}

void globals_replace(struct globals *globals, struct variables *variables, uint64_t revision)
{
    pthread_mutex_lock(&globals->mutex);
    for (const struct variable_spec *spec = variable_specs; spec < variable_specs + VARIABLE_COUNT; spec++)
        if (spec->flags & VARIABLE_READ_ONLY)
            variables_store(variables, spec, globals->variables.values[spec->slot]);
    if (revision >= globals->revision) {
        variables_fini(&globals->variables);
        globals->variables = *variables;
        globals->revision = revision;
        globals->logs_full_scans = variables->values[VAR_LOG_QUERIES_NOT_USING_INDEXES].number;
    } else {
        variables_fini(variables);
    }
    pthread_mutex_unlock(&globals->mutex);
}

void globals_copy(struct globals *globals, struct variables *copy)
{
    *copy = (struct variables){0};
    pthread_mutex_lock(&globals->mutex);
    for (size_t id = 0; id < VARIABLE_COUNT; id++)
        variables_store(copy, &variable_specs[id], globals->variables.values[variable_specs[id].slot]);
    pthread_mutex_unlock(&globals->mutex);
}
