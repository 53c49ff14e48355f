#include "sqlnode/exec/accumulator.h"

#include <stdlib.h>

#include "common/codec/pack.h"
#include "sqlnode/exec/remote.h"

void accumulator_init(struct accumulator *accumulator, struct op *op)
{
    const struct aggregate_calls *calls = &op->plan->grouping.calls;
    size_t arguments_max = 0;
    *accumulator = (struct accumulator){.op = op};
    for (size_t i = 0; i < calls->len; i++) {
        const struct aggregate *function = &calls->items[i].function;
        arguments_max = MAX(arguments_max, function->argument_count);
        if (!calls->items[i].is_distinct)
            continue;
        if (accumulator->seen == NULL)
            accumulator->seen = RUN_ARRAY(op->run, struct value_table, calls->len);
        struct value_table *seen = &accumulator->seen[i];
        seen->key_count = 1 + function->argument_count;
        seen->collations = RUN_ARRAY(op->run, const struct collation *, seen->key_count);
        for (size_t j = 0; j < function->argument_count; j++)
            seen->collations[1 + j] = function->arguments[j]->type.collation;
    }
    accumulator->arguments = RUN_ARRAY(op->run, struct value, 1 + arguments_max);
}

static void forget_seen(struct accumulator *accumulator)
{
    for (size_t i = 0; i < accumulator->op->plan->grouping.calls.len; i++)
        value_table_fini(&accumulator->seen[i]);
    run_charge(accumulator->op->run, &accumulator->seen_bytes, 0);
    accumulator->overflow = NULL;
}

void accumulator_reset(struct accumulator *accumulator)
{
    arena_reset(&accumulator->arena);
    if (accumulator->seen != NULL) {
        forget_seen(accumulator);
        spill_stack_fini(&accumulator->waiting);
    }
}

void accumulator_fini(struct accumulator *accumulator)
{
    accumulator_reset(accumulator);
    arena_fini(&accumulator->arena);
    buf_fini(&accumulator->record);
}

/* Returns 1 if the group meets the call's arguments for the first time, 0 if not or if that is left for later, or -1.
 * `level` is that of the split that would come next. */
static int test_first_sight(struct accumulator *accumulator, size_t call, struct group *group, unsigned level,
                            struct error *err)
{
    struct run *run = accumulator->op->run;
    struct value_table *seen = &accumulator->seen[call];
    accumulator->arguments[0] = (struct value){.kind = VALUE_UINT, .bytes = (const void *)group};
    uint64_t hash = value_table_hash(seen, accumulator->arguments);
    if (value_table_find(seen, accumulator->arguments, hash) != NULL)
        return 0;
    /* A call that sorts holds all its rows anyway. */
    bool may_wait = level < SPILL_LEVELS_MAX && accumulator->op->plan->grouping.calls.items[call].order.len == 0;
    if (may_wait && accumulator->overflow == NULL && run_should_spill(run, accumulator->seen_bytes))
        accumulator->overflow = spill_stack_push(&accumulator->waiting, run, level);
    if (may_wait && accumulator->overflow != NULL) {
        accumulator->record.len = 0;
        buf_put_varint(&accumulator->record, call);
        for (size_t i = 0; i < seen->key_count; i++)
            pack_value(&accumulator->record, accumulator->arguments[i]);
        return spool_add(&accumulator->overflow[spill_part_of(hash, level)].rows[0], buf_slice(&accumulator->record),
                         err);
    }
    size_t other_bytes = accumulator->seen_bytes - value_table_bytes(seen);
    value_table_add(seen, accumulator->arguments, hash);
    return run_hold(run, &accumulator->seen_bytes, other_bytes + value_table_bytes(seen), err) < 0 ? -1 : 1;
}

static int step(struct accumulator *accumulator, size_t call, struct group *group, struct error *err)
{
    struct op *op = accumulator->op;
    op->run->eval->arena = &op->scratch;
    return aggregate_step(op->run->eval, &op->plan->grouping.calls.items[call].function, &group->calls[call].state,
                          accumulator->arguments + 1, &accumulator->arena, err);
}

static int add_waiting_record(struct accumulator *accumulator, struct slice record, struct error *err)
{
    struct reader reader = reader_of(record);
    uint64_t call = read_varint(&reader);
    if (call >= accumulator->op->plan->grouping.calls.len)
        return fail_damaged_spool(err);
    for (size_t i = 0; i < accumulator->seen[call].key_count; i++)
        accumulator->arguments[i] = unpack_value(&reader);
    if (reader.failed)
        return fail_damaged_spool(err);
    struct group *group = (void *)accumulator->arguments[0].bytes;
    operator_begin_row(accumulator->op);
    int status = test_first_sight(accumulator, call, group, accumulator->waiting.current.level, err);
    return status > 0 ? step(accumulator, call, group, err) : status;
}

static int add_waiting_parts(struct accumulator *accumulator, struct error *err)
{
    int status = 0;
    while (status == 0 && spill_stack_pop(&accumulator->waiting, &accumulator->op->spilled_bytes)) {
        struct slice record;
        forget_seen(accumulator);
        while (status == 0 && (status = spool_read(&accumulator->waiting.readers[0], &record, err)) > 0)
            status = add_waiting_record(accumulator, record, err);
    }
    return status;
}

static int keep_for_sorting(struct accumulator *accumulator, const struct aggregate_call *call,
                            struct call_state *state, struct error *err)
{
    size_t count = call->function.argument_count;
    if (state->unsorted == NULL)
        state->unsorted = ARENA_NEW(&accumulator->arena, struct row_list);
    struct value *values = row_list_extend(state->unsorted, count + call->order.len, &accumulator->arena)->values;
    memcpy(values, accumulator->arguments + 1, count * sizeof(*values));
    for (size_t i = 0; i < call->order.len; i++) {
        if (operator_evaluate(accumulator->op, &call->order.items[i].expr, 1, &values[count + i], err) < 0)
            return -1;
    }
    values_keep(values, count + call->order.len, &accumulator->arena);
    return 0;
}

static int merge_partials(struct accumulator *accumulator, struct group *group, struct error *err)
{
    struct op *op = accumulator->op;
    struct reader partials = reader_of(value_slice(op->run->slots[op->plan->pushdown->result_slot]));
    op->run->eval->arena = &op->scratch;
    for (size_t i = 0; i < op->plan->grouping.calls.len; i++) {
        if (aggregate_merge(op->run->eval, &op->plan->grouping.calls.items[i].function, &group->calls[i].state,
                            value_of_string(read_sized(&partials)), &accumulator->arena, err) < 0)
            return -1;
    }
    return 0;
}

int accumulator_add(struct accumulator *accumulator, struct group *group, struct error *err)
{
    struct op *op = accumulator->op;
    const struct plan *plan = op->plan;
    if (group->carried == NULL && plan->carried.len > 0) {
        group->carried = arena_alloc(&accumulator->arena, plan->carried.len * sizeof(struct value));
        slots_read(op->run, &plan->carried, group->carried);
        values_keep(group->carried, plan->carried.len, &accumulator->arena);
    }
    operator_begin_row(op);
    if (operator_has_result(op))
        return merge_partials(accumulator, group, err);
    struct value *arguments = accumulator->arguments + 1;
    for (size_t i = 0; i < plan->grouping.calls.len; i++) {
        const struct aggregate_call *call = &plan->grouping.calls.items[i];
        if (operator_evaluate(op, call->function.arguments, call->function.argument_count, arguments, err) < 0)
            return -1;
        int status = call->is_distinct ? test_first_sight(accumulator, i, group, 0, err) : 1;
        if (status > 0)
            status = call->order.len > 0 ? keep_for_sorting(accumulator, call, &group->calls[i], err)
                                         : step(accumulator, i, group, err);
        if (status < 0)
            return -1;
    }
    return 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct aggregate_call *call = context;
    const struct value *a = *(const struct value *const *)left, *b = *(const struct value *const *)right;
    for (size_t i = 0; i < call->order.len; i++) {
        size_t column = call->function.argument_count + i;
        int order = value_compare(a[column], b[column], call->order.items[i].expr->type.collation);
        if (order != 0)
            return call->order.items[i].is_descending ? -order : order;
    }
    return 0;
}

static int step_in_order(struct accumulator *accumulator, const struct aggregate_call *call, struct call_state *state,
                         struct error *err)
{
    struct op *op = accumulator->op;
    VEC(const struct value *) rows = {0};
    for (const struct stored_row *row = state->unsorted->first; row != NULL; row = row->next)
        VEC_PUSH(&op->scratch, &rows, row->values);
    qsort_r(rows.items, rows.len, sizeof(*rows.items), compare_rows, (void *)call);
    for (size_t i = 0; i < rows.len; i++) {
        if (aggregate_step(op->run->eval, &call->function, &state->state, rows.items[i], &op->scratch, err) < 0)
            return -1;
    }
    return 0;
}

int accumulator_yield(struct accumulator *accumulator, struct group *group, struct error *err)
{
    struct op *op = accumulator->op;
    struct run *run = op->run;
    if (accumulator->overflow != NULL && add_waiting_parts(accumulator, err) < 0)
        return -1;
    operator_begin_row(op);
    run->eval->arena = &op->scratch;
    group->carried != NULL ? slots_write(run, &op->plan->carried, group->carried)
                           : slots_set_null(run, &op->plan->carried);
    for (size_t i = 0; i < op->plan->grouping.calls.len; i++) {
        const struct aggregate_call *call = &op->plan->grouping.calls.items[i];
        if (group->calls[i].unsorted != NULL && step_in_order(accumulator, call, &group->calls[i], err) < 0)
            return -1;
        if (aggregate_finish(run->eval, &call->function, &group->calls[i].state, &run->slots[call->slot], err) < 0)
            return -1;
    }
    return 0;
}
