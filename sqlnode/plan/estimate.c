/* Estimates of rows. Conditions are taken to be independent, but for the two ends of a range. */
#include "sqlnode/plan/optimizer.h"
#include "sqlnode/plan/statistics.h"
#include "sqlnode/table/keys.h"

/* Guesses for a table without statistics. They favour an index, since a needless one costs a few scans at most, while
 * a needless scan may cost any amount. */
#define GUESSED_ROWS 10000.0
#define GUESSED_ROWS_PER_VALUE 10.0
#define GUESSED_RANGE_SHARE 0.1
#define GUESSED_PATTERN_SHARE 0.02
#define GUESSED_CONDITION_SHARE 0.5

#define SCAN_PARTS_MAX 8

double estimate_table_rows(const struct source *source)
{
    return source->statistics != NULL ? MAX(source->statistics->row_count, 1.0) : GUESSED_ROWS;
}

static const struct column_statistics *column_statistics(const struct source *source, size_t column)
{
    const struct table_statistics *statistics = source->statistics;
    uint32_t id = source->table->columns[column].id;
    if (statistics != NULL && column < statistics->column_count && statistics->columns[column].column_id == id)
        return &statistics->columns[column];
    for (size_t i = 0; statistics != NULL && i < statistics->column_count; i++) {
        if (statistics->columns[i].column_id == id)
            return &statistics->columns[i];
    }
    return NULL;
}

struct slices estimate_cuts(struct planner *planner, const struct source *source, const struct index *index)
{
    const struct table *table = source->table;
    const struct type *type = &table->columns[index->parts[0].column].type;
    const struct column_statistics *statistics = column_statistics(source, index->parts[0].column);
    struct slices cuts = {0};
    if (statistics == NULL || statistics->quantile_count == 0 || table->partitioning.partition_count > 1 ||
        index->shard_bits > 0)
        return cuts;
    struct buf key = {0};
    size_t parts = (size_t)MIN(estimate_table_rows(source) / SCAN_PART_ROWS_MIN, SCAN_PARTS_MAX);
    for (size_t i = 1; i < parts; i++) {
        struct value value = statistics->quantiles[i * statistics->quantile_count / parts];
        /* The statistics may be older than the column's type. */
        if (value.kind != value_zero(type).kind || (value.kind == VALUE_DECIMAL && value.scale != type->scale))
            continue;
        key.len = 0;
        index_put_prefix(index, table->partitioning.partitions[0].id, 0, &key);
        index_put_part(table, index, 0, value, &key);
        VEC_PUSH(planner->arena, &cuts, arena_copy(planner->arena, buf_slice(&key)));
    }
    buf_fini(&key);
    return cuts;
}

static bool is_unique_column(const struct table *table, size_t column)
{
    for (size_t i = 0; i <= table->index_count; i++) {
        const struct index *index = i < table->index_count ? &table->indexes[i] : table->handle;
        if (index != NULL && (index->is_unique || index->is_clustered) && index->part_count == 1 &&
            index->parts[0].column == column)
            return true;
    }
    return false;
}

static double distinct_values(const struct source *source, size_t column)
{
    double rows = estimate_table_rows(source);
    if (is_unique_column(source->table, column))
        return rows;
    const struct column_statistics *statistics = column_statistics(source, column);
    return MAX(statistics != NULL ? statistics->distinct_count : rows / GUESSED_ROWS_PER_VALUE, 1.0);
}

double estimate_distinct(struct planner *planner, uint32_t slot, double rows)
{
    const struct source *source = slot_info(planner, slot)->source;
    return source != NULL ? MIN(distinct_values(source, slot - source->first_slot), rows) : MAX(rows / 2, 1.0);
}

/* The shares of the column's quantiles that lie below a value, and that equal it. */
struct position {
    double below;
    double equal;
};

static size_t count_quantiles_before(const struct column_statistics *statistics, struct value value,
                                     const struct type *type, bool counts_equal)
{
    size_t low = 0, high = statistics->quantile_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (value_compare(statistics->quantiles[middle], value, type->collation) < (counts_equal ? 1 : 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool find_position(struct planner *planner, const struct source *source, size_t column, const struct expr *expr,
                          struct position *position)
{
    const struct column_statistics *statistics = column_statistics(source, column);
    const struct type *type = &source->table->columns[column].type;
    struct value value = expr->value;
    if (statistics == NULL || statistics->quantile_count == 0 || expr->kind != EXPR_CONSTANT || value_is_null(value) ||
        eval_fit(planner->eval, &value, &expr->type, type) == FIT_UNKNOWN ||
        value.kind != statistics->quantiles[0].kind)
        return false;
    size_t below = count_quantiles_before(statistics, value, type, false);
    size_t equal = count_quantiles_before(statistics, value, type, true) - below;
    /* One quantile alone says nothing of how common its value is. */
    *position = (struct position){(double)below / (double)statistics->quantile_count,
                                  equal > 1 ? (double)equal / (double)statistics->quantile_count : 0};
    return true;
}

static double null_share(const struct source *source, size_t column)
{
    const struct column_statistics *statistics = column_statistics(source, column);
    if (!source->table->columns[column].type.is_nullable)
        return 0;
    return statistics != NULL ? statistics->null_share : GUESSED_ROWS_PER_VALUE / GUESSED_ROWS;
}

static double share_of_list(struct planner *planner, const struct source *source, const struct key_test *test)
{
    double usual = 1 / distinct_values(source, test->column), share = 0;
    for (size_t i = 0; i < test->value_count; i++) {
        struct position position = {0};
        if (source->statistics != NULL && find_position(planner, source, test->column, test->values[i], &position) &&
            position.equal == 0)
            share += MIN(usual, 2.0 / (double)column_statistics(source, test->column)->quantile_count);
        else
            share += position.equal > 0 ? position.equal : usual;
    }
    return MIN(share, 1.0);
}

static bool is_bound(const struct key_test *test)
{
    return test->kind == TEST_COMPARE && test->op >= OP_LT && test->op <= OP_GE;
}

static bool is_upper_bound(const struct key_test *test)
{
    return test->op == OP_LT || test->op == OP_LE;
}

/* Returns false where it can only be guessed. */
static bool measure_bound(struct planner *planner, const struct source *source, const struct key_test *test,
                          double *share)
{
    struct position position;
    if (!find_position(planner, source, test->column, test->values[0], &position))
        return false;
    double below = position.below + (test->op == OP_LE || test->op == OP_GT ? position.equal : 0);
    *share = is_upper_bound(test) ? below : 1 - below;
    return true;
}

/* `other` is the opposite bound of the same column, or NULL. */
static double share_of_range(struct planner *planner, const struct source *source, const struct key_test *test,
                             const struct key_test *other)
{
    double share, other_share = 1;
    if (!measure_bound(planner, source, test, &share) ||
        (other != NULL && !measure_bound(planner, source, other, &other_share)))
        return other != NULL ? GUESSED_RANGE_SHARE * GUESSED_RANGE_SHARE : GUESSED_RANGE_SHARE;
    double least = 0.5 / (double)column_statistics(source, test->column)->quantile_count;
    return MAX(share + other_share - 1, least) * (1 - null_share(source, test->column));
}

static bool is_counted(const struct index *index, size_t column)
{
    return index == NULL || index_has_column(index, column);
}

static double share_of_test(struct planner *planner, const struct source *source, const struct key_test *test,
                            const struct index *index)
{
    if (test->kind == TEST_AND)
        return estimate_tests(planner, source, &test->children, index);
    if (test->kind == TEST_OR) {
        double share = 0;
        for (size_t i = 0; i < test->children.len; i++) {
            if (test->children.items[i]->kind != TEST_GATE)
                share += (1 - share) * share_of_test(planner, source, test->children.items[i], index);
        }
        return share;
    }
    if (test->kind == TEST_GATE || !is_counted(index, test->column))
        return 1;
    if (is_bound(test))
        return share_of_range(planner, source, test, NULL);
    switch (test->kind) {
    case TEST_NULL:
        return null_share(source, test->column);
    case TEST_NOT_NULL:
        return 1 - null_share(source, test->column);
    case TEST_LIKE:
        return GUESSED_PATTERN_SHARE;
    case TEST_NOT_IN:
        return MAX(1 - share_of_list(planner, source, test), GUESSED_RANGE_SHARE);
    default:
        return share_of_list(planner, source, test);
    }
}

double estimate_tests(struct planner *planner, const struct source *source, const struct key_tests *tests,
                      const struct index *index)
{
    double share = 1;
    for (size_t i = 0; i < tests->len; i++) {
        const struct key_test *test = tests->items[i], *next = i + 1 < tests->len ? tests->items[i + 1] : NULL;
        if (next != NULL && is_bound(test) && is_bound(next) && test->column == next->column &&
            is_upper_bound(test) != is_upper_bound(next) && is_counted(index, test->column)) {
            share *= share_of_range(planner, source, test, next);
            i++;
        } else {
            share *= share_of_test(planner, source, test, index);
        }
    }
    return share;
}

/* 0 if unknown. */
static double operand_distinct_values(struct planner *planner, const struct expr *argument)
{
    const struct expr *operand = expr_compared_operand(argument);
    const struct source *source = operand->kind == EXPR_COLUMN ? slot_info(planner, operand->slot)->source : NULL;
    return source != NULL ? distinct_values(source, operand->slot - source->first_slot) : 0;
}

double estimate_condition(struct planner *planner, const struct expr *condition)
{
    if (condition->op == OP_LIKE)
        return GUESSED_RANGE_SHARE;
    if (condition->op != OP_EQ && condition->op != OP_NULL_SAFE_EQ)
        return GUESSED_CONDITION_SHARE;
    double left = operand_distinct_values(planner, condition->arguments[0]);
    double right = operand_distinct_values(planner, condition->arguments[1]);
    return left > 0 || right > 0 ? 1 / MAX(left, right) : GUESSED_RANGE_SHARE * GUESSED_RANGE_SHARE;
}
