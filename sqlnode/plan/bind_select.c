/* One SELECT. Its plan applies, in order: FROM, WHERE, grouping, HAVING, windows, DISTINCT, ORDER BY, locks and LIMIT.
 * A select item is computed as late as it can be, so that LIMIT saves the work. */
#include "sqlnode/plan/binder.h"

/* The clauses of a block once they are bound. */
struct clauses {
    struct exprs where;
    const struct expr *having;
    struct ordered_exprs order;
    struct sources locked;
};

static void add_field_items(struct binder *binder, struct block *block, const struct fields *fields)
{
    for (size_t i = 0; i < fields->len; i++) {
        const struct field *field = fields->items[i];
        if (!field->is_hidden)
            VEC_PUSH(binder->arena, &block->items, (struct select_item){.name = field->name, .field = field});
    }
}

static int expand_star(struct binder *binder, struct block *block, const struct ast_column_name *star)
{
    if (star->table == NULL) {
        add_field_items(binder, block, &block->from.fields);
        return block->from.tables.len > 0 ? 0 : bind_fail(binder, ERR_NO_TABLES_USED, "No tables used");
    }
    size_t count_before = block->items.len;
    for (size_t i = 0; i < block->from.tables.len; i++) {
        if (table_matches(block->from.tables.items[i], star->database, star->table))
            add_field_items(binder, block, &block->from.tables.items[i]->fields);
    }
    if (block->items.len > count_before)
        return 0;
    return bind_fail(binder, ERR_BAD_TABLE, "Unknown table '%s%s%s'", star->database != NULL ? star->database : "",
                     star->database != NULL ? "." : "", star->table);
}

/* Names the items without binding them, since GROUP BY may refer to them and must be bound first. */
static int list_items(struct binder *binder, struct block *block)
{
    const struct ast_select_items *items = &block->select->items;
    for (size_t i = 0; i < items->len; i++) {
        const struct ast_expr *ast = items->items[i].expr;
        if (ast->kind == AST_STAR) {
            if (expand_star(binder, block, &ast->column) < 0)
                return -1;
        } else {
            struct field *field = NULL;
            size_t matches = ast->kind == AST_COLUMN ? find_field(&block->from, &ast->column, &field) : 0;
            if (matches > 1 && require_field(binder, &block->from, &ast->column) == NULL)
                return -1;
            /* Drivers expect the columns of information_schema in upper case, however they were typed. */
            const char *name = items->items[i].name;
            if (field != NULL && field->table != NULL && field->table->kind == TABLE_VIRTUAL &&
                items->items[i].alias == NULL)
                name = field->name;
            VEC_PUSH(binder->arena, &block->items, (struct select_item){.name = name, .ast = ast, .field = field});
        }
        if (block->items.len > RESULT_COLUMNS_MAX)
            return bind_fail(binder, ERR_TOO_MANY_FIELDS, "Too many columns");
    }
    return 0;
}

static int bind_items(struct binder *binder, struct block *block)
{
    for (size_t i = 0; i < block->items.len; i++) {
        struct select_item *item = &block->items.items[i];
        if (item->expr != NULL)
            continue;
        size_t window_calls_before = block->window_call_count;
        const struct expr *expr = item->field != NULL ? field_expr(binder, item->field) : bind_expr(binder, item->ast);
        if (expr == NULL)
            return -1;
        struct definitions own = {0};
        item->expr = expr;
        item->slot = define_slot(binder, &own, expr);
        item->is_computed = own.len > 0;
        item->has_window = block->window_call_count > window_calls_before;
    }
    return 0;
}

static struct select_item *find_equal_item(struct block *block, const struct expr *expr)
{
    for (size_t i = 0; expr->kind == EXPR_CALL && (expr->uses & USES_VOLATILE) == 0 && i < block->items.len; i++) {
        if (block->items.items[i].is_computed && expr_equal(block->items.items[i].expr, expr))
            return &block->items.items[i];
    }
    return NULL;
}

int bind_order_by(struct binder *binder, const struct ast_orders *ast, struct ordered_exprs *keys)
{
    struct block *block = binder->scope->block;
    block->clause = CLAUSE_ORDER_BY;
    if (ast->len > RESULT_COLUMNS_MAX)
        return bind_fail(binder, ERR_TOO_MANY_FIELDS, "Too many columns");
    for (size_t i = 0; i < ast->len; i++) {
        struct select_item *item;
        if (find_listed_item(binder, ast->items[i].expr, &item) < 0)
            return -1;
        const struct expr *expr = item == NULL ? bind_expr(binder, ast->items[i].expr) : NULL;
        if (expr != NULL)
            item = find_equal_item(block, expr);
        if (item != NULL)
            expr = reference_item(binder, item);
        if (expr == NULL)
            return -1;
        if (!block->is_aggregated && block->grouping.calls.len > 0)
            return bind_fail(binder, ERR_AGGREGATE_ORDER_NON_AGG_QUERY,
                             "Expression #%zu of ORDER BY contains aggregate function and applies to the result of a "
                             "non-aggregated query",
                             i + 1);
        VEC_PUSH(binder->arena, keys, (struct ordered_expr){expr, ast->items[i].is_descending});
    }
    return 0;
}

struct plan *add_sort(struct binder *binder, struct plan *plan, const struct ordered_exprs *keys)
{
    struct definitions definitions = {0};
    struct sort_keys sort_keys = {0};
    for (size_t i = 0; i < keys->len; i++) {
        if (expr_is_fixed(keys->items[i].expr))
            continue;
        uint32_t slot = define_slot(binder, &definitions, keys->items[i].expr);
        VEC_PUSH(binder->arena, &sort_keys, (struct sort_key){slot, keys->items[i].is_descending});
    }
    if (sort_keys.len == 0)
        return plan;
    struct plan *sort = plan_new(&binder->planner, PLAN_SORT, plan_compute(&binder->planner, plan, definitions));
    sort->keys = sort_keys;
    return sort;
}

struct plan *add_limit(struct binder *binder, struct plan *plan, const struct ast_limit *ast)
{
    if (ast->count == NULL)
        return plan;
    struct plan *limit = plan_new(&binder->planner, PLAN_LIMIT, plan);
    return bind_limit(binder, ast, &limit->limit) < 0 ? NULL : limit;
}

/* ---- Locking clauses ---- */

struct plan *add_lock(struct binder *binder, struct plan *plan, struct sources locked)
{
    if (locked.len == 0)
        return plan;
    for (size_t i = 0; i < locked.len; i++) {
        locked.items[i]->is_locked = true;
        locked.items[i]->view = TXN_CURRENT;
    }
    binder->planner.statement->has_locks = true;
    struct plan *lock = plan_new(&binder->planner, PLAN_LOCK, plan);
    lock->locked = locked;
    return lock;
}

static bool is_named_in(const struct ast_locking *locking, const struct named_table *table)
{
    for (size_t i = 0; i < locking->tables.len; i++) {
        if (table_matches(table, locking->tables.items[i].database, locking->tables.items[i].name))
            return true;
    }
    return locking->tables.len == 0;
}

static int check_locked_names(struct binder *binder, const struct block *block, const struct ast_locking *locking)
{
    for (size_t i = 0; i < locking->tables.len; i++) {
        const struct ast_table_name *name = &locking->tables.items[i];
        const struct named_table *found = NULL;
        for (size_t j = 0; j < block->from.tables.len; j++) {
            if (table_matches(block->from.tables.items[j], name->database, name->name))
                found = block->from.tables.items[j];
        }
        if (found == NULL)
            return bind_fail(binder, ERR_UNRESOLVED_TABLE_LOCK, "Unresolved table name `%s` in locking clause.",
                             name->name);
        if (found->source == NULL && found->database != NULL)
            return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT, "a view after FOR UPDATE OF");
    }
    return 0;
}

static int bind_locking(struct binder *binder, const struct block *block, const struct ast_locking *locking,
                        struct sources *locked)
{
    static const enum txn_wait waits[] = {
        [AST_LOCK_WAIT] = TXN_WAIT, [AST_LOCK_NOWAIT] = TXN_NOWAIT, [AST_LOCK_SKIP_LOCKED] = TXN_SKIP_LOCKED};
    if (check_locked_names(binder, block, locking) < 0)
        return -1;
    for (size_t i = 0; i < block->from.tables.len; i++) {
        const struct named_table *table = block->from.tables.items[i];
        if (table->source == NULL || table->source->table->kind != TABLE_STORED || !is_named_in(locking, table))
            continue;
        if (table->source->is_locked)
            return bind_fail(binder, ERR_DUPLICATE_TABLE_LOCK, "Table `%s` appears in multiple locking clauses.",
                             table->alias);
        if (!locking->is_shared && require_right_to_lock(binder, table->source->table) < 0)
            return -1;
        table->source->is_locked = true;
        table->source->is_shared = locking->is_shared;
        table->source->wait = waits[locking->wait];
        VEC_PUSH(binder->arena, locked, table->source);
    }
    return 0;
}

/* ---- The block ---- */

static int bind_clauses(struct binder *binder, const struct ast_query *ast, struct block *block,
                        struct clauses *clauses)
{
    const struct ast_select *select = block->select;
    block->clause = CLAUSE_SELECT;
    if (list_items(binder, block) < 0)
        return -1;
    block->clause = CLAUSE_GROUP_BY;
    if (bind_group_by(binder, block) < 0)
        return -1;
    block->clause = CLAUSE_SELECT;
    if (bind_items(binder, block) < 0)
        return -1;
    block->clause = CLAUSE_WHERE;
    if (bind_conditions(binder, select->where, &clauses->where) < 0)
        return -1;
    block->clause = CLAUSE_HAVING;
    if (select->having != NULL && (clauses->having = bind_expr(binder, select->having)) == NULL)
        return -1;
    if (check_named_windows(binder, block) < 0)
        return -1;
    block->is_aggregated = block->group_keys.len > 0 || block->grouping.calls.len > 0;
    if (block->last_round_name != NULL && (block->is_aggregated || block->windows.len > 0))
        return bind_fail(
            binder, ERR_CTE_RECURSIVE_FORBIDS_AGGREGATION,
            "Recursive Common Table Expression '%s' can contain neither aggregation nor window functions in "
            "recursive query block",
            block->last_round_name);
    if (bind_order_by(binder, &ast->order_by, &clauses->order) < 0)
        return -1;

    for (size_t i = 0; i < ast->locking.len; i++) {
        if (bind_locking(binder, block, &ast->locking.items[i], &clauses->locked) < 0)
            return -1;
    }
    if (ast->locking.len == 0 && binder->inherited_locking != NULL)
        return bind_locking(binder, block, binder->inherited_locking, &clauses->locked);
    return 0;
}

static struct plan *add_grouping(struct binder *binder, const struct block *block, struct plan *plan)
{
    plan = plan_new(&binder->planner, PLAN_AGGREGATE, plan_compute(&binder->planner, plan, block->group_definitions));
    plan->grouping = block->grouping;
    for (size_t i = 0; i < block->group_keys.len; i++)
        VEC_PUSH(binder->arena, &plan->keys, (struct sort_key){.slot = block->group_keys.items[i].slot});
    return plan;
}

enum item_stage { BEFORE_HAVING, BEFORE_SORT, AFTER_LIMIT };

static struct plan *add_items(struct binder *binder, const struct block *block, enum item_stage stage,
                              struct plan *plan)
{
    struct definitions definitions = {0};
    for (size_t i = 0; i < block->items.len; i++) {
        const struct select_item *item = &block->items.items[i];
        enum item_stage needed = item->is_referenced && !item->has_window            ? BEFORE_HAVING
                                 : item->is_referenced || block->select->is_distinct ? BEFORE_SORT
                                                                                     : AFTER_LIMIT;
        if (item->is_computed && needed == stage)
            VEC_PUSH(binder->arena, &definitions, (struct definition){item->slot, item->expr});
    }
    return plan_compute(&binder->planner, plan, definitions);
}

static struct fields result_fields(struct binder *binder, const struct block *block)
{
    /* Aggregating no rows gives one row, in which every plain column is NULL. */
    bool may_have_no_row = block->is_aggregated && block->group_keys.len == 0;
    struct fields fields = {0};
    for (size_t i = 0; i < block->items.len; i++) {
        const struct select_item *item = &block->items.items[i];
        struct field *field = new_field(binder, item->name, item->slot);
        if (item->field != NULL) {
            *field = *item->field;
            field->name = item->name;
            field->is_hidden = false;
            field->type.is_nullable |= may_have_no_row;
        }
        VEC_PUSH(binder->arena, &fields, field);
    }
    return fields;
}

static int assemble(struct binder *binder, const struct ast_query *ast, const struct block *block,
                    const struct clauses *clauses, struct query *query)
{
    struct planner *planner = &binder->planner;
    struct plan *plan = plan_filter(planner, block->from.plan, clauses->where);
    if ((binder->eval->sql_mode & MODE_ONLY_FULL_GROUP_BY) != 0) {
        if (block->is_aggregated && check_full_group_by(binder, block, plan, clauses->having, &clauses->order) < 0)
            return -1;
        if (block->select->is_distinct && check_distinct_order(binder, block, &clauses->order) < 0)
            return -1;
    }
    struct relation *from = block->is_aggregated ? NULL : arena_alloc(binder->arena, sizeof(*from));
    if (from != NULL)
        *from = block->from;
    *query = (struct query){.fields = result_fields(binder, block), .from = from};

    /* Where each row of the result is one row of each table, only the rows that LIMIT reaches are locked. */
    bool locks_early = block->is_aggregated || block->select->is_distinct || block->windows.len > 0;
    if (locks_early)
        plan = add_lock(binder, plan, clauses->locked);
    if (block->is_aggregated)
        plan = add_grouping(binder, block, plan);
    struct exprs having = {0};
    if (clauses->having != NULL)
        conditions_add(planner, &having, clauses->having);
    plan = plan_filter(planner, add_items(binder, block, BEFORE_HAVING, plan), having);
    plan = add_items(binder, block, BEFORE_SORT, add_windows(binder, block, plan));
    if (block->select->is_distinct) {
        struct slots slots = field_slots(binder, &query->fields);
        plan = plan_distinct(planner, plan, &slots);
    }
    plan = add_sort(binder, plan, &clauses->order);
    if (!locks_early)
        plan = add_lock(binder, plan, clauses->locked);
    if ((plan = add_limit(binder, plan, &ast->limit)) == NULL)
        return -1;
    query->plan = add_items(binder, block, AFTER_LIMIT, plan);
    return 0;
}

int bind_select(struct binder *binder, const struct ast_query *ast, struct query *query)
{
    struct block block = {.select = ast->select, .depth = binder->query_depth, .grouping.rollup_slot = NO_SLOT};
    if (ast->select->calculates_found_rows && ast->select != binder->first_select)
        return bind_fail(binder, ERR_CANT_USE_OPTION_HERE, "Incorrect usage/placement of 'SQL_CALC_FOUND_ROWS'");
    const struct ast_locking *inherited = binder->inherited_locking;
    for (size_t i = 0; i < ast->locking.len; i++) {
        if (ast->locking.items[i].tables.len == 0)
            binder->inherited_locking = &ast->locking.items[i];
    }
    if (bind_from(binder, ast->select->from, &block) < 0)
        return -1;
    binder->inherited_locking = inherited;

    struct scope scope = {binder->scope, &block, &block.from};
    struct clauses clauses = {0};
    binder->scope = &scope;
    int result = bind_clauses(binder, ast, &block, &clauses) < 0 ? -1 : assemble(binder, ast, &block, &clauses, query);
    binder->scope = scope.parent;
    /* A window may need a sort, and a projection for its keys. */
    binder->height += block.from.tables.len + 3 * block.windows.len;
    return result;
}
