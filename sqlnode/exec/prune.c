/* Partition pruning. A walk of the tests narrows one interval for each partitioning column, and branches at each OR and
 * each IN. Whatever it does not follow only leaves more partitions in. */
#include "sqlnode/exec/ranges.h"
#include "sqlnode/table/partition.h"

/* Branching within a branch stops once there have been so many. */
#define NESTED_BRANCHES_MAX 4096
#define PENDING_LISTS_MAX 64

struct pruner {
    struct run *run;
    const struct source *source;
    const struct partitioning *partitioning;
    struct arena *arena;
    bool *is_needed;
    size_t branch_count;
    struct error *err;
};

/* The tests that must still hold: the rest of a list, and of the lists around it. */
struct pending {
    const struct key_test *const *tests;
    size_t count;
    const struct pending *outer;
};

struct bounds {
    struct value_interval columns[INDEX_PARTS_MAX];
    size_t depth; /* of branching */
};

static int walk(struct pruner *pruner, struct pending pending, struct bounds bounds);

static void narrow_end(struct value *end, bool *has_end, bool *excludes, struct value value, bool is_strict,
                       int direction, const struct type *type)
{
    int order = *has_end ? value_compare(value, *end, type->collation) * direction : 1;
    if (order > 0 || (order == 0 && is_strict)) {
        *end = value;
        *has_end = true;
        *excludes = is_strict;
    }
}

/* Returns false if no value is left. */
static bool narrow(struct value_interval *interval, enum expr_op op, struct value value, enum fit fit,
                   const struct type *type)
{
    bool is_equality = op != OP_LT && op != OP_LE && op != OP_GT && op != OP_GE;
    if (fit == FIT_UNKNOWN || (is_equality && fit != FIT_EXACT))
        return fit == FIT_UNKNOWN;
    if (is_equality || op == OP_GT || op == OP_GE)
        narrow_end(&interval->low, &interval->has_low, &interval->excludes_low, value,
                   fit == FIT_EXACT ? op == OP_GT : fit == FIT_ROUNDED_DOWN, 1, type);
    if (is_equality || op == OP_LT || op == OP_LE)
        narrow_end(&interval->high, &interval->has_high, &interval->excludes_high, value,
                   fit == FIT_EXACT ? op == OP_LT : fit == FIT_ROUNDED_UP, -1, type);
    int order =
        interval->has_low && interval->has_high ? value_compare(interval->low, interval->high, type->collation) : -1;
    return order < 0 || (order == 0 && !interval->excludes_low && !interval->excludes_high);
}

/* Returns 1 if some value is left, 0 if none, or -1. */
static int narrow_by_value(struct pruner *pruner, const struct key_test *test, size_t index,
                           struct value_interval *interval)
{
    struct value value = VALUE_OF_NULL;
    enum fit fit = FIT_EXACT;
    if (test->kind != TEST_NULL) {
        if (evaluate_test_value(pruner->run, pruner->source, test, index, pruner->arena, &value, &fit, pruner->err) < 0)
            return -1;
        if (value_is_null(value) && test->op != OP_NULL_SAFE_EQ)
            return 0;
    }
    return narrow(interval, test->op, value, fit, &pruner->source->table->columns[test->column].type);
}

/* `column` is the test's position among the partitioning columns. */
static int branch(struct pruner *pruner, const struct key_test *test, size_t column, const struct pending *rest,
                  struct bounds bounds)
{
    bounds.depth++;
    for (size_t i = 0; i < (test->kind == TEST_IN ? test->value_count : test->children.len); i++) {
        struct bounds own = bounds;
        pruner->branch_count++;
        int status = test->kind == TEST_IN ? narrow_by_value(pruner, test, i, &own.columns[column]) : 1;
        struct pending arm = test->kind == TEST_IN    ? *rest
                             : test->kind == TEST_AND ? (struct pending){test->children.items, test->children.len, rest}
                                                      : (struct pending){&test->children.items[i], 1, rest};
        if (status < 0 || (status > 0 && walk(pruner, arm, own) < 0))
            return -1;
        if (test->kind == TEST_AND)
            break;
    }
    return 0;
}

static int walk(struct pruner *pruner, struct pending pending, struct bounds bounds)
{
    const struct partitioning *partitioning = pruner->partitioning;
    while (pending.count > 0 || pending.outer != NULL) {
        if (pending.count == 0) {
            pending = *pending.outer;
            continue;
        }
        const struct key_test *test = *pending.tests++;
        pending.count--;
        size_t column = 0;
        while (column < partitioning->column_count && partitioning->columns[column] != test->column)
            column++;
        bool is_on_column = column < partitioning->column_count;
        if (test->kind == TEST_AND || test->kind == TEST_OR || (test->kind == TEST_IN && is_on_column)) {
            bool multiplies = test->kind != TEST_AND && bounds.depth > 0 && pruner->branch_count > NESTED_BRANCHES_MAX;
            if (!multiplies && bounds.depth < PENDING_LISTS_MAX)
                return branch(pruner, test, column, &pending, bounds);
        } else if (is_on_column && (test->kind == TEST_COMPARE || test->kind == TEST_NULL)) {
            int status = narrow_by_value(pruner, test, 0, &bounds.columns[column]);
            if (status <= 0)
                return status;
        }
    }
    pruner->run->eval->arena = pruner->arena;
    partition_prune(pruner->run->context, pruner->source->bound, bounds.columns, pruner->is_needed);
    return 0;
}

int prune_partitions(struct run *run, const struct plan *table, struct arena *arena, bool *is_needed, struct error *err)
{
    const struct key_tests *tests = &table->access->partition_tests;
    struct pruner pruner = {run, table->source, &table->source->table->partitioning, arena, is_needed, 0, err};
    if (pruner.partitioning->column_count > INDEX_PARTS_MAX) {
        memset(is_needed, true, pruner.partitioning->partition_count);
        return 0;
    }
    return walk(&pruner, (struct pending){tests->items, tests->len}, (struct bounds){0});
}
