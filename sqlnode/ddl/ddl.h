/* Statements that change the schema or the layout of regions, and those that show them. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/exec/result.h"
#include "sqlnode/parse/ast.h"

/* One for each sqlnode, on its first loop. Creates the catalog of a new cluster, with the database `test`, and resumes
 * the jobs of sqlnodes that have died. */
struct ddl_worker;

struct ddl_worker *ddl_worker_new(const struct services *services);
/* Yields until the catalog exists and is loaded. */
MUST_CHECK int ddl_bootstrap(const struct services *services, struct error *err);
/* After io_drain(). */
void ddl_worker_free(struct ddl_worker *worker);

/* CREATE, ALTER, DROP, RENAME, TRUNCATE, SPLIT and ADMIN. The caller has committed any open transaction. Yields.
 * On success every sqlnode sees the change; on failure the schema is as it was. */
MUST_CHECK int ddl_run(struct context *context, const struct ast_statement *ast, struct result_sink *sink,
                       struct error *err);

/* SHOW CREATE, SHOW TABLE ... REGIONS and NEXT_ROW_ID, as of `context->schema`. Yields. */
MUST_CHECK int ddl_show(struct context *context, const struct ast_statement *ast, struct result_sink *sink,
                        struct error *err);
