/* SET. Every value is worked out and checked before any is stored, so a statement that fails changes nothing. */
#include "sqlnode/session/peers.h"
#include "sqlnode/session/state.h"

struct change {
    const struct ast_setting *setting;
    const struct variable_spec *spec; /* NULL for a user variable */
    struct value value;
    struct type type;
    struct variable_value parsed;
};

void session_set_names(struct session *session, const struct collation *collation)
{
    static const enum variable_id ids[] = {VAR_CHARACTER_SET_CLIENT, VAR_CHARACTER_SET_RESULTS,
                                           VAR_COLLATION_CONNECTION};
    for (size_t i = 0; i < ARRAY_LEN(ids); i++)
        context_set(&session->context, &variable_specs[ids[i]], (struct variable_value){.collation = collation});
}

static bool is_characteristic(const struct variable_spec *spec)
{
    return spec->slot == VAR_TRANSACTION_ISOLATION || spec->slot == VAR_TRANSACTION_READ_ONLY;
}

static int check_target(const struct session *session, const struct variable_spec *spec, enum ast_scope scope,
                        struct error *err)
{
    bool is_global = scope == AST_SCOPE_GLOBAL;
    if (spec->flags & VARIABLE_READ_ONLY)
        return error_set(err, ERR_INCORRECT_GLOBAL_LOCAL_VAR, "Variable '%s' is a read only variable", spec->name);
    if (is_global && !(spec->flags & VARIABLE_IN_GLOBAL))
        return error_set(err, ERR_LOCAL_VARIABLE,
                         "Variable '%s' is a SESSION variable and can't be used with SET GLOBAL", spec->name);
    if (!is_global && !(spec->flags & VARIABLE_IN_SESSION))
        return error_set(err, ERR_GLOBAL_VARIABLE,
                         "Variable '%s' is a GLOBAL variable and should be set with SET GLOBAL", spec->name);
    if (!is_global && (spec->flags & VARIABLE_SESSION_READ_ONLY))
        return error_set(err, ERR_VARIABLE_IS_READ_ONLY,
                         "SESSION variable '%s' is read-only. Use SET GLOBAL to assign the value", spec->name);
    if (scope == AST_SCOPE_DEFAULT && is_characteristic(spec) && session->transaction.is_open)
        return error_set(err, ERR_CANT_CHANGE_TX_CHARACTERISTICS,
                         "Transaction characteristics can't be changed while a transaction is in progress");
    return 0;
}

static int evaluate(struct session *session, const struct runnable *runnable, struct change *change, struct error *err)
{
    const struct ast_setting *setting = change->setting;
    if (setting->kind == AST_SET_SYSTEM_VARIABLE) {
        change->spec = variable_find(setting->name, err);
        if (change->spec == NULL || check_target(session, change->spec, setting->scope, err) < 0)
            return -1;
    }
    if (setting->value == NULL)
        return 0;
    return session_evaluate(session, runnable, setting->value, &change->value, &change->type, err);
}

static int parse_names(struct context *context, struct change *change, struct error *err)
{
    const struct ast_setting *setting = change->setting;
    const struct variable_spec *client = &variable_specs[VAR_CHARACTER_SET_CLIENT];
    struct variable_value *parsed = &change->parsed;
    if (setting->name == NULL)
        *parsed = globals_get(context->services->globals, client, &context->arena);
    else if (variable_parse_text(client, setting->name, &context->eval, parsed, err) < 0)
        return -1;
    if (setting->collation == NULL)
        return 0;
    const struct charset *charset = parsed->collation->charset;
    if (variable_parse_text(&variable_specs[VAR_COLLATION_CONNECTION], setting->collation, &context->eval, parsed,
                            err) < 0)
        return -1;
    if (parsed->collation->charset != charset)
        return error_set(err, ERR_COLLATION_CHARSET_MISMATCH, "COLLATION '%s' is not valid for CHARACTER SET '%s'",
                         parsed->collation->name, charset->name);
    return 0;
}

static int parse(struct context *context, struct change *change, struct error *err)
{
    const struct ast_setting *setting = change->setting;
    const struct variable_spec *spec = change->spec;
    if (setting->kind == AST_SET_USER_VARIABLE)
        return 0;
    if (spec == NULL)
        return parse_names(context, change, err);
    if (setting->value != NULL)
        return variable_parse(spec, change->value, &change->type, &context->eval, &change->parsed, err);
    if (setting->scope == AST_SCOPE_GLOBAL)
        return variable_parse_text(spec, spec->default_text, &context->eval, &change->parsed, err);
    change->parsed = globals_get(context->services->globals, spec, &context->arena);
    return 0;
}

static void apply_characteristic(struct session *session, const struct change *change)
{
    if (change->spec->slot == VAR_TRANSACTION_ISOLATION)
        session->next_characteristics.isolation = (enum isolation)change->parsed.number;
    else
        session->next_characteristics.is_read_only = change->parsed.number;
}

static void apply(struct session *session, const struct change *change)
{
    struct context *context = &session->context;
    const struct ast_setting *setting = change->setting;
    if (setting->kind == AST_SET_NAMES || setting->kind == AST_SET_CHARSET)
        session_set_names(session, change->parsed.collation);
    if (setting->kind == AST_SET_CHARSET)
        context_set(context, &variable_specs[VAR_COLLATION_CONNECTION],
                    context->variables.values[VAR_COLLATION_DATABASE]);
    if (change->spec == NULL || setting->scope == AST_SCOPE_GLOBAL)
        return;
    if (is_characteristic(change->spec))
        apply_characteristic(session, change);
    if (!is_characteristic(change->spec) || setting->scope == AST_SCOPE_SESSION)
        context_set(context, change->spec, change->parsed);
}

/* The steps that can still fail. */
static int apply_fallible(struct session *session, const struct change *changes, size_t count, struct error *err)
{
    struct context *context = &session->context;
    struct global_changes globals = {0};
    bool commits = false;
    for (const struct change *change = changes; change < changes + count; change++) {
        const struct ast_setting *setting = change->setting;
        if (setting->kind == AST_SET_USER_VARIABLE &&
            user_variable_write(context, setting->name, change->value, &change->type, err) < 0)
            return -1;
        if (change->spec != NULL && setting->scope == AST_SCOPE_GLOBAL)
            VEC_PUSH(&context->arena, &globals, (struct global_change){change->spec, change->parsed});
        else if (change->spec != NULL && change->spec->slot == VAR_AUTOCOMMIT)
            commits = change->parsed.number && !context_number(context, VAR_AUTOCOMMIT);
    }
    if (commits && transaction_commit(session, err) < 0)
        return -1;
    return globals.len > 0 ? peers_set_globals(session->loop, globals, err) : 0;
}

int session_set(struct session *session, const struct runnable *runnable, struct error *err)
{
    struct ast_settings settings = runnable->ast->settings;
    struct change *changes = ARENA_ARRAY(&session->arena, struct change, settings.len);
    for (size_t i = 0; i < settings.len; i++) {
        changes[i].setting = &settings.items[i];
        if (evaluate(session, runnable, &changes[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < settings.len; i++)
        if (parse(&session->context, &changes[i], err) < 0)
            return -1;
    if (apply_fallible(session, changes, settings.len, err) < 0) {
        user_variables_undo(&session->context);
        return -1;
    }
    for (size_t i = 0; i < settings.len; i++)
        apply(session, &changes[i]);
    return 0;
}
