/* SPLIT TABLE and SHOW TABLE ... REGIONS, as of `context->schema`. Both yield. */
#pragma once

#include "sqlnode/ddl/report.h"

MUST_CHECK int split_table(struct report *report, const struct ast_split *ast, struct error *err);
MUST_CHECK int show_regions(struct report *report, const struct table *table, const struct ast_show *ast,
                            struct error *err);

/* A boundary of one of the table's regions is often the key of a row, and may be another table's. Unless the account
 * may read that row, this cuts the key down to the start of its table. */
struct slice visible_boundary(const struct rights *rights, const struct table *table, struct slice key);
