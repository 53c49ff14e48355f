/* Whether a table's AUTO_INCREMENT column can become a BIGINT, for the statements that Shoal suggests. */
#pragma once

#include "sqlnode/catalog/schema.h"

/* At either end of the key. ALTER TABLE then refuses to change its type. */
bool is_column_in_foreign_key(const struct schema *schema, const struct table *table, size_t column,
                              struct arena *arena);
/* A copy of the table with that integer column as a BIGINT, or NULL if a key would be too long. */
const struct table *table_with_wide_ids(const struct table *table, struct arena *arena);
