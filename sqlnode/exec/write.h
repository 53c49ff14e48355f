/* Statements that change rows. Each yields, and fills the context's outcome. */
#pragma once

#include "sqlnode/exec/operator.h"

/* `rows` is the operator of the statement's query, or NULL if it has none. */
MUST_CHECK int run_insert(struct run *run, struct op *rows, struct error *err);
/* UPDATE and DELETE. */
MUST_CHECK int run_change(struct run *run, struct op *rows, struct error *err);

/* Makes the assignments to `row`, which the writer has just started. Each sees the ones before it, in the slots of
 * `source`, which are left holding the new values. */
MUST_CHECK int assign_columns(struct run *run, struct table_writer *writer, const struct source *source,
                              const struct assignments *assignments, struct value *row, struct arena *arena,
                              struct error *err);
