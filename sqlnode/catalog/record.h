/* Databases and tables to and from the messages of proto/catalog.proto. */
#pragma once

#include "common/base/buf.h"
#include "sqlnode/catalog/schema.h"

void database_encode(const struct database *database, struct buf *out);
void table_encode(const struct table *table, struct buf *out);

/* The result lives in `arena`, and borrows nothing. NULL comes with ERR_CORRUPT. */
MUST_CHECK struct database *database_decode(struct slice record, struct arena *arena, struct error *err);
MUST_CHECK struct table *table_decode(struct slice record, struct arena *arena, struct error *err);

/* Sets the fields that follow from the columns and indexes: `public_column_count`, `has_row_id` and `handle`. */
void table_link(struct table *table, struct arena *arena);
