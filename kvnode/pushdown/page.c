#include "kvnode/pushdown/page.h"

#include "common/base/mem.h"
#include "common/codec/key.h"
#include "common/codec/pack.h"
#include "kvnode/pushdown/groups.h"
#include "kvnode/pushdown/top.h"

#define HELD_BYTES_MAX (4 * MIB)
/* A row whose results would be larger than itself by more than this is handed back. */
#define GROWTH_BYTES_MAX (64 * KIB)
/* A seek costs about as much as stepping over so many keys. */
#define REPEATS_BEFORE_SKIPPING 12
/* So many groups after a long one are taken to be long too. */
#define HASTY_GROUPS 7

/* What a slot must hold for the evaluator to be safe with it. */
struct column_check {
    uint32_t slot;
    uint8_t kind;
    uint64_t word_max;
};

struct fragment_page {
    struct fragment fragment;
    bool is_bound;
    struct page_limits limits;
    struct buf *records;
    size_t record_count;     /* without those that are held */
    size_t row_result_count; /* only these count toward a LIMIT: a row that is handed back may not pass */

    struct arena arena;
    struct arena scratch; /* for the values of one row */
    struct eval eval;
    struct time_zone *zone;
    VEC(struct column_check) checks;
    struct value *row;
    struct fragment_exprs argument_exprs; /* of all the aggregates */
    struct value *arguments;
    struct buf result;

    struct groups groups;
    struct top top;
    struct buf done_prefix; /* under `distinct_parts`, of the last key that passed */
    size_t repeat_count;    /* of the keys after that one */
    size_t hasty_count;     /* of groups still to be left at their first repeat */
};

static void prepare(struct fragment_page *page)
{
    const struct fragment *fragment = &page->fragment;
    bool *is_filled = ARENA_ARRAY(&page->arena, bool, fragment->column_count);
    for (size_t i = 0; i < fragment->layout.column_count; i++)
        is_filled[fragment->layout.columns[i].slot] = true;
    const struct entry_parts part_lists[] = {fragment->layout.key, fragment->layout.handle};
    for (size_t list = 0; list < ARRAY_LEN(part_lists); list++) {
        for (size_t i = 0; i < part_lists[list].len; i++) {
            if (part_lists[list].items[i].type != NULL)
                is_filled[part_lists[list].items[i].slot] = true;
        }
    }
    for (uint32_t slot = 0; slot < fragment->column_count; slot++) {
        const struct type *type = &fragment->types[slot];
        if (is_filled[slot])
            VEC_PUSH(&page->arena, &page->checks,
                     (struct column_check){slot, value_zero(type).kind,
                                           type->id == TYPE_ENUM ? type->member_count : UINT64_MAX});
    }
    for (size_t i = 0; i < fragment->aggregates.len; i++) {
        for (size_t j = 0; j < fragment->aggregates.items[i].argument_count; j++)
            VEC_PUSH(&page->arena, &page->argument_exprs, fragment->aggregates.items[i].arguments[j]);
    }
    page->row = ARENA_ARRAY(&page->arena, struct value, fragment->column_count + fragment->definitions.len);
    page->arguments = ARENA_ARRAY(&page->arena, struct value, page->argument_exprs.len);
    page->top.fragment = fragment;
    if (fragment->kind == FRAGMENT_GROUPS)
        groups_init(&page->groups, fragment, &page->arena);
}

int fragment_page_new(struct slice fragment, struct page_limits limits, struct buf *records,
                      struct fragment_page **result, struct error *err)
{
    struct fragment_page *page = MEM_NEW(struct fragment_page);
    page->limits = limits;
    page->records = records;
    eval_init(&page->eval, &page->arena);
    page->is_bound = fragment_unpack(fragment, &page->eval, &page->zone, &page->fragment, err) == 0;
    if (!page->is_bound && err->code == ERR_BAD_REQUEST) {
        fragment_page_finish(page);
        return -1;
    }
    if (page->is_bound)
        prepare(page);
    /* The sqlnode gave the warnings of binding when it bound the same expressions. */
    warnings_clear(&page->eval.warnings);
    page->eval.arena = &page->scratch;
    page->eval.interrupted = limits.is_overdue;
    *result = page;
    return 0;
}

static void flush(struct fragment_page *page)
{
    page->record_count += page->groups.table.count;
    if (page->groups.table.count > 0)
        groups_flush(&page->groups, &page->eval, page->records);
    if (page->top.rows.len > 0)
        top_flush(&page->top, page->records);
}

void fragment_page_finish(struct fragment_page *page)
{
    flush(page);
    groups_fini(&page->groups);
    top_fini(&page->top);
    buf_fini(&page->result);
    buf_fini(&page->done_prefix);
    eval_fini(&page->eval);
    time_zone_free(page->zone);
    arena_fini(&page->scratch);
    arena_fini(&page->arena);
    free(page);
}

bool fragment_page_is_light(const struct fragment_page *page)
{
    return !page->is_bound || fragment_is_light(&page->fragment);
}

bool fragment_page_is_full(const struct fragment_page *page)
{
    if (page->fragment.limit > 0 && page->row_result_count >= page->fragment.limit)
        return true;
    /* With no keys there is one group, however many rows it takes. */
    size_t group_count = page->groups.table.key_count > 0 ? page->groups.table.count : 0;
    return page->record_count + group_count >= page->limits.records_max ||
           page->records->len >= page->limits.bytes_max ||
           value_table_bytes(&page->groups.table) + page->top.arena.reserved_bytes >= HELD_BYTES_MAX ||
           *page->limits.is_overdue;
}

static void put_record(struct fragment_page *page, struct slice key, struct slice value)
{
    buf_put_sized(page->records, key);
    buf_put_sized(page->records, value);
    page->record_count++;
}

void fragment_page_hand_back(struct fragment_page *page, struct slice key, struct slice value)
{
    flush(page); /* F3 */
    put_record(page, key, value);
}

/* The fragment says what the types are, and the store what the values are. */
static bool has_declared_types(const struct fragment_page *page)
{
    for (size_t i = 0; i < page->checks.len; i++) {
        const struct column_check *check = &page->checks.items[i];
        struct value value = page->row[check->slot];
        if (UNLIKELY(value.kind != check->kind || value.u > check->word_max) && !value_is_null(value))
            return false;
    }
    return true;
}

/* Adds the bytes of the values to `*bytes`. */
static int evaluate_all(struct fragment_page *page, const struct fragment_exprs *exprs, struct value *values,
                        size_t *bytes, struct error *err)
{
    for (size_t i = 0; i < exprs->len; i++) {
        const struct expr *expr = exprs->items[i];
        if (expr->kind == EXPR_COLUMN)
            values[i] = page->row[expr->slot];
        else if (expr_eval(&page->eval, expr, page->row, &values[i], err) < 0)
            return -1;
        *bytes += values[i].len;
    }
    return 0;
}

/* Does all that may warn or fail. Returns 1 if the row passes, 0 if not, or -1 to have it handed back. */
static int evaluate_row(struct fragment_page *page, struct slice key, struct slice value)
{
    const struct fragment *fragment = &page->fragment;
    struct error ignored;
    if (entry_decode(&fragment->layout, key, value, &page->scratch, page->row, &ignored) < 0 ||
        !has_declared_types(page))
        return -1;
    for (size_t i = 0; i < fragment->conditions.len; i++) {
        bool is_true;
        if (expr_test(&page->eval, fragment->conditions.items[i], page->row, &is_true, &ignored) < 0)
            return -1;
        if (!is_true)
            return 0;
    }
    size_t bytes = 0;
    if (evaluate_all(page, &fragment->definitions, page->row + fragment->column_count, &bytes, &ignored) < 0 ||
        evaluate_all(page, &page->argument_exprs, page->arguments, &bytes, &ignored) < 0)
        return -1;
    for (size_t i = 0; i < fragment->outputs.len; i++)
        bytes += page->row[fragment->outputs.items[i]].len;
    /* A computed output has been counted twice. */
    return bytes > 2 * (key.len + value.len) + GROWTH_BYTES_MAX ? -1 : 1;
}

/* Valid until the next call. */
static struct slice pack_result(struct fragment_page *page)
{
    page->result.len = 0;
    buf_put_byte(&page->result, FRAGMENT_RESULT_MARK);
    for (size_t i = 0; i < page->fragment.outputs.len; i++)
        pack_value(&page->result, page->row[page->fragment.outputs.items[i]]);
    return buf_slice(&page->result);
}

static void put_row_result(struct fragment_page *page, struct slice key)
{
    put_record(page, key, pack_result(page));
    page->row_result_count++;
}

static int add_to_group(struct fragment_page *page, struct slice key, struct error *err)
{
    bool is_new;
    struct group *group = groups_find(&page->groups, page->row, &is_new);
    if (is_new) {
        group->key = arena_copy(&page->groups.table.arena, key);
        group->result = arena_copy(&page->groups.table.arena, pack_result(page));
    }
    return groups_step(&page->groups, group, &page->eval, page->arguments, err);
}

static void note_done_prefix(struct fragment_page *page, struct slice key)
{
    struct reader rest = reader_of(key);
    read_bytes(&rest, page->fragment.layout.prefix_bytes);
    for (size_t i = 0; i < page->fragment.distinct_parts && !rest.failed; i++)
        key_skip_datum(&rest);
    page->done_prefix.len = 0;
    if (!rest.failed)
        buf_put(&page->done_prefix, slice_of(key.data, key.len - rest.rest.len));
}

struct slice fragment_page_needless_prefix(const struct fragment_page *page)
{
    return page->repeat_count >= (page->hasty_count > 0 ? 1 : REPEATS_BEFORE_SKIPPING) ? buf_slice(&page->done_prefix)
                                                                                       : SLICE_NONE;
}

int fragment_page_take(struct fragment_page *page, struct slice key, struct slice value, struct error *err)
{
    bool is_repeat = page->done_prefix.len > 0 && slice_has_prefix(key, buf_slice(&page->done_prefix));
    if (is_repeat) {
        page->repeat_count++;
        return 0;
    }
    if (page->repeat_count >= REPEATS_BEFORE_SKIPPING)
        page->hasty_count = HASTY_GROUPS;
    else if (page->hasty_count > 0)
        page->hasty_count--;
    page->repeat_count = 0;
    if (page->scratch.used > 0)
        arena_reset(&page->scratch);
    int status = page->is_bound ? evaluate_row(page, key, value) : -1;
    if (UNLIKELY(page->eval.warnings.count > 0)) { /* F2 */
        warnings_clear(&page->eval.warnings);
        status = -1;
    }
    if (status == 0)
        return 0;
    if (status > 0 && page->fragment.distinct_parts > 0)
        note_done_prefix(page, key);
    struct slice result_key = page->fragment.keeps_keys ? key : SLICE_NONE;
    if (status < 0 || page->fragment.kind == FRAGMENT_ENTRIES)
        fragment_page_hand_back(page, key, value);
    else if (page->fragment.kind == FRAGMENT_GROUPS)
        return add_to_group(page, result_key, err);
    else if (page->fragment.kind == FRAGMENT_ROWS)
        put_row_result(page, result_key);
    else if (top_wants(&page->top, page->row))
        top_add(&page->top, result_key, pack_result(page));
    return 0;
}
