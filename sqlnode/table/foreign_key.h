/* The part of the writer that enforces foreign keys. All of it does nothing while foreign_key_checks is off. */
#pragma once

#include "sqlnode/table/writer_state.h"

/* Adds the keys of the parent rows that references_follow() will lock. */
void references_add_parent_keys(struct table_writer *writer, const struct row_change *change, struct key_list *keys);
/* For a change that has just been written: locks the new row's parents, and refuses or changes the old row's children.
 * Fails with ERR_WRITE_CONFLICT if the statement must run again to see all of those. */
MUST_CHECK int references_follow(struct table_writer *writer, const struct row_change *change, struct error *err);

/* Accepts NULL. */
void references_free(struct references *references);
