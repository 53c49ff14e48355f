#include <stdlib.h>

#include "tests/sim/raft/cases.h"

void add_tests(TCase *tests)
{
    /* A run of chosen seeds has no time limit, and no use for the scripted cases. */
    if (getenv("SEED") != NULL || getenv("SEEDS") != NULL) {
        tcase_set_timeout(tests, 0);
    } else {
        add_log_cases(tests);
        add_guard_cases(tests);
        add_host_cases(tests);
    }
    add_random_cases(tests);
}
