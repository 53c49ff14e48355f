/* Subqueries in expressions. */
#pragma once

#include "common/expr/expr.h"

/* Its expressions must be evaluated with the slots of a run as their row. */
extern const struct expr_callback subquery_callback;
