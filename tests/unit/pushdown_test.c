/* A fragment on a kvnode, given bytes and rows that no sqlnode would send. */
#include "common/codec/key.h"
#include "common/codec/pack.h"
#include "common/types/decimal.h"
#include "kvnode/pushdown/page.h"
#include "tests/unit/suite.h"

#define ROW_COUNT 40

enum { SLOT_ID, SLOT_WORD, SLOT_PRICE, COLUMN_COUNT, SLOT_DOUBLED = COLUMN_COUNT };

static const struct expr *call(struct eval *eval, const char *name, const struct expr *a, const struct expr *b)
{
    const struct expr *result;
    struct error err;
    ck_assert_int_eq(expr_call(eval, name, (const struct expr *[]){a, b}, 2, &result, &err), 0);
    return result;
}

/* WHERE word LIKE 'w%' AND id > 9, with price + price as its key and output, and SUM(id) if it groups. */
static struct slice sample_fragment(struct eval *eval, enum fragment_kind kind, uint64_t limit)
{
    struct type types[] = {type_of(TYPE_BIGINT), type_varchar(10, COLLATION_DEFAULT), type_decimal(10, 2)};
    const struct expr *columns[COLUMN_COUNT];
    for (uint32_t slot = 0; slot < COLUMN_COUNT; slot++)
        columns[slot] = expr_column(eval, slot, types[slot], NULL);
    struct entry_part handle = {SLOT_ID, &types[SLOT_ID]};
    struct row_column stored[] = {{1, SLOT_WORD}, {2, SLOT_PRICE}};
    struct fragment fragment = {kind,
                                {KEY_ROW_PREFIX_BYTES, true, true, {0}, {&handle, 1}, stored, ARRAY_LEN(stored)},
                                COLUMN_COUNT,
                                types,
                                .limit = limit};
    struct arena *arena = eval->arena;
    const struct expr *pattern = expr_literal(eval, value_of_string(SLICE_LITERAL("w%")));
    VEC_PUSH(arena, &fragment.conditions, call(eval, "LIKE", columns[SLOT_WORD], pattern));
    VEC_PUSH(arena, &fragment.conditions, call(eval, ">", columns[SLOT_ID], expr_literal(eval, value_of_int(9))));
    VEC_PUSH(arena, &fragment.definitions, call(eval, "+", columns[SLOT_PRICE], columns[SLOT_PRICE]));
    VEC_PUSH(arena, &fragment.keys, (struct fragment_key){SLOT_DOUBLED, true});
    VEC_PUSH(arena, &fragment.outputs, SLOT_DOUBLED);
    struct aggregate sum;
    struct error err;
    ck_assert_int_eq(aggregate_bind(eval, "SUM", columns, 1, &sum, &err), 0);
    if (kind == FRAGMENT_GROUPS)
        VEC_PUSH(arena, &fragment.aggregates, sum);
    return fragment_pack(&fragment, eval);
}

struct tally {
    size_t results;
    size_t handed_back;
    struct value first_output;
};

/* Row `odd_id` has a number where its word should be. */
static int run_page(struct slice fragment, int64_t odd_id, struct tally *tally, struct error *err)
{
    static const _Atomic bool never = false;
    struct buf records = {0}, key = {0}, value = {0};
    struct fragment_page *page;
    if (fragment_page_new(fragment, (struct page_limits){SIZE_MAX, SIZE_MAX, &never}, &records, &page, err) < 0)
        return -1;
    for (int64_t id = 0; id < ROW_COUNT && !fragment_page_is_full(page); id++) {
        key.len = value.len = 0;
        key_put_row_prefix(&key, 1);
        key_put_integer_handle(&key, value_of_int(id));
        struct value word = id == odd_id ? value_of_int(id) : value_of_string(SLICE_LITERAL("word"));
        row_encode(&value, (uint32_t[]){1, 2}, (struct value[]){word, value_of_decimal(id % 4, 2)}, 2);
        if (fragment_page_take(page, buf_slice(&key), buf_slice(&value), err) < 0)
            ck_abort_msg("%s", err->message);
    }
    fragment_page_finish(page);

    *tally = (struct tally){0};
    for (struct reader reader = reader_of(buf_slice(&records)); reader.rest.len > 0;) {
        read_sized(&reader);
        struct slice record = read_sized(&reader);
        if (!record_is_result(record))
            tally->handed_back++;
        else if (tally->results++ == 0)
            tally->first_output = unpack_value(&(struct reader){.rest = slice_after(record, 1)});
    }
    buf_fini(&records);
    buf_fini(&key);
    buf_fini(&value);
    return 0;
}

START_TEST(a_row_of_another_type_is_handed_back_after_the_results_before_it)
{
    static const struct {
        int64_t odd_id;
        size_t results, handed_back;
        enum fragment_kind kind;
        int64_t first_output;
        uint64_t limit;
    } cases[] = {
        {-1, 0, 30, FRAGMENT_ENTRIES},  {-1, 30, 0, FRAGMENT_ROWS, 4},  {20, 29, 1, FRAGMENT_ROWS, 4},
        {-1, 4, 0, FRAGMENT_GROUPS, 4}, {20, 8, 1, FRAGMENT_GROUPS, 4}, {-1, 3, 0, FRAGMENT_TOP, 6, 3},
        {11, 4, 1, FRAGMENT_TOP, 4, 3}, {2, 1, 1, FRAGMENT_ROWS, 4, 1},
    };
    struct arena arena = {0};
    struct eval eval;
    eval_init(&eval, &arena);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct tally tally;
        struct error err;
        ck_assert_int_eq(run_page(sample_fragment(&eval, cases[i].kind, cases[i].limit), cases[i].odd_id, &tally, &err),
                         0);
        ck_assert_uint_eq(tally.results, cases[i].results);
        ck_assert_uint_eq(tally.handed_back, cases[i].handed_back);
        ck_assert_int_eq(tally.first_output.i, cases[i].first_output);
    }
    arena_fini(&arena);
}

START_TEST(damaged_fragments_are_refused_or_run_safely)
{
    static const uint8_t flips[] = {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x03, 0x0f, 0xff};
    struct arena arena = {0};
    struct eval eval;
    eval_init(&eval, &arena);
    struct slice whole = sample_fragment(&eval, (enum fragment_kind)_i, 3);
    size_t refusals = 0;
    for (size_t at = 0; at < whole.len; at++) {
        for (size_t flip = 0; flip <= ARRAY_LEN(flips); flip++) {
            struct slice damaged = arena_copy(&arena, flip < ARRAY_LEN(flips) ? whole : slice_of(whole.data, at));
            if (flip < ARRAY_LEN(flips))
                ((uint8_t *)damaged.data)[at] ^= flips[flip];
            struct tally tally;
            struct error err;
            bool is_refused = run_page(damaged, -1, &tally, &err) < 0;
            refusals += is_refused;
            ck_assert(is_refused ? err.code == ERR_BAD_REQUEST : tally.results + tally.handed_back <= ROW_COUNT);
        }
    }
    ck_assert_uint_gt(refusals, whole.len);
    arena_fini(&arena);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_row_of_another_type_is_handed_back_after_the_results_before_it);
    tcase_add_loop_test(tests, damaged_fragments_are_refused_or_run_safely, FRAGMENT_ENTRIES, FRAGMENT_TOP + 1);
}
