/* Making a schema. A draft may change until a second reference to it is taken. */
#pragma once

#include "common/base/buf.h"
#include "sqlnode/catalog/schema.h"

/* The numbers are part of the catalog's keys. */
enum record_kind {
    RECORD_ACCOUNT = 'a',
    RECORD_DATABASE = 'd',
    RECORD_TABLE = 't',
};

struct record_id {
    enum record_kind kind;
    uint64_t id;
};

/* Shares all that `base` holds, or is empty if that is NULL. */
struct schema *draft_new(const struct schema *base, uint64_t version);

/* Adds an encoded account, database or table. Remove any with the same id or name first. Fails with ERR_CORRUPT. */
MUST_CHECK int draft_add(struct schema *draft, enum record_kind kind, struct slice record, struct error *err);
/* Does nothing if there is no such record. */
void draft_remove(struct schema *draft, struct record_id id);
/* Borrows the table. */
void draft_add_virtual_table(struct schema *draft, const struct table *table);

/* Appends the record, or nothing if the schema has none with this id. */
void schema_encode_record(const struct schema *schema, struct record_id id, struct buf *out);
