/* Window functions. The input is sorted; one partition at a time is held in memory. Both ends of a frame only ever move
 * forward, so each row enters and leaves an aggregate once. */
#include "sqlnode/exec/value_table.h"

/* Rows [start, end) of the partition. */
struct span {
    size_t start;
    size_t end;
};

struct call_state {
    uint64_t number;
    uint64_t offsets[2]; /* of a ROWS frame's start and end */
    struct span frame;
    struct span stepped; /* the rows that `aggregate` holds */
    struct aggregate_state aggregate;
    struct arena arena;
    /* For MIN and MAX: the rows from `first_contender` on can still be the frame's extreme, the best first. */
    VEC(struct value) contenders;
    VEC(size_t) contender_rows;
    size_t first_contender;
};

struct window_operator {
    struct op op;
    struct call_state *calls;
    struct value *arguments;
    struct arena partition;
    struct arena temporaries;
    VEC(struct value *) rows;   /* the carried slots, and then the keys */
    struct value *input_values; /* of the row that starts the next partition: see O1 */
    bool has_next_partition;
    bool has_no_more_input;
    size_t position;
    struct span peers;
    uint64_t peer_group_count;
};

static void load_row(struct window_operator *window, size_t row)
{
    slots_write(window->op.run, &window->op.plan->carried, window->rows.items[row]);
}

/* Compares keys [first, end) of the current slots with those of a stored row. */
static bool has_keys_of(const struct window_operator *window, size_t row, size_t first, size_t end)
{
    const struct run *run = window->op.run;
    const struct plan *plan = window->op.plan;
    for (size_t i = first; i < end; i++) {
        uint32_t slot = plan->keys.items[i].slot;
        if (value_compare(run->slots[slot], window->rows.items[row][plan->carried.len + i],
                          run->plan->slots.items[slot].type.collation) != 0)
            return false;
    }
    return true;
}

static int store_row(struct window_operator *window, struct error *err)
{
    struct op *op = &window->op;
    const struct plan *plan = op->plan;
    struct value *row = ARENA_ARRAY(&window->partition, struct value, plan->carried.len + plan->keys.len);
    slots_read(op->run, &plan->carried, row);
    for (size_t i = 0; i < plan->keys.len; i++)
        row[plan->carried.len + i] = op->run->slots[plan->keys.items[i].slot];
    values_keep(row, plan->carried.len + plan->keys.len, &window->partition);
    VEC_PUSH(&window->partition, &window->rows, row);
    return run_hold(op->run, &op->charged_bytes, window->partition.reserved_bytes, err);
}

static void forget_partition(struct window_operator *window)
{
    arena_reset(&window->partition);
    memset(&window->rows, 0, sizeof(window->rows));
    window->position = window->peer_group_count = 0;
    window->peers = (struct span){0};
    for (size_t i = 0; i < window->op.plan->window.calls.len; i++) {
        struct call_state *state = &window->calls[i];
        arena_reset(&state->arena);
        *state = (struct call_state){state->number, {state->offsets[0], state->offsets[1]}, .arena = state->arena};
    }
}

static int read_partition(struct window_operator *window, struct error *err)
{
    struct op *op = &window->op;
    forget_partition(window);
    if (window->has_next_partition) {
        slots_write(op->run, &op->plan->carried, window->input_values);
        if (store_row(window, err) < 0)
            return -1;
    }
    window->has_next_partition = false;
    while (!window->has_no_more_input && !window->has_next_partition) {
        int status = operator_next(op->inputs[0], err);
        window->has_no_more_input = status == 0;
        window->has_next_partition =
            status > 0 && window->rows.len > 0 && !has_keys_of(window, 0, 0, op->plan->window.partition_key_count);
        if (status < 0 || (status > 0 && !window->has_next_partition && store_row(window, err) < 0))
            return -1;
    }
    slots_read(op->run, &op->plan->carried, window->input_values);
    return 0;
}

/* ---- Frames ---- */

static int evaluate_at(struct window_operator *window, size_t row, const struct expr *const *exprs, size_t count,
                       struct value *results, struct error *err)
{
    arena_reset(&window->temporaries);
    load_row(window, row);
    for (size_t i = 0; i < count; i++) {
        if (run_evaluate(window->op.run, exprs[i], &window->temporaries, &results[i], err) < 0)
            return -1;
    }
    window->op.run->eval->arena = &window->temporaries;
    return run_tick(window->op.run, err);
}

/* Moves `*row` on to the first row past the edge, or for a start to the first that is not before it. */
static int seek_edge(struct window_operator *window, const struct frame_bound *bound, bool is_end, size_t *row,
                     struct error *err)
{
    const struct sort_keys *keys = &window->op.plan->keys;
    int direction = keys->items[keys->len - 1].is_descending ? -1 : 1;
    struct value edge, key;
    load_row(window, window->position);
    if (operator_evaluate(&window->op, &bound->edge, 1, &edge, err) < 0)
        return -1;
    if (value_is_null(edge)) {
        *row = is_end ? window->peers.end : window->peers.start;
        return 0;
    }
    for (; *row < window->rows.len; ++*row) {
        if (evaluate_at(window, *row, &bound->key, 1, &key, err) < 0)
            return -1;
        int order = value_compare(key, edge, NULL) * direction;
        if (order > 0 || (order == 0 && !is_end))
            break;
    }
    return 0;
}

static int move_bound(struct window_operator *window, const struct window_call *call, bool is_end, uint64_t offset,
                      size_t *row, struct error *err)
{
    const struct frame_bound *bound = is_end ? &call->end : &call->start;
    size_t count = window->rows.len, current = window->position + is_end;
    if (bound->edge != NULL)
        return seek_edge(window, bound, is_end, row, err);
    switch (bound->kind) {
    case AST_BOUND_UNBOUNDED_PRECEDING:
    case AST_BOUND_UNBOUNDED_FOLLOWING:
        *row = is_end ? count : 0;
        break;
    case AST_BOUND_PRECEDING:
        *row = current - MIN(offset, current);
        break;
    case AST_BOUND_FOLLOWING:
        *row = current + MIN(offset, count - current);
        break;
    case AST_BOUND_CURRENT_ROW:
        *row = call->counts_rows ? current : is_end ? window->peers.end : window->peers.start;
        break;
    }
    return 0;
}

/* ---- Aggregates over a frame ---- */

static int step_row(struct window_operator *window, const struct aggregate *aggregate, struct call_state *state,
                    size_t row, bool is_leaving, struct error *err)
{
    if (evaluate_at(window, row, aggregate->arguments, aggregate->argument_count, window->arguments, err) < 0)
        return -1;
    return (is_leaving ? aggregate_unstep : aggregate_step)(window->op.run->eval, aggregate, &state->aggregate,
                                                            window->arguments, &state->arena, err);
}

/* Leaves just the frame's extreme in the aggregate. */
static int slide_extreme(struct window_operator *window, const struct aggregate *aggregate, struct call_state *state,
                         struct span frame, struct error *err)
{
    int direction = aggregate->kind == AGGREGATE_MIN ? 1 : -1;
    for (; state->stepped.end < frame.end; state->stepped.end++) {
        struct value value;
        if (evaluate_at(window, state->stepped.end, aggregate->arguments, 1, &value, err) < 0)
            return -1;
        if (value_is_null(value))
            continue;
        while (state->contenders.len > state->first_contender &&
               value_compare(value, state->contenders.items[state->contenders.len - 1],
                             aggregate->arguments[0]->type.collation) *
                       direction <
                   0)
            state->contender_rows.len = --state->contenders.len;
        VEC_PUSH(&state->arena, &state->contenders, value_copy(value, &state->arena));
        VEC_PUSH(&state->arena, &state->contender_rows, state->stepped.end);
    }
    while (state->first_contender < state->contenders.len &&
           state->contender_rows.items[state->first_contender] < frame.start)
        state->first_contender++;
    state->aggregate = (struct aggregate_state){0};
    window->op.run->eval->arena = &window->op.scratch;
    if (state->first_contender == state->contenders.len)
        return 0;
    return aggregate_step(window->op.run->eval, aggregate, &state->aggregate,
                          &state->contenders.items[state->first_contender], &window->op.scratch, err);
}

static int slide_aggregate(struct window_operator *window, const struct aggregate *aggregate, struct call_state *state,
                           struct span frame, struct error *err)
{
    struct span *stepped = &state->stepped;
    if (frame.start > stepped->start && (frame.start >= stepped->end || !aggregate_can_unstep(aggregate))) {
        arena_reset(&state->arena);
        state->aggregate = (struct aggregate_state){0};
        *stepped = (struct span){frame.start, frame.start};
    }
    for (; stepped->start < frame.start; stepped->start++) {
        if (step_row(window, aggregate, state, stepped->start, true, err) < 0)
            return -1;
    }
    for (; stepped->end < frame.end; stepped->end++) {
        if (step_row(window, aggregate, state, stepped->end, false, err) < 0)
            return -1;
    }
    return 0;
}

/* ---- The functions ---- */

/* `row` may lie outside `within`, and then the result is the call's fallback. */
static int value_at(struct window_operator *window, const struct window_call *call, __int128 row, struct span within,
                    struct value *result, struct error *err)
{
    bool exists = row >= (__int128)within.start && row < (__int128)within.end;
    load_row(window, exists ? (size_t)row : window->position);
    *result = VALUE_OF_NULL;
    return exists || call->fallback != NULL
               ? operator_evaluate(&window->op, exists ? &call->value : &call->fallback, 1, result, err)
               : 0;
}

static int compute_over_frame(struct window_operator *window, const struct window_call *call, struct call_state *state,
                              struct value *result, struct error *err)
{
    if (move_bound(window, call, false, state->offsets[0], &state->frame.start, err) < 0 ||
        move_bound(window, call, true, state->offsets[1], &state->frame.end, err) < 0)
        return -1;
    struct span frame = {state->frame.start, MAX(state->frame.start, state->frame.end)};
    if (call->function == WINDOW_LAST_VALUE)
        return value_at(window, call, (__int128)frame.end - 1, frame, result, err);
    if (call->function != WINDOW_AGGREGATE)
        return value_at(window, call, (__int128)frame.start + state->number - 1, frame, result, err);
    bool is_sliding_extreme = (call->aggregate.kind == AGGREGATE_MIN || call->aggregate.kind == AGGREGATE_MAX) &&
                              call->start.kind != AST_BOUND_UNBOUNDED_PRECEDING &&
                              type_class(&call->aggregate.arguments[0]->type) != CLASS_MEMBER;
    if ((is_sliding_extreme ? slide_extreme : slide_aggregate)(window, &call->aggregate, state, frame, err) < 0)
        return -1;
    window->op.run->eval->arena = &window->op.scratch;
    return aggregate_finish(window->op.run->eval, &call->aggregate, &state->aggregate, result, err);
}

/* The first `count % tiles` tiles have one row more than the others. */
static uint64_t tile_of(uint64_t row, uint64_t count, uint64_t tiles)
{
    uint64_t size = count / tiles, rows_in_larger = count % tiles * (size + 1);
    return 1 + (row < rows_in_larger ? row / (size + 1) : count % tiles + (row - rows_in_larger) / size);
}

static int compute(struct window_operator *window, const struct window_call *call, struct call_state *state,
                   struct value *result, struct error *err)
{
    size_t row = window->position, count = window->rows.len;
    switch (call->function) {
    case WINDOW_ROW_NUMBER:
        *result = value_of_uint(row + 1);
        return 0;
    case WINDOW_RANK:
        *result = value_of_uint(window->peers.start + 1);
        return 0;
    case WINDOW_DENSE_RANK:
        *result = value_of_uint(window->peer_group_count);
        return 0;
    case WINDOW_PERCENT_RANK:
        *result = value_of_double(count > 1 ? (double)window->peers.start / (double)(count - 1) : 0);
        return 0;
    case WINDOW_CUME_DIST:
        *result = value_of_double((double)window->peers.end / (double)count);
        return 0;
    case WINDOW_NTILE:
        *result = value_of_uint(tile_of(row, count, state->number));
        return 0;
    case WINDOW_LAG:
        return value_at(window, call, (__int128)row - state->number, (struct span){0, count}, result, err);
    case WINDOW_LEAD:
        return value_at(window, call, (__int128)row + state->number, (struct span){0, count}, result, err);
    default:
        return compute_over_frame(window, call, state, result, err);
    }
}

static int read_numbers(struct run *run, const struct window_call *call, struct call_state *state, struct error *err)
{
    state->number = 1;
    if (call->number != NULL && run_count(run, call->number, call->name, &state->number, err) < 0)
        return -1;
    if (state->number == 0 && (call->function == WINDOW_NTILE || call->function == WINDOW_NTH_VALUE))
        return error_set(err, ERR_WRONG_ARGUMENTS, "Incorrect arguments to %s", call->name);
    const struct expr *offsets[] = {call->start.offset, call->end.offset};
    for (size_t i = 0; call->counts_rows && i < ARRAY_LEN(offsets); i++) {
        if (offsets[i] != NULL && run_count(run, offsets[i], "ROWS", &state->offsets[i], err) < 0)
            return -1;
    }
    return 0;
}

static int window_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct window_operator *window = (struct window_operator *)op;
    const struct window_calls *calls = &op->plan->window.calls;
    if (window->calls == NULL) {
        size_t arguments_max = 0;
        window->calls = RUN_ARRAY(op->run, struct call_state, calls->len);
        for (size_t i = 0; i < calls->len; i++) {
            arguments_max = MAX(arguments_max, calls->items[i].aggregate.argument_count);
            if (read_numbers(op->run, &calls->items[i], &window->calls[i], err) < 0)
                return -1;
        }
        window->arguments = RUN_ARRAY(op->run, struct value, arguments_max);
        window->input_values = RUN_ARRAY(op->run, struct value, op->plan->carried.len);
    }
    forget_partition(window);
    window->has_next_partition = window->has_no_more_input = false;
    return operator_open(op->inputs[0], ALL_ROWS, err);
}

static int window_next(struct op *op, struct error *err)
{
    struct window_operator *window = (struct window_operator *)op;
    const struct plan *plan = op->plan;
    if (window->position == window->rows.len && read_partition(window, err) < 0)
        return -1;
    if (window->rows.len == 0)
        return 0;
    if (window->position == window->peers.end) {
        load_row(window, window->position);
        window->peers.start = window->position;
        window->peer_group_count++;
        while (window->peers.end < window->rows.len &&
               has_keys_of(window, window->peers.end, plan->window.partition_key_count, plan->keys.len))
            window->peers.end++;
    }
    operator_begin_row(op);
    for (size_t i = 0; i < plan->window.calls.len; i++) {
        const struct window_call *call = &plan->window.calls.items[i];
        if (compute(window, call, &window->calls[i], &op->run->slots[call->slot], err) < 0)
            return -1;
    }
    load_row(window, window->position++);
    return 1;
}

static void window_close(struct op *op)
{
    struct window_operator *window = (struct window_operator *)op;
    for (size_t i = 0; window->calls != NULL && i < op->plan->window.calls.len; i++)
        arena_fini(&window->calls[i].arena);
    arena_fini(&window->partition);
    arena_fini(&window->temporaries);
}

const struct operator_class window_class = {sizeof(struct window_operator), window_open, window_next, window_close};
