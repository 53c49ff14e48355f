/* The values of a row that follow from its others, and the rules that they must keep. Nothing here yields. */
#pragma once

#include "sqlnode/table/bound.h"

/* Computes generated columns, and those that will replace a column. With `hidden_only`, only those that are not
 * public. New values live in `arena`; `row_number` is for messages. */
MUST_CHECK int row_derive(struct context *context, const struct bound_table *bound, struct value *row, bool hidden_only,
                          uint64_t row_number, struct arena *arena, struct error *err);

/* Fails if the row breaks a CHECK, or has NULL in a column that is about to become NOT NULL. */
MUST_CHECK int row_check(struct context *context, const struct bound_table *bound, const struct value *row,
                         bool hidden_only, struct arena *arena, struct error *err);

/* eval_assign() to a column, in `arena`. */
MUST_CHECK int column_convert(struct context *context, const struct column *column, struct value *value,
                              const struct type *from, uint64_t row_number, struct arena *arena, struct error *err);
/* Evaluates an expression over the row, and converts the result likewise. */
MUST_CHECK int column_compute(struct context *context, const struct column *column, const struct expr *expr,
                              const struct value *row, uint64_t row_number, struct arena *arena, struct value *value,
                              struct error *err);
/* For NULL in a NOT NULL column: ERR_BAD_NULL if `is_error`, else that warning and the implicit default. */
MUST_CHECK int column_replace_null(struct context *context, const struct column *column, bool is_error,
                                   struct value *value, struct error *err);
