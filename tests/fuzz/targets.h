/* What the fuzzer feeds, and the replay test feeds again. A target fails by crashing. */
#pragma once

#include "common/base/arena.h"
#include "common/base/assert.h"
#include "common/base/buf.h"

struct fuzz_target {
    const char *name;
    /* `arena` is freed afterwards. */
    void (*run)(void *rig, struct slice input, struct arena *arena);
    /* Optional: what several inputs share. */
    void *(*rig_new)(void);
    void (*rig_free)(void *rig);
};

extern const struct fuzz_target fuzz_keys, fuzz_log, fuzz_mysql, fuzz_rows, fuzz_rpc, fuzz_sql;

/* Panics if there is none of that name. */
static inline const struct fuzz_target *fuzz_target_named(const char *name)
{
    const struct fuzz_target *targets[] = {&fuzz_keys, &fuzz_log, &fuzz_mysql, &fuzz_rows, &fuzz_rpc, &fuzz_sql};
    for (size_t i = 0; i < ARRAY_LEN(targets); i++) {
        if (name != NULL && strcmp(targets[i]->name, name) == 0)
            return targets[i];
    }
    PANIC("there is no fuzz target named %s", name != NULL ? name : "");
}
