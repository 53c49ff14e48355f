/* Expressions as bytes, for pushdown. The receiver binds the tree again, so it trusts no type that it is sent.
 * Send the settings first: they carry the format version. Unpacking allocates in `eval->arena`, borrows from the
 * reader's bytes, and fails with ERR_BAD_REQUEST or ERR_UNKNOWN_FORMAT. */
#pragma once

#include "common/expr/aggregate.h"

/* The settings, the statement's time and `is_strict`. */
void eval_pack(struct buf *out, const struct eval *eval);
/* `eval` comes from eval_init(). The caller frees `*zone`, which `eval` borrows. */
MUST_CHECK int eval_unpack(struct reader *reader, struct eval *eval, struct time_zone **zone, struct error *err);

/* Whether another node can evaluate it. */
static inline bool expr_can_push(const struct expr *expr)
{
    return (expr->uses & ~(USES_ROW | USES_STATEMENT)) == 0;
}

/* Parameters are sent as the constants that they now are. */
void expr_pack(struct buf *out, const struct eval *eval, const struct expr *expr);
/* The rows that it will be given have `column_count` values, of these types. */
MUST_CHECK int expr_unpack(struct reader *reader, struct eval *eval, const struct type *column_types,
                           size_t column_count, const struct expr **result, struct error *err);

void aggregate_pack(struct buf *out, const struct eval *eval, const struct aggregate *aggregate);
MUST_CHECK int aggregate_unpack(struct reader *reader, struct eval *eval, const struct type *column_types,
                                size_t column_count, struct aggregate *aggregate, struct error *err);
