/* Which seeds a random test runs: SEED=n runs that one, SEEDS=k the first k, and both together k from n on. */
#pragma once

#include "common/base/compiler.h"

/* Calls `run` for each seed, by default 1 to `default_count`. Each is printed first, so a failure follows its seed. */
void for_each_seed(uint64_t default_count, void (*run)(uint64_t seed));
