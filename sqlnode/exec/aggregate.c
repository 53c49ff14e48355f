/* Grouping by hash, and grouping of rows that arrive in groups, which also does ROLLUP. */
#include "sqlnode/exec/accumulator.h"
#include "sqlnode/exec/spool.h"

static struct slots key_slots(struct op *op)
{
    struct slots slots = {0};
    for (size_t i = 0; i < op->plan->keys.len; i++)
        VEC_PUSH(&op->run->context->arena, &slots, op->plan->keys.items[i].slot);
    return slots;
}

/* ---- By hash. When memory runs short, the groups that are there go on, and the rows of others wait in parts. ---- */

struct hash_aggregate {
    struct op op;
    struct slots key_slots;
    struct value *keys;
    struct value_table groups;
    struct accumulator accumulator;
    bool is_reading;
    struct value_entry *next_entry;

    struct spill_stack waiting;
    struct spill_part *overflow; /* the parts that this pass is filling, or NULL */
    bool reads_part;
};

static void start_pass(struct hash_aggregate *aggregate)
{
    value_table_fini(&aggregate->groups);
    accumulator_reset(&aggregate->accumulator);
    run_charge(aggregate->op.run, &aggregate->op.charged_bytes, 0);
    aggregate->is_reading = true;
    aggregate->next_entry = NULL;
    aggregate->overflow = NULL;
}

static int hash_aggregate_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct hash_aggregate *aggregate = (struct hash_aggregate *)op;
    if (aggregate->keys == NULL) {
        aggregate->key_slots = key_slots(op);
        aggregate->keys = RUN_ARRAY(op->run, struct value, aggregate->key_slots.len);
        value_table_for_slots(&aggregate->groups, op->run, &aggregate->key_slots, group_bytes(op->plan));
        accumulator_init(&aggregate->accumulator, op);
    }
    spill_stack_fini(&aggregate->waiting);
    aggregate->reads_part = false;
    start_pass(aggregate);
    return operator_open(op->inputs[0], op->plan->grouping.calls.len == 0 ? wanted : ALL_ROWS, err);
}

/* Returns 1 if the current row starts a group, 0 if not, or -1. */
static int add_to_group(struct hash_aggregate *aggregate, struct error *err)
{
    struct op *op = &aggregate->op;
    unsigned level = aggregate->reads_part ? aggregate->waiting.current.level : 0;
    slots_read(op->run, &aggregate->key_slots, aggregate->keys);
    uint64_t hash = value_table_hash(&aggregate->groups, aggregate->keys);
    struct group *group = value_table_find(&aggregate->groups, aggregate->keys, hash);
    bool is_new = group == NULL;
    if (is_new && aggregate->overflow == NULL && level < SPILL_LEVELS_MAX &&
        run_should_spill(op->run, op->charged_bytes))
        aggregate->overflow = spill_stack_push(&aggregate->waiting, op->run, level);
    if (is_new && aggregate->overflow != NULL)
        return spool_add_slots(&aggregate->overflow[spill_part_of(hash, level)].rows[0],
                               &op->plan->grouping.input_slots, err);
    if (is_new)
        group = value_table_add(&aggregate->groups, aggregate->keys, hash);
    if (op->plan->grouping.calls.len > 0 && accumulator_add(&aggregate->accumulator, group, err) < 0)
        return -1;
    size_t bytes = value_table_bytes(&aggregate->groups) + accumulator_bytes(&aggregate->accumulator);
    return bytes != op->charged_bytes && run_hold(op->run, &op->charged_bytes, bytes, err) < 0 ? -1 : is_new;
}

static int hash_aggregate_next(struct op *op, struct error *err)
{
    struct hash_aggregate *aggregate = (struct hash_aggregate *)op;
    /* DISTINCT has nothing to wait for, and passes each first row on at once. */
    bool is_distinct = op->plan->grouping.calls.len == 0;
    for (;;) {
        while (aggregate->is_reading) {
            int status = aggregate->reads_part
                             ? spool_read_slots(&aggregate->waiting.readers[0], &op->plan->grouping.input_slots, err)
                             : operator_next(op->inputs[0], err);
            aggregate->is_reading = status > 0;
            if (status == 0 && !is_distinct)
                aggregate->next_entry = aggregate->groups.first;
            if (status > 0)
                status = add_to_group(aggregate, err);
            if (status < 0 || (status > 0 && is_distinct))
                return status;
        }
        struct value_entry *entry = aggregate->next_entry;
        if (entry != NULL) {
            aggregate->next_entry = entry->next;
            return accumulator_yield(&aggregate->accumulator, value_entry_payload(&aggregate->groups, entry), err) < 0
                       ? -1
                       : 1;
        }
        start_pass(aggregate);
        if (!spill_stack_pop(&aggregate->waiting, &op->spilled_bytes))
            return 0;
        aggregate->reads_part = true;
    }
}

static void hash_aggregate_close(struct op *op)
{
    struct hash_aggregate *aggregate = (struct hash_aggregate *)op;
    value_table_fini(&aggregate->groups);
    accumulator_fini(&aggregate->accumulator);
    spill_stack_fini(&aggregate->waiting);
}

const struct operator_class hash_aggregate_class = {sizeof(struct hash_aggregate), hash_aggregate_open,
                                                    hash_aggregate_next, hash_aggregate_close};

/* ---- In groups. Level i groups by all but the last i keys; there is only level 0 without ROLLUP. ---- */

struct level {
    struct accumulator accumulator;
    struct group *group; /* NULL until it has a row */
};

struct stream_aggregate {
    struct op op;
    struct level *levels;
    size_t level_count;
    struct slots key_slots;
    struct value *keys;         /* of the current group, in level 0's arena */
    struct value *input_values; /* of the row that ended it: see O1 */
    size_t ended_levels;        /* by that row */
    size_t yielded_levels;
    bool has_no_more_input;
};

static void end_levels(struct stream_aggregate *aggregate, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        accumulator_reset(&aggregate->levels[i].accumulator);
        aggregate->levels[i].group = NULL;
    }
    aggregate->ended_levels = aggregate->yielded_levels = 0;
}

static int stream_aggregate_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct stream_aggregate *aggregate = (struct stream_aggregate *)op;
    const struct plan *plan = op->plan;
    if (aggregate->levels == NULL) {
        aggregate->level_count = plan->grouping.rollup_slot != NO_SLOT ? plan->keys.len + 1 : 1;
        aggregate->levels = RUN_ARRAY(op->run, struct level, aggregate->level_count);
        for (size_t i = 0; i < aggregate->level_count; i++)
            accumulator_init(&aggregate->levels[i].accumulator, op);
        aggregate->key_slots = key_slots(op);
        aggregate->keys = RUN_ARRAY(op->run, struct value, plan->keys.len);
        aggregate->input_values = RUN_ARRAY(op->run, struct value, plan->grouping.input_slots.len);
    }
    end_levels(aggregate, aggregate->level_count);
    aggregate->has_no_more_input = false;
    return operator_open(op->inputs[0], plan->keys.len > 0 && wanted < ALL_ROWS ? wanted + 1 : ALL_ROWS, err);
}

static struct group *new_group(struct level *level)
{
    return arena_zalloc(&level->accumulator.arena, 1, group_bytes(level->accumulator.op->plan));
}

static int add_to_levels(struct stream_aggregate *aggregate, struct error *err)
{
    struct op *op = &aggregate->op;
    if (aggregate->levels[0].group == NULL) {
        slots_read(op->run, &aggregate->key_slots, aggregate->keys);
        values_keep(aggregate->keys, aggregate->key_slots.len, &aggregate->levels[0].accumulator.arena);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < aggregate->level_count; i++) {
        struct level *level = &aggregate->levels[i];
        if (level->group == NULL)
            level->group = new_group(level);
        if (accumulator_add(&level->accumulator, level->group, err) < 0)
            return -1;
        bytes += accumulator_bytes(&level->accumulator);
    }
    return bytes != op->charged_bytes ? run_hold(op->run, &op->charged_bytes, bytes, err) : 0;
}

static size_t count_ended_levels(const struct stream_aggregate *aggregate)
{
    const struct run *run = aggregate->op.run;
    for (size_t i = 0; i < aggregate->key_slots.len && aggregate->levels[0].group != NULL; i++) {
        uint32_t slot = aggregate->key_slots.items[i];
        if (value_compare(run->slots[slot], aggregate->keys[i], run->plan->slots.items[slot].type.collation) != 0)
            return MIN(aggregate->key_slots.len - i, aggregate->level_count);
    }
    return 0;
}

static int read_group(struct stream_aggregate *aggregate, struct error *err)
{
    struct op *op = &aggregate->op;
    int status;
    while ((status = operator_next(op->inputs[0], err)) > 0) {
        if ((aggregate->ended_levels = count_ended_levels(aggregate)) > 0) {
            slots_read(op->run, &op->plan->grouping.input_slots, aggregate->input_values);
            return 0;
        }
        if (add_to_levels(aggregate, err) < 0)
            return -1;
    }
    aggregate->has_no_more_input = true;
    if (aggregate->key_slots.len == 0 && aggregate->levels[0].group == NULL)
        aggregate->levels[0].group = new_group(&aggregate->levels[0]);
    aggregate->ended_levels = aggregate->levels[0].group != NULL ? aggregate->level_count : 0;
    return status;
}

static int stream_aggregate_next(struct op *op, struct error *err)
{
    struct stream_aggregate *aggregate = (struct stream_aggregate *)op;
    struct run *run = op->run;
    if (aggregate->yielded_levels == aggregate->ended_levels && !aggregate->has_no_more_input) {
        if (aggregate->ended_levels > 0) {
            end_levels(aggregate, aggregate->ended_levels);
            slots_write(run, &op->plan->grouping.input_slots, aggregate->input_values);
            if (add_to_levels(aggregate, err) < 0)
                return -1;
        }
        if (read_group(aggregate, err) < 0)
            return -1;
    }
    if (aggregate->yielded_levels == aggregate->ended_levels)
        return 0;

    size_t dropped = aggregate->yielded_levels++, kept = aggregate->key_slots.len - dropped;
    if (accumulator_yield(&aggregate->levels[dropped].accumulator, aggregate->levels[dropped].group, err) < 0)
        return -1;
    if (op->plan->grouping.rollup_slot != NO_SLOT) {
        /* A column may be listed twice, and then counts as kept. */
        for (size_t i = aggregate->key_slots.len; i-- > 0;)
            run->slots[aggregate->key_slots.items[i]] = i < kept ? aggregate->keys[i] : VALUE_OF_NULL;
        run->slots[op->plan->grouping.rollup_slot] = value_of_int((int64_t)kept);
    }
    return 1;
}

static void stream_aggregate_close(struct op *op)
{
    struct stream_aggregate *aggregate = (struct stream_aggregate *)op;
    for (size_t i = 0; i < aggregate->level_count; i++)
        accumulator_fini(&aggregate->levels[i].accumulator);
}

const struct operator_class stream_aggregate_class = {sizeof(struct stream_aggregate), stream_aggregate_open,
                                                      stream_aggregate_next, stream_aggregate_close};
