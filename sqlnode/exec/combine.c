/* INTERSECT, EXCEPT, and the UNION of a recursive common table expression. */
#include <inttypes.h>

#include "sqlnode/exec/spool.h"
#include "sqlnode/exec/value_table.h"

/* ---- INTERSECT and EXCEPT count the rows of the first input, and each later one lowers those counts. When memory runs
 * short, the rows that are counted go on, and all others wait in parts, each marked with its input. ---- */

struct row_counts {
    uint64_t kept;
    uint64_t met; /* in the input being read */
};

struct set_operation {
    struct op op;
    struct value_table rows;
    struct value *values;
    struct value_entry *next_entry;
    size_t input; /* being read */

    struct spill_stack waiting;
    struct spill_part *overflow; /* the parts that this pass is filling, or NULL */
    struct buf record;
};

/* Finishes the inputs before `next`. */
static void move_to_input(struct set_operation *operation, size_t next)
{
    const struct plan *plan = operation->op.plan;
    struct value_table *rows = &operation->rows;
    for (; operation->input < next; operation->input++) {
        for (struct value_entry *entry = rows->first; operation->input > 0 && entry != NULL; entry = entry->next) {
            struct row_counts *counts = value_entry_payload(rows, entry);
            uint64_t kept = plan->combination.keeps_duplicates[operation->input] ? counts->kept : MIN(counts->kept, 1);
            uint64_t common = MIN(kept, counts->met);
            *counts = (struct row_counts){.kept = plan->kind == PLAN_INTERSECT ? common : kept - common};
        }
    }
    operation->next_entry = rows->first;
}

/* `level` is that of the split that would come next. */
static int count_row(struct set_operation *operation, const struct slots *slots, unsigned level, struct error *err)
{
    struct op *op = &operation->op;
    struct value_table *rows = &operation->rows;
    slots_read(op->run, slots, operation->values);
    uint64_t hash = value_table_hash(rows, operation->values);
    struct row_counts *counts = value_table_find(rows, operation->values, hash);
    if (counts == NULL && operation->input == 0 && operation->overflow == NULL) {
        if (level < SPILL_LEVELS_MAX && run_should_spill(op->run, op->charged_bytes))
            operation->overflow = spill_stack_push(&operation->waiting, op->run, level);
        else
            counts = value_table_add(rows, operation->values, hash);
    }
    if (counts != NULL) {
        ++*(operation->input == 0 ? &counts->kept : &counts->met);
        return run_hold(op->run, &op->charged_bytes, value_table_bytes(rows), err);
    }
    if (operation->overflow == NULL)
        return 0;
    operation->record.len = 0;
    buf_put_varint(&operation->record, operation->input);
    pack_slots(op->run, slots, &operation->record);
    return spool_add(&operation->overflow[spill_part_of(hash, level)].rows[0], buf_slice(&operation->record), err);
}

static void start_pass(struct set_operation *operation)
{
    value_table_fini(&operation->rows);
    run_charge(operation->op.run, &operation->op.charged_bytes, 0);
    operation->input = 0;
    operation->overflow = NULL;
}

static int count_part(struct set_operation *operation, struct error *err)
{
    const struct plan *plan = operation->op.plan;
    struct slice record;
    int status;
    start_pass(operation);
    while ((status = spool_read(&operation->waiting.readers[0], &record, err)) > 0) {
        struct reader reader = reader_of(record);
        uint64_t input = read_varint(&reader);
        if (input >= plan->inputs.len)
            return fail_damaged_spool(err);
        move_to_input(operation, input);
        if (unpack_slots(operation->op.run, &plan->outputs, reader.rest, err) < 0 ||
            count_row(operation, &plan->outputs, operation->waiting.current.level, err) < 0)
            return -1;
    }
    move_to_input(operation, plan->inputs.len);
    return status;
}

static int set_operation_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct set_operation *operation = (struct set_operation *)op;
    if (operation->values == NULL) {
        operation->values = RUN_ARRAY(op->run, struct value, op->plan->outputs.len);
        value_table_for_slots(&operation->rows, op->run, &op->plan->outputs, sizeof(struct row_counts));
    }
    spill_stack_fini(&operation->waiting);
    start_pass(operation);
    for (size_t i = 0; i < op->plan->inputs.len; i++) {
        int status = operator_open(op->inputs[i], ALL_ROWS, err);
        while (status >= 0 && (status = operator_next(op->inputs[i], err)) > 0)
            status = count_row(operation, &op->plan->combination.columns[i], 0, err);
        if (status < 0)
            return -1;
        move_to_input(operation, i + 1);
    }
    return 0;
}

static int set_operation_next(struct op *op, struct error *err)
{
    struct set_operation *operation = (struct set_operation *)op;
    for (;;) {
        for (; operation->next_entry != NULL; operation->next_entry = operation->next_entry->next) {
            struct row_counts *counts = value_entry_payload(&operation->rows, operation->next_entry);
            if (counts->kept > 0) {
                counts->kept--;
                slots_write(op->run, &op->plan->outputs, operation->next_entry->keys);
                return 1;
            }
        }
        if (!spill_stack_pop(&operation->waiting, &op->spilled_bytes))
            return 0;
        if (count_part(operation, err) < 0)
            return -1;
    }
}

static void set_operation_close(struct op *op)
{
    struct set_operation *operation = (struct set_operation *)op;
    value_table_fini(&operation->rows);
    spill_stack_fini(&operation->waiting);
    buf_fini(&operation->record);
}

const struct operator_class set_operation_class = {sizeof(struct set_operation), set_operation_open, set_operation_next,
                                                   set_operation_close};

/* ---- Recursion. Rows are passed on as they are made, so a LIMIT above ends it. ---- */

struct recursion {
    struct op op;
    struct spool rounds[2]; /* the one being made is `rounds[round % 2]` */
    uint64_t round;
    size_t input;
    struct value_table seen; /* under UNION DISTINCT */
    struct value *values;
};

static void recursive_close(struct op *op)
{
    struct recursion *recursion = (struct recursion *)op;
    spool_fini(&recursion->rounds[0]);
    spool_fini(&recursion->rounds[1]);
    value_table_fini(&recursion->seen);
}

static int recursive_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct recursion *recursion = (struct recursion *)op;
    if (recursion->values == NULL) {
        recursion->values = RUN_ARRAY(op->run, struct value, op->plan->outputs.len);
        recursion->rounds[0].run = recursion->rounds[1].run = op->run;
        value_table_for_slots(&recursion->seen, op->run, &op->plan->outputs, 0);
    }
    recursive_close(op);
    recursion->round = recursion->input = 0;
    return operator_open(op->inputs[0], ALL_ROWS, err);
}

/* Returns 1 with the next input open, 0 once a round has made nothing, or -1. */
static int open_next_input(struct recursion *recursion, struct error *err)
{
    struct op *op = &recursion->op;
    if (recursion->round == 0 || ++recursion->input == op->plan->inputs.len) {
        const struct spool *made = &recursion->rounds[recursion->round % 2];
        if (spool_size(made) == 0)
            return 0;
        if (++recursion->round > context_number(op->run->context, VAR_CTE_MAX_RECURSION_DEPTH))
            return error_set(err, ERR_CTE_MAX_RECURSION_DEPTH,
                             "Recursive query aborted after %" PRIu64 " iterations. Try increasing "
                             "@@cte_max_recursion_depth to a larger value.",
                             recursion->round);
        spool_fini(&recursion->rounds[recursion->round % 2]);
        op->run->slots[op->plan->combination.round_slot] =
            (struct value){.kind = VALUE_UINT, .bytes = (const void *)made};
        recursion->input = 1;
    }
    return operator_open(op->inputs[recursion->input], ALL_ROWS, err) < 0 ? -1 : 1;
}

/* The first input fixes the columns' types, and the others' values are stored into those as into a table's. */
static int convert_row(struct recursion *recursion, struct error *err)
{
    struct op *op = &recursion->op;
    struct eval *eval = op->run->eval;
    const struct slots *columns = &op->plan->combination.columns[recursion->input];
    const struct slot_info *slots = op->run->plan->slots.items;
    operator_begin_row(op);
    slots_read(op->run, columns, recursion->values);
    bool was_strict = eval->is_strict;
    eval->is_strict = (eval->sql_mode & MODE_STRICT) != 0;
    eval->arena = &op->scratch;
    int status = 0;
    for (size_t i = 0; status == 0 && recursion->input > 0 && i < columns->len; i++) {
        const struct slot_info *output = &slots[op->plan->outputs.items[i]];
        status = eval_assign(eval, &recursion->values[i], &slots[columns->items[i]].type, &output->type, output->name,
                             1, err);
    }
    eval->is_strict = was_strict;
    return status;
}

static int recursive_next(struct op *op, struct error *err)
{
    struct recursion *recursion = (struct recursion *)op;
    for (bool is_new = false; !is_new;) {
        int status = operator_next(op->inputs[recursion->input], err);
        if (status == 0 && (status = open_next_input(recursion, err)) > 0)
            continue;
        if (status <= 0)
            return status;
        if (convert_row(recursion, err) < 0)
            return -1;
        is_new = true;
        if (!op->plan->combination.keeps_duplicates[recursion->input])
            value_table_put(&recursion->seen, recursion->values, &is_new);
    }
    slots_write(op->run, &op->plan->outputs, recursion->values);
    if (run_hold(op->run, &op->charged_bytes, value_table_bytes(&recursion->seen), err) < 0)
        return -1;
    return spool_add_slots(&recursion->rounds[recursion->round % 2], &op->plan->outputs, err) < 0 ? -1 : 1;
}

const struct operator_class recursive_class = {sizeof(struct recursion), recursive_open, recursive_next,
                                               recursive_close};
