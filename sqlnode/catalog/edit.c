#include "sqlnode/catalog/edit.h"

#include "sqlnode/catalog/record.h"

#define HEAD_LOCK_WAIT_MS 120000
/* A sqlnode that falls further behind than this reads the whole catalog again. */
#define KEPT_VERSIONS 1024
#define TRIM_STEP_VERSIONS 64

int edit_begin(struct edit *edit, struct catalog *catalog, struct kv_client *kv, const _Atomic bool *interrupted,
               struct arena *arena, struct error *err)
{
    *edit = (struct edit){.arena = arena, .catalog = catalog};
    struct txn_options options = {
        .mode = TXN_PESSIMISTIC, .lock_wait_ms = HEAD_LOCK_WAIT_MS, .interrupted = interrupted};
    struct txn *txn;
    if (txn_begin(kv, &options, &txn, err) < 0)
        return -1;
    edit->txn = txn;
    struct txn_locked head;
    if (txn_lock(txn, &STORE_HEAD_KEY, 1, TXN_WAIT, arena, &head, err) < 0 ||
        (edit->head = store_decode_head(head.value, arena, err)) == NULL ||
        catalog_load(catalog, kv, edit->head->schema_version, &edit->base, err) < 0)
        return -1;
    edit->draft = draft_new(edit->base, ++edit->head->schema_version);
    return 0;
}

void edit_fini(struct edit *edit)
{
    if (edit->txn != NULL)
        txn_rollback(edit->txn);
    for (size_t i = 0; i < edit->older_drafts.len; i++)
        schema_release(edit->older_drafts.items[i]);
    schema_release(edit->base);
    schema_release(edit->draft);
    *edit = (struct edit){0};
}

uint64_t edit_new_id(struct edit *edit)
{
    return ++edit->head->last_id;
}

void edit_remove(struct edit *edit, enum record_kind kind, uint64_t id)
{
    VEC_PUSH(edit->arena, &edit->changed, {kind, id});
    draft_remove(edit->draft, (struct record_id){kind, id});
}

static int put(struct edit *edit, enum record_kind kind, uint64_t id, struct buf *record, struct error *err)
{
    edit_remove(edit, kind, id);
    int result = draft_add(edit->draft, kind, buf_slice(record), err);
    VEC_PUSH(edit->arena, &edit->older_drafts, draft_new(edit->draft, 0));
    buf_fini(record);
    return result;
}

int edit_put_database(struct edit *edit, const struct database *database, struct error *err)
{
    struct buf record = {0};
    database_encode(database, &record);
    return put(edit, RECORD_DATABASE, database->id, &record, err);
}

int edit_put_account(struct edit *edit, const struct account *account, struct error *err)
{
    struct buf record = {0};
    account_encode(account, &record);
    return put(edit, RECORD_ACCOUNT, account->id, &record, err);
}

int edit_put_table(struct edit *edit, const struct table *table, struct error *err)
{
    struct table stamped = *table;
    stamped.schema_version = edit->head->schema_version;
    struct buf record = {0};
    table_encode(&stamped, &record);
    return put(edit, RECORD_TABLE, table->id, &record, err);
}

static int write_record(struct edit *edit, struct record_id id, struct error *err)
{
    struct buf before = {0}, after = {0};
    schema_encode_record(edit->base, id, &before);
    schema_encode_record(edit->draft, id, &after);
    Catalog__Change change = CATALOG__CHANGE__INIT;
    change.before = bytes_of(buf_slice(&before));
    change.after = bytes_of(buf_slice(&after));

    struct slice key = store_key(id.kind, id.id, edit->arena);
    int result = after.len > 0 ? txn_put(edit->txn, key, buf_slice(&after), err) : txn_delete(edit->txn, key, err);
    if (result == 0)
        result = store_put(edit->txn, store_change_key(edit->head->schema_version, id, edit->arena), &change, err);
    buf_fini(&before);
    buf_fini(&after);
    return result;
}

static int trim_changes(struct edit *edit, struct error *err)
{
    Catalog__Head *head = edit->head;
    if (head->schema_version < head->trimmed_version + KEPT_VERSIONS + TRIM_STEP_VERSIONS)
        return 0;
    uint64_t first = head->trimmed_version + 1;
    head->trimmed_version += TRIM_STEP_VERSIONS;
    return store_delete_range(edit->txn, store_range(SECTION_CHANGES, first, head->trimmed_version + 1, edit->arena),
                              err);
}

int edit_commit(struct edit *edit, struct error *err)
{
    for (size_t i = 0; i < edit->changed.len; i++) {
        if (write_record(edit, edit->changed.items[i], err) < 0)
            return -1;
    }
    if (trim_changes(edit, err) < 0 || store_put(edit->txn, STORE_HEAD_KEY, edit->head, err) < 0)
        return -1;
    struct txn *txn = edit->txn;
    edit->txn = NULL;
    if (txn_commit(txn, err) < 0)
        return -1;
    catalog_remember(edit->catalog, edit->draft);
    return 0;
}
