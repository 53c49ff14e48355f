/* Comparing a call's first argument with each of several others, each pair in a type of its own. */
#pragma once

#include "common/expr/coerce.h"

/* For arguments 1, 1 + `step` and so on, below `end`. Takes over `call->prepared`. */
MUST_CHECK int prepare_pairwise(struct eval *eval, struct expr *call, size_t step, size_t end, struct error *err);
/* `first` is the value of the first argument; this evaluates the other. */
enum truth pairwise_equal(struct eval *eval, const struct expr *call, struct value first, size_t index,
                          const struct value *row);
