/* Queries and writes, from syntax tree to result. The session begins, ends and retries transactions around these. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/exec/result.h"
#include "sqlnode/parse/ast.h"

/* A planned SELECT, INSERT, REPLACE, UPDATE, DELETE, DO or EXPLAIN. Running it does not change it, so it serves again
 * for as long as the schema, the parameters' types and the context's `planning_generation` stay the same. */
struct statement;

enum statement_access {
    ACCESS_NONE,       /* touches no stored table */
    ACCESS_SINGLE_KEY, /* reads exactly one key, so in autocommit it may run with no transaction */
    ACCESS_READ,
    ACCESS_LOCKING_READ,
    ACCESS_WRITE,
};

/* Plans against `context->schema`. `ast` is left as it is, and must outlive the statement, which lives in `arena`.
 * `parameter_types` has one type for each placeholder. May yield. */
MUST_CHECK int statement_prepare(struct context *context, const struct ast_statement *ast,
                                 const struct type *parameter_types, struct arena *arena, struct statement **statement,
                                 struct error *err);

enum statement_access statement_access(const struct statement *statement);
/* A write or a locking read does only for the tables that it does not lock. */
bool statement_reads_snapshot(const struct statement *statement);
/* Whether it uses a view or a sequence, whose changes no fence reveals. */
bool statement_needs_fresh_schema(const struct statement *statement);
/* Whether it is an INSERT of values, or finds its row by a unique key. No other values would give a better plan. */
bool statement_goes_by_key(const struct statement *statement);
/* Returns their number, which is 0 for a statement that gives no rows. */
size_t statement_columns(const struct statement *statement, const struct result_column **columns);

/* Yields. Runs in `context->txn`, and fills `context->outcome`. After a failure the caller undoes the writes.
 * ERR_WRITE_CONFLICT means that a row changed before it could be locked: no row has been sent, so run it again. */
MUST_CHECK int statement_run(struct context *context, const struct statement *statement, const struct value *parameters,
                             struct result_sink *sink, struct error *err);

/* Runs a query of one column and at most one row. The value is NULL for none, and lives in the context's arena. */
MUST_CHECK int statement_fetch_value(struct context *context, const struct statement *statement, struct value *value,
                                     struct type *type, struct error *err);
/* The value of an expression of a schema change, which may read no table. It lives in the statement's arena. */
MUST_CHECK int statement_evaluate(struct context *context, const struct ast_expr *ast, struct value *value,
                                  struct type *type, struct error *err);

/* Binds an expression over the columns of `table`, so that its column references index a row of that table. It may
 * hold no subquery, aggregate or window function. `clause` is for messages. The result lives in `arena`. */
MUST_CHECK int statement_bind_row_expr(struct context *context, const struct table *table, const struct ast_expr *ast,
                                       const char *clause, struct arena *arena, const struct expr **expr,
                                       struct error *err);
/* The same for stored text: an `expr_binder`. */
MUST_CHECK int statement_bind_stored(struct context *context, const struct table *table, const char *text,
                                     struct arena *arena, const struct expr **expr, struct error *err);

/* Checks a query against `context->schema`, and gives its result columns, in `arena`. */
MUST_CHECK int statement_describe_query(struct context *context, const struct ast_query *query, struct arena *arena,
                                        const struct result_column **columns, size_t *count, struct error *err);
