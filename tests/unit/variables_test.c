/* The table of system variables. With REWRITE set in the environment, a run writes its reference page. */
#include <glib.h>

#include "sqlnode/context/variables.h"
#include "tests/unit/suite.h"

#define PAGE "docs/sql/variables.md"
#define FIRST_GENERATED_LINE "## Variables that act\n"

START_TEST(every_variable_is_found_by_its_name_in_any_case)
{
    for (size_t id = 0; id < VARIABLE_COUNT; id++) {
        struct error err;
        char *upper = g_ascii_strup(variable_specs[id].name, -1);
        ck_assert_msg(variable_find(upper, &err) == &variable_specs[id], "%s is out of order", upper);
        g_free(upper);
    }
}
END_TEST

/* The rows whose flags, of those in `mask`, are any or none. */
static void put_rows(struct buf *page, unsigned mask, bool has_any)
{
    static const char *const scopes[] = {"", "session", "global", "both"};
    buf_put_string(page, "\n| Variable | Scope | Default | Meaning |\n|---|---|---|---|\n");
    for (const struct variable_spec *spec = variable_specs; spec < variable_specs + VARIABLE_COUNT; spec++) {
        if (((spec->flags & mask) != 0) != has_any)
            continue;
        const char *shown = spec->slot == VAR_VERSION ? MYSQL_VERSION_TEXT "-Shoal-..." : spec->default_text;
        buf_printf(page, "| `%s` | %s | ", spec->name,
                   scopes[spec->flags & (VARIABLE_IN_SESSION | VARIABLE_IN_GLOBAL)]);
        for (; *shown != '\0'; shown++)
            buf_printf(page, *shown == ',' ? "%c " : "%c", *shown);
        buf_printf(page, " | %s |\n", spec->effect);
    }
}

START_TEST(the_reference_page_is_current)
{
    char *text;
    ck_assert(g_file_get_contents(PAGE, &text, NULL, NULL));
    const char *generated = strstr(text, FIRST_GENERATED_LINE);
    ck_assert_ptr_nonnull(generated);
    struct buf page = {0};
    buf_put(&page, slice_of(text, (size_t)(generated - text)));
    buf_put_string(&page, FIRST_GENERATED_LINE);
    put_rows(&page, VARIABLE_READ_ONLY | VARIABLE_FIXED | VARIABLE_NO_EFFECT, false);
    buf_put_string(&page, "\n## Variables with one value\n\nSetting any other value is error 1235.\n");
    put_rows(&page, VARIABLE_FIXED, true);
    buf_put_string(&page, "\n## Read-only variables\n");
    put_rows(&page, VARIABLE_READ_ONLY, true);
    buf_put_string(&page, "\n## Variables with no effect\n\nThese are stored and shown, since clients set them.\n\n");
    for (const struct variable_spec *spec = variable_specs; spec < variable_specs + VARIABLE_COUNT; spec++)
        if (spec->flags & VARIABLE_NO_EFFECT)
            buf_printf(&page, "- `%s`\n", spec->name);
    if (getenv("REWRITE") != NULL)
        ck_assert(g_file_set_contents(PAGE, buf_string(&page), -1, NULL));
    else
        ck_assert_msg(strcmp(text, buf_string(&page)) == 0, PAGE " is stale: run this test with REWRITE=1");
    buf_fini(&page);
    g_free(text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_variable_is_found_by_its_name_in_any_case);
    tcase_add_test(tests, the_reference_page_is_current);
}
