#include "common/base/mem.h"
#include "sqlnode/parse/mask.h"
#include "sqlnode/plan/holes.h"
#include "sqlnode/session/state.h"

/* A cache that passes this starts afresh. */
#define CACHE_BYTES_MAX (4 * MIB)

struct cached_plan {
    size_t reference_count;
    struct arena arena;
    struct slice key;
    struct runnable runnable;     /* with no statement if statements of this key cannot share a plan */
    struct slice *fixed_literals; /* for each literal, the text that it must have; absent for a hole */
    uint64_t digest;
};

static void release(struct cached_plan *plan)
{
    if (--plan->reference_count > 0)
        return;
    runnable_forget_plan(&plan->runnable);
    arena_fini(&plan->arena);
    free(plan);
}

static void drop_plans(struct plan_cache *cache)
{
    struct cached_plan *plan;
    for (size_t position = 0; (plan = hashmap_next(&cache->plans, &position)) != NULL;)
        release(plan);
    hashmap_fini(&cache->plans);
    cache->bytes = 0;
}

void plan_cache_fini(struct plan_cache *cache)
{
    drop_plans(cache);
    schema_release(cache->schema);
    buf_fini(&cache->key);
}

void plan_cache_release(struct plan_search *search)
{
    if (search->found != NULL)
        release(search->found);
}

/* ---- Keys ---- */

static void put_name(struct buf *key, const char *name)
{
    buf_put_sized(key, slice_of_string(name != NULL ? name : ""));
}

static struct slice setting_of(struct session *session)
{
    const struct context *context = &session->context;
    struct plan_setting *setting = &session->plan_setting;
    if (setting->key.len > 0 && setting->planning_generation == context->planning_generation)
        return buf_slice(&setting->key);
    setting->planning_generation = context->planning_generation;
    setting->key.len = 0;
    buf_put_varint(&setting->key, session->login.account_id);
    put_name(&setting->key, context->database);
    for (size_t i = 0; i < VARIABLE_COUNT; i++) {
        if (variable_specs[i].flags & VARIABLE_REPLANS) {
            buf_put_varint(&setting->key, context_number(context, variable_specs[i].slot));
            put_name(&setting->key, context->variables.values[variable_specs[i].slot].text);
        }
    }
    return buf_slice(&setting->key);
}

/* Whether the parser would convert neither the names nor the strings. */
static bool is_read_as_it_is(const struct context *context, struct slice text)
{
    const struct charset *client = context_collation(context, VAR_CHARACTER_SET_CLIENT)->charset;
    return (client == context->eval.collation->charset && client->id != CHARSET_LATIN1) || text_is_ascii(text);
}

/* In the cache's buffer. Returns false for a statement that it cannot have. */
static bool make_key(struct session *session, struct slice text, struct masked_text *masked)
{
    const struct context *context = &session->context;
    struct plan_cache *cache = &session->loop->plans;
    session_follow_accounts(session);
    if (cache->schema != context->rights.accounts) { /* P1 */
        drop_plans(cache);
        schema_release(cache->schema);
        cache->schema = schema_retain(context->rights.accounts);
    }
    cache->key.len = 0;
    buf_put(&cache->key, setting_of(session));
    buf_put_byte(&cache->key, context_collation(context, VAR_CHARACTER_SET_CLIENT)->charset->id);
    return context->temporary_owner == 0 && mask_literals(text, context->eval.sql_mode, masked, &cache->key) &&
           is_read_as_it_is(context, text);
}

/* ---- Finding ---- */

/* NULL if a literal that is no hole differs. */
static struct value *fill_holes(struct session *session, const struct cached_plan *plan,
                                const struct masked_text *masked)
{
    struct value *values = ARENA_ARRAY(&session->arena, struct value, masked->literal_count + 1);
    struct error err;
    for (size_t i = 0; i < masked->literal_count; i++) {
        struct slice literal = masked->literals[i];
        if (plan->fixed_literals[i].data != NULL
                ? !slice_equal(literal, plan->fixed_literals[i])
                : masked_value(literal, session->context.eval.sql_mode, &session->arena, &values[i], &err) < 0)
            return NULL;
    }
    return values;
}

struct plan_search plan_cache_find(struct session *session, struct slice text, struct runnable *runnable)
{
    struct plan_cache *cache = &session->loop->plans;
    struct masked_text masked;
    if (!make_key(session, text, &masked))
        return (struct plan_search){0};
    struct cached_plan *plan = hashmap_get(&cache->plans, buf_slice(&cache->key));
    if (plan == NULL)
        return (struct plan_search){.missed_hash = slice_hash(buf_slice(&cache->key))};
    const struct value *values = plan->runnable.statement != NULL ? fill_holes(session, plan, &masked) : NULL;
    if (values == NULL)
        return (struct plan_search){0};

    struct ast_statement *ast = ARENA_NEW(&session->arena, struct ast_statement);
    *ast = *plan->runnable.ast;
    ast->text = masked.statement;
    *runnable = plan->runnable;
    runnable->ast = ast;
    runnable->parameters = values;
    runnable->plan_arena = &session->arena;
    runnable->is_from_cache = true;
    runnable->schema = schema_retain(runnable->schema);
    runnable->planning_generation = session->context.planning_generation;
    plan->reference_count++;
    loop_count_event(session->loop, COUNTER_PLAN_CACHE_HITS);
    return (struct plan_search){plan, plan->digest};
}

/* ---- Learning ---- */

/* The widest of those with the same mask. */
static struct type type_of_hole(const struct ast_expr *hole)
{
    struct type type = type_integer(TYPE_BIGINT, false);
    if (hole->literal.kind == AST_LITERAL_STRING)
        type = type_varchar(MASKED_STRING_BYTES_MAX, hole->literal.collation);
    if (hole->literal.kind == AST_LITERAL_DECIMAL) {
        const uint8_t *point = memchr(hole->text.data, '.', hole->text.len);
        type = type_decimal(MASKED_NUMBER_BYTES_MAX, (unsigned)(hole->text.data + hole->text.len - point - 1));
    }
    type.is_nullable = false;
    return type;
}

/* A hole that is more than one masked literal, such as a string with an introducer, stays as it is. */
static void make_parameters(struct cached_plan *plan, const struct masked_text *masked, struct ast_exprs holes)
{
    const uint8_t *source = plan->runnable.ast->text.data;
    struct type *types = ARENA_ARRAY(&plan->arena, struct type, masked->literal_count);
    plan->runnable.parameter_types = types;
    plan->fixed_literals = ARENA_ARRAY(&plan->arena, struct slice, masked->literal_count);
    for (size_t i = 0; i < masked->literal_count; i++) {
        struct slice literal = masked->literals[i];
        literal.data = source + (literal.data - masked->statement.data);
        plan->fixed_literals[i] = literal;
        for (size_t j = 0; j < holes.len; j++) {
            struct ast_expr *hole = holes.items[j];
            if (hole->text.data != literal.data || hole->text.len != literal.len)
                continue;
            types[i] = type_of_hole(hole);
            hole->kind = AST_PARAMETER;
            hole->parameter = i;
            plan->fixed_literals[i] = SLICE_NONE;
        }
    }
}

static bool make_plan(struct session *session, struct cached_plan *plan, const struct masked_text *masked,
                      const struct table *table)
{
    struct context *context = &session->context;
    struct ast_statement *ast;
    struct ast_exprs holes = {0};
    struct error err;
    if (session_parse(session, masked->statement, false, &plan->arena, &ast, NULL, &err) < 0 ||
        !slice_equal(ast->text, masked->statement) ||
        !find_holes(ast, table, context->eval.collation->charset, &plan->arena, &holes))
        return false;
    plan->runnable.ast = ast;
    plan->digest = session_digest(session, ast, context->eval.sql_mode);
    make_parameters(plan, masked, holes);

    /* The plan may point at the name, and outlive the session. */
    const char *database = context->database;
    context->database = database != NULL ? arena_string(&plan->arena, slice_of_string(database)) : NULL;
    bool is_planned = runnable_plan_here(session, &plan->runnable, &err) == 0;
    context->database = database;
    return is_planned && statement_goes_by_key(plan->runnable.statement);
}

static bool is_second_sighting(struct plan_cache *cache, uint64_t hash)
{
    uint64_t *sighting = &cache->sightings[hash % PLAN_SIGHTINGS_MAX];
    bool is_second = *sighting == hash;
    *sighting = is_second ? 0 : hash;
    return is_second;
}

void plan_cache_learn(struct session *session, const struct plan_search *search, const struct runnable *ran)
{
    const struct context *context = &session->context;
    struct plan_cache *cache = &session->loop->plans;
    struct masked_text masked;
    /* A cached plan would not repeat a warning that came from planning. */
    if (search->missed_hash == 0 || ran->statement == NULL || ran->tables.len != 1 ||
        context->eval.warnings.count > 0 || !statement_goes_by_key(ran->statement) ||
        !is_second_sighting(cache, search->missed_hash) || !make_key(session, ran->ast->text, &masked) ||
        slice_hash(buf_slice(&cache->key)) != search->missed_hash || context->schema != cache->schema)
        return;

    struct cached_plan *plan = MEM_NEW(struct cached_plan);
    plan->reference_count = 1;
    plan->runnable.plan_arena = &plan->arena;
    plan->key = arena_copy(&plan->arena, buf_slice(&cache->key));
    if (!make_plan(session, plan, &masked, ran->tables.items[0]))
        runnable_forget_plan(&plan->runnable);
    if (context->schema != cache->schema || hashmap_get(&cache->plans, plan->key) != NULL) {
        release(plan);
        return;
    }
    if (cache->bytes >= CACHE_BYTES_MAX)
        drop_plans(cache);
    cache->bytes += plan->arena.reserved_bytes;
    hashmap_put(&cache->plans, plan->key, plan);
}
