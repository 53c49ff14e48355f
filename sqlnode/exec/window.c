/* Window functions. The input is sorted; one partition at a time is held. Both ends of a frame only ever move
 * forward, so each row enters and leaves an aggregate once. */
#include "sqlnode/exec/row_store.h"

/* The start of its frame, the end, and the row whose value it takes. */
#define READERS_PER_CALL 3
#define CONTENDER_GARBAGE_BYTES (16 * KIB)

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
    size_t bytes_when_swept; /* of the arena */
};

struct window_operator {
    struct op op;
    struct call_state *calls;
    struct value *arguments;
    struct arena temporaries;
    struct value *new_row;
    struct row_store rows;      /* the carried slots, and then the keys */
    struct value *input_values; /* of the row that starts the next partition: see O1 */
    bool has_next_partition;
    bool has_no_more_input;
    size_t position;
    struct span peers;
    uint64_t peer_group_count;
};

static MUST_CHECK int load_row(struct window_operator *window, size_t row, struct error *err)
{
    const struct value *values = row_store_get(&window->rows, row, err);
    if (values == NULL)
        return -1;
    slots_write(window->op.run, &window->op.plan->carried, values);
    return 0;
}

/* Returns 1 if keys [first, end) of the current slots are those of a stored row, 0 if not, or -1. */
static int match_keys(struct window_operator *window, size_t row, size_t first, size_t end, struct error *err)
{
    const struct run *run = window->op.run;
    const struct plan *plan = window->op.plan;
    const struct value *values = row_store_get(&window->rows, row, err);
    if (values == NULL)
        return -1;
    for (size_t i = first; i < end; i++) {
        uint32_t slot = plan->keys.items[i].slot;
        if (value_compare(run->slots[slot], values[plan->carried.len + i],
                          run->plan->slots.items[slot].type.collation) != 0)
            return 0;
    }
    return 1;
}

static int store_row(struct window_operator *window, struct error *err)
{
    struct op *op = &window->op;
    const struct plan *plan = op->plan;
    slots_read(op->run, &plan->carried, window->new_row);
    for (size_t i = 0; i < plan->keys.len; i++)
        window->new_row[plan->carried.len + i] = op->run->slots[plan->keys.items[i].slot];
    return row_store_add(&window->rows, window->new_row, err);
}

static void forget_partition(struct window_operator *window)
{
    row_store_reset(&window->rows);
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
        if (status > 0 && window->rows.count > 0)
            status = match_keys(window, 0, 0, op->plan->window.partition_key_count, err);
        window->has_next_partition = status == 0 && !window->has_no_more_input;
        if (status < 0 || (status > 0 && store_row(window, err) < 0))
            return -1;
    }
    slots_read(op->run, &op->plan->carried, window->input_values);
    return row_store_finish(&window->rows, err);
}

/* ---- Frames ---- */

static int evaluate_at(struct window_operator *window, size_t row, const struct expr *const *exprs, size_t count,
                       struct value *results, struct error *err)
{
    arena_reset(&window->temporaries);
    if (load_row(window, row, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (run_evaluate(window->op.run, exprs[i], &window->temporaries, &results[i], err) < 0)
            return -1;
    }
    window->op.run->eval->arena = &window->temporaries;
    return run_tick(window->op.run, err);
}

/* The result lasts as long as the current row. */
static int take_value(struct window_operator *window, size_t row, const struct expr *expr, struct value *result,
                      struct error *err)
{
    if (load_row(window, row, err) < 0 || operator_evaluate(&window->op, &expr, 1, result, err) < 0)
        return -1;
    if (row_store_has_spilled(&window->rows))
        *result = value_copy(*result, &window->op.scratch);
    return 0;
}

/* Moves `*row` on to the first row past the edge, or for a start to the first that is not before it. */
static int seek_edge(struct window_operator *window, const struct frame_bound *bound, bool is_end, size_t *row,
                     struct error *err)
{
    const struct sort_keys *keys = &window->op.plan->keys;
    int direction = keys->items[keys->len - 1].is_descending ? -1 : 1;
    struct value edge, key;
    if (take_value(window, window->position, bound->edge, &edge, err) < 0)
        return -1;
    if (value_is_null(edge)) {
        *row = is_end ? window->peers.end : window->peers.start;
        return 0;
    }
    for (; *row < window->rows.count; ++*row) {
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
    size_t count = window->rows.count, current = window->position + is_end;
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

static int hold_states(struct window_operator *window, struct error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < window->op.plan->window.calls.len; i++)
        bytes += window->calls[i].arena.reserved_bytes;
    return run_hold(window->op.run, &window->op.charged_bytes, bytes, err);
}

static int step_row(struct window_operator *window, const struct aggregate *aggregate, struct call_state *state,
                    size_t row, bool is_leaving, struct error *err)
{
    if (evaluate_at(window, row, aggregate->arguments, aggregate->argument_count, window->arguments, err) < 0)
        return -1;
    size_t bytes_before = state->arena.reserved_bytes;
    if ((is_leaving ? aggregate_unstep : aggregate_step)(window->op.run->eval, aggregate, &state->aggregate,
                                                         window->arguments, &state->arena, err) < 0)
        return -1;
    return state->arena.reserved_bytes != bytes_before ? hold_states(window, err) : 0;
}

/* Frees those that have been beaten, or have left the frame. */
static int sweep_contenders(struct window_operator *window, struct call_state *state, struct error *err)
{
    struct call_state old = *state;
    state->arena = (struct arena){0};
    state->contenders.len = state->contenders.capacity = state->first_contender = 0;
    state->contender_rows.len = state->contender_rows.capacity = 0;
    for (size_t i = old.first_contender; i < old.contenders.len; i++) {
        VEC_PUSH(&state->arena, &state->contenders, value_copy(old.contenders.items[i], &state->arena));
        VEC_PUSH(&state->arena, &state->contender_rows, old.contender_rows.items[i]);
    }
    arena_fini(&old.arena);
    state->bytes_when_swept = state->arena.reserved_bytes;
    return hold_states(window, err);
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
        if (state->arena.reserved_bytes > 2 * state->bytes_when_swept + CONTENDER_GARBAGE_BYTES &&
            sweep_contenders(window, state, err) < 0)
            return -1;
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
    *result = VALUE_OF_NULL;
    if (exists)
        return take_value(window, (size_t)row, call->value, result, err);
    return call->fallback != NULL ? take_value(window, window->position, call->fallback, result, err) : 0;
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
    size_t row = window->position, count = window->rows.count;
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
        window->rows =
            (struct row_store){op, op->plan->carried.len + op->plan->keys.len, 2 + READERS_PER_CALL * calls->len};
        window->calls = RUN_ARRAY(op->run, struct call_state, calls->len);
        for (size_t i = 0; i < calls->len; i++) {
            arguments_max = MAX(arguments_max, calls->items[i].aggregate.argument_count);
            if (read_numbers(op->run, &calls->items[i], &window->calls[i], err) < 0)
                return -1;
        }
        window->arguments = RUN_ARRAY(op->run, struct value, arguments_max);
        window->input_values = RUN_ARRAY(op->run, struct value, op->plan->carried.len);
        window->new_row = RUN_ARRAY(op->run, struct value, window->rows.width);
    }
    forget_partition(window);
    window->has_next_partition = window->has_no_more_input = false;
    return operator_open(op->inputs[0], ALL_ROWS, err);
}

static int find_peers(struct window_operator *window, struct error *err)
{
    const struct plan *plan = window->op.plan;
    window->peers.start = window->position;
    window->peer_group_count++;
    if (plan->window.partition_key_count == plan->keys.len)
        window->peers.end = window->rows.count;
    else
        window->peers.end++;
    for (; window->peers.end < window->rows.count; window->peers.end++) {
        int status = load_row(window, window->peers.end - 1, err) < 0
                         ? -1
                         : match_keys(window, window->peers.end, plan->window.partition_key_count, plan->keys.len, err);
        if (status <= 0)
            return status;
    }
    return 0;
}

static int window_next(struct op *op, struct error *err)
{
    struct window_operator *window = (struct window_operator *)op;
    const struct plan *plan = op->plan;
    if (window->position == window->rows.count && read_partition(window, err) < 0)
        return -1;
    if (window->rows.count == 0)
        return 0;
    if (window->position == window->peers.end && find_peers(window, err) < 0)
        return -1;
    operator_begin_row(op);
    for (size_t i = 0; i < plan->window.calls.len; i++) {
        const struct window_call *call = &plan->window.calls.items[i];
        if (compute(window, call, &window->calls[i], &op->run->slots[call->slot], err) < 0)
            return -1;
    }
    return load_row(window, window->position++, err) < 0 ? -1 : 1;
}

static void window_close(struct op *op)
{
    struct window_operator *window = (struct window_operator *)op;
    for (size_t i = 0; window->calls != NULL && i < op->plan->window.calls.len; i++)
        arena_fini(&window->calls[i].arena);
    row_store_fini(&window->rows);
    arena_fini(&window->temporaries);
}

const struct operator_class window_class = {sizeof(struct window_operator), window_open, window_next, window_close};
