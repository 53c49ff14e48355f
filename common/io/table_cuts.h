/* Where a compaction should start a new table, given its keys in order.
 *
 * A table is merged with all that lies between its first and last key in the next level. So one that holds the ends of
 * two runs of keys, such as an index and the newest rows, has everything between them written again at every level.
 * With a table for each run, rising keys move down without being written, and idle data is left alone. */
#pragma once

#include "common/base/slice.h"

#define TABLE_CUT_KEYS_MIN 32768
#define TABLE_CUT_PREFIX_BYTES ((size_t)48)

/* Starts zeroed. */
struct table_cuts {
    uint8_t previous[TABLE_CUT_PREFIX_BYTES];
    size_t previous_len;
    size_t key_count;      /* since the last cut */
    size_t window_lens[2]; /* the prefixes that the keys of this window and of the last have in common */
};

/* True where one of the first two bytes changes, or where a key leaves the prefix that the recent ones had in common.
 * Cuts of the second kind are at least TABLE_CUT_KEYS_MIN apart. */
bool table_cuts_before(struct table_cuts *cuts, struct slice key);
