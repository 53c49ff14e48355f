/* Serves a correlated lookup from rows that were read for many outer rows at once. See plan/prefetch.c.
 *
 * What it holds is known by the outer values that it was read for, so a wrong guess costs only time. For any other
 * values it passes its input through, which is right because the correlated conditions are tested above it. */
#include <stdlib.h>

#include "sqlnode/exec/ranges.h"
#include "sqlnode/exec/reader.h"
#include "sqlnode/exec/value_table.h"

#define FIRST_SPAN 32
/* It reads further ahead while at least one key in so many gets asked for. */
#define GUESSES_PER_USE 8

/* ---- The outer rows ---- */

struct lookahead {
    struct op op;
    struct row_batch batch;
    const struct stored_row *next_row;
};

static int lookahead_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct lookahead *lookahead = (struct lookahead *)op;
    lookahead->next_row = NULL;
    row_batch_start(&lookahead->batch, op->inputs[0], &op->plan->carried, wanted);
    return operator_open(op->inputs[0], wanted, err);
}

static int lookahead_next(struct op *op, struct error *err)
{
    struct lookahead *lookahead = (struct lookahead *)op;
    if (lookahead->next_row == NULL) {
        int status = row_batch_fill(&lookahead->batch, err);
        if (status <= 0)
            return status;
        lookahead->next_row = lookahead->batch.rows.first;
    }
    slots_write(op->run, &op->plan->carried, lookahead->next_row->values);
    lookahead->next_row = lookahead->next_row->next;
    return 1;
}

static void lookahead_close(struct op *op)
{
    arena_fini(&((struct lookahead *)op)->batch.arena);
}

const struct operator_class lookahead_class = {sizeof(struct lookahead), lookahead_open, lookahead_next,
                                               lookahead_close};

/* ---- The lookups ---- */

struct key_rows {
    struct row_list list;
    size_t count;
    struct stored_row **sorted; /* if there are bounds: by their column, as the list then is, and ending in NULL */
};

struct prefetcher {
    struct op op;
    const struct prefetch *prefetch;
    const struct lookahead *lookahead; /* may be NULL */
    struct op *reader;
    struct value *outer_values;
    struct value *current_row; /* of the lookahead, while later ones are in its slots */
    struct value *keys;
    size_t bounded_position; /* in a stored row, of the column that the bounds are on */
    const struct collation *bounded_collation;

    struct value_table covered; /* the outer values whose rows are all in `rows` */
    struct value_table rows;    /* of struct key_rows */
    size_t span;                /* how many outer rows to read for */
    size_t use_count;           /* since the last read */
    size_t pause;               /* openings to pass through before the next read */
    size_t failure_count;

    bool is_serving;
    const struct stored_row *next_row;
    const struct stored_row *end_row;
};

static void prefetch_close(struct op *op)
{
    struct prefetcher *prefetcher = (struct prefetcher *)op;
    value_table_fini(&prefetcher->covered);
    value_table_fini(&prefetcher->rows);
    run_charge(op->run, &op->charged_bytes, 0);
}

static void prepare(struct prefetcher *prefetcher)
{
    struct op *op = &prefetcher->op;
    const struct prefetch *prefetch = prefetcher->prefetch = op->plan->prefetch;
    for (prefetcher->reader = op; prefetcher->reader->plan != prefetch->lookup;)
        prefetcher->reader = prefetcher->reader->inputs[0];
    for (struct op *other = op->run->newest_operator; other != NULL && prefetch->lookahead != NULL;
         other = other->older) {
        if (other->plan == prefetch->lookahead) {
            prefetcher->lookahead = (struct lookahead *)other;
            prefetcher->current_row = RUN_ARRAY(op->run, struct value, other->plan->carried.len);
            break;
        }
    }
    prefetcher->outer_values = RUN_ARRAY(op->run, struct value, prefetch->outer_slots.len);
    prefetcher->keys = RUN_ARRAY(op->run, struct value, prefetch->own_keys.len);
    prefetcher->covered.key_count = prefetch->outer_slots.len;
    value_table_for_exprs(&prefetcher->rows, op->run, &prefetch->own_keys, sizeof(struct key_rows));
    prefetcher->span = FIRST_SPAN;
    if (prefetch->low == NULL)
        return;
    const struct source *source = prefetch->lookup->source;
    prefetcher->bounded_collation = source->table->columns[prefetch->low->column].type.collation;
    while (op->plan->carried.items[prefetcher->bounded_position] != source->first_slot + prefetch->low->column)
        prefetcher->bounded_position++;
}

static int evaluate_keys(struct prefetcher *prefetcher, const struct exprs *keys, struct error *err)
{
    operator_begin_row(&prefetcher->op);
    return operator_evaluate(&prefetcher->op, keys->items, keys->len, prefetcher->keys, err);
}

static bool cover_outer_row(struct prefetcher *prefetcher)
{
    struct error ignored;
    bool is_new;
    slots_read(prefetcher->op.run, &prefetcher->prefetch->outer_slots, prefetcher->outer_values);
    value_table_put(&prefetcher->covered, prefetcher->outer_values, &is_new);
    return !is_new || (evaluate_keys(prefetcher, &prefetcher->prefetch->outer_keys, &ignored) == 0 &&
                       reader_add_ranges(prefetcher->reader, &ignored) == 0);
}

static struct warnings set_warnings_aside(struct run *run)
{
    struct warnings warnings = run->eval->warnings;
    run->eval->warnings = (struct warnings){0};
    return warnings;
}

/* Returns whether there were no others meanwhile. Any that there were are dropped. */
static bool restore_warnings(struct run *run, struct warnings warnings)
{
    bool had_none = run->eval->warnings.count == 0;
    warnings_clear(&run->eval->warnings);
    run->eval->warnings = warnings;
    return had_none;
}

/* Gives the reader the ranges of this outer row and the next ones. Returns false if any warns or fails: only a row
 * that gets as far as the subquery may do that. */
static bool aim_reader(struct prefetcher *prefetcher)
{
    struct run *run = prefetcher->op.run;
    const struct slots *carried = &prefetcher->lookahead->op.plan->carried;
    struct warnings warnings = set_warnings_aside(run);
    slots_read(run, carried, prefetcher->current_row);
    bool is_aimed = cover_outer_row(prefetcher);
    for (const struct stored_row *row = prefetcher->lookahead->next_row;
         is_aimed && row != NULL && prefetcher->covered.count < prefetcher->span &&
         !reader_has_enough_ranges(prefetcher->reader);
         row = row->next) {
        slots_write(run, carried, row->values);
        is_aimed = cover_outer_row(prefetcher);
    }
    slots_write(run, carried, prefetcher->current_row);
    return restore_warnings(run, warnings) && is_aimed;
}

static int compare_bounded(const void *a, const void *b, void *context)
{
    const struct prefetcher *prefetcher = context;
    return value_compare((*(struct stored_row *const *)a)->values[prefetcher->bounded_position],
                         (*(struct stored_row *const *)b)->values[prefetcher->bounded_position],
                         prefetcher->bounded_collation);
}

static void sort_rows(struct prefetcher *prefetcher, struct key_rows *rows)
{
    rows->sorted = ARENA_ARRAY(&prefetcher->rows.arena, struct stored_row *, rows->count + 1);
    size_t count = 0;
    for (struct stored_row *row = rows->list.first; row != NULL; row = row->next)
        rows->sorted[count++] = row;
    qsort_r(rows->sorted, count, sizeof(*rows->sorted), compare_bounded, prefetcher);
    for (size_t i = 0; i < count; i++)
        rows->sorted[i]->next = rows->sorted[i + 1];
}

/* One that warns or fails is FIT_UNKNOWN: a condition above may rule the row out before it gets as far. */
static enum fit evaluate_bound(struct prefetcher *prefetcher, const struct key_test *test, struct value *bound)
{
    struct run *run = prefetcher->op.run;
    struct warnings warnings = set_warnings_aside(run);
    struct error ignored;
    enum fit fit;
    int result = evaluate_test_value(run, prefetcher->prefetch->lookup->source, test, 0, &prefetcher->op.scratch, bound,
                                     &fit, &ignored);
    return restore_warnings(run, warnings) && result == 0 ? fit : FIT_UNKNOWN;
}

/* Finds the first row that is not below the low bound, or that is above the high one. A row at the bound stays
 * in, as do all if the bound is no value of the column: the conditions above decide. */
static size_t seek_bound(struct prefetcher *prefetcher, const struct key_rows *rows, bool is_upper)
{
    const struct prefetch *prefetch = prefetcher->prefetch;
    struct value bound;
    bool is_open = evaluate_bound(prefetcher, is_upper ? prefetch->high : prefetch->low, &bound) == FIT_UNKNOWN;
    size_t first = 0, end = rows->count;
    if (is_open || value_is_null(bound))
        first = end = is_open == is_upper ? rows->count : 0;
    while (first < end) {
        size_t middle = (first + end) / 2;
        int order = value_compare(rows->sorted[middle]->values[prefetcher->bounded_position], bound,
                                  prefetcher->bounded_collation);
        if (is_upper ? order <= 0 : order < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static void serve_between_bounds(struct prefetcher *prefetcher, struct key_rows *rows)
{
    if (rows->sorted == NULL)
        sort_rows(prefetcher, rows);
    size_t first = seek_bound(prefetcher, rows, false), end = seek_bound(prefetcher, rows, true);
    prefetcher->next_row = rows->sorted[MIN(first, end)];
    prefetcher->end_row = rows->sorted[end];
}

static void keep_row(struct prefetcher *prefetcher, bool goes_first)
{
    struct key_rows *rows = value_table_put(&prefetcher->rows, prefetcher->keys, NULL);
    struct stored_row *former_first = rows->list.first;
    if (goes_first)
        rows->list = (struct row_list){0};
    row_list_add(&rows->list, prefetcher->op.run, &prefetcher->op.plan->carried, &prefetcher->rows.arena);
    if (goes_first)
        rows->list.first->next = former_first;
    rows->count++;
}

/* Returns 1 once it has all the rows, 0 if they are too many, or -1. */
static int read_rows(struct prefetcher *prefetcher, struct error *err)
{
    struct op *op = &prefetcher->op;
    size_t room = MAX(prefetcher->covered.count, FIRST_SPAN) * PREFETCHED_ROWS_PER_KEY;
    /* A store steps backwards far more slowly, and all the rows are held anyway. */
    bool reverses = op->inputs[0] == prefetcher->reader && prefetcher->prefetch->lookup->access->is_reversed;
    if (reverses)
        reader_go_forwards(prefetcher->reader);
    int status = operator_open(op->inputs[0], ALL_ROWS, err);
    while (status >= 0 && (status = operator_next(op->inputs[0], err)) > 0) {
        if (evaluate_keys(prefetcher, &prefetcher->prefetch->own_keys, err) < 0)
            return -1;
        keep_row(prefetcher, reverses);
        run_charge(op->run, &op->charged_bytes,
                   value_table_bytes(&prefetcher->rows) + value_table_bytes(&prefetcher->covered));
        if (room-- == 0 || run_should_spill(op->run, op->charged_bytes))
            return 0;
    }
    return status < 0 ? -1 : 1;
}

/* Returns 1 if the current outer row is covered now, 0 if not, or -1. */
static int read_ahead(struct prefetcher *prefetcher, struct error *err)
{
    if (prefetcher->lookahead == NULL || prefetcher->lookahead->next_row == NULL)
        return 0;
    if (prefetcher->pause > 0) {
        prefetcher->pause--;
        return 0;
    }
    if (prefetcher->covered.count > 0) {
        bool has_paid = prefetcher->use_count * GUESSES_PER_USE >= prefetcher->covered.count;
        prefetcher->span = has_paid ? MIN(prefetcher->span * 4, BATCH_ROWS_MAX) : prefetcher->covered.count / 4;
    }
    prefetch_close(&prefetcher->op);
    prefetcher->use_count = 0;
    int status = aim_reader(prefetcher) ? read_rows(prefetcher, err) : 0;
    reader_drop_ranges(prefetcher->reader);
    if (status <= 0) {
        /* The pauses grow, so that the wasted reads become a small share of all. */
        prefetcher->pause = FIRST_SPAN * ++prefetcher->failure_count;
        prefetcher->span = FIRST_SPAN;
        prefetch_close(&prefetcher->op);
    }
    return status;
}

static int prefetch_open(struct op *op, uint64_t wanted, struct error *err)
{
    struct prefetcher *prefetcher = (struct prefetcher *)op;
    if (prefetcher->prefetch == NULL)
        prepare(prefetcher);
    const struct value_table *covered = &prefetcher->covered, *rows = &prefetcher->rows;
    slots_read(op->run, &prefetcher->prefetch->outer_slots, prefetcher->outer_values);
    bool is_covered = value_table_find(covered, prefetcher->outer_values,
                                       value_table_hash(covered, prefetcher->outer_values)) != NULL;
    int status = is_covered ? 1 : read_ahead(prefetcher, err);
    prefetcher->is_serving = status > 0;
    if (status <= 0)
        return status < 0 ? -1 : operator_open(op->inputs[0], wanted, err);
    prefetcher->use_count++;
    if (evaluate_keys(prefetcher, &prefetcher->prefetch->outer_keys, err) < 0)
        return -1;
    struct key_rows *found = value_table_find(rows, prefetcher->keys, value_table_hash(rows, prefetcher->keys));
    prefetcher->next_row = found != NULL ? found->list.first : NULL;
    prefetcher->end_row = NULL;
    if (found != NULL && prefetcher->prefetch->low != NULL)
        serve_between_bounds(prefetcher, found);
    return 0;
}

static int prefetch_next(struct op *op, struct error *err)
{
    struct prefetcher *prefetcher = (struct prefetcher *)op;
    if (!prefetcher->is_serving)
        return operator_next(op->inputs[0], err);
    if (prefetcher->next_row == prefetcher->end_row)
        return 0;
    slots_write(op->run, &op->plan->carried, prefetcher->next_row->values);
    prefetcher->next_row = prefetcher->next_row->next;
    return 1;
}

const struct operator_class prefetch_class = {sizeof(struct prefetcher), prefetch_open, prefetch_next, prefetch_close};
