/* A long OR in which every arm holds one column to a constant, as (a, b) IN (...) becomes, is searched, not scanned. */
#pragma once

#include "common/expr/builtin.h"

/* Sets `call->prepared` of an OR to its index, or to NULL. */
void disjunction_prepare(struct eval *eval, struct expr *call);
/* The arms that are not surely false for the row, in their order. Returns their number. */
size_t disjunction_find(struct eval *eval, const struct expr *call, const struct value *row,
                        const struct expr *const **arms);
