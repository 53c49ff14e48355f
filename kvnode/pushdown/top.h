/* The first rows so far of a FRAGMENT_TOP. It gathers twice the limit, and then drops the later half. */
#pragma once

#include "common/expr/fragment.h"

struct top_row {
    struct slice order; /* under memcmp */
    struct slice key;
    struct slice result;
    size_t arrival;
};

/* Set `fragment`, and leave the rest zeroed. */
struct top {
    const struct fragment *fragment;
    struct buf order; /* of the row being offered */
    struct arena arena;
    VEC(struct top_row) rows;
    size_t arrival_count;
    struct slice cutoff; /* if it has data, no row from here on is within the limit */
};

void top_fini(struct top *top);
/* Whether the row may be among the first. If so, add its record. */
bool top_wants(struct top *top, const struct value *row);
void top_add(struct top *top, struct slice key, struct slice result);
/* Appends the records of the first rows, in order, and forgets them. */
void top_flush(struct top *top, struct buf *records);
