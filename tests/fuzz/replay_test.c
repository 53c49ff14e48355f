/* Runs each file inputs/TARGET/NAME through its target: the seeds, and whatever has ever crashed one. */
#include <glib.h>
#include <glob.h>

#include "tests/fuzz/targets.h"
#include "tests/unit/suite.h"

#define INPUTS "tests/fuzz/inputs/*/*"

START_TEST(kept_inputs_crash_nothing)
{
    glob_t paths;
    ck_assert_int_eq(glob(INPUTS, 0, NULL, &paths), 0);
    g_autofree char *folder = g_path_get_dirname(paths.gl_pathv[_i]);
    g_autofree char *name = g_path_get_basename(folder);
    g_autofree char *contents = NULL;
    size_t len;
    ck_assert(g_file_get_contents(paths.gl_pathv[_i], &contents, &len, NULL));
    globfree(&paths);
    /* With no byte to spare, so that reading past the end shows. */
    g_autofree char *input = g_memdup2(contents, len);

    const struct fuzz_target *target = fuzz_target_named(name);
    void *rig = target->rig_new != NULL ? target->rig_new() : NULL;
    struct arena arena = {0};
    target->run(rig, slice_of(input, len), &arena);
    arena_fini(&arena);
    if (rig != NULL)
        target->rig_free(rig);
}

void add_tests(TCase *tests)
{
    glob_t paths;
    if (glob(INPUTS, 0, NULL, &paths) != 0)
        PANIC("run this in the source root");
    tcase_add_loop_test(tests, kept_inputs_crash_nothing, 0, (int)paths.gl_pathc);
    globfree(&paths);
}
