/* The parser. In a script, a command is a statement, or one of these:
 *   %mode MODES   %client COLLATION   %connection COLLATION     options for the rest of the paragraph
 *   %expr TEXT   %names QUERY   %split STATEMENTS               print an expression, column names, or each statement
 * "<0a>" stands for that byte. */
#include <glib.h>

#include "common/base/mem.h"
#include "common/expr/sql_mode.h"
#include "sqlnode/parse/parse.h"
#include "tests/unit/parse/print.h"
#include "tests/unit/scripts.h"
#include "tests/unit/suite.h"

static void *begin_paragraph(void)
{
    struct parse_options *options = MEM_NEW(struct parse_options);
    options->allows_parameters = true;
    return options;
}

static struct slice with_bytes(const char *text, struct arena *arena)
{
    uint8_t *bytes = arena_alloc(arena, strlen(text) + 1);
    size_t len = 0;
    while (*text != '\0') {
        bool is_byte = text[0] == '<' && g_ascii_isxdigit(text[1]) && g_ascii_isxdigit(text[2]) && text[3] == '>';
        bytes[len++] = (uint8_t)(is_byte ? strtol(text + 1, NULL, 16) : *text);
        text += is_byte ? 4 : 1;
    }
    return slice_of(bytes, len);
}

static const char *after(const char *command, const char *word)
{
    return g_str_has_prefix(command, word) ? command + strlen(word) : NULL;
}

static int print_parsed(const struct parse_options *options, const char *command, struct arena *arena, struct buf *out,
                        struct error *err)
{
    struct ast_statement *statement;
    const char *text;
    if ((text = after(command, "%expr ")) != NULL) {
        struct ast_expr *expr;
        if (parse_expression(with_bytes(text, arena), options, arena, &expr, err) < 0)
            return -1;
        print_expr(out, expr);
    } else if ((text = after(command, "%names ")) != NULL) {
        struct ast_query *query;
        if (parse_query(with_bytes(text, arena), options, arena, &query, err) < 0)
            return -1;
        EACH (item, query->select->items)
            buf_printf(out, "[%s]", item->name);
    } else if ((text = after(command, "%split ")) != NULL) {
        for (struct slice rest = with_bytes(text, arena); rest.len > 0;) {
            if (parse_statement(rest, options, arena, &statement, &rest, err) < 0)
                return -1;
            buf_printf(out, "[%.*s]", SLICE_PRINTF(statement->text));
        }
    } else {
        if (parse_statement(with_bytes(command, arena), options, arena, &statement, NULL, err) < 0)
            return -1;
        print_statement(out, statement);
    }
    return 0;
}

static void run_command(void *state, const char *command, struct buf *results)
{
    struct parse_options *options = state;
    struct error err;
    const char *text;
    if ((text = after(command, "%mode ")) != NULL) {
        ck_assert_int_eq(sql_mode_parse(slice_of_string(text), &options->sql_mode, &err), 0);
    } else if ((text = after(command, "%client ")) != NULL) {
        options->client = collation_by_name(text);
    } else if ((text = after(command, "%connection ")) != NULL) {
        options->connection = collation_by_name(text);
    } else {
        struct arena arena = {0};
        if (print_parsed(options, command, &arena, results, &err) < 0) {
            const char *near = strstr(err.message, "near '");
            buf_printf(results, "error %d: %s", err.code, near != NULL ? near : err.message);
        }
        buf_put_byte(results, '\n');
        arena_fini(&arena);
    }
}

static const struct script_driver driver = {"tests/unit/parse/scripts/*.script", begin_paragraph, run_command, free};

START_TEST(scripts_give_their_results)
{
    script_check(&driver, _i);
}
END_TEST

/* Each is `head`, `opening` many times, `middle`, and `closing` as many times. */
static const struct repetition {
    const char *head, *opening, *middle, *closing;
    bool is_flat;
} repetitions[] = {
    {"SELECT ", "a = 1 OR ", "1", "", true},
    {"SELECT ", "a AND ", "1", "", true},
    {"SELECT 1 IN (", "1, ", "1)", "", true},
    {"", "SELECT 1 UNION ALL ", "SELECT 1", "", true},
    {"SELECT ", "'piece' ", "", "", true},
    {"INSERT INTO t VALUES ", "(1, 'a'), ", "()", "", true},
    {"SELECT ", "1 + ", "1", ""},
    {"SELECT ", "NOT ", "1", ""},
    {"SELECT ", "(", "1", ")"},
    {"SELECT ", "ABS(", "1", ")"},
    {"SELECT ", "(SELECT ", "1", ")"},
    {"SELECT * FROM ", "t, ", "t", ""},
    {"SELECT * FROM ", "t JOIN ", "t", ""},
    {"SELECT * FROM ", "(SELECT * FROM ", "t", ") d"},
    {"", "SELECT 1 UNION SELECT 1 EXCEPT ", "SELECT 1", ""},
    {"", "WITH c AS (", "SELECT 1", ") SELECT 1"},
};

static enum error_code parse_repeated(const struct repetition *repetition, size_t count)
{
    struct buf text = {0};
    buf_put_string(&text, repetition->head);
    for (size_t i = 0; i <= 2 * count; i++)
        buf_put_string(&text, i < count ? repetition->opening : i == count ? repetition->middle : repetition->closing);
    struct arena arena = {0};
    struct ast_statement *statement;
    struct error err = {ERR_NONE};
    if (parse_statement(buf_slice(&text), &(struct parse_options){0}, &arena, &statement, NULL, &err) == 0)
        ck_assert_uint_lt(arena.reserved_bytes, 100 * text.len + 64 * KIB);
    arena_fini(&arena);
    buf_fini(&text);
    return err.code;
}

START_TEST(long_lists_pass_and_deep_trees_are_refused)
{
    const struct repetition *repetition = &repetitions[_i];
    ck_assert_int_eq(parse_repeated(repetition, 100), ERR_NONE);
    ck_assert_int_eq(parse_repeated(repetition, 10000), repetition->is_flat ? ERR_NONE : ERR_STACK_OVERRUN);
}
END_TEST

/* Under the sanitizers, this shows that no lexeme is read past the end of its text. */
START_TEST(every_prefix_of_a_statement_parses_or_fails_cleanly)
{
    struct slice whole =
        SLICE_LITERAL("SELECT /*+ MAX_EXECUTION_TIME(5) */ x'0a', 'a\\'''b', N'c', `d``e`.f, @'g', 1.5e3, "
                      "_latin1 0b1 /*!80000 , h */ /*T![auto_rand] , i */ /*!99999 /* j */ */ -- k\n; DO 1");
    size_t parsed_count = 0;
    for (size_t len = 0; len <= whole.len; len++) {
        struct arena arena = {0};
        uint8_t *exact = memcpy(mem_alloc(len + (len == 0)), whole.data, len);
        struct ast_statement *statement;
        struct slice rest;
        struct error err;
        if (parse_statement(slice_of(exact, len), &(struct parse_options){0}, &arena, &statement, &rest, &err) == 0)
            parsed_count++;
        else
            ck_assert_int_eq(err.code, len == 0 ? ERR_EMPTY_QUERY : ERR_PARSE);
        free(exact);
        arena_fini(&arena);
    }
    ck_assert_uint_gt(parsed_count, 20);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, scripts_give_their_results, 0, script_count(&driver));
    tcase_add_loop_test(tests, long_lists_pass_and_deep_trees_are_refused, 0, ARRAY_LEN(repetitions));
    tcase_add_test(tests, every_prefix_of_a_statement_parses_or_fails_cleanly);
}
