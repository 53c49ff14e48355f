#include <glib.h>

#include "common/base/mem.h"
#include "sqlnode/context/context.h"

#define USER_VARIABLE_NAME_CHARS_MAX 64

/* It owns the value's bytes. */
struct typed_value {
    struct value value;
    struct type type;
};

struct user_variable {
    char *name; /* in lower case */
    struct typed_value current;
    bool is_changed;
    struct typed_value kept; /* while it is changed */
    struct user_variable *next_changed;
};

const char *folded_name(struct slice name, struct arena *arena)
{
    char *lower = g_utf8_strdown((const char *)name.data, (gssize)name.len);
    const char *copy = arena_string(arena, slice_of_string(lower));
    g_free(lower);
    return copy;
}

static void release(struct user_variables *variables, struct typed_value *held)
{
    variables->bytes -= held->value.len;
    if (held->value.len > 0)
        slice_free(value_slice(held->value));
    *held = (struct typed_value){.type = type_of(TYPE_NULL)};
}

void user_variables_fini(struct user_variables *variables)
{
    struct user_variable *variable;
    for (size_t position = 0; (variable = hashmap_next(&variables->by_name, &position)) != NULL;) {
        release(variables, &variable->current);
        release(variables, &variable->kept);
        g_free(variable->name);
        free(variable);
    }
    hashmap_fini(&variables->by_name);
    *variables = (struct user_variables){0};
}

static struct user_variable *find(const struct user_variables *variables, const char *name)
{
    struct user_variable *variable = hashmap_get(&variables->by_name, slice_of_string(name));
    if (variable != NULL)
        return variable;
    char *lower = g_utf8_strdown(name, -1);
    variable = hashmap_get(&variables->by_name, slice_of_string(lower));
    g_free(lower);
    return variable;
}

void user_variable_read(struct context *context, const char *name, struct value *value, struct type *type)
{
    const struct user_variable *variable = find(&context->user_variables, name);
    *value = variable != NULL ? variable->current.value : VALUE_OF_NULL;
    *type = variable != NULL ? variable->current.type : type_of(TYPE_NULL);
}

/* As in MySQL, a variable holds an integer, a decimal, a double or a string, each of the widest type. */
static int widen(struct eval *eval, struct typed_value *held, struct error *err)
{
    struct type from = held->type;
    switch (type_class(&from)) {
    case CLASS_NULL:
        return 0;
    case CLASS_INTEGER:
        held->type = type_integer(TYPE_BIGINT, type_has_unsigned_values(&from));
        return 0;
    case CLASS_DECIMAL:
        held->type = type_decimal(DECIMAL_PRECISION_MAX, MIN(MAX(from.scale, held->value.scale), DECIMAL_SCALE_MAX));
        return 0;
    case CLASS_REAL:
        held->type = type_of(TYPE_DOUBLE);
        return 0;
    default:
        held->type = type_text(LONG_TEXT_BYTES, from.collation != NULL ? from.collation : COLLATION_DEFAULT);
        return eval_convert(eval, &held->value, &from, &held->type, err);
    }
}

static struct user_variable *add(struct user_variables *variables, const char *name)
{
    struct user_variable *variable = MEM_NEW(struct user_variable);
    variable->name = g_utf8_strdown(name, -1);
    variable->current.type = type_of(TYPE_NULL);
    variables->bytes += sizeof(*variable) + strlen(name);
    hashmap_put(&variables->by_name, slice_of_string(variable->name), variable);
    return variable;
}

int user_variable_write(struct context *context, const char *name, struct value value, const struct type *type,
                        struct error *err)
{
    struct user_variables *variables = &context->user_variables;
    struct user_variable *variable = find(variables, name);
    if (variable == NULL && (name[0] == '\0' || g_utf8_strlen(name, -1) > USER_VARIABLE_NAME_CHARS_MAX))
        return error_set(err, ERR_ILLEGAL_USER_VAR, "User variable name '%.100s' is illegal", name);
    struct typed_value held = {value, *type};
    if (widen(&context->eval, &held, err) < 0)
        return -1;
    if (variables->bytes + held.value.len > USER_VARIABLES_BYTES_MAX)
        return error_set(err, ERR_CAPACITY_EXCEEDED, "User variables would hold more than %zu bytes",
                         USER_VARIABLES_BYTES_MAX);
    if (held.value.len > 0)
        held.value.bytes = slice_clone(value_slice(held.value)).data;
    else if (held.value.kind == VALUE_STRING)
        held.value = value_of_string(SLICE_LITERAL(""));
    variables->bytes += held.value.len;

    if (variable == NULL)
        variable = add(variables, name);
    if (!type_equal(&variable->current.type, &held.type))
        context->planning_generation++;
    if (variable->is_changed) {
        release(variables, &variable->current);
    } else {
        variable->is_changed = true;
        variable->kept = variable->current;
        variable->next_changed = variables->changed;
        variables->changed = variable;
    }
    variable->current = held;
    return 0;
}

static void settle(struct context *context, bool keeps_changes)
{
    struct user_variables *variables = &context->user_variables;
    for (; variables->changed != NULL; variables->changed = variables->changed->next_changed) {
        struct user_variable *variable = variables->changed;
        if (!keeps_changes) {
            struct typed_value undone = variable->current;
            variable->current = variable->kept;
            variable->kept = undone;
            context->planning_generation++;
        }
        release(variables, &variable->kept);
        variable->is_changed = false;
    }
}

void user_variables_keep(struct context *context)
{
    settle(context, true);
}

void user_variables_undo(struct context *context)
{
    settle(context, false);
}
