/* One change of the catalog, which makes the next schema version. It holds the lock on the catalog's head, so the
 * edits of all sqlnodes take turns. */
#pragma once

#include "sqlnode/catalog/account.h"
#include "sqlnode/catalog/catalog.h"
#include "sqlnode/catalog/store.h"

struct edit {
    struct txn *txn;     /* for records that must commit together with the change */
    struct arena *arena; /* the caller's */
    Catalog__Head *head;
    const struct schema *base; /* the newest committed version */
    /* The next one, with the changes so far. What it has held stays valid until edit_fini(). */
    struct schema *draft;

    struct catalog *catalog;
    VEC(struct record_id) changed;
    VEC(const struct schema *) older_drafts;
};

/* Yields until it has the lock. Call edit_fini() whatever the outcome. `interrupted` is as in struct txn_options. */
MUST_CHECK int edit_begin(struct edit *edit, struct catalog *catalog, struct kv_client *kv,
                          const _Atomic bool *interrupted, struct arena *arena, struct error *err);
/* Yields, and fails as txn_commit() does. The version is then cached, but pd does not know of it yet. */
MUST_CHECK int edit_commit(struct edit *edit, struct error *err);
/* Rolls back unless committed. */
void edit_fini(struct edit *edit);

/* For a database, a table or a partition. */
uint64_t edit_new_id(struct edit *edit);

/* These copy the object, in place of any with its id. No other may have its name. */
MUST_CHECK int edit_put_database(struct edit *edit, const struct database *database, struct error *err);
MUST_CHECK int edit_put_table(struct edit *edit, const struct table *table, struct error *err);
MUST_CHECK int edit_put_account(struct edit *edit, const struct account *account, struct error *err);
void edit_remove(struct edit *edit, enum record_kind kind, uint64_t id);
