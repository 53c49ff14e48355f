/* A sqlnode's cache of schemas, shared by all its loops. Any thread may call these.
 * Each schema that they give is a reference for the caller to release. */
#pragma once

#include "sqlnode/catalog/schema.h"
#include "sqlnode/txn/client.h"

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* Adds a TABLE_VIRTUAL, and its database, to every schema. Call it before the first load. The table is borrowed. */
void catalog_add_virtual_table(struct catalog *catalog, const struct table *table);

/* The newest version that has been loaded. It takes no lock, so a session that keeps a schema can check it cheaply. */
uint64_t catalog_latest_version(const struct catalog *catalog);
/* That schema. Does not yield. Before the first load it has version 0 and only the virtual tables. */
const struct schema *catalog_latest(struct catalog *catalog);

/* The schema of exactly this version, which a timestamp has carried. Yields unless it is cached, and then reads only
 * the tables that differ. Fails as reads do, and with ERR_SCHEMA_CHANGED if the version is too old to rebuild. */
MUST_CHECK int catalog_load(struct catalog *catalog, struct kv_client *kv, uint64_t version,
                            const struct schema **schema, struct error *err);

/* The newest version that has been committed, which pd may not have heard of. Yields, but needs no timestamp. */
MUST_CHECK int catalog_stored_version(struct kv_client *kv, uint64_t *version, struct error *err);

/* Caches a version that this node has just committed. */
void catalog_remember(struct catalog *catalog, const struct schema *schema);
