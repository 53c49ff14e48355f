/* A statement's text with its literals taken out. Texts of one mask parse alike, but for the values of those. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"
#include "common/types/value.h"

#define MASKED_LITERALS_MAX 128

/* Longer ones are not masked. */
#define MASKED_NUMBER_BYTES_MAX 18
#define MASKED_STRING_BYTES_MAX 16383

struct masked_text {
    struct slice statement; /* from its first token to its last, without a semicolon */
    size_t literal_count;
    struct slice literals[MASKED_LITERALS_MAX]; /* plain strings, integers and decimals, as they are written */
};

/* Appends the mask, which includes the kind of each literal and the scale of a decimal. Returns false, and soon, for a
 * text that is long, has too many literals, or is not one statement. `masked` borrows from the text. */
bool mask_literals(struct slice text, uint64_t sql_mode, struct masked_text *masked, struct buf *mask);

/* For one of `literals`. A string is left in the client's character set. The value borrows from it or from `arena`. */
MUST_CHECK int masked_value(struct slice literal, uint64_t sql_mode, struct arena *arena, struct value *value,
                            struct error *err);
