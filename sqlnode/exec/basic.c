/* The operators that hold no rows: VALUES, filters, computed columns, LIMIT and UNION ALL. */
#include "sqlnode/exec/remote.h"

static int open_input(struct op *op, uint64_t wanted, struct error *err)
{
    return operator_open(op->inputs[0], wanted, err);
}

struct values {
    struct op op;
    size_t position;
};

static int values_open(struct op *op, uint64_t wanted, struct error *err)
{
    ((struct values *)op)->position = 0;
    return 0;
}

static int values_next(struct op *op, struct error *err)
{
    struct values *values = (struct values *)op;
    if (values->position == op->plan->rows.len)
        return 0;
    const struct exprs *row = &op->plan->rows.items[values->position++];
    operator_begin_row(op);
    for (size_t i = 0; i < row->len; i++) {
        if (operator_evaluate(op, &row->items[i], 1, &op->run->slots[op->plan->outputs.items[i]], err) < 0)
            return -1;
    }
    return 1;
}

const struct operator_class values_class = {sizeof(struct values), values_open, values_next};

static int filter_next(struct op *op, struct error *err)
{
    int status;
    while ((status = operator_next(op->inputs[0], err)) > 0) {
        operator_begin_row(op);
        if ((status = operator_test(op, err)) != 0)
            break;
    }
    return status;
}

const struct operator_class filter_class = {sizeof(struct op), open_input, filter_next};

static int compute_next(struct op *op, struct error *err)
{
    int status = operator_next(op->inputs[0], err);
    if (operator_has_result(op))
        return status;
    operator_begin_row(op);
    for (size_t i = 0; status > 0 && i < op->plan->definitions.len; i++) {
        const struct definition *definition = &op->plan->definitions.items[i];
        if (run_evaluate(op->run, definition->expr, &op->scratch, &op->run->slots[definition->slot], err) < 0)
            return -1;
    }
    return status;
}

const struct operator_class compute_class = {sizeof(struct op), open_input, compute_next};

struct limiter {
    struct op op;
    uint64_t offset;
    uint64_t end;
    uint64_t position;
};

static int limit_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct limiter *limiter = (struct limiter *)op;
    limiter->position = 0;
    if (run_limit(op->run, &op->plan->limit, &limiter->offset, &limiter->end, err) < 0)
        return -1;
    if (op->plan->counts_found_rows)
        return open_input(op, ALL_ROWS, err);
    if (limiter->end == limiter->offset)
        limiter->end = 0;
    return limiter->end > 0 ? open_input(op, limiter->end, err) : 0;
}

static int limit_next(struct op *op, struct error *err)
{
    struct limiter *limiter = (struct limiter *)op;
    while (limiter->position < limiter->end || op->plan->counts_found_rows) {
        int status = operator_next(op->inputs[0], err);
        if (status == 0 && op->plan->counts_found_rows)
            op->run->found_rows = limiter->position;
        if (status <= 0)
            return status;
        uint64_t position = limiter->position++;
        if (position >= limiter->offset && position < limiter->end)
            return 1;
    }
    return 0;
}

const struct operator_class limit_class = {sizeof(struct limiter), limit_open, limit_next};

struct append {
    struct op op;
    size_t input;
    uint64_t wanted;
};

static int append_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct append *append = (struct append *)op;
    append->input = 0;
    append->wanted = wanted;
    return open_input(op, wanted, err);
}

static int append_next(struct op *op, struct error *err)
{
    struct append *append = (struct append *)op;
    int status;
    while ((status = operator_next(op->inputs[append->input], err)) == 0 && ++append->input < op->plan->inputs.len) {
        if (operator_open(op->inputs[append->input], append->wanted, err) < 0)
            return -1;
    }
    for (size_t i = 0; status > 0 && i < op->plan->outputs.len; i++)
        op->run->slots[op->plan->outputs.items[i]] =
            op->run->slots[op->plan->combination.columns[append->input].items[i]];
    return status;
}

const struct operator_class append_class = {sizeof(struct append), append_open, append_next};
