/* Comparing a call's first argument with each of several others, each pair in a type of its own. */
#pragma once

#include "common/expr/coerce.h"

/* If argument `tested` is a YEAR column, constants meet it as it would store them, so 24 is 2024. A computed YEAR is a
 * plain number. */
MUST_CHECK int adapt_to_year(struct eval *eval, struct expr *call, size_t tested, struct error *err);

/* For arguments 1, 1 + `step` and so on, below `end`. Takes over `call->prepared`. */
MUST_CHECK int prepare_pairwise(struct eval *eval, struct expr *call, size_t step, size_t end, struct error *err);
/* `first` is the value of the first argument; this evaluates the other. */
enum truth pairwise_equal(struct eval *eval, const struct expr *call, struct value first, size_t index,
                          const struct value *row);
