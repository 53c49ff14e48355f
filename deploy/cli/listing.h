/* Rows of values, printed as a table for people or as a JSON array of objects. */
#pragma once

#include <stdio.h>

#include "common/base/arena.h"

struct listing_cell {
    const char *shown;
    const char *json;
};

/* Set the first three; the rest starts zeroed. Cells are added row by row. */
struct listing {
    struct arena *arena;
    const char *const *columns; /* JSON's names; a table shows them in capitals */
    size_t column_count;
    VEC(struct listing_cell) cells;
};

/* Any bytes: what is not UTF-8 is replaced, and control characters are escaped. */
void listing_add_text(struct listing *listing, const char *text);
void listing_add_number(struct listing *listing, uint64_t number);
/* A table shows it with a unit. */
void listing_add_bytes(struct listing *listing, uint64_t bytes);
void listing_add_numbers(struct listing *listing, const uint64_t *numbers, size_t count);

void listing_print(const struct listing *listing, bool as_json, FILE *out);
