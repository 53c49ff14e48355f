/* information_schema, and the SHOW statements that are views of it. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/exec/result.h"
#include "sqlnode/parse/ast.h"

/* Before the catalog's first load. */
void inspect_add_tables(struct catalog *catalog);

bool inspect_can_show(enum ast_show_kind kind);
/* As of `context->schema`. May yield. */
MUST_CHECK int inspect_show(struct context *context, const struct ast_show *show, struct result_sink *sink,
                            struct error *err);
