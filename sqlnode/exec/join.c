/* All joins. Each row of the probe side meets its candidates from the build side, and the join's kind decides what
 * comes of that. The methods differ only in where the candidates are:
 *
 *   hash    in a table of the whole build side. If that outgrows memory, both sides are split by hash, part by part.
 *   index   in a table of the right rows that one batch of left rows has keys for. If that outgrows memory, the batch
 *           is done as by apply.
 *   apply   they are the rows of the right input, run again. */
#include "sqlnode/exec/reader.h"
#include "sqlnode/exec/spool.h"
#include "sqlnode/exec/value_table.h"

enum { LEFT, RIGHT };

enum join_phase {
    PHASE_LOADING,
    PHASE_PROBING,  /* between probe rows */
    PHASE_MATCHING, /* among the candidates of one */
    PHASE_SWEEPING, /* through a left build side, for the rows that nothing matched */
};

struct joiner {
    struct op op;
    const struct join *join;
    size_t build;
    size_t probe;
    enum join_phase phase;
    uint64_t wanted;
    struct value *keys[2];
    struct value_table table; /* of row lists; a marked row has been matched */
    struct stored_row *candidate;
    struct value_entry *swept_entry;
    bool is_matched;
    bool applies;
    bool has_loaded;

    struct row_batch batch;
    struct stored_row *next_in_batch;
    struct op *reader;

    struct spill_stack waiting;
    bool reads_part;
};

static void drop_table(struct joiner *joiner)
{
    value_table_fini(&joiner->table);
    run_charge(joiner->op.run, &joiner->op.charged_bytes, 0);
}

static bool keeps_unmatched(const struct joiner *joiner, size_t side)
{
    return side == LEFT && (joiner->join->kind == JOIN_LEFT || joiner->join->kind == JOIN_ANTI);
}

/* Returns 1 if the side's current row could match, 0 if a key is NULL, or -1. */
static int evaluate_keys(struct joiner *joiner, size_t side, struct error *err)
{
    const struct exprs *keys = &joiner->join->keys[side];
    operator_begin_row(&joiner->op);
    if (operator_evaluate(&joiner->op, keys->items, keys->len, joiner->keys[side], err) < 0)
        return -1;
    return !values_have_null(joiner->keys[side], keys->len);
}

static int read_side(struct joiner *joiner, size_t side, struct error *err)
{
    if (joiner->reads_part)
        return spool_read_slots(&joiner->waiting.readers[side], &joiner->join->carried[side], err);
    return operator_next(joiner->op.inputs[side], err);
}

/* ---- Loading ---- */

static unsigned spill_level(const struct joiner *joiner)
{
    return joiner->reads_part ? joiner->waiting.current.level : 0;
}

/* Returns 1 once the build side is all in the table, 0 if it stopped for want of memory, or -1. */
static int fill_table(struct joiner *joiner, struct error *err)
{
    struct op *op = &joiner->op;
    bool may_stop = joiner->table.key_count > 0 && spill_level(joiner) < SPILL_LEVELS_MAX;
    int status;
    while ((status = read_side(joiner, joiner->build, err)) > 0) {
        if ((status = evaluate_keys(joiner, joiner->build, err)) < 0)
            return -1;
        if (status == 0 && !keeps_unmatched(joiner, joiner->build))
            continue;
        row_list_add(value_table_put(&joiner->table, joiner->keys[joiner->build], NULL), op->run,
                     &joiner->join->carried[joiner->build], &joiner->table.arena);
        run_charge(op->run, &op->charged_bytes, value_table_bytes(&joiner->table));
        if (may_stop && run_should_spill(op->run, op->charged_bytes))
            return 0;
        if (run_hold(op->run, &op->charged_bytes, op->charged_bytes, err) < 0)
            return -1;
    }
    return status < 0 ? -1 : 1;
}

static int split_side(struct joiner *joiner, size_t side, struct spill_part *parts, struct error *err)
{
    int status;
    while ((status = read_side(joiner, side, err)) > 0) {
        if ((status = evaluate_keys(joiner, side, err)) < 0)
            return -1;
        size_t part = spill_part_of(value_table_hash(&joiner->table, joiner->keys[side]), spill_level(joiner));
        if ((status > 0 || keeps_unmatched(joiner, side)) &&
            spool_add_slots(&parts[part].rows[side], &joiner->join->carried[side], err) < 0)
            return -1;
    }
    return status;
}

static int split_both_sides(struct joiner *joiner, struct error *err)
{
    struct op *op = &joiner->op;
    const struct slots *carried = &joiner->join->carried[joiner->build];
    struct spill_part *parts = spill_stack_push(&joiner->waiting, op->run, spill_level(joiner));
    struct value *input_values = ARENA_ARRAY(&joiner->table.arena, struct value, carried->len);
    slots_read(op->run, carried, input_values);
    for (struct value_entry *entry = joiner->table.first; entry != NULL; entry = entry->next) {
        struct spool *spool = &parts[spill_part_of(entry->hash, spill_level(joiner))].rows[joiner->build];
        const struct row_list *rows = value_entry_payload(&joiner->table, entry);
        for (const struct stored_row *row = rows->first; row != NULL; row = row->next) {
            slots_write(op->run, carried, row->values);
            if (spool_add_slots(spool, carried, err) < 0)
                return -1;
        }
    }
    slots_write(op->run, carried, input_values);
    drop_table(joiner);
    if (split_side(joiner, joiner->build, parts, err) < 0)
        return -1;
    if (!joiner->reads_part && operator_open(op->inputs[joiner->probe], ALL_ROWS, err) < 0)
        return -1;
    return split_side(joiner, joiner->probe, parts, err);
}

/* These three return 1 when there is something to probe with, 0 at the end of the join, or -1. */

static int load_hash_table(struct joiner *joiner, struct error *err)
{
    struct op *op = &joiner->op;
    for (;;) {
        if (joiner->has_loaded && !(joiner->reads_part = spill_stack_pop(&joiner->waiting, &op->spilled_bytes)))
            return 0;
        if (!joiner->has_loaded && operator_open(op->inputs[joiner->build], ALL_ROWS, err) < 0)
            return -1;
        joiner->has_loaded = true;
        int status = fill_table(joiner, err);
        if (status < 0 || (status == 0 && split_both_sides(joiner, err) < 0))
            return -1;
        if (status > 0 && (joiner->table.count > 0 || keeps_unmatched(joiner, joiner->probe)))
            return joiner->reads_part || operator_open(op->inputs[joiner->probe], joiner->wanted, err) == 0 ? 1 : -1;
    }
}

static int load_batch(struct joiner *joiner, struct error *err)
{
    struct op *op = &joiner->op;
    int status = row_batch_fill(&joiner->batch, err);
    if (status <= 0)
        return status;
    for (const struct stored_row *row = joiner->batch.rows.first; row != NULL && status > 0; row = row->next) {
        slots_write(op->run, &joiner->join->carried[LEFT], row->values);
        if (reader_add_ranges(joiner->reader, err) < 0)
            return -1;
        status = !reader_has_enough_ranges(joiner->reader);
    }
    if (status > 0 && (operator_open(op->inputs[RIGHT], ALL_ROWS, err) < 0 || (status = fill_table(joiner, err)) < 0))
        return -1;
    joiner->applies = status == 0;
    if (joiner->applies) {
        reader_drop_ranges(joiner->reader);
        drop_table(joiner);
    }
    joiner->next_in_batch = joiner->batch.rows.first;
    return 1;
}

static int load(struct joiner *joiner, struct error *err)
{
    drop_table(joiner);
    joiner->phase = PHASE_PROBING;
    if (joiner->join->method != JOIN_APPLY)
        return joiner->join->method == JOIN_HASH ? load_hash_table(joiner, err) : load_batch(joiner, err);
    bool is_first = !joiner->has_loaded;
    joiner->has_loaded = true;
    return is_first;
}

/* ---- Matching. These return 1 with a row of the join, 0 after a change of phase, or -1. ---- */

static int read_probe_row(struct joiner *joiner, struct error *err)
{
    if (joiner->join->method != JOIN_INDEX)
        return read_side(joiner, joiner->probe, err);
    const struct stored_row *row = joiner->next_in_batch;
    if (row == NULL)
        return 0;
    joiner->next_in_batch = row->next;
    slots_write(joiner->op.run, &joiner->join->carried[LEFT], row->values);
    return 1;
}

static int start_probe(struct joiner *joiner, struct error *err)
{
    int status = read_probe_row(joiner, err);
    if (status <= 0) {
        joiner->phase = keeps_unmatched(joiner, joiner->build) ? PHASE_SWEEPING : PHASE_LOADING;
        joiner->swept_entry = joiner->table.first;
        joiner->candidate = NULL;
        return status;
    }
    joiner->phase = PHASE_MATCHING;
    joiner->is_matched = false;
    if (joiner->applies) {
        bool needs_one = joiner->join->kind == JOIN_SEMI || joiner->join->kind == JOIN_ANTI;
        return operator_open(joiner->op.inputs[RIGHT], needs_one ? 1 : ALL_ROWS, err);
    }
    if ((status = evaluate_keys(joiner, joiner->probe, err)) < 0)
        return -1;
    const struct value *keys = joiner->keys[joiner->probe];
    const struct row_list *rows =
        status > 0 ? value_table_find(&joiner->table, keys, value_table_hash(&joiner->table, keys)) : NULL;
    joiner->candidate = rows != NULL ? rows->first : NULL;
    return 0;
}

/* Returns 1 if the keys of the current left and right rows are equal, 0 if not, or -1. */
static int test_keys(struct joiner *joiner, struct error *err)
{
    const struct exprs *right = &joiner->join->keys[RIGHT];
    int status = evaluate_keys(joiner, LEFT, err);
    if (status > 0 && operator_evaluate(&joiner->op, right->items, right->len, joiner->keys[RIGHT], err) < 0)
        return -1;
    for (size_t i = 0; status > 0 && i < right->len; i++)
        status = value_compare(joiner->keys[LEFT][i], joiner->keys[RIGHT][i], joiner->table.collations[i]) == 0;
    return status;
}

/* Returns 1 with the next candidate that matches, 0 if there is none, or -1. */
static int next_applied_match(struct joiner *joiner, struct error *err)
{
    int status;
    while ((status = operator_next(joiner->op.inputs[RIGHT], err)) > 0) {
        if ((status = test_keys(joiner, err)) > 0)
            status = operator_test(&joiner->op, err);
        if (status != 0)
            break;
    }
    return status;
}

/* Likewise. A left row that only needs one match is passed over once it has had it. */
static int next_stored_match(struct joiner *joiner, struct error *err)
{
    struct op *op = &joiner->op;
    bool matches_once = joiner->build == LEFT && (joiner->join->kind == JOIN_SEMI || joiner->join->kind == JOIN_ANTI);
    while (joiner->candidate != NULL) {
        struct stored_row *row = joiner->candidate;
        joiner->candidate = row->next;
        if (run_tick(op->run, err) < 0)
            return -1;
        if (matches_once && row->is_marked)
            continue;
        slots_write(op->run, &joiner->join->carried[joiner->build], row->values);
        operator_begin_row(op);
        int status = operator_test(op, err);
        row->is_marked |= status > 0;
        if (status != 0)
            return status;
    }
    return 0;
}

static int match(struct joiner *joiner, struct error *err)
{
    enum join_kind kind = joiner->join->kind;
    int status = joiner->applies ? next_applied_match(joiner, err) : next_stored_match(joiner, err);
    if (status < 0)
        return -1;
    if (status > 0) {
        joiner->is_matched = true;
        if (joiner->probe == LEFT && (kind == JOIN_SEMI || kind == JOIN_ANTI))
            joiner->phase = PHASE_PROBING;
        return kind != JOIN_ANTI;
    }
    joiner->phase = PHASE_PROBING;
    if (joiner->is_matched || !keeps_unmatched(joiner, joiner->probe))
        return 0;
    slots_set_null(joiner->op.run, &joiner->join->carried[RIGHT]);
    return 1;
}

static int sweep(struct joiner *joiner)
{
    if (joiner->candidate == NULL && joiner->swept_entry == NULL) {
        joiner->phase = PHASE_LOADING;
        return 0;
    }
    if (joiner->candidate == NULL) {
        joiner->candidate = ((struct row_list *)value_entry_payload(&joiner->table, joiner->swept_entry))->first;
        joiner->swept_entry = joiner->swept_entry->next;
    }
    const struct stored_row *row = joiner->candidate;
    joiner->candidate = row->next;
    if (row->is_marked)
        return 0;
    slots_write(joiner->op.run, &joiner->join->carried[LEFT], row->values);
    slots_set_null(joiner->op.run, &joiner->join->carried[RIGHT]);
    return 1;
}

static int join_next(struct op *op, struct error *err)
{
    struct joiner *joiner = (struct joiner *)op;
    int status = 0;
    while (status == 0) {
        switch (joiner->phase) {
        case PHASE_LOADING:
            if ((status = load(joiner, err)) <= 0)
                return status;
            status = 0;
            break;
        case PHASE_PROBING:
            status = start_probe(joiner, err);
            break;
        case PHASE_MATCHING:
            status = match(joiner, err);
            break;
        case PHASE_SWEEPING:
            status = sweep(joiner);
            break;
        }
    }
    return status;
}

static int join_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct joiner *joiner = (struct joiner *)op;
    const struct join *join = op->plan->join;
    if (joiner->join == NULL) {
        joiner->join = join;
        joiner->build = join->builds_left ? LEFT : RIGHT;
        joiner->probe = join->builds_left ? RIGHT : LEFT;
        joiner->keys[LEFT] = RUN_ARRAY(op->run, struct value, join->keys[LEFT].len);
        joiner->keys[RIGHT] = RUN_ARRAY(op->run, struct value, join->keys[RIGHT].len);
        value_table_for_exprs(&joiner->table, op->run, &join->keys[LEFT], sizeof(struct row_list));
        for (joiner->reader = op->inputs[RIGHT]; joiner->reader->plan->kind == PLAN_COMPUTE;)
            joiner->reader = joiner->reader->inputs[0];
    }
    spill_stack_fini(&joiner->waiting);
    joiner->phase = PHASE_LOADING;
    joiner->wanted = wanted;
    joiner->applies = join->method == JOIN_APPLY;
    joiner->has_loaded = joiner->reads_part = false;
    row_batch_start(&joiner->batch, op->inputs[LEFT], &join->carried[LEFT], wanted);
    return join->method == JOIN_HASH ? 0 : operator_open(op->inputs[LEFT], wanted, err);
}

static void join_close(struct op *op)
{
    struct joiner *joiner = (struct joiner *)op;
    drop_table(joiner);
    spill_stack_fini(&joiner->waiting);
    arena_fini(&joiner->batch.arena);
}

const struct operator_class join_class = {sizeof(struct joiner), join_open, join_next, join_close};
