#include "sqlnode/context/context.h"

static void apply_time_zone(struct context *context)
{
    const char *name = context->variables.values[VAR_TIME_ZONE].text;
    struct time_zone *zone = NULL;
    struct error err;
    /* A global value may name a zone that the node which set it has, and this one lacks. */
    if (name != variable_specs[VAR_TIME_ZONE].default_text && time_zone_new(name, &zone, &err) < 0)
        io_log(context->services->io, LOG_ERROR, "using UTC: %s", err.message);
    if (context->eval.time_zone != NULL)
        time_zone_free((struct time_zone *)context->eval.time_zone);
    context->eval.time_zone = zone;
}

static void apply_settings(struct context *context)
{
    struct eval *eval = &context->eval;
    eval->sql_mode = context_number(context, VAR_SQL_MODE);
    eval->collation = context_collation(context, VAR_COLLATION_CONNECTION);
    eval->max_allowed_packet = context_number(context, VAR_MAX_ALLOWED_PACKET);
    eval->group_concat_max_len = context_number(context, VAR_GROUP_CONCAT_MAX_LEN);
    eval->div_precision_increment = (uint8_t)context_number(context, VAR_DIV_PRECISION_INCREMENT);
    eval->aes_mode = (uint8_t)context_number(context, VAR_BLOCK_ENCRYPTION_MODE);
    eval->default_week_format = (uint8_t)context_number(context, VAR_DEFAULT_WEEK_FORMAT);
}

void context_init(struct context *context, const struct services *services)
{
    *context = (struct context){.services = services, .row_count = -1};
    globals_copy(services->globals, &context->variables);
    eval_init(&context->eval, &context->arena);
    context->eval.interrupted = &context->interrupted;
    context->eval.rng.state = io_random(services->io);
    context->eval.now_micros = (int64_t)io_wall_us(services->io);
    apply_settings(context);
    apply_time_zone(context);
}

void context_fini(struct context *context)
{
    if (context->eval.time_zone != NULL)
        time_zone_free((struct time_zone *)context->eval.time_zone);
    eval_fini(&context->eval);
    user_variables_fini(&context->user_variables);
    variables_fini(&context->variables);
    arena_fini(&context->arena);
}

void context_set(struct context *context, const struct variable_spec *spec, struct variable_value value)
{
    bool is_same = value.text == NULL && value.number == context_number(context, spec->slot);
    if (is_same)
        return;
    variables_store(&context->variables, spec, value);
    if (spec->flags & VARIABLE_REPLANS)
        context->planning_generation++;
    apply_settings(context);
    if (spec->slot == VAR_TIME_ZONE)
        apply_time_zone(context);
}

const struct table *context_temporary_table(const struct context *context, const struct schema *schema,
                                            const char *database, const char *name)
{
    uint64_t owner = context->temporary_owner;
    return owner != 0 ? schema_find_owned_table(schema, owner, database, name) : NULL;
}

/* They all go at once when their lease expires, which a sqlnode that was paused may not have noticed yet. */
static bool has_lost_temporary_tables(const struct context *context)
{
    struct arena arena = {0};
    bool are_lost = schema_private_tables(context->schema, context->temporary_owner, &arena).len == 0;
    arena_fini(&arena);
    return are_lost;
}

const struct table *context_require_table(const struct context *context, const char *database, const char *name,
                                          struct error *err)
{
    const struct table *temporary = context_temporary_table(context, context->schema, database, name);
    if (temporary != NULL)
        return temporary;
    if (context->temporary_owner == 0 || !has_lost_temporary_tables(context))
        return schema_require_table(context->schema, database, name, err);
    error_format(err, ERR_QUERY_INTERRUPTED, "The connection's temporary tables have expired");
    return NULL;
}

void context_note_table(struct context *context, const struct table *table)
{
    struct table_list *tables = context->planned_tables;
    if (tables == NULL)
        return;
    for (size_t i = 0; i < tables->len; i++)
        if (tables->items[i] == table)
            return;
    VEC_PUSH(&context->arena, tables, table);
}

static bool is_wholly_new(const struct schema *snapshot, const struct table *table)
{
    return !table->has_inherited_rows && schema_find_table_by_id(snapshot, table->id) == NULL &&
           schema_find_table(snapshot, table->database, table->name) == NULL;
}

int check_unchanged_since(const struct schema *snapshot, const struct table *table, struct error *err)
{
    if (table->kind != TABLE_STORED || table->owner != 0 || table->schema_version <= schema_version(snapshot) ||
        is_wholly_new(snapshot, table))
        return 0;
    return error_set(err, ERR_TABLE_DEF_CHANGED, "Table definition has changed, please retry transaction");
}
