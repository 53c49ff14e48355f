/* Slots, fields, and MySQL's rules for what a column name means in each clause. */
#include "sqlnode/plan/binder.h"

static const char *const clause_names[] = {
    [CLAUSE_FROM] = "from clause",         [CLAUSE_ON] = "on clause",           [CLAUSE_WHERE] = "where clause",
    [CLAUSE_GROUP_BY] = "group statement", [CLAUSE_SELECT] = "field list",      [CLAUSE_HAVING] = "having clause",
    [CLAUSE_ORDER_BY] = "order clause",    [CLAUSE_WINDOW] = "window order by", [CLAUSE_ASSIGNMENT] = "field list",
};

uint32_t new_slot(struct binder *binder, struct type type, const char *name)
{
    struct slot_infos *slots = &binder->planner.statement->slots;
    VEC_PUSH(
        binder->arena, slots,
        (struct slot_info){.type = type, .name = name, .depth = binder->query_depth, .coercibility = COERCE_IMPLICIT});
    return (uint32_t)slots->len - 1;
}

uint32_t new_slot_like(struct binder *binder, struct type type, const char *name, enum coercibility coercibility)
{
    uint32_t slot = new_slot(binder, type, name);
    /* A number that has become a string holds as a literal does. */
    binder->planner.statement->slots.items[slot].coercibility = MIN(coercibility, COERCE_LITERAL);
    return slot;
}

uint32_t define_new_slot(struct binder *binder, struct definitions *definitions, const struct expr *expr)
{
    uint32_t slot = new_slot_like(binder, expr->type, NULL, expr->coercibility);
    VEC_PUSH(binder->arena, definitions, (struct definition){slot, expr});
    return slot;
}

uint32_t define_slot(struct binder *binder, struct definitions *definitions, const struct expr *expr)
{
    bool is_own_column =
        expr->kind == EXPR_COLUMN && slot_info(&binder->planner, expr->slot)->depth >= binder->query_depth;
    return is_own_column ? expr->slot : define_new_slot(binder, definitions, expr);
}

struct field *new_field(struct binder *binder, const char *name, uint32_t slot)
{
    struct field *field = arena_alloc(binder->arena, sizeof(*field));
    *field = (struct field){.name = name, .slot = slot, .type = slot_info(&binder->planner, slot)->type};
    return field;
}

const struct expr *field_expr(struct binder *binder, const struct field *field)
{
    const struct source *source = slot_info(&binder->planner, field->slot)->source;
    if (source != NULL && source->is_write_only)
        binder->planner.statement->wrongly_read_table = source->table;
    return slot_expr_as(&binder->planner, field->slot, field->type, field->name);
}

int descend(struct binder *binder)
{
    if (binder->call_depth >= BIND_DEPTH_MAX)
        return bind_fail(binder, ERR_STACK_OVERRUN,
                         "The statement is nested more than %d deep once its views are expanded", BIND_DEPTH_MAX);
    if (binder->planner.statement->slots.len > STATEMENT_SLOTS_MAX)
        return bind_fail(binder, ERR_TOO_MANY_FIELDS, "Too many columns: a statement may involve %d in all",
                         STATEMENT_SLOTS_MAX);
    binder->call_depth++;
    return 0;
}

static const char *clause_name(const struct binder *binder)
{
    if (binder->clause_name != NULL)
        return binder->clause_name;
    return clause_names[binder->scope != NULL ? binder->scope->block->clause : CLAUSE_SELECT];
}

static const char *written_name(struct binder *binder, const struct ast_column_name *name)
{
    if (name->database != NULL)
        return arena_printf(binder->arena, "%s.%s.%s", name->database, name->table, name->name);
    return name->table != NULL ? arena_printf(binder->arena, "%s.%s", name->table, name->name) : name->name;
}

static int fail_unknown(struct binder *binder, const char *name)
{
    return bind_fail(binder, ERR_BAD_FIELD, "Unknown column '%s' in '%s'", name, clause_name(binder));
}

static int fail_ambiguous(struct binder *binder, const struct ast_column_name *name)
{
    return bind_fail(binder, ERR_AMBIGUOUS_FIELD, "Column '%s' in %s is ambiguous", written_name(binder, name),
                     clause_name(binder));
}

static bool qualifier_matches(const char *own_database, const char *own_alias, const char *database, const char *alias)
{
    if (own_alias == NULL || !name_equal(own_alias, alias))
        return false;
    return database == NULL || (own_database != NULL && name_equal(own_database, database));
}

bool table_matches(const struct named_table *table, const char *database, const char *alias)
{
    return qualifier_matches(table->database, table->alias, database, alias);
}

static size_t add_matches(const struct fields *fields, const char *name, size_t count, struct field **found)
{
    for (size_t i = 0; i < fields->len && count < 2; i++) {
        if (name_equal(fields->items[i]->name, name) && count++ == 0)
            *found = fields->items[i];
    }
    return count;
}

size_t find_field(const struct relation *relation, const struct ast_column_name *name, struct field **found)
{
    *found = NULL;
    if (name->table == NULL)
        return add_matches(&relation->fields, name->name, 0, found);
    size_t count = 0;
    for (size_t i = 0; i < relation->tables.len; i++) {
        if (table_matches(relation->tables.items[i], name->database, name->table))
            count = add_matches(&relation->tables.items[i]->fields, name->name, count, found);
    }
    return count;
}

struct field *require_field(struct binder *binder, const struct relation *relation, const struct ast_column_name *name)
{
    struct field *field;
    size_t count = find_field(relation, name, &field);
    if (count == 1)
        return field;
    count == 0 ? fail_unknown(binder, written_name(binder, name)) : fail_ambiguous(binder, name);
    return NULL;
}

static bool field_matches(const struct field *field, const struct ast_column_name *name)
{
    return field != NULL && name_equal(field->name, name->name) &&
           (name->table == NULL || qualifier_matches(field->database, field->table_alias, name->database, name->table));
}

/* An item's own name counts before the name of the column that it hides behind an alias. */
static int find_item(struct binder *binder, struct block *block, const struct ast_column_name *name,
                     struct select_item **found)
{
    struct select_item *hidden = NULL;
    bool is_hidden_ambiguous = false;
    *found = NULL;
    for (size_t i = 0; i < block->items.len; i++) {
        struct select_item *item = &block->items.items[i];
        if (name->table == NULL && name_equal(item->name, name->name)) {
            if (item->field == NULL) {
                *found = item;
                return 0;
            }
            if (*found != NULL && (*found)->field != item->field)
                return fail_ambiguous(binder, name);
            *found = *found != NULL ? *found : item;
        } else if (field_matches(item->field, name)) {
            is_hidden_ambiguous |= hidden != NULL && hidden->field != item->field;
            hidden = item;
        }
    }
    if (*found != NULL)
        return 0;
    *found = hidden;
    return is_hidden_ambiguous ? fail_ambiguous(binder, name) : 0;
}

static void warn_ambiguous(struct binder *binder, const struct ast_column_name *name)
{
    warnings_add(&binder->eval->warnings, LEVEL_WARNING, ERR_AMBIGUOUS_FIELD, "Column '%s' in %s is ambiguous",
                 name->name, clause_name(binder));
}

int find_listed_item(struct binder *binder, const struct ast_expr *ast, struct select_item **item)
{
    struct block *block = binder->scope->block;
    *item = NULL;
    if (ast->kind == AST_LITERAL && ast->literal.kind == AST_LITERAL_INTEGER) {
        if (ast->literal.number == 0 || ast->literal.number > block->items.len)
            return fail_unknown(binder, arena_string(binder->arena, ast->text));
        *item = &block->items.items[ast->literal.number - 1];
        return 0;
    }
    if (ast->kind != AST_COLUMN)
        return 0;
    if (find_item(binder, block, &ast->column, item) < 0)
        return -1;
    struct field *field;
    if (*item != NULL && block->clause == CLAUSE_GROUP_BY && find_field(&block->from, &ast->column, &field) == 1 &&
        field != (*item)->field) {
        warn_ambiguous(binder, &ast->column);
        *item = NULL;
    }
    return 0;
}

/* Binds the item's text again, for a place that is evaluated before the item is. */
static const struct expr *repeat_item(struct binder *binder, const struct scope *scope, struct select_item *item)
{
    if (item->is_being_bound)
        return bind_fail_null(binder, ERR_ILLEGAL_REFERENCE,
                              "Reference '%s' not supported (forward reference in item list)", item->name);
    const struct scope *inner = binder->scope;
    binder->scope = scope;
    item->is_being_bound = true;
    const struct expr *expr = bind_expr(binder, item->ast);
    item->is_being_bound = false;
    binder->scope = inner;
    return expr;
}

static const struct expr *reference_item_in(struct binder *binder, const struct scope *scope, struct select_item *item)
{
    const struct block *block = scope->block;
    if (item->field != NULL)
        return field_expr(binder, item->field);
    if (item->has_window && (block->clause != CLAUSE_ORDER_BY || block->is_in_window_call))
        return bind_fail_null(binder, ERR_WINDOW_INVALID_ALIAS_USE,
                              "You cannot use the alias '%s' of an expression containing a window function in this "
                              "context.'",
                              item->name);
    if (block->clause == CLAUSE_SELECT && item->expr == NULL)
        return bind_fail_null(binder, ERR_ILLEGAL_REFERENCE,
                              "Reference '%s' not supported (forward reference in item list)", item->name);
    if (item->expr == NULL || binder->aggregate_depth > 0)
        return repeat_item(binder, scope, item);
    if (!item->is_computed)
        return item->expr;
    item->is_referenced = true;
    return as_computed(slot_expr_as(&binder->planner, item->slot, item->expr->type, item->name));
}

const struct expr *reference_item(struct binder *binder, struct select_item *item)
{
    return reference_item_in(binder, binder->scope, item);
}

/* Returns 1 with the result, 0 if the select list has no such name, or -1. */
static int resolve_item(struct binder *binder, const struct scope *scope, const struct ast_column_name *name,
                        const struct expr **result)
{
    struct select_item *item;
    if (find_item(binder, scope->block, name, &item) < 0)
        return -1;
    if (item == NULL)
        return 0;
    *result = reference_item_in(binder, scope, item);
    return *result != NULL ? 1 : -1;
}

/* Outside aggregates, HAVING sees the grouped columns first, then the select list, and no other column. */
static int resolve_in_having(struct binder *binder, const struct scope *scope, const struct ast_column_name *name,
                             const struct expr **result)
{
    const struct field *grouped = NULL;
    for (size_t i = 0; i < scope->block->group_keys.len; i++) {
        const struct field *field = scope->block->group_keys.items[i].field;
        if (!field_matches(field, name))
            continue;
        if (grouped != NULL && grouped != field)
            return fail_ambiguous(binder, name);
        grouped = field;
    }
    if (grouped == NULL)
        return resolve_item(binder, scope, name, result);
    struct select_item *item;
    if (find_item(binder, scope->block, name, &item) < 0)
        return -1;
    if (item != NULL && item->field != grouped)
        warn_ambiguous(binder, name);
    *result = field_expr(binder, grouped);
    return 1;
}

static bool sees_select_list(const struct binder *binder, const struct scope *scope)
{
    enum clause clause = scope->block->clause;
    if (clause == CLAUSE_SELECT)
        return scope != binder->scope;
    return clause == CLAUSE_GROUP_BY || clause == CLAUSE_HAVING || clause == CLAUSE_ORDER_BY;
}

static int resolve_in_scope(struct binder *binder, const struct scope *scope, const struct ast_column_name *name,
                            const struct expr **result)
{
    if (scope->block->clause == CLAUSE_HAVING && binder->aggregate_depth == 0) {
        int found = resolve_in_having(binder, scope, name, result);
        if (found != 0 || scope == binder->scope)
            return found;
    }
    struct field *field;
    size_t count = find_field(scope->relation, name, &field);
    if (count == 1) {
        *result = field_expr(binder, field);
        return 1;
    }
    if (count > 1)
        return fail_ambiguous(binder, name);
    return sees_select_list(binder, scope) ? resolve_item(binder, scope, name, result) : 0;
}

const struct expr *bind_column(struct binder *binder, const struct ast_column_name *name)
{
    for (const struct scope *scope = binder->scope; scope != NULL; scope = scope->parent) {
        const struct expr *result = NULL;
        if (resolve_in_scope(binder, scope, name, &result) != 0)
            return result;
    }
    if (name->table != NULL && binder->scope->block->select != NULL && binder->scope->relation->tables.len == 0)
        return bind_fail_null(binder, ERR_UNKNOWN_TABLE, "Unknown table '%s' in %s", name->table, clause_name(binder));
    fail_unknown(binder, written_name(binder, name));
    return NULL;
}
