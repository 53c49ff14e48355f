/* Operators: the state of one run of a plan's nodes. An operator yields a row by filling its slots, whose values stay
 * valid until its next call. Opening and advancing may yield.
 *
 * O1. An operator finds its slots as it left them. So a reader that overwrites its input's slots, to replay a stored
 *     row, puts them back before it advances that input.
 * O2. Once an operator has ended or failed, it is only opened again or closed. */
#pragma once

#include "sqlnode/plan/statement_plan.h"

#define ALL_ROWS UINT64_MAX

struct op;
struct subquery_run;
struct spool;

/* One run of a statement. */
struct run {
    struct context *context;
    struct eval *eval;
    const struct statement_plan *plan;
    struct op *newest_operator;
    struct subquery_run **subqueries; /* by id, each made at its first use */
    struct spool **shared_rows;       /* likewise */
    struct txn *own_txn;              /* for a statement that was expected to need none */
    size_t memory_bytes;
    size_t memory_quota;
    struct budget_share node_memory;
    uint64_t found_rows; /* before the LIMIT, for SQL_CALC_FOUND_ROWS */
    uint32_t ticks;
    bool is_timed;
    struct value slots[];
};

struct operator_class {
    size_t size; /* of the struct that starts with the operator; it starts zeroed */
    /* Starts, or starts again. `wanted` is how many rows the reader expects to take. */
    int (*open)(struct op *op, uint64_t wanted, struct error *err);
    /* Returns 1 with a row, 0 at the end, or -1. */
    int (*next)(struct op *op, struct error *err);
    void (*close)(struct op *op); /* may be NULL; also called if it was never opened */
};

struct op {
    const struct operator_class *methods;
    struct run *run;
    const struct plan *plan;
    struct op **inputs;
    struct op *older;
    struct arena scratch;    /* for the values of one row */
    struct exprs conditions; /* the plan's, until they are specialized to this run */
    uint32_t test_count;
    size_t charged_bytes;
    /* For EXPLAIN ANALYZE. */
    uint64_t open_count;
    uint64_t row_count;
    uint64_t elapsed_us;
    uint64_t spilled_bytes;
    uint64_t result_count; /* of a fragment */
};

/* The run lives in the statement's arena. */
struct run *run_new(struct context *context, const struct statement_plan *plan);
/* Closes every operator. */
void run_close(struct run *run);
/* The transaction to read in. May yield. */
MUST_CHECK int run_txn(struct run *run, struct txn **txn, struct error *err);
MUST_CHECK int run_pause(struct run *run, struct error *err);

#define TICKS_PER_PAUSE 4096

/* Call it for each row of any loop that may be long: now and then it lets other fibers run, and heeds KILL. */
static inline MUST_CHECK int run_tick(struct run *run, struct error *err)
{
    return LIKELY(++run->ticks % TICKS_PER_PAUSE != 0) ? 0 : run_pause(run, err);
}

/* ---- Memory. `*charged` is what one holder has been charged so far, and becomes `bytes`. ---- */

#define SPILLED_FOR_OTHERS_BYTES_MIN (4 * MIB)

static inline void run_charge(struct run *run, size_t *charged, size_t bytes)
{
    run->memory_bytes += bytes - *charged;
    *charged = bytes;
    budget_charge(&run->node_memory, run->memory_bytes);
}

/* Those that can spill do so early, to leave room for those that cannot. A small holder would free too little. */
static inline bool run_should_spill(const struct run *run, size_t held_bytes)
{
    return (run->memory_bytes > run->memory_quota / 2 && held_bytes > run->memory_quota / 32) ||
           (held_bytes > SPILLED_FOR_OTHERS_BYTES_MIN && budget_is_tight(&run->node_memory));
}

/* Charges memory that cannot be spilled, and fails with ERR_MEMORY_QUOTA past the quota or the node's limit. */
MUST_CHECK int run_hold(struct run *run, size_t *charged, size_t bytes, struct error *err);

/* ---- Operators ---- */

/* With operators for all its inputs. */
struct op *operator_new(struct run *run, const struct plan *plan);
/* One that stands for no node. */
struct op *operator_of_class(struct run *run, const struct operator_class *methods);
MUST_CHECK int operator_open(struct op *op, uint64_t wanted, struct error *err);
MUST_CHECK int operator_next_timed(struct op *op, struct error *err);

static inline MUST_CHECK int operator_next(struct op *op, struct error *err)
{
    if (run_tick(op->run, err) < 0)
        return -1;
    return UNLIKELY(op->run->is_timed) ? operator_next_timed(op, err) : op->methods->next(op, err);
}

/* Frees the values of the operator's last row. */
static inline void operator_begin_row(struct op *op)
{
    if (op->scratch.used > 0)
        arena_reset(&op->scratch);
}

/* The result may live in `arena`. */
static inline MUST_CHECK int run_evaluate(struct run *run, const struct expr *expr, struct arena *arena,
                                          struct value *result, struct error *err)
{
    if (expr->kind == EXPR_COLUMN || expr->kind == EXPR_CONSTANT) {
        *result = expr->kind == EXPR_COLUMN ? run->slots[expr->slot] : expr->value;
        return 0;
    }
    run->eval->arena = arena;
    return expr_eval(run->eval, expr, run->slots, result, err);
}

/* Into the operator's scratch. */
MUST_CHECK int operator_evaluate(struct op *op, const struct expr *const *exprs, size_t count, struct value *results,
                                 struct error *err);
/* Returns 1 if all hold, 0 if not, or -1. */
MUST_CHECK int operator_test_each(struct op *op, const struct exprs *conditions, struct error *err);
/* Likewise for `op->conditions`. */
MUST_CHECK int operator_test(struct op *op, struct error *err);
/* A count that is given by a constant or a parameter. `name` is for the error. */
MUST_CHECK int run_count(struct run *run, const struct expr *expr, const char *name, uint64_t *count,
                         struct error *err);
/* `*end` is the offset plus the count, as far as that fits. */
MUST_CHECK int run_limit(struct run *run, const struct limit *limit, uint64_t *offset, uint64_t *end,
                         struct error *err);

/* ---- Slots ---- */

static inline void slots_read(const struct run *run, const struct slots *slots, struct value *values)
{
    for (size_t i = 0; i < slots->len; i++)
        values[i] = run->slots[slots->items[i]];
}

static inline void slots_write(struct run *run, const struct slots *slots, const struct value *values)
{
    for (size_t i = 0; i < slots->len; i++)
        run->slots[slots->items[i]] = values[i];
}

void slots_set_null(struct run *run, const struct slots *slots);
bool values_have_null(const struct value *values, size_t count);

/* Zeroed, in the statement's arena. */
#define RUN_ARRAY(run, type, count) ARENA_ARRAY(&(run)->context->arena, type, (count))

extern const struct operator_class values_class, table_class, virtual_class, shared_class, last_round_class,
    json_rows_class, filter_class, compute_class, join_class, hash_aggregate_class, stream_aggregate_class,
    window_class, sort_class, limit_class, lock_class, cache_class, prefetch_class, lookahead_class, append_class,
    set_operation_class, recursive_class;
