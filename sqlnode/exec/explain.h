/* EXPLAIN and EXPLAIN ANALYZE, in TiDB's form. */
#pragma once

#include "sqlnode/exec/operator.h"
#include "sqlnode/exec/result.h"

enum explain_format {
    EXPLAIN_ROWS,
    EXPLAIN_BRIEF, /* without the numbers in ids */
    EXPLAIN_TREE,  /* one value with a line for each operator */
};

struct explanation {
    enum explain_format format;
    bool is_analyzed;
    const struct result_column *columns;
    size_t column_count;
};

MUST_CHECK int explanation_init(struct explanation *explanation, const struct ast_explain *ast, struct arena *arena,
                                struct error *err);
/* Sends the run's plan; if it is analyzed, with what the run's operators have counted. */
MUST_CHECK int explain(struct run *run, const struct explanation *explanation, struct result_sink *sink,
                       struct error *err);
