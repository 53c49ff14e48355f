/* A table together with its stored expressions, ready to evaluate. It never changes, so plans may keep it. */
#pragma once

#include "sqlnode/context/context.h"

/* Parses stored SQL text. Column references in the result index a row of `table`. */
typedef int expr_binder(struct context *context, const struct table *table, const char *text, struct arena *arena,
                        const struct expr **expr, struct error *err);

struct bound_table {
    const struct table *table;
    expr_binder *bind;                 /* for the tables that foreign keys lead to */
    const struct expr **column_values; /* by position: what generates the column, or its default; mostly NULL */
    const struct expr **checks;
    const struct expr *partition_expression;
    const struct expr *next_partition_expression;
    struct table_list children; /* the tables with a foreign key to this one */
};

/* `table` is a stored table of `context->schema`. The result lives in `arena`. */
MUST_CHECK int table_bind(struct context *context, const struct table *table, expr_binder *bind, struct arena *arena,
                          const struct bound_table **result, struct error *err);
