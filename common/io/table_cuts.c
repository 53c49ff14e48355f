#include "common/io/table_cuts.h"

#define CLASS_BYTES 2
#define WINDOW_KEYS 1024
/* Within a run the common prefix shrinks too, but a byte at a time. */
#define LEAP_BYTES 2

bool table_cuts_before(struct table_cuts *cuts, struct slice key)
{
    size_t len = MIN(key.len, TABLE_CUT_PREFIX_BYTES);
    size_t shared = 0;
    for (size_t end = MIN(len, cuts->previous_len); shared < end && cuts->previous[shared] == key.data[shared];)
        shared++;
    if (len > shared)
        memcpy(cuts->previous + shared, key.data + shared, len - shared);
    cuts->previous_len = len;

    size_t *lens = cuts->window_lens;
    bool is_cut = shared < MIN(len, CLASS_BYTES) ||
                  (cuts->key_count >= TABLE_CUT_KEYS_MIN && shared + LEAP_BYTES <= MIN(lens[0], lens[1]));
    cuts->key_count = is_cut ? 1 : cuts->key_count + 1;
    if (cuts->key_count % WINDOW_KEYS == 0) {
        lens[1] = lens[0];
        lens[0] = shared;
    }
    lens[0] = MIN(lens[0], shared);
    return is_cut;
}
