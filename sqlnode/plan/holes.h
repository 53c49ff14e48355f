/* The literals of a simple statement that parameters can stand for, with the same results, warnings and errors.
 * Elsewhere binding looks at a literal's value: it checks a date, adapts it to a YEAR or an ENUM, or sizes a result. */
#pragma once

#include "sqlnode/catalog/schema.h"
#include "sqlnode/parse/ast.h"

/* `table` is the one that the statement names, and `charset` that of its strings. Returns false unless the statement
 * is so simple that its plan holds nothing of a session's but the database, the rights and the settings. */
bool find_holes(const struct ast_statement *ast, const struct table *table, const struct charset *charset,
                struct arena *arena, struct ast_exprs *holes);
