/* Operators that store rows to read them back: caches, virtual tables and shared common table expressions. */
#include "sqlnode/exec/spool.h"
#include "sqlnode/exec/value_table.h"

/* ---- A cache. It fills at its second opening, since many inputs that could run often run only once. If the rows do
 * not fit it gives up and passes its input through, which is right because the keys are tested again above it. ---- */

struct cache {
    struct op op;
    enum { CACHE_UNUSED, CACHE_USED_ONCE, CACHE_FILLED, CACHE_ABANDONED } state;
    struct value_table table; /* of row lists */
    struct value *keys;
    const struct stored_row *next_row;
};

/* Returns 1 if no key is NULL, 0 if one is, or -1. */
static int evaluate_keys(struct cache *cache, const struct exprs *keys, struct error *err)
{
    operator_begin_row(&cache->op);
    if (operator_evaluate(&cache->op, keys->items, keys->len, cache->keys, err) < 0)
        return -1;
    return !values_have_null(cache->keys, keys->len);
}

static int fill_cache(struct cache *cache, struct error *err)
{
    struct op *op = &cache->op;
    const struct exprs *keys = &op->plan->join->keys[1];
    cache->keys = RUN_ARRAY(op->run, struct value, keys->len);
    value_table_for_exprs(&cache->table, op->run, keys, sizeof(struct row_list));
    cache->state = CACHE_FILLED;
    int status = operator_open(op->inputs[0], ALL_ROWS, err);
    while (status >= 0 && (status = operator_next(op->inputs[0], err)) > 0) {
        if ((status = evaluate_keys(cache, keys, err)) > 0)
            row_list_add(value_table_put(&cache->table, cache->keys, NULL), op->run, &op->plan->carried,
                         &cache->table.arena);
        run_charge(op->run, &op->charged_bytes, value_table_bytes(&cache->table));
        if (run_should_spill(op->run, op->charged_bytes)) {
            value_table_fini(&cache->table);
            run_charge(op->run, &op->charged_bytes, 0);
            cache->state = CACHE_ABANDONED;
            break;
        }
    }
    return status < 0 ? -1 : 0;
}

static int cache_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct cache *cache = (struct cache *)op;
    if (cache->state == CACHE_USED_ONCE && fill_cache(cache, err) < 0)
        return -1;
    if (cache->state == CACHE_UNUSED)
        cache->state = CACHE_USED_ONCE;
    if (cache->state != CACHE_FILLED)
        return operator_open(op->inputs[0], wanted, err);
    int status = evaluate_keys(cache, &op->plan->join->keys[0], err);
    const struct row_list *rows =
        status > 0 ? value_table_find(&cache->table, cache->keys, value_table_hash(&cache->table, cache->keys)) : NULL;
    cache->next_row = rows != NULL ? rows->first : NULL;
    return status < 0 ? -1 : 0;
}

static int cache_next(struct op *op, struct error *err)
{
    struct cache *cache = (struct cache *)op;
    if (cache->state != CACHE_FILLED)
        return operator_next(op->inputs[0], err);
    if (cache->next_row == NULL)
        return 0;
    slots_write(op->run, &op->plan->carried, cache->next_row->values);
    cache->next_row = cache->next_row->next;
    return 1;
}

static void cache_close(struct op *op)
{
    value_table_fini(&((struct cache *)op)->table);
}

const struct operator_class cache_class = {sizeof(struct cache), cache_open, cache_next, cache_close};

/* ---- Readers of a spool ---- */

struct replayer {
    struct op op;
    struct slots slots;
    struct spool_reader reader;
    /* Of a virtual table. */
    struct spool own_rows;
    struct row_consumer consumer;
};

static int replayer_next(struct op *op, struct error *err)
{
    struct replayer *replayer = (struct replayer *)op;
    return spool_read_slots(&replayer->reader, &replayer->slots, err);
}

static void replayer_close(struct op *op)
{
    struct replayer *replayer = (struct replayer *)op;
    spool_reader_fini(&replayer->reader);
    spool_fini(&replayer->own_rows);
}

static int take_virtual_row(struct row_consumer *consumer, const struct value *values, struct error *err)
{
    struct replayer *replayer = CONTAINER_OF(consumer, struct replayer, consumer);
    slots_write(replayer->op.run, &replayer->slots, values);
    return run_tick(replayer->op.run, err) < 0 ? -1 : spool_add_slots(&replayer->own_rows, &replayer->slots, err);
}

static bool reads_only_known(const struct expr *expr, uint32_t first_slot, uint64_t known)
{
    if (expr->kind == EXPR_COLUMN)
        return expr->slot - first_slot < 64 && (known >> (expr->slot - first_slot) & 1);
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (!reads_only_known(expr->arguments[i], first_slot, known))
            return false;
    }
    return (expr->uses & (USES_CALLBACK | USES_VOLATILE)) == 0;
}

/* A part that cannot be decided yet counts as true, and so does one that fails: the filter will meet that error. */
static bool may_hold(struct op *op, const struct expr *condition, uint64_t known)
{
    if (condition->op == OP_AND || condition->op == OP_OR) {
        bool deciding = condition->op == OP_OR;
        for (size_t i = 0; i < condition->argument_count; i++) {
            if (may_hold(op, condition->arguments[i], known) == deciding)
                return deciding;
        }
        return !deciding;
    }
    struct error ignored;
    return !reads_only_known(condition, op->plan->source->first_slot, known) ||
           operator_test_each(op, &(struct exprs){&condition, 1}, &ignored) != 0;
}

static bool admits_virtual_rows(struct row_consumer *consumer, const struct value *values, uint64_t known)
{
    struct op *op = &CONTAINER_OF(consumer, struct replayer, consumer)->op;
    operator_begin_row(op);
    for (uint64_t left = known; left != 0; left &= left - 1)
        op->run->slots[op->plan->source->first_slot + __builtin_ctzll(left)] = values[__builtin_ctzll(left)];
    for (size_t i = 0; i < op->conditions.len; i++) {
        if (!may_hold(op, op->conditions.items[i], known))
            return false;
    }
    return true;
}

static int virtual_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct replayer *replayer = (struct replayer *)op;
    struct context *context = op->run->context;
    const struct source *source = op->plan->source;
    if (replayer->own_rows.run == NULL) {
        replayer->own_rows.run = op->run;
        replayer->consumer = (struct row_consumer){take_virtual_row, op->plan->wanted, admits_virtual_rows};
        for (uint32_t slot = source->first_slot; slot < source_key_slot(source); slot++)
            VEC_PUSH(&context->arena, &replayer->slots, slot);
        context->eval.arena = &op->scratch;
        if (source->table->produce_rows(context, source->table, &replayer->consumer, err) < 0)
            return -1;
    }
    spool_reader_start(&replayer->reader, &replayer->own_rows, 0, spool_size(&replayer->own_rows));
    return 0;
}

const struct operator_class virtual_class = {sizeof(struct replayer), virtual_open, replayer_next, replayer_close};

static int shared_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct replayer *replayer = (struct replayer *)op;
    const struct shared_query *shared = op->plan->shared;
    struct spool **rows = &op->run->shared_rows[shared->id];
    if (*rows == NULL) {
        *rows = RUN_ARRAY(op->run, struct spool, 1);
        (*rows)->run = op->run;
        if (spool_add_all(*rows, operator_new(op->run, shared->plan), &shared->outputs, err) < 0)
            return -1;
    }
    replayer->slots = op->plan->outputs;
    spool_reader_start(&replayer->reader, *rows, 0, spool_size(*rows));
    return 0;
}

const struct operator_class shared_class = {sizeof(struct replayer), shared_open, replayer_next, replayer_close};

/* The round slot holds the address of the last round's spool. */
static int last_round_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct replayer *replayer = (struct replayer *)op;
    const struct spool *rows = (const void *)op->run->slots[op->plan->round_slot].bytes;
    replayer->slots = op->plan->outputs;
    spool_reader_start(&replayer->reader, rows, 0, spool_size(rows));
    return 0;
}

const struct operator_class last_round_class = {sizeof(struct replayer), last_round_open, replayer_next,
                                                replayer_close};
