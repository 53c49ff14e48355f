/* libFuzzer's entry, for the target named by FUZZ_TARGET. */
#include <stdlib.h>

#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;
    static void *rig;
    if (target == NULL) {
        target = fuzz_target_named(getenv("FUZZ_TARGET"));
        rig = target->rig_new != NULL ? target->rig_new() : NULL;
    }
    struct arena arena = {0};
    target->run(rig, slice_of(data, size), &arena);
    arena_fini(&arena);
    return 0;
}
