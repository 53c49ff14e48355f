/* Tables that belong to one session: temporary ones, and those that CREATE TABLE ... SELECT has yet to fill.
 * Each call is one schema change, and yields. None ends the session's transaction. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/exec/result.h"
#include "sqlnode/parse/ast.h"

/* The result columns of the query of CREATE TABLE ... SELECT. */
struct selection {
    const struct result_column *columns;
    size_t count;
};

/* With a `selection`, the table is staged. `*id` is 0 if IF NOT EXISTS has found the name taken. */
MUST_CHECK int private_table_create(struct context *context, const struct ast_statement *ast, uint64_t owner,
                                    const struct selection *selection, uint64_t *id, struct error *err);
/* Gives a staged table its name. Fails with ERR_TABLE_EXISTS if that has been taken meanwhile. */
MUST_CHECK int private_table_publish(struct context *context, const struct ast_statement *ast, uint64_t id,
                                     struct error *err);
/* The owner's table with this id, or all of them if that is 0. Safe to repeat. */
MUST_CHECK int private_tables_drop(struct context *context, uint64_t owner, uint64_t id, struct error *err);
