/* The kvnode below its network: the engine, descriptors, and the scripts of transaction steps. */
#include <glib.h>
#include <glob.h>

#include "tests/unit/kvnode/rig.h"

#define SCRIPTS "tests/unit/kvnode/scripts/*.script"

struct test_store test_store_open(void)
{
    struct test_store made = {.world = world_new(1)};
    struct sim_node *node = world_add_node(made.world, "kv", NULL, NULL);
    assert_succeeds(sim_node_start(node, &err));
    assert_succeeds(store_open(sim_node_io(node), "store", &(struct store_options){MIB, MIB}, &made.store, &err));
    return made;
}

void test_store_close(struct test_store *store)
{
    store_close(store->store);
    world_free(store->world);
}

void test_store_write(struct test_store *store, struct buf *batch)
{
    assert_succeeds(store_write(store->store, buf_slice(batch), &err));
    batch->len = 0;
}

/* Runs one paragraph on an empty region, and appends it to `out` with the results that it gave. */
static void run_case(const char *paragraph, struct buf *out)
{
    struct mvcc_driver *driver = mvcc_driver_new();
    struct buf results = {0};
    char **lines = g_strsplit(paragraph, "\n", 0);
    for (char **line = lines; *line != NULL && strcmp(*line, "----") != 0; line++) {
        buf_printf(out, "%s\n", *line);
        if (**line != '#')
            mvcc_driver_run(driver, *line, &results);
    }
    buf_printf(out, "----\n%s", buf_string(&results));
    g_strfreev(lines);
    buf_fini(&results);
    mvcc_driver_free(driver);
}

START_TEST(scripts_give_their_results)
{
    glob_t paths;
    ck_assert_int_eq(glob(SCRIPTS, 0, NULL, &paths), 0);
    const char *path = paths.gl_pathv[_i];
    char *text;
    ck_assert(g_file_get_contents(path, &text, NULL, NULL));
    bool rewrites = getenv("REWRITE") != NULL;
    struct buf script = {0};
    char **paragraphs = g_strsplit(g_strchomp(text), "\n\n", 0);
    for (char **paragraph = paragraphs; *paragraph != NULL; paragraph++) {
        size_t start = script.len;
        run_case(*paragraph, &script);
        const char *given = buf_string(&script) + start;
        if (!rewrites && !slice_equal(slice_of(given, script.len - start - 1), slice_of_string(*paragraph)))
            ck_abort_msg("%s expects:\n%s\nbut got:\n%s", path, *paragraph, strstr(given, "----"));
        buf_put_byte(&script, '\n');
    }
    if (rewrites)
        ck_assert(g_file_set_contents(path, (const char *)script.data, (gssize)script.len - 1, NULL));
    g_strfreev(paragraphs);
    g_free(text);
    buf_fini(&script);
    globfree(&paths);
}

void add_tests(TCase *tests)
{
    glob_t paths;
    /* With no scripts the loop still runs once, and fails. */
    int script_count = glob(SCRIPTS, 0, NULL, &paths) == 0 ? (int)paths.gl_pathc : 1;
    globfree(&paths);
    tcase_add_loop_test(tests, scripts_give_their_results, 0, script_count);
    add_engine_cases(tests);
    add_descriptor_cases(tests);
}
