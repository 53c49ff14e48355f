/* Common table expressions. A plain one is bound again at each use, so that conditions and indexes reach into it.
 * One that is costly or volatile, and reads no outer column, is computed once and shared. */
#include "sqlnode/plan/binder.h"

/* The operands of a UNION are bound in order. Those before the first that reads the table itself are the anchor. */
struct recursion {
    const struct ast_query *ast; /* NULL if the query is no UNION, and so may not read itself */
    unsigned depth;
    struct query *operands;
    size_t bound_count;
    bool is_read_by_operand; /* the one being bound */
    struct query anchor;     /* has no plan until the table is first read */
    uint32_t round_slot;
};

int declare_ctes(struct binder *binder, const struct ast_with *with)
{
    if (with->ctes.len > RESULT_COLUMNS_MAX)
        return bind_fail(binder, ERR_TOO_MANY_TABLES, "Too many tables; a WITH clause can name %d", RESULT_COLUMNS_MAX);
    for (size_t i = 0; i < with->ctes.len; i++) {
        const struct ast_cte *ast = &with->ctes.items[i];
        for (size_t j = 0; j < i; j++) {
            if (name_equal(with->ctes.items[j].name, ast->name))
                return bind_fail(binder, ERR_NONUNIQ_TABLE, "Not unique table/alias: '%s'", ast->name);
        }
        struct cte *cte = ARENA_NEW(binder->arena, struct cte);
        *cte = (struct cte){ast, binder->ctes, binder->scope, with->is_recursive};
        binder->ctes = cte;
    }
    return 0;
}

struct cte *find_cte(const struct binder *binder, const struct ast_table_name *name)
{
    for (struct cte *cte = binder->ctes; cte != NULL && name->database == NULL; cte = cte->earlier) {
        if (name_equal(cte->ast->name, name->name))
            return cte;
    }
    return NULL;
}

/* A leaf with new slots for columns like these. */
static struct query new_reader(struct binder *binder, enum plan_kind kind, const struct fields *like, bool is_nullable)
{
    struct query query = {.plan = plan_new(&binder->planner, kind, NULL)};
    for (size_t i = 0; i < like->len; i++) {
        struct type type = like->items[i]->type;
        type.is_nullable |= is_nullable;
        const char *name = like->items[i]->name;
        uint32_t slot =
            new_slot_like(binder, type, name, slot_info(&binder->planner, like->items[i]->slot)->coercibility);
        VEC_PUSH(binder->arena, &query.fields, new_field(binder, name, slot));
    }
    query.plan->outputs = field_slots(binder, &query.fields);
    return query;
}

static int fail_anchor_not_first(struct binder *binder, const struct cte *cte)
{
    return bind_fail(
        binder, ERR_CTE_RECURSIVE_REQUIRES_ANCHOR_FIRST,
        "Recursive Common Table Expression '%s' should have one or more non-recursive query blocks followed "
        "by one or more recursive ones",
        cte->ast->name);
}

static int bind_last_round(struct binder *binder, const struct cte *cte, struct block *reader, struct query *query)
{
    struct recursion *recursion = cte->recursion;
    const char *name = cte->ast->name;
    if (recursion->ast == NULL)
        return bind_fail(binder, ERR_CTE_RECURSIVE_REQUIRES_UNION,
                         "Recursive Common Table Expression '%s' should contain a UNION", name);
    if (recursion->bound_count == 0)
        return fail_anchor_not_first(binder, cte);
    if (recursion->is_read_by_operand || reader->depth != recursion->depth + 1)
        return bind_fail(binder, ERR_CTE_RECURSIVE_REQUIRES_SINGLE_REFERENCE,
                         "In recursive query block of Recursive Common Table Expression '%s', the recursive table must "
                         "be referenced only once, and not in any subquery",
                         name);
    if (binder->is_on_null_side)
        return bind_fail(
            binder, ERR_CTE_RECURSIVE_FORBIDDEN_JOIN_ORDER,
            "In recursive query block of Recursive Common Table Expression '%s', the recursive table must "
            "neither be in the right argument of a LEFT JOIN, nor be forced to be non-first with join order "
            "hints",
            name);
    if (recursion->anchor.plan == NULL) {
        if (combine_queries(binder, recursion->ast, recursion->operands, recursion->bound_count, &recursion->anchor) <
            0)
            return -1;
        recursion->round_slot = new_slot(binder, type_of(TYPE_BIGINT), "round");
    }
    recursion->is_read_by_operand = true;
    reader->last_round_name = name;
    *query = new_reader(binder, PLAN_LAST_ROUND, &recursion->anchor.fields, true);
    query->plan->round_slot = recursion->round_slot;
    return 0;
}

static int combine_rounds(struct binder *binder, const struct recursion *recursion, size_t anchor_count,
                          struct query *query)
{
    const struct ast_query *ast = recursion->ast;
    size_t count = ast->operands.len - anchor_count + 1;
    *query = new_reader(binder, PLAN_RECURSIVE, &recursion->anchor.fields, true);
    struct plan *plan = query->plan;
    plan->combination = (struct combination){ARENA_ARRAY(binder->arena, struct slots, count),
                                             ARENA_ARRAY(binder->arena, bool, count), recursion->round_slot};
    for (size_t i = 0; i < count; i++) {
        const struct query *operand = i == 0 ? &recursion->anchor : &recursion->operands[anchor_count + i - 1];
        if (operand->fields.len != query->fields.len)
            return bind_fail(binder, ERR_WRONG_NUMBER_OF_COLUMNS,
                             "The used SELECT statements have a different number of columns");
        if (i > 0 && ast->operands.items[anchor_count + i - 1].is_all != ast->operands.items[anchor_count].is_all)
            return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT,
                             "both UNION DISTINCT and UNION ALL before recursive query blocks");
        plan->combination.columns[i] = field_slots(binder, &operand->fields);
        plan->combination.keeps_duplicates[i] = ast->operands.items[anchor_count].is_all;
        VEC_PUSH(binder->arena, &plan->inputs, operand->plan);
    }
    query->plan = add_limit(binder, plan, &ast->limit);
    return query->plan != NULL ? 0 : -1;
}

static int bind_recursive_union(struct binder *binder, struct cte *cte, struct query *query)
{
    struct recursion *recursion = cte->recursion;
    const struct ast_query *ast = recursion->ast;
    recursion->depth = ++binder->query_depth;
    recursion->operands = ARENA_ARRAY(binder->arena, struct query, ast->operands.len);
    if (declare_ctes(binder, &ast->with) < 0)
        return -1;
    size_t anchor_count = 0;
    for (size_t i = 0; i < ast->operands.len; i++) {
        const struct ast_query *operand = ast->operands.items[i].query;
        recursion->is_read_by_operand = false;
        if (bind_query(binder, operand, &recursion->operands[i]) < 0)
            return -1;
        recursion->bound_count++;
        if (!recursion->is_read_by_operand && anchor_count++ < i)
            return fail_anchor_not_first(binder, cte);
        if (recursion->is_read_by_operand && (operand->kind != AST_QUERY_SELECT || operand->select->is_distinct ||
                                              operand->order_by.len > 0 || operand->limit.count != NULL))
            return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT,
                             "ORDER BY / LIMIT / SELECT DISTINCT in recursive query block of Common Table Expression");
    }
    if (anchor_count == ast->operands.len)
        return finish_compound_query(binder, ast, recursion->operands, query);
    if (ast->order_by.len > 0)
        return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT,
                         "ORDER BY over UNION in recursive Common Table Expression");
    return combine_rounds(binder, recursion, anchor_count, query);
}

static int bind_cte_query(struct binder *binder, struct cte *cte, struct query *query)
{
    const struct ast_query *ast = cte->ast->query;
    struct binder inner = *binder;
    inner.scope = cte->scope;
    inner.ctes = cte->may_recurse ? cte : cte->earlier;
    inner.inherited_locking = NULL;
    inner.is_on_null_side = false;
    inner.aggregate_depth = 0;
    inner.height = 0;
    inner.derived_depth++;
    struct recursion recursion = {.ast = ast->kind == AST_QUERY_UNION && ast->locking.len == 0 ? ast : NULL};
    cte->recursion = &recursion;
    int status = cte->may_recurse && recursion.ast != NULL ? bind_recursive_union(&inner, cte, query)
                                                           : bind_query(&inner, ast, query);
    cte->recursion = NULL;
    cte->height = inner.height;
    return status;
}

static bool is_plain(const struct plan *plan)
{
    if (plan->kind != PLAN_TABLE && plan->kind != PLAN_FILTER && plan->kind != PLAN_COMPUTE)
        return false;
    return plan->inputs.len == 0 || is_plain(plan_input(plan));
}

int bind_cte(struct binder *binder, struct cte *cte, struct block *reader, struct query *query)
{
    if (cte->recursion != NULL)
        return bind_last_round(binder, cte, reader, query);
    if (cte->shared == NULL && bind_cte_query(binder, cte, query) < 0)
        return -1;
    binder->height = MAX(binder->height, cte->height);
    if (cte->shared == NULL) {
        if ((is_plain(query->plan) && !plan_is_volatile(query->plan)) ||
            plan_outer_slots(binder->arena, query->plan).len > 0)
            return 0;
        cte->shared = ARENA_NEW(binder->arena, struct shared_query);
        *cte->shared = (struct shared_query){.name = cte->ast->name,
                                             .plan = query->plan,
                                             .outputs = field_slots(binder, &query->fields),
                                             .id = binder->planner.statement->shared_queries.len};
        cte->shared_fields = query->fields;
        VEC_PUSH(binder->arena, &binder->planner.statement->shared_queries, cte->shared);
    }
    cte->shared->reader_count++;
    *query = new_reader(binder, PLAN_SHARED, &cte->shared_fields, false);
    query->plan->shared = cte->shared;
    return 0;
}
