/* Parts of a definition as SQL, for messages and for SHOW CREATE. Each appends. */
#pragma once

#include "sqlnode/catalog/schema.h"

/* Between backticks. */
void quote_name(const char *name, struct buf *out);
void format_column_names(const struct table *table, const size_t *columns, size_t count, const char *separator,
                         struct buf *out);
/* CONSTRAINT ... FOREIGN KEY ... REFERENCES ..., with its actions. */
void format_foreign_key(const struct table *table, const struct foreign_key *key, struct buf *out);
const char *reference_action_name(enum reference_action action);
