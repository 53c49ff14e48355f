/* The one statement that spreads a hotspot's load. It never holds a value from the table. */
#pragma once

#include "sqlnode/hotspot/diagnosis.h"

/* What decides, beside the table's definition, which statement would run and help. */
struct circumstances {
    size_t store_count;
    bool is_parent;        /* of a foreign key */
    bool had_explicit_ids; /* in its AUTO_INCREMENT or AUTO_RANDOM column */
    uint64_t next_id;      /* of the counter that makes its rows' keys */
    bool is_id_in_foreign_key;
};

/* Appends the statement, or nothing where SQL cannot help. */
void cure_write(const struct finding *finding, struct circumstances circumstances, struct buf *out);
