/* NEXTVAL, LASTVAL and SETVAL. `table` is a TABLE_SEQUENCE, and each gives a BIGINT or NULL. */
#pragma once

#include "sqlnode/context/context.h"

/* NULL comes with ERR_NO_SUCH_TABLE, ERR_NO_DB or ERR_WRONG_OBJECT. */
MUST_CHECK const struct table *sequence_require(const struct schema *schema, const char *database, const char *name,
                                                struct error *err);

/* May yield. Fails with ERR_SEQUENCE_RUN_OUT. */
MUST_CHECK int sequence_next(struct context *context, const struct table *table, struct value *value,
                             struct error *err);
struct value sequence_last(struct context *context, const struct table *table);
/* May yield. */
MUST_CHECK int sequence_set(struct context *context, const struct table *table, int64_t used, struct value *value,
                            struct error *err);

/* The units of its counter from one value to the next. */
uint64_t sequence_stride(const struct sequence *sequence);
/* The first value past those units of the counter. Returns false if the sequence runs out before it. */
bool sequence_value_after(const struct sequence *sequence, uint64_t units, int64_t *value);

/* As the next value, it means that the sequence has run out. */
static inline int64_t sequence_past_end(const struct sequence *sequence)
{
    return sequence->increment > 0 ? sequence->max + 1 : sequence->min - 1;
}
