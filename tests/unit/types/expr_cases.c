#include <glib.h>

#include "common/expr/builtin.h"
#include "common/expr/serial.h"
#include "tests/unit/types/cases.h"

#define ARGUMENTS_TRIED_MAX 4

struct bench {
    struct arena arena;
    struct eval eval;
    struct rng rng;
    struct error err;
    struct type types[SAMPLE_TYPE_COUNT];
    struct value row[SAMPLE_TYPE_COUNT];
};

static void bench_init(struct bench *bench, int seed)
{
    *bench = (struct bench){.rng = {(uint64_t)seed}};
    eval_init(&bench->eval, &bench->arena);
    bench->eval.max_allowed_packet = 4096;
    bench->eval.parameters = bench->row;
    for (int i = 0; i < SAMPLE_TYPE_COUNT; i++)
        bench->types[i] = sample_type(i);
}

static void bench_fini(struct bench *bench)
{
    eval_fini(&bench->eval);
    arena_fini(&bench->arena);
}

static void draw_row(struct bench *bench)
{
    for (int i = 0; i < SAMPLE_TYPE_COUNT; i++)
        bench->row[i] = sample_value(&bench->rng, &bench->types[i], &bench->arena);
}

/* The parameters are the row's own values. */
static const struct expr *draw_leaf(struct bench *bench)
{
    static const char *const words[] = {"DAY",      "YEAR_MONTH", "SECOND",          "$[0]", "$.a", "one",
                                        "%Y %j %r", "a+",         "2024-02-29 1:2:3"};
    uint32_t slot = (uint32_t)rng_below(&bench->rng, SAMPLE_TYPE_COUNT);
    switch (rng_below(&bench->rng, 5)) {
    case 0:
        return expr_literal(&bench->eval,
                            value_of_string(slice_of_string(words[rng_below(&bench->rng, ARRAY_LEN(words))])));
    case 1:
        return expr_constant(&bench->eval, bench->row[slot], bench->types[slot]);
    case 2:
        return expr_parameter(&bench->eval, slot, bench->types[slot]);
    default:
        return expr_column(&bench->eval, slot, bench->types[slot], NULL);
    }
}

static void expect_same_answer(struct bench *bench, const struct expr *original, const struct expr *derived)
{
    struct value expected, actual;
    if (expr_eval(&bench->eval, original, bench->row, &expected, &bench->err) < 0)
        return;
    bool suits_type =
        value_is_null(expected) ? original->type.is_nullable : expected.kind == value_zero(&original->type).kind;
    if (suits_type && expr_eval(&bench->eval, derived, bench->row, &actual, &bench->err) == 0 &&
        actual.kind == expected.kind && value_compare(actual, expected, COLLATION_BINARY) == 0)
        return;
    struct buf text = {0};
    expr_format(original, &text);
    ck_abort_msg("%s %s", buf_string(&text), suits_type ? "changed its value" : "gave a value of another type");
}

static void try_builtin(struct bench *bench, const struct builtin *builtin)
{
    draw_row(bench);
    size_t most = MIN(builtin->arguments_max, MAX(builtin->arguments_min, ARGUMENTS_TRIED_MAX));
    size_t count = builtin->arguments_min + rng_below(&bench->rng, most - builtin->arguments_min + 1);
    const struct expr **arguments = ARENA_ARRAY(&bench->arena, const struct expr *, most + 1);
    for (size_t i = 0; i < count; i++)
        arguments[i] = draw_leaf(bench);
    const struct expr *call, *unpacked;
    if (expr_call(&bench->eval, builtin->name, arguments, count, &call, &bench->err) < 0 || !expr_can_push(call))
        return;
    expect_same_answer(bench, call, expr_specialize(&bench->eval, call));
    struct buf bytes = {0};
    expr_pack(&bytes, &bench->eval, call);
    struct reader reader = reader_of(buf_slice(&bytes));
    if (expr_unpack(&reader, &bench->eval, bench->types, SAMPLE_TYPE_COUNT, &unpacked, &bench->err) < 0)
        ck_abort_msg("%s: %s", builtin->name, bench->err.message);
    expect_same_answer(bench, call, unpacked);
    reader = reader_of(slice_of(bytes.data, rng_below(&bench->rng, bytes.len)));
    if (expr_unpack(&reader, &bench->eval, bench->types, SAMPLE_TYPE_COUNT, &unpacked, &bench->err) == 0)
        ck_abort_msg("%s was unpacked though cut short", builtin->name);
    buf_fini(&bytes);
}

START_TEST(every_builtin_keeps_to_its_type_and_survives_pushdown)
{
    for (size_t family = 0; builtin_families[family] != NULL; family++) {
        struct bench bench;
        bench_init(&bench, (int)family);
        for (const struct builtin *builtin = builtin_families[family]; builtin->name != NULL; builtin++) {
            for (int round = 0; round < 100; round++) {
                try_builtin(&bench, builtin);
                arena_reset(&bench.arena);
            }
        }
        bench_fini(&bench);
    }
}
END_TEST

START_TEST(the_reference_lists_every_function)
{
    char *page;
    ck_assert(g_file_get_contents("docs/sql/functions.md", &page, NULL, NULL));
    for (size_t family = 0; builtin_families[family] != NULL; family++) {
        for (const struct builtin *builtin = builtin_families[family]; builtin->name != NULL; builtin++) {
            char *quoted = g_strdup_printf("`%s`", builtin->name);
            bool is_function = g_ascii_isalpha(builtin->name[0]) && strchr(builtin->name, ' ') == NULL;
            ck_assert_msg(!is_function || strstr(page, quoted) != NULL, "%s is not in the reference", quoted);
            g_free(quoted);
        }
    }
    g_free(page);
}
END_TEST

START_TEST(merged_partial_states_give_the_whole_answer)
{
    static const char *const names[] = {"COUNT",   "SUM",     "AVG",          "MIN",           "MAX",    "FIRST ROW",
                                        "BIT_AND", "BIT_XOR", "GROUP_CONCAT", "JSON_ARRAYAGG", "VAR_POP"};
    struct bench bench;
    bench_init(&bench, _i);
    struct eval *eval = &bench.eval;
    eval->group_concat_max_len = 100;
    struct type type = type_decimal(40, 3);
    const struct expr *arguments[] = {expr_column(eval, 0, type, NULL),
                                      expr_literal(eval, value_of_string(SLICE_LITERAL("; ")))};
    struct aggregate aggregate;
    ck_assert_int_eq(aggregate_bind(eval, names[_i], arguments, strcmp(names[_i], "GROUP_CONCAT") == 0 ? 2 : 1,
                                    &aggregate, &bench.err),
                     0);
    struct aggregate_state whole = {0}, merged = {0};
    for (int parts = 0; parts < 8; parts++) {
        struct aggregate_state part = {0};
        for (int rows = parts % 4; rows > 0; rows--) {
            struct value row = sample_value(&bench.rng, &type, &bench.arena), values[2];
            for (size_t i = 0; i < aggregate.argument_count; i++)
                ck_assert_int_eq(expr_eval(eval, aggregate.arguments[i], &row, &values[i], &bench.err), 0);
            ck_assert_int_eq(aggregate_step(eval, &aggregate, &whole, values, &bench.arena, &bench.err), 0);
            ck_assert_int_eq(aggregate_step(eval, &aggregate, &part, values, &bench.arena, &bench.err), 0);
        }
        ck_assert_int_eq(aggregate_merge(eval, &aggregate, &merged, aggregate_partial(eval, &aggregate, &part),
                                         &bench.arena, &bench.err),
                         0);
    }
    struct value expected, actual;
    ck_assert_int_eq(aggregate_finish(eval, &aggregate, &whole, &expected, &bench.err), 0);
    ck_assert_int_eq(aggregate_finish(eval, &aggregate, &merged, &actual, &bench.err), 0);
    if (expected.kind == VALUE_DOUBLE)
        ck_assert_double_eq_tol(actual.d / expected.d, 1, 1e-12);
    else
        ck_assert(value_identical(actual, expected));
    bench_fini(&bench);
}
END_TEST

START_TEST(nesting_past_the_limit_is_refused)
{
    struct bench bench;
    bench_init(&bench, 0);
    const struct expr *sum = expr_column(&bench.eval, 0, type_of(TYPE_INT), NULL);
    const struct expr *one = expr_literal(&bench.eval, value_of_int(1));
    while (expr_call(&bench.eval, "+", (const struct expr *[]){sum, one}, 2, &sum, &bench.err) == 0)
        continue;
    ck_assert_int_eq(bench.err.code, ERR_STACK_OVERRUN);
    struct value result;
    ck_assert_int_eq(expr_eval(&bench.eval, sum, &one->value, &result, &bench.err), 0);
    ck_assert_int_eq(result.i, EXPR_DEPTH_MAX);
    bench_fini(&bench);
}
END_TEST

START_TEST(intermediate_results_are_bounded_in_all)
{
    struct bench bench;
    bench_init(&bench, 0);
    bench.eval.max_allowed_packet = 8 * MIB;
    const struct expr *text = expr_literal(&bench.eval, value_of_int(4 * MIB));
    ck_assert_int_eq(expr_call(&bench.eval, "SPACE", &text, 1, &text, &bench.err), 0);
    for (int level = 0; level < 200; level++)
        ck_assert_int_eq(expr_call(&bench.eval, "CONCAT", &text, 1, &text, &bench.err), 0);
    struct value result;
    ck_assert_int_eq(expr_eval(&bench.eval, text, NULL, &result, &bench.err), -1);
    ck_assert_int_eq(bench.err.code, ERR_OUT_OF_MEMORY);
    ck_assert_uint_lt(bench.arena.reserved_bytes, 160 * MIB);
    bench_fini(&bench);
}
END_TEST

void add_expr_cases(TCase *tests)
{
    tcase_add_test(tests, every_builtin_keeps_to_its_type_and_survives_pushdown);
    tcase_add_test(tests, the_reference_lists_every_function);
    tcase_add_loop_test(tests, merged_partial_states_give_the_whole_answer, 0, 11);
    tcase_add_test(tests, nesting_past_the_limit_is_refused);
    tcase_add_test(tests, intermediate_results_are_bounded_in_all);
}
