/* From the type of a column as it is written to the type that it stands for. */
#pragma once

#include "sqlnode/parse/ast.h"

/* Applies CHARACTER SET and COLLATE, either of which may be NULL, to `*collation`. */
MUST_CHECK int choose_collation(const char *charset_name, const char *collation_name,
                                const struct collation **collation, struct error *err);
/* Converts a string type's members and, for TEXT, its size. */
void change_type_collation(struct type *type, const struct collation *collation, struct arena *arena);
/* A nullable type, checked as CREATE TABLE does. `name` is the column's, for messages. */
MUST_CHECK int column_type(const struct ast_type *ast, const char *name, const struct collation *inherited,
                           struct arena *arena, struct type *type, struct error *err);
