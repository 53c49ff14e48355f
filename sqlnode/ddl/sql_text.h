/* SQL text that the catalog keeps: making it from a syntax tree, and asking what it reads. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/parse/ast.h"

/* Copies source text, with some of its pieces replaced. Zero it, and set `rest` to the text. */
struct splice {
    struct slice rest;
    struct buf out;
};

/* Copies up to `piece` and drops it; the caller then appends what replaces it. Returns false, and does nothing, unless
 * the piece lies in what is left. */
bool splice_cut(struct splice *splice, struct slice piece);
/* The text then quotes names as the default sql_mode does. */
const char *splice_finish(struct splice *splice, const struct context *context, struct arena *arena);

/* Stored text is parsed under the default sql_mode. This fails if it could mean something else under the session's. */
MUST_CHECK int require_portable_text(const struct context *context, struct slice text, struct error *err);

/* The expression's text, with its columns quoted and unqualified. Fails with `code` if it holds a subquery, a variable
 * or a parameter. */
MUST_CHECK int expression_text(const struct context *context, const struct ast_expr *ast, enum error_code code,
                               struct arena *arena, const char **text, struct error *err);

/* The names of the columns that stored text reads, with repeats. `text` may be NULL. */
struct ast_names columns_read_by(const char *text, struct arena *arena);
bool text_reads_column(const char *text, const char *column, struct arena *arena);
