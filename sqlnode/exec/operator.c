#include "sqlnode/exec/operator.h"

#include "common/io/fiber.h"
#include "sqlnode/exec/spool.h"

/* Conditions are specialized to the run's parameters once they have been tested so often. */
#define TESTS_BEFORE_SPECIALIZING 32
/* For the deepest expression, and for the calls that fetch rows. */
#define STACK_RESERVE_BYTES (FIBER_STACK_BYTES / 2)

struct run *run_new(struct context *context, const struct statement_plan *plan)
{
    struct run *run = arena_zalloc(&context->arena, 1, sizeof(*run) + plan->slots.len * sizeof(struct value));
    run->context = context;
    run->eval = &context->eval;
    run->plan = plan;
    run->memory_quota = context_number(context, VAR_TIDB_MEM_QUOTA_QUERY);
    run->node_memory.budget = kv_client_budget(context->services->kv);
    if (plan->subqueries.len > 0)
        run->subqueries = RUN_ARRAY(run, struct subquery_run *, plan->subqueries.len);
    if (plan->shared_queries.len > 0)
        run->shared_rows = RUN_ARRAY(run, struct spool *, plan->shared_queries.len);
    return run;
}

void run_close(struct run *run)
{
    for (struct op *op = run->newest_operator; op != NULL; op = op->older) {
        if (op->methods->close != NULL)
            op->methods->close(op);
        arena_fini(&op->scratch);
    }
    for (size_t i = 0; i < run->plan->shared_queries.len; i++) {
        if (run->shared_rows[i] != NULL)
            spool_fini(run->shared_rows[i]);
    }
    budget_charge(&run->node_memory, 0);
    if (run->own_txn != NULL)
        txn_rollback(run->own_txn);
}

int run_txn(struct run *run, struct txn **txn, struct error *err)
{
    struct context *context = run->context;
    if (context->txn == NULL && run->own_txn == NULL) {
        if (txn_begin(context->services->kv, &(struct txn_options){.interrupted = &context->interrupted}, &run->own_txn,
                      err) < 0)
            return -1;
        if (txn_schema_version(run->own_txn) != schema_version(context->schema))
            return error_set(err, ERR_SCHEMA_CHANGED,
                             "Information schema is changed during the execution of the statement");
    }
    *txn = context->txn != NULL ? context->txn : run->own_txn;
    return 0;
}

int run_pause(struct run *run, struct error *err)
{
    fiber_yield(run->context->services->io);
    return run->context->interrupted ? error_set(err, ERR_QUERY_INTERRUPTED, "Query execution was interrupted") : 0;
}

int run_hold(struct run *run, size_t *charged, size_t bytes, struct error *err)
{
    run_charge(run, charged, bytes);
    if (LIKELY(run->memory_bytes <= run->memory_quota))
        return budget_check(&run->node_memory, err);
    return error_set(
        err, ERR_MEMORY_QUOTA,
        "The query needs more memory than tidb_mem_quota_query allows (%zu bytes). Narrow the query, or raise "
        "the quota",
        run->memory_quota);
}

static const struct operator_class *class_of(const struct plan *plan)
{
    static const struct operator_class *const classes[] = {
        [PLAN_VALUES] = &values_class,
        [PLAN_TABLE] = &table_class,
        [PLAN_VIRTUAL] = &virtual_class,
        [PLAN_SHARED] = &shared_class,
        [PLAN_LAST_ROUND] = &last_round_class,
        [PLAN_JSON_ROWS] = &json_rows_class,
        [PLAN_FILTER] = &filter_class,
        [PLAN_COMPUTE] = &compute_class,
        [PLAN_JOIN] = &join_class,
        [PLAN_AGGREGATE] = &hash_aggregate_class,
        [PLAN_WINDOW] = &window_class,
        [PLAN_SORT] = &sort_class,
        [PLAN_LIMIT] = &limit_class,
        [PLAN_LOCK] = &lock_class,
        [PLAN_CACHE] = &cache_class,
        [PLAN_PREFETCH] = &prefetch_class,
        [PLAN_LOOKAHEAD] = &lookahead_class,
        [PLAN_APPEND] = &append_class,
        [PLAN_INTERSECT] = &set_operation_class,
        [PLAN_EXCEPT] = &set_operation_class,
        [PLAN_RECURSIVE] = &recursive_class,
    };
    return plan->kind == PLAN_AGGREGATE && plan->grouping.is_streamed ? &stream_aggregate_class : classes[plan->kind];
}

struct op *operator_of_class(struct run *run, const struct operator_class *methods)
{
    struct op *op = arena_zalloc(&run->context->arena, 1, methods->size);
    op->methods = methods;
    op->run = run;
    op->older = run->newest_operator;
    run->newest_operator = op;
    return op;
}

struct op *operator_new(struct run *run, const struct plan *plan)
{
    struct op *op = operator_of_class(run, class_of(plan));
    op->plan = plan;
    op->conditions = plan->kind == PLAN_TABLE ? plan->access->row_conditions : plan->conditions;
    if (plan->inputs.len > 0)
        op->inputs = RUN_ARRAY(run, struct op *, plan->inputs.len);
    for (size_t i = 0; i < plan->inputs.len; i++)
        op->inputs[i] = operator_new(run, plan->inputs.items[i]);
    /* A virtual table uses its filter to skip work. The filter still tests every row. */
    if (plan->kind == PLAN_FILTER && plan_input(plan)->kind == PLAN_VIRTUAL)
        op->inputs[0]->conditions = plan->conditions;
    return op;
}

static uint64_t clock_us(const struct op *op)
{
    return op->run->is_timed ? io_wall_us(op->run->context->services->io) : 0;
}

static void add_elapsed(struct op *op, uint64_t start_us)
{
    uint64_t now_us = clock_us(op);
    op->elapsed_us += now_us - MIN(start_us, now_us);
}

int operator_open(struct op *op, uint64_t wanted, struct error *err)
{
    if (op->open_count++ == 0 && fiber_stack_left(op->run->context->services->io) < STACK_RESERVE_BYTES)
        return error_set(err, ERR_STACK_OVERRUN, "The statement is nested too deeply to run");
    uint64_t start_us = clock_us(op);
    int status = op->methods->open(op, wanted, err);
    add_elapsed(op, start_us);
    return status;
}

int operator_next_timed(struct op *op, struct error *err)
{
    uint64_t start_us = clock_us(op);
    int status = op->methods->next(op, err);
    add_elapsed(op, start_us);
    op->row_count += status > 0;
    return status;
}

int operator_evaluate(struct op *op, const struct expr *const *exprs, size_t count, struct value *results,
                      struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (run_evaluate(op->run, exprs[i], &op->scratch, &results[i], err) < 0)
            return -1;
    }
    return 0;
}

int operator_test_each(struct op *op, const struct exprs *conditions, struct error *err)
{
    struct run *run = op->run;
    bool is_true = true;
    for (size_t i = 0; i < conditions->len && is_true; i++) {
        run->eval->arena = &op->scratch;
        if (expr_test(run->eval, conditions->items[i], run->slots, &is_true, err) < 0)
            return -1;
    }
    return is_true;
}

int operator_test(struct op *op, struct error *err)
{
    if (op->conditions.len == 0)
        return 1;
    if (op->test_count <= TESTS_BEFORE_SPECIALIZING && op->test_count++ == TESTS_BEFORE_SPECIALIZING) {
        struct eval *eval = op->run->eval;
        struct exprs specialized = {0};
        eval->arena = &op->run->context->arena;
        for (size_t i = 0; i < op->conditions.len; i++) {
            const struct expr *condition = op->conditions.items[i];
            VEC_PUSH(eval->arena, &specialized,
                     (condition->uses & USES_STATEMENT) != 0 ? expr_specialize(eval, condition) : condition);
        }
        op->conditions = specialized;
    }
    return operator_test_each(op, &op->conditions, err);
}

/* Clients bind numbers as strings and as doubles too. */
static bool read_count(struct value value, uint64_t *count)
{
    *count = value.u;
    if (value.kind == VALUE_DOUBLE && value.d >= 0 && value.d < 0x1p64) {
        *count = (uint64_t)value.d;
        return (double)*count == value.d;
    }
    if (value.kind != VALUE_STRING)
        return value.kind == VALUE_UINT || (value.kind == VALUE_INT && value.i >= 0);
    *count = 0;
    for (size_t i = 0; i < value.len; i++) {
        unsigned digit = value.bytes[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(*count, 10, count) || __builtin_add_overflow(*count, digit, count))
            return false;
    }
    return value.len > 0;
}

int run_count(struct run *run, const struct expr *expr, const char *name, uint64_t *count, struct error *err)
{
    struct value value;
    if (run_evaluate(run, expr, &run->context->arena, &value, err) < 0)
        return -1;
    return read_count(value, count) ? 0 : error_set(err, ERR_WRONG_ARGUMENTS, "Incorrect arguments to %s", name);
}

int run_limit(struct run *run, const struct limit *limit, uint64_t *offset, uint64_t *end, struct error *err)
{
    uint64_t count = ALL_ROWS;
    *offset = 0;
    if (limit->count != NULL && run_count(run, limit->count, "LIMIT", &count, err) < 0)
        return -1;
    if (limit->offset != NULL && run_count(run, limit->offset, "LIMIT", offset, err) < 0)
        return -1;
    *end = *offset + MIN(count, ALL_ROWS - *offset);
    return 0;
}

void slots_set_null(struct run *run, const struct slots *slots)
{
    for (size_t i = 0; i < slots->len; i++)
        run->slots[slots->items[i]] = VALUE_OF_NULL;
}

bool values_have_null(const struct value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (value_is_null(values[i]))
            return true;
    }
    return false;
}
