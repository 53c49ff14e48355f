#pragma once

#include "common/base/rng.h"
#include "common/types/value.h"
#include "tests/unit/suite.h"

#define SAMPLE_TYPE_COUNT (9 + COLLATION_COUNT)

/* One type of each class, and a VARCHAR of each collation. */
struct type sample_type(int index);
/* Seldom NULL. Values of one type often tie or nearly tie. */
struct value sample_value(struct rng *rng, const struct type *type, struct arena *arena);

void add_codec_cases(TCase *tests);
void add_expr_cases(TCase *tests);
