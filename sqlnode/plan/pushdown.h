/* What the kvnodes do for a table's reader and the nodes straight above it. The plan keeps its shape: those nodes pass
 * over the work that a result has had done, and do it themselves for any other row. See common/expr/fragment.h. */
#pragma once

#include "common/expr/fragment.h"
#include "sqlnode/plan/tree.h"

struct pushdown {
    struct fragment fragment;
    const struct plan *top; /* the highest node that it works for */
    struct slots outputs;   /* where each of the fragment's goes */
    struct exprs pushed_conditions;
    struct exprs kept_conditions; /* the others of the reader, which results have still to pass */
    struct limit limit;           /* for the fragment, once the parameters are known */
    /* NULL unless the current row is a result; then a string, which for a group holds its partial states. */
    uint32_t result_slot;
    bool suits_long_scans_only;
};

/* Sets `pushdown` of `top` and of all nodes below it, if they are such a chain and it pays.
 * The slots that are read above `top` are live (see liveness.c). */
void plan_pushdown(struct planner *planner, struct plan *top);
