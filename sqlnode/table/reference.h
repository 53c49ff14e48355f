/* A foreign key, looked up in both its tables. */
#pragma once

#include "sqlnode/catalog/schema.h"

struct reference {
    const struct foreign_key *key;
    const struct table *child;
    const struct table *parent;
    const struct index *parent_index; /* unique on just the referenced columns; NULL if the parent or it is missing */
};

struct reference reference_resolve(const struct table *child, const struct foreign_key *key,
                                   const struct table *parent);
/* Whether the key refers to this table. */
bool foreign_key_refers_to(const struct foreign_key *key, const struct table *parent);

/* Returns false if the row refers to nothing, because a column is NULL. Otherwise `*key`, in `arena`, is the key that
 * its parent row has in `parent_index`, or has NULL `data` if there is no such index. */
bool reference_parent_key(const struct reference *reference, const struct value *child_row, struct arena *arena,
                          struct slice *key);

/* Fails with `code`, which is ERR_NO_REFERENCED_ROW or ERR_ROW_IS_REFERENCED, in MySQL's words. */
MUST_CHECK int reference_refuse(const struct reference *reference, enum error_code code, struct error *err);
