/* SPLIT TABLE and SHOW TABLE ... REGIONS, as of `context->schema`. Both yield. */
#pragma once

#include "sqlnode/ddl/report.h"

MUST_CHECK int split_table(struct report *report, const struct ast_split *ast, struct error *err);
MUST_CHECK int show_regions(struct report *report, const struct table *table, const struct ast_show *ast,
                            struct error *err);
