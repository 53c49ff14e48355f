/* Binds and optimizes whole statements. */
#include "sqlnode/plan/binder.h"
#include "sqlnode/plan/optimizer.h"
#include "sqlnode/plan/statistics.h"

/* A binder, with the outermost scope: that of a write's own clauses, and otherwise empty. */
struct planning {
    struct binder binder;
    struct block block;
    struct scope scope;
    struct arena *callers_arena;
};

static void planning_begin(struct planning *planning, struct context *context, const struct plan_options *options,
                           struct arena *arena, struct statement_plan *statement, struct error *err)
{
    *statement = (struct statement_plan){0};
    planning->binder = (struct binder){.planner = {context, &context->eval, arena, statement},
                                       .arena = arena,
                                       .eval = &context->eval,
                                       .err = err,
                                       .options = options,
                                       .database = context->database,
                                       .bytes_before = arena->reserved_bytes,
                                       .scope = &planning->scope};
    planning->block = (struct block){.clause = CLAUSE_ASSIGNMENT};
    planning->scope = (struct scope){NULL, &planning->block, &planning->block.from};
    planning->callers_arena = context->eval.arena;
    context->eval.arena = arena;
}

static int planning_end(struct planning *planning, int status)
{
    planning->binder.eval->arena = planning->callers_arena;
    return status;
}

static const struct ast_select *first_select(const struct ast_query *query)
{
    while (query->operands.len > 0)
        query = query->operands.items[0].query;
    return query->select;
}

static struct plan *top_limit(struct plan *plan)
{
    while (plan->kind == PLAN_COMPUTE)
        plan = plan_input(plan);
    return plan->kind == PLAN_LIMIT ? plan : NULL;
}

static int bind_top_query(struct binder *binder, const struct ast_query *ast)
{
    struct statement_plan *statement = binder->planner.statement;
    const struct ast_select *select = binder->first_select = first_select(ast);
    struct ast_query limited = *ast;
    struct ast_expr count = {.kind = AST_LITERAL, .literal.kind = AST_LITERAL_INTEGER};
    count.literal.number = context_number(binder->planner.context, VAR_SQL_SELECT_LIMIT);
    if (ast->limit.count == NULL && count.literal.number != UINT64_MAX)
        limited.limit.count = &count;
    if (bind_query(binder, &limited, &statement->query) < 0)
        return -1;
    struct plan *limit = top_limit(statement->query.plan);
    if (select != NULL && select->calculates_found_rows && limited.limit.count != NULL && limit != NULL)
        statement->calculates_found_rows = limit->counts_found_rows = true;
    return 0;
}

static int bind_do(struct binder *binder, const struct ast_exprs *asts)
{
    struct query *query = &binder->planner.statement->query;
    struct ast_select select = {0};
    for (size_t i = 0; i < asts->len; i++)
        VEC_PUSH(binder->arena, &select.items, (struct ast_select_item){.expr = asts->items[i], .name = ""});
    return bind_query(binder, &(struct ast_query){.kind = AST_QUERY_SELECT, .select = &select}, query);
}

static int bind_statement(struct binder *binder, const struct ast_statement *ast)
{
    struct statement_plan *statement = binder->planner.statement;
    binder->view_of_tables = ast->kind == AST_SELECT || ast->kind == AST_DO ? TXN_SNAPSHOT : TXN_CURRENT;
    switch (ast->kind) {
    case AST_SELECT:
        statement->kind = STATEMENT_SELECT;
        return bind_top_query(binder, ast->query);
    case AST_DO:
        statement->kind = STATEMENT_DO;
        return bind_do(binder, &ast->exprs);
    case AST_INSERT:
        statement->kind = STATEMENT_INSERT;
        return bind_insert(binder, ast->insert);
    case AST_UPDATE:
        statement->kind = STATEMENT_UPDATE;
        return bind_update(binder, ast->update);
    case AST_DELETE:
        statement->kind = STATEMENT_DELETE;
        return bind_delete(binder, ast->delete_);
    default:
        return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT, "a plan for this kind of statement");
    }
}

/* Optimizes their subqueries, and adds their values and the slots that those read. */
static void add_assignments(struct planner *planner, const struct assignments *assignments, struct exprs *values,
                            struct slots *read)
{
    for (size_t i = 0; i < assignments->len; i++) {
        if (assignments->items[i].value != NULL) {
            VEC_PUSH(planner->arena, values, assignments->items[i].value);
            expr_add_slots(planner->arena, assignments->items[i].value, read);
            optimize_subqueries(planner, assignments->items[i].value, INFINITY);
        }
    }
}

static void optimize_statement(struct planner *planner)
{
    struct statement_plan *statement = planner->statement;
    const struct insertion *insertion = &statement->insertion;
    /* A bad order of joins can cost any amount, so it is worth one round trip. */
    for (size_t i = 0; statement->sources.len > 1 && i < statement->sources.len; i++)
        statistics_load_once(planner->context, statement->sources.items[i]->table);
    for (size_t i = 0; i < statement->sources.len; i++)
        statement->sources.items[i]->statistics = statistics_find(planner->context, statement->sources.items[i]->table);
    for (size_t i = 0; statement->subqueries.len > 0 && i < insertion->row_count * insertion->columns.len; i++) {
        if (insertion->values[i] != NULL)
            optimize_subqueries(planner, insertion->values[i], 1);
    }
    struct slots read = {0};
    struct exprs values = {0};
    add_assignments(planner, &insertion->updates, &values, &read);
    if (statement->query.plan == NULL)
        return;
    for (size_t i = 0; i < statement->query.fields.len; i++)
        VEC_PUSH(planner->arena, &read, statement->query.fields.items[i]->slot);
    for (size_t i = 0; i < statement->targets.len; i++) {
        const struct source *source = statement->targets.items[i].source;
        for (uint32_t slot = source->first_slot; slot <= source_key_slot(source); slot++)
            VEC_PUSH(planner->arena, &read, slot);
        add_assignments(planner, &statement->targets.items[i].assignments, &values, &read);
    }
    statement->query.plan = optimize_query(planner, statement->query.plan, &read, &values, DEMAND_ALL);
}

int plan_statement(struct context *context, const struct ast_statement *ast, const struct plan_options *options,
                   struct arena *arena, struct statement_plan *plan, struct error *err)
{
    struct planning planning;
    planning_begin(&planning, context, options, arena, plan, err);
    int status = bind_statement(&planning.binder, ast) < 0 ? -1 : check_reads_of_written(&planning.binder);
    if (status == 0)
        optimize_statement(&planning.binder.planner);
    return planning_end(&planning, status);
}

int plan_query_fields(struct context *context, const struct ast_query *ast, const struct plan_options *options,
                      struct arena *arena, struct fields *fields, struct error *err)
{
    struct planning planning;
    struct statement_plan statement;
    planning_begin(&planning, context, options, arena, &statement, err);
    int status = bind_query(&planning.binder, ast, &statement.query);
    *fields = statement.query.fields;
    return planning_end(&planning, status);
}

int plan_row_expr(struct context *context, const struct table *table, const struct ast_expr *ast, const char *clause,
                  struct arena *arena, const struct expr **expr, struct error *err)
{
    struct planning planning;
    struct statement_plan statement;
    planning_begin(&planning, context, NULL, arena, &statement, err);
    struct binder *binder = &planning.binder;
    binder->clause_name = clause;
    binder->database = table->database != NULL ? table->database : binder->database;
    if (bind_table(binder, table, NULL, &(struct ast_names){0}, &planning.block.from) < 0)
        return planning_end(&planning, -1);
    *expr = bind_expr(binder, ast);
    return planning_end(&planning, *expr != NULL ? 0 : -1);
}
