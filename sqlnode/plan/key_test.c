/* Turns a condition into a test of single columns against values, with every NOT pushed down to the leaves. */
#include "sqlnode/plan/optimizer.h"

struct test_builder {
    struct planner *planner;
    const struct source *source;
};

static bool is_value(const struct test_builder *builder, const struct expr *expr)
{
    return (expr->uses & USES_VOLATILE) == 0 && !expr_reads_source(expr, builder->source);
}

static struct key_test *new_test(const struct test_builder *builder, struct key_test test)
{
    struct key_test *copy = arena_alloc(builder->planner->arena, sizeof(*copy));
    *copy = test;
    return copy;
}

/* Finds the column of the table that an argument of a comparison is, if that compares in the column's own order. */
static bool find_column(const struct test_builder *builder, const struct expr *comparison, size_t argument,
                        size_t *column)
{
    const struct expr *operand = expr_compared_operand(comparison->arguments[argument]);
    if (operand->kind != EXPR_COLUMN || !expr_reads_source(operand, builder->source))
        return false;
    *column = operand->slot - builder->source->first_slot;
    const struct type *type = &builder->source->table->columns[*column].type;
    return !type_is_string(type) || comparison->arguments[0]->type.collation == type->collation;
}

static enum expr_op mirrored(enum expr_op op)
{
    return op == OP_LT ? OP_GT : op == OP_LE ? OP_GE : op == OP_GT ? OP_LT : op == OP_GE ? OP_LE : op;
}

static enum expr_op inverted(enum expr_op op)
{
    static const enum expr_op inverses[] = {
        [OP_EQ] = OP_NE, [OP_NE] = OP_EQ, [OP_LT] = OP_GE, [OP_LE] = OP_GT, [OP_GT] = OP_LE, [OP_GE] = OP_LT};
    return inverses[op];
}

/* arguments[left] `op` arguments[right] */
static const struct key_test *test_comparison(const struct test_builder *builder, const struct expr *call, size_t left,
                                              enum expr_op op, size_t right, bool is_negated)
{
    if (op == OP_NULL_SAFE_EQ && is_negated)
        return NULL;
    struct key_test test = {.kind = TEST_COMPARE, .op = is_negated ? inverted(op) : op, .value_count = 1};
    if (find_column(builder, call, left, &test.column)) {
        test.values = &call->arguments[right];
    } else if (find_column(builder, call, right, &test.column)) {
        test.values = &call->arguments[left];
        test.op = mirrored(test.op);
    }
    if (test.op == OP_NE)
        test.kind = TEST_NOT_IN;
    return test.values != NULL && is_value(builder, test.values[0]) ? new_test(builder, test) : NULL;
}

/* Returns false if the connective is lost with this child. */
static bool add_child(const struct test_builder *builder, struct key_test *connective, const struct key_test *child)
{
    connective->is_partial |= child == NULL || child->is_partial;
    if (child != NULL)
        VEC_PUSH(builder->planner->arena, &connective->children, child);
    return child != NULL || connective->kind == TEST_AND;
}

static const struct key_test *test_between(const struct test_builder *builder, const struct expr *call, bool is_negated)
{
    struct key_test test = {.kind = is_negated ? TEST_OR : TEST_AND};
    if (!add_child(builder, &test, test_comparison(builder, call, 0, OP_GE, 1, is_negated)) ||
        !add_child(builder, &test, test_comparison(builder, call, 0, OP_LE, 2, is_negated)))
        return NULL;
    return test.children.len > 0 ? new_test(builder, test) : NULL;
}

static const struct key_test *test_list(const struct test_builder *builder, const struct expr *call,
                                        enum key_test_kind kind)
{
    struct key_test test = {.kind = kind, .values = &call->arguments[1], .value_count = call->argument_count - 1};
    if (!find_column(builder, call, 0, &test.column))
        return NULL;
    for (size_t i = 0; i < test.value_count; i++) {
        if (!is_value(builder, test.values[i]))
            return NULL;
    }
    return new_test(builder, test);
}

static const struct key_test *test_like(const struct test_builder *builder, const struct expr *call)
{
    struct key_test test = {.kind = TEST_LIKE, .is_partial = true, .values = &call->arguments[1], .value_count = 1};
    if (!find_column(builder, call, 0, &test.column) || !is_value(builder, test.values[0]) ||
        !type_is_string(&builder->source->table->columns[test.column].type) ||
        !expr_like_escape(builder->planner->eval, call, &test.escape))
        return NULL;
    const struct expr *pattern = test.values[0];
    if (pattern->kind == EXPR_CONSTANT && pattern->value.kind == VALUE_STRING &&
        collation_like_prefix(call->arguments[0]->type.collation, value_slice(pattern->value), test.escape,
                              builder->planner->arena)
                .len == 0)
        return NULL;
    return new_test(builder, test);
}

static const struct key_test *test_gate(const struct test_builder *builder, const struct expr *condition,
                                        bool is_negated)
{
    const struct expr **value = arena_alloc(builder->planner->arena, sizeof(*value));
    struct error ignored;
    *value = condition;
    if (is_negated && expr_call(builder->planner->eval, "NOT", &condition, 1, value, &ignored) < 0)
        return NULL;
    return new_test(builder, (struct key_test){.kind = TEST_GATE, .values = value, .value_count = 1});
}

static const struct key_test *test_condition(const struct test_builder *builder, const struct expr *condition,
                                             bool is_negated)
{
    if (is_value(builder, condition))
        return test_gate(builder, condition, is_negated);
    struct key_test test = {0};
    switch (condition->op) {
    case OP_NOT:
        return test_condition(builder, condition->arguments[0], !is_negated);
    case OP_AND:
    case OP_OR:
        test.kind = (condition->op == OP_AND) != is_negated ? TEST_AND : TEST_OR;
        for (size_t i = 0; i < condition->argument_count; i++) {
            if (!add_child(builder, &test, test_condition(builder, condition->arguments[i], is_negated)))
                return NULL;
        }
        return test.children.len > 0 ? new_test(builder, test) : NULL;
    case OP_IS_NULL:
        test.kind = is_negated ? TEST_NOT_NULL : TEST_NULL;
        test.column = condition->arguments[0]->slot - builder->source->first_slot;
        return condition->arguments[0]->kind == EXPR_COLUMN ? new_test(builder, test) : NULL;
    case OP_IN:
        return test_list(builder, condition, is_negated ? TEST_NOT_IN : TEST_IN);
    case OP_BETWEEN:
        return test_between(builder, condition, is_negated);
    case OP_LIKE:
        return is_negated ? NULL : test_like(builder, condition);
    case OP_NONE:
    case OP_CAST:
        return NULL;
    default:
        return test_comparison(builder, condition, 0, condition->op, 1, is_negated);
    }
}

const struct key_test *key_test_of(struct planner *planner, const struct source *source, const struct expr *condition)
{
    return test_condition(&(struct test_builder){planner, source}, condition, false);
}

static bool restricts(const struct key_test *test, size_t column, bool must_pin)
{
    if (test->kind == TEST_AND || test->kind == TEST_OR) {
        size_t restricting = 0, gates = 0;
        for (size_t i = 0; i < test->children.len; i++) {
            restricting += restricts(test->children.items[i], column, must_pin);
            gates += test->children.items[i]->kind == TEST_GATE && !must_pin;
        }
        /* As in `? IS NULL OR id = ?`, a gate under OR is worth a range for the runs in which it is shut. */
        return restricting > 0 && (test->kind == TEST_AND || restricting + gates == test->children.len);
    }
    if (test->kind == TEST_GATE || test->column != column)
        return false;
    return !must_pin || test->kind == TEST_IN || test->kind == TEST_NULL ||
           (test->kind == TEST_COMPARE && (test->op == OP_EQ || test->op == OP_NULL_SAFE_EQ));
}

bool key_test_pins(const struct key_test *test, size_t column)
{
    return restricts(test, column, true);
}

bool key_test_narrows(const struct key_test *test, size_t column)
{
    return restricts(test, column, false);
}

static bool key_test_reads_outer_row(const struct key_test *test)
{
    for (size_t i = 0; i < test->children.len; i++) {
        if (key_test_reads_outer_row(test->children.items[i]))
            return true;
    }
    for (size_t i = 0; test->kind != TEST_GATE && i < test->value_count; i++) {
        if ((test->values[i]->uses & USES_ROW) != 0)
            return true;
    }
    return false;
}

bool access_reads_outer_row(const struct access *access)
{
    for (size_t i = 0; i < access->range_tests.len; i++) {
        if (key_test_reads_outer_row(access->range_tests.items[i]))
            return true;
    }
    return false;
}
