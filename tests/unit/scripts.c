#include "tests/unit/scripts.h"

#include <glib.h>
#include <glob.h>

#include "tests/unit/suite.h"

int script_count(const struct script_driver *driver)
{
    glob_t paths;
    int count = glob(driver->pattern, 0, NULL, &paths) == 0 ? (int)paths.gl_pathc : 1;
    globfree(&paths);
    return count;
}

/* Appends the paragraph to `out`, with the results that it gave. */
static void run_paragraph(const struct script_driver *driver, const char *paragraph, struct buf *out)
{
    void *state = driver->begin_paragraph();
    struct buf results = {0};
    char **lines = g_strsplit(paragraph, "\n", 0);
    for (char **line = lines; *line != NULL && strcmp(*line, "----") != 0; line++) {
        buf_printf(out, "%s\n", *line);
        if (**line != '#')
            driver->run_command(state, *line, &results);
    }
    buf_printf(out, "----\n%s", buf_string(&results));
    g_strfreev(lines);
    buf_fini(&results);
    driver->end_paragraph(state);
}

void script_check(const struct script_driver *driver, int index)
{
    glob_t paths;
    ck_assert_int_eq(glob(driver->pattern, 0, NULL, &paths), 0);
    const char *path = paths.gl_pathv[index];
    char *text;
    ck_assert(g_file_get_contents(path, &text, NULL, NULL));
    bool rewrites = getenv("REWRITE") != NULL;
    struct buf script = {0};
    char **paragraphs = g_strsplit(g_strchomp(text), "\n\n", 0);
    for (char **paragraph = paragraphs; *paragraph != NULL; paragraph++) {
        size_t start = script.len;
        run_paragraph(driver, *paragraph, &script);
        const char *given = buf_string(&script) + start;
        if (!rewrites && !slice_equal(slice_of(given, script.len - start - 1), slice_of_string(*paragraph)))
            ck_abort_msg("%s expects:\n%.1800s\nbut got:\n%.1800s", path, *paragraph, strstr(given, "----"));
        buf_put_byte(&script, '\n');
    }
    if (rewrites)
        ck_assert(g_file_set_contents(path, (const char *)script.data, (gssize)script.len - 1, NULL));
    g_strfreev(paragraphs);
    g_free(text);
    buf_fini(&script);
    globfree(&paths);
}
