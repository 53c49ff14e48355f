/* A subquery is run when its value is first needed. Results are remembered by the values that they depend on, unless
 * the subquery is volatile. For ANY, one that is not correlated is read once into a set. */
#include "sqlnode/exec/subquery.h"

#include "sqlnode/exec/value_table.h"

enum truth { IS_FALSE, IS_UNKNOWN, IS_TRUE };

/* It is an operator only so that the run closes it. */
struct subquery_run {
    struct op op;
    const struct subquery *subquery;
    struct op *root;
    struct value *arguments;
    struct value *row;
    struct value_table results; /* by arguments */

    bool has_set;
    struct value_table set;    /* for =, the rows without a NULL */
    struct row_list witnesses; /* the other rows; for any other comparison, the least, the greatest and a NULL */
};

static void subquery_close(struct op *op)
{
    struct subquery_run *state = (struct subquery_run *)op;
    value_table_fini(&state->results);
    value_table_fini(&state->set);
}

static const struct operator_class subquery_class = {sizeof(struct subquery_run), .close = subquery_close};

static size_t result_count(const struct subquery *subquery)
{
    return subquery->kind == SUBQUERY_SCALAR ? subquery->outputs.len : 1;
}

static struct subquery_run *state_of(struct run *run, const struct expr *expr)
{
    const struct subquery *subquery = ((const struct subquery_column *)expr->state)->subquery;
    if (run->subqueries[subquery->id] != NULL)
        return run->subqueries[subquery->id];
    struct subquery_run *state = (struct subquery_run *)operator_of_class(run, &subquery_class);
    state->subquery = subquery;
    state->root = operator_new(run, subquery->plan);
    state->arguments = RUN_ARRAY(run, struct value, expr->argument_count);
    state->row = RUN_ARRAY(run, struct value, MAX(subquery->outputs.len, 1));
    state->results = (struct value_table){expr->argument_count, NULL, result_count(subquery) * sizeof(struct value)};
    value_table_for_exprs(&state->set, run, &subquery->outputs, 0);
    return run->subqueries[subquery->id] = state;
}

static int hold_memory(struct subquery_run *state, struct error *err)
{
    return run_hold(state->op.run, &state->op.charged_bytes,
                    value_table_bytes(&state->results) + value_table_bytes(&state->set), err);
}

static int next_row(struct subquery_run *state, struct error *err)
{
    const struct exprs *outputs = &state->subquery->outputs;
    int status = operator_next(state->root, err);
    if (status <= 0)
        return status;
    operator_begin_row(&state->op);
    return operator_evaluate(&state->op, outputs->items, outputs->len, state->row, err) < 0 ? -1 : 1;
}

static int run_scalar(struct subquery_run *state, struct error *err)
{
    size_t count = state->subquery->outputs.len;
    int status = operator_open(state->root, 2, err) < 0 ? -1 : next_row(state, err);
    if (status <= 0) {
        memset(state->row, 0, count * sizeof(*state->row));
        return status;
    }
    values_keep(state->row, count, &state->op.scratch);
    status = operator_next(state->root, err);
    return status > 0 ? error_set(err, ERR_SUBQUERY_NOT_ONE_ROW, "Subquery returns more than 1 row") : status;
}

/* ---- ANY ---- */

static bool holds(enum expr_op op, int order)
{
    switch (op) {
    case OP_EQ:
        return order == 0;
    case OP_NE:
        return order != 0;
    case OP_LT:
    case OP_LE:
        return order < 0 || (order == 0 && op == OP_LE);
    default:
        return order > 0 || (order == 0 && op == OP_GE);
    }
}

static enum truth compare_with(const struct subquery_run *state, const struct value *row)
{
    enum truth truth = IS_TRUE;
    for (size_t i = 0; i < state->subquery->operand_count; i++) {
        if (value_is_null(state->arguments[i]) || value_is_null(row[i]))
            truth = IS_UNKNOWN;
        else if (!holds(state->subquery->op, value_compare(state->arguments[i], row[i], state->set.collations[i])))
            return IS_FALSE;
    }
    return truth;
}

static struct value value_of_truth(enum truth truth)
{
    return truth == IS_UNKNOWN ? VALUE_OF_NULL : value_of_int(truth == IS_TRUE);
}

static int run_any(struct subquery_run *state, struct error *err)
{
    enum truth truth = IS_FALSE;
    enum truth best_possible =
        values_have_null(state->arguments, state->subquery->operand_count) ? IS_UNKNOWN : IS_TRUE;
    int status = operator_open(state->root, ALL_ROWS, err);
    while (status >= 0 && truth < best_possible && (status = next_row(state, err)) > 0) {
        enum truth own = compare_with(state, state->row);
        truth = MAX(truth, own);
    }
    state->row[0] = value_of_truth(truth);
    return status < 0 ? -1 : 0;
}

static struct stored_row *add_witness(struct subquery_run *state)
{
    size_t count = state->subquery->outputs.len;
    struct stored_row *witness = row_list_extend(&state->witnesses, count, &state->set.arena);
    memcpy(witness->values, state->row, count * sizeof(struct value));
    values_keep(witness->values, count, &state->set.arena);
    return witness;
}

static int fill_set(struct subquery_run *state, struct error *err)
{
    size_t count = state->subquery->outputs.len;
    struct stored_row *least = NULL, *greatest = NULL;
    bool has_null = false;
    state->has_set = true;
    int status = operator_open(state->root, ALL_ROWS, err);
    while (status >= 0 && (status = next_row(state, err)) > 0) {
        if (values_have_null(state->row, count)) {
            if (count > 1 || !has_null)
                add_witness(state);
            has_null = true;
        } else if (state->subquery->op == OP_EQ) {
            value_table_put(&state->set, state->row, NULL);
        } else if (least == NULL) {
            least = add_witness(state);
            greatest = add_witness(state);
        } else if (value_compare(state->row[0], least->values[0], state->set.collations[0]) < 0) {
            least->values[0] = value_copy(state->row[0], &state->set.arena);
        } else if (value_compare(state->row[0], greatest->values[0], state->set.collations[0]) > 0) {
            greatest->values[0] = value_copy(state->row[0], &state->set.arena);
        }
        status = hold_memory(state, err);
    }
    return status;
}

static int search_set(struct subquery_run *state, struct value *result, struct error *err)
{
    if (!state->has_set && fill_set(state, err) < 0)
        return -1;
    const struct value_table *set = &state->set;
    bool has_null = values_have_null(state->arguments, set->key_count);
    enum truth truth =
        !has_null && value_table_find(set, state->arguments, value_table_hash(set, state->arguments)) != NULL
            ? IS_TRUE
            : IS_FALSE;
    enum truth best_possible = has_null || state->subquery->op == OP_EQ ? IS_UNKNOWN : IS_TRUE;
    for (const struct stored_row *row = state->witnesses.first; row != NULL && truth < best_possible; row = row->next) {
        enum truth own = compare_with(state, row->values);
        truth = MAX(truth, own);
        if (run_tick(state->op.run, err) < 0)
            return -1;
    }
    for (const struct value_entry *entry = set->first; has_null && entry != NULL && truth == IS_FALSE;
         entry = entry->next) {
        truth = compare_with(state, entry->keys);
        if (run_tick(state->op.run, err) < 0)
            return -1;
    }
    *result = value_of_truth(truth);
    return 0;
}

/* Leaves the results in `state->row`. */
static int run_subquery(struct subquery_run *state, struct error *err)
{
    if (state->subquery->kind != SUBQUERY_EXISTS)
        return state->subquery->kind == SUBQUERY_SCALAR ? run_scalar(state, err) : run_any(state, err);
    int status = operator_open(state->root, 1, err) < 0 ? -1 : operator_next(state->root, err);
    state->row[0] = value_of_int(status > 0);
    return status < 0 ? -1 : 0;
}

static int find_result(struct subquery_run *state, size_t column, struct value *result, struct error *err)
{
    const struct subquery *subquery = state->subquery;
    if (subquery->kind == SUBQUERY_ANY && !subquery->is_correlated && !subquery->is_volatile)
        return search_set(state, result, err);
    struct value_table *results = &state->results;
    uint64_t hash = value_table_hash(results, state->arguments);
    struct value *known = value_table_find(results, state->arguments, hash);
    if (known == NULL && run_subquery(state, err) < 0)
        return -1;
    *result = (known != NULL ? known : state->row)[column];
    if (known != NULL || subquery->is_volatile)
        return 0;
    if (value_table_bytes(results) > state->op.run->memory_quota / 64)
        value_table_fini(results);
    known = memcpy(value_table_add(results, state->arguments, hash), state->row, results->payload_bytes);
    values_keep(known, result_count(subquery), &results->arena);
    return hold_memory(state, err);
}

static int evaluate_subquery(struct eval *eval, const struct expr *expr, const struct value *row, struct value *result,
                             struct error *err)
{
    struct run *run = CONTAINER_OF(row, struct run, slots);
    struct subquery_run *state = state_of(run, expr);
    struct arena *arena = eval->arena;
    int status = 0;
    for (size_t i = 0; status == 0 && i < expr->argument_count; i++)
        status = run_evaluate(run, expr->arguments[i], arena, &state->arguments[i], err);
    if (status == 0 &&
        (status = find_result(state, ((const struct subquery_column *)expr->state)->column, result, err)) == 0)
        *result = value_copy(*result, arena);
    eval->arena = arena;
    return status;
}

const struct expr_callback subquery_callback = {SUBQUERY_CALLBACK_NAME, evaluate_subquery};
