/* The shape of a statement, which is the same whatever its values, spacing, case and comments:
 *
 *   SELECT * FROM `T` WHERE a IN (1, -2) AND b = 'x'      select * from t where a in ( ... ) and b = ?
 *   INSERT INTO t VALUES (1, NULL), (?, ?)                insert into t values ( ... )
 */
#pragma once

#include "common/base/buf.h"
#include "sqlnode/parse/ast.h"

/* Statements whose shapes agree for this long count as one. */
#define DIGEST_BYTES_MAX (64 * KIB)

/* Replaces the contents of `shape`, in linear time. The statement was parsed under `sql_mode`. */
void digest_shape(const struct ast_statement *statement, uint64_t sql_mode, struct buf *shape);
