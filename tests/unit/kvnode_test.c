/* The kvnode below its network: the engine, descriptors, and the scripts of transaction steps. */
#include "tests/unit/kvnode/rig.h"
#include "tests/unit/scripts.h"

struct test_store test_store_open(void)
{
    struct test_store made = {.world = world_new(1)};
    struct sim_node *node = world_add_node(made.world, "kv", NULL, NULL);
    assert_succeeds(sim_node_start(node, &err));
    assert_succeeds(store_open(sim_node_io(node), "store",
                               &(struct store_options){.buffer_bytes = MIB, .lookup_cache_bytes = 64 * KIB},
                               &made.store, &err));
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

/* Each paragraph starts on an empty region. */
static void *begin_paragraph(void)
{
    return mvcc_driver_new();
}

static void run_command(void *state, const char *command, struct buf *results)
{
    mvcc_driver_run(state, command, results);
}

static void end_paragraph(void *state)
{
    mvcc_driver_free(state);
}

static const struct script_driver driver = {"tests/unit/kvnode/scripts/*.script", begin_paragraph, run_command,
                                            end_paragraph};

START_TEST(scripts_give_their_results)
{
    script_check(&driver, _i);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, scripts_give_their_results, 0, script_count(&driver));
    add_engine_cases(tests);
    add_void_cases(tests);
    add_boundary_cases(tests);
    add_descriptor_cases(tests);
    add_memory_cases(tests);
}
