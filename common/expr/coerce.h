/* The common type and collation of several expressions. */
#pragma once

#include "common/expr/builtin.h"

struct derived_collation {
    const struct collation *collation;
    enum coercibility coercibility;
};

/* The collation of the expression's text form. */
const struct collation *expr_text_collation(const struct eval *eval, const struct expr *expr);

/* Fails where MySQL finds an illegal mix; a comparison also refuses COERCE_NONE. */
MUST_CHECK int derive_collation(struct eval *eval, const char *operation, const struct expr *const *exprs, size_t count,
                                bool is_comparison, struct derived_collation *derived, struct error *err);

/* What all the operands are converted to, to be compared. Exact numbers meet as DECIMAL. */
MUST_CHECK int comparison_type(struct eval *eval, const char *operation, const struct expr *const *operands,
                               size_t count, struct type *type, struct error *err);

/* Gives the call the common type and collation of `results`, which are some of its arguments. */
MUST_CHECK int call_merge_results(struct eval *eval, struct expr *call, const struct expr *const *results, size_t count,
                                  struct error *err);

/* expr_convert() to a string type, after which even a NULL has the collation. */
const struct expr *expr_as_text(struct eval *eval, const struct expr *expr, struct type text);

/* How a type takes part in arithmetic: as CLASS_INTEGER, CLASS_DECIMAL or CLASS_REAL. */
enum type_class numeric_class(const struct type *type);
/* The expression as a number of its numeric_class(). */
const struct expr *expr_as_number(struct eval *eval, const struct expr *expr);
/* An exact constant held at the scale of `other`, if that is a DECIMAL, so that the two meet without rescaling for each
 * row. It shows as before. Any other expression comes back as it is. */
const struct expr *expr_scaled_like(struct eval *eval, const struct expr *expr, const struct expr *other);
/* type_precision(), but exact for an integer that is computed. */
unsigned expr_precision(const struct expr *expr);
/* A DECIMAL within the limits on precision and scale. */
struct type decimal_result(unsigned whole_digits, unsigned scale);
/* The digits of a second that the expression has, read as a DATETIME or a TIME. */
unsigned expr_second_scale(struct eval *eval, const struct expr *expr, bool wants_time);
