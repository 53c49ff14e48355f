/* The weights of the collations that do not compare bytes. Private to collation.c and like.c. */
#pragma once

#include "common/types/collation.h"

/* The codes from `first` up to the next run's. A code is a code point, or in a one-byte character set the byte. */
struct weight_run {
    uint32_t first : 21;
    uint32_t count : 5; /* of weights for each code; 0 for a character that is ignored */
    uint32_t step : 1;  /* added to the last weight from one code to the next */
    uint16_t weight;    /* the first code's only weight, or where its several start in the pool */
};

struct weight_table {
    const uint16_t *ascii; /* a short cut: an ASCII code's only weight, or 0 */
    const uint16_t *pool;
    const struct weight_run *runs;
    size_t run_count;
};

extern const struct weight_table ascii_general_weights, latin1_swedish_weights, general_weights, unicode_400_weights,
    unicode_520_weights, unicode_900_weights;

#define CHARACTER_WEIGHTS_MAX 32

/* Removes the first character from `*text`, which is not empty, and returns its number of weights. */
size_t weights_next(const struct collation *collation, struct slice *text, uint16_t weights[CHARACTER_WEIGHTS_MAX]);
