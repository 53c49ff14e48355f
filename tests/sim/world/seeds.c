#include "tests/sim/world/seeds.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/assert.h"

static uint64_t number_from_environment(const char *name, uint64_t min, uint64_t otherwise)
{
    const char *text = g_getenv(name);
    guint64 number = otherwise;
    if (text != NULL && !g_ascii_string_to_unsigned(text, 10, min, UINT64_MAX, &number, NULL))
        PANIC("%s=%s is not a number of at least %" PRIu64, name, text, min);
    return number;
}

void for_each_seed(uint64_t default_count, void (*run)(uint64_t seed))
{
    uint64_t first = number_from_environment("SEED", 0, 1);
    uint64_t count = number_from_environment("SEEDS", 1, g_getenv("SEED") != NULL ? 1 : default_count);
    for (uint64_t i = 0; i < count; i++) {
        fprintf(stderr, "SEED=%" PRIu64 "\n", first + i);
        run(first + i);
    }
}
