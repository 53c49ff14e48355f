/* What index joins and locks need of the operator of a PLAN_TABLE. */
#pragma once

#include "sqlnode/exec/operator.h"

/* Adds the ranges for the current values of the slots. The next opening reads all that were added, and no others. */
MUST_CHECK int reader_add_ranges(struct op *op, struct error *err);
/* Makes it read the ranges that were added from first to last, whatever its plan says. */
void reader_go_forwards(struct op *op);
/* Whether, since it was last opened, it locks each row as it reads it. */
bool reader_takes_locks(const struct op *op);
/* Forgets the ranges that were added since it was last opened. */
void reader_drop_ranges(struct op *op);
/* Whether those take so much memory that no more should be added. */
bool reader_has_enough_ranges(const struct op *op);
