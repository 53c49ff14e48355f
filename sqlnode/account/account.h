/* The statements about accounts, and the privileges that other statements need. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/exec/result.h"
#include "sqlnode/parse/ast.h"

/* Creates root@% with this password, which may be empty, unless the cluster has an account already. The catalog must be
 * loaded. Yields. */
MUST_CHECK int account_bootstrap(const struct services *services, struct slice root_password, bool *was_created,
                                 struct error *err);

/* All but SHOW GRANTS. Yields. It changes every account that it names or none, and on success every sqlnode obeys. */
MUST_CHECK int account_change(struct context *context, const struct ast_statement *ast, struct error *err);
MUST_CHECK int account_show_grants(struct context *context, const struct ast_account *ast, struct result_sink *sink,
                                   struct error *err);

/* Whether guard_statement() has anything to check. Queries and writes are checked as they are planned. */
bool guard_concerns(const struct ast_statement *ast);
MUST_CHECK int guard_statement(const struct context *context, const struct ast_statement *ast, struct error *err);
/* For EXPLAIN, which shows what the views among its tables are made of. */
MUST_CHECK int guard_explained_views(const struct context *context, struct table_list tables, struct error *err);
