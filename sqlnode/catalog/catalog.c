#include "sqlnode/catalog/catalog.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/base/hashmap.h"
#include "common/base/mem.h"
#include "sqlnode/catalog/store.h"

#define CACHED_VERSIONS 32

struct catalog {
    pthread_mutex_t mutex;
    struct schema *virtual_tables; /* version 0 */
    const struct schema *latest;
    const struct schema *recent[CACHED_VERSIONS]; /* by version, modulo their number */
    _Atomic uint64_t latest_version;
};

struct catalog *catalog_new(void)
{
    struct catalog *catalog = MEM_NEW(struct catalog);
    pthread_mutex_init(&catalog->mutex, NULL);
    catalog->virtual_tables = draft_new(NULL, 0);
    catalog->latest = schema_retain(catalog->virtual_tables);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < CACHED_VERSIONS; i++)
        schema_release(catalog->recent[i]);
    schema_release(catalog->latest);
    schema_release(catalog->virtual_tables);
    pthread_mutex_destroy(&catalog->mutex);
    free(catalog);
}

void catalog_add_virtual_table(struct catalog *catalog, const struct table *table)
{
    ASSERT(catalog_latest_version(catalog) == 0 && table->kind == TABLE_VIRTUAL);
    draft_add_virtual_table(catalog->virtual_tables, table);
}

uint64_t catalog_latest_version(const struct catalog *catalog)
{
    return atomic_load_explicit(&catalog->latest_version, memory_order_acquire);
}

const struct schema *catalog_latest(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->mutex);
    const struct schema *schema = schema_retain(catalog->latest);
    pthread_mutex_unlock(&catalog->mutex);
    return schema;
}

void catalog_remember(struct catalog *catalog, const struct schema *schema)
{
    uint64_t version = schema_version(schema);
    const struct schema *superseded = NULL;
    pthread_mutex_lock(&catalog->mutex);
    const struct schema *evicted = catalog->recent[version % CACHED_VERSIONS];
    catalog->recent[version % CACHED_VERSIONS] = schema_retain(schema);
    if (version > schema_version(catalog->latest)) {
        superseded = catalog->latest;
        catalog->latest = schema_retain(schema);
        atomic_store_explicit(&catalog->latest_version, version, memory_order_release);
    }
    pthread_mutex_unlock(&catalog->mutex);
    schema_release(evicted);
    schema_release(superseded);
}

static const struct schema *find_cached(struct catalog *catalog, uint64_t version)
{
    pthread_mutex_lock(&catalog->mutex);
    const struct schema *schema = catalog->recent[version % CACHED_VERSIONS];
    if (version == schema_version(catalog->latest))
        schema = catalog->latest;
    schema = schema != NULL && schema_version(schema) == version ? schema_retain(schema) : NULL;
    pthread_mutex_unlock(&catalog->mutex);
    return schema;
}

struct load {
    struct txn *txn;
    struct arena *arena;
    struct schema *draft;
    enum record_kind kind;
    bool is_undoing;
    struct hashmap seen;
    VEC(struct {
        enum record_kind kind;
        struct slice record;
    })
    additions;
};

static int add_record(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct load *load = owner;
    return draft_add(load->draft, load->kind, value, err);
}

static int read_records(struct load *load, enum record_kind kind, struct error *err)
{
    load->kind = kind;
    return store_scan(load->txn, store_range(kind, 0, UINT64_MAX, load->arena), false, add_record, load, err);
}

/* Changes come nearest to the wanted version first, so only the first for each record counts. */
static int take_change(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct load *load = owner;
    struct record_id id;
    if (store_parse_change_key(key, &id, err) < 0)
        return -1;
    if (hashmap_put(&load->seen, store_key(id.kind, id.id, load->arena), load) != NULL)
        return 0;
    const Catalog__Change *change = store_decode(&catalog__change__descriptor, value, load->arena, err);
    if (change == NULL)
        return -1;
    draft_remove(load->draft, id);
    struct slice record = slice_of_bytes(load->is_undoing ? change->before : change->after);
    if (record.len > 0)
        VEC_PUSH(load->arena, &load->additions, {id.kind, record});
    return 0;
}

/* Takes the draft, which holds version `from`, forwards or back to its own version. */
static int apply_changes(struct load *load, uint64_t from, struct error *err)
{
    uint64_t to = schema_version(load->draft);
    if (from == to)
        return 0;
    load->is_undoing = to < from;
    struct key_range changes = store_range(SECTION_CHANGES, MIN(from, to) + 1, MAX(from, to) + 1, load->arena);
    if (store_scan(load->txn, changes, !load->is_undoing, take_change, load, err) < 0)
        return -1;
    /* Only now that all the old ones are gone, since one table may take the name of another. */
    for (size_t i = 0; i < load->additions.len; i++) {
        if (draft_add(load->draft, load->additions.items[i].kind, load->additions.items[i].record, err) < 0)
            return -1;
    }
    return 0;
}

static int build(struct catalog *catalog, struct load *load, uint64_t version, struct error *err)
{
    const struct schema *base = catalog_latest(catalog);
    uint64_t base_version = schema_version(base);
    load->draft = draft_new(base, version);
    schema_release(base);
    /* To go back from the base, the snapshot must have the changes that led to it. */
    if (base_version > version && txn_refresh_snapshot(load->txn, err) < 0)
        return -1;

    const Catalog__Head *head = store_read_head(load->txn, load->arena, err);
    if (head == NULL)
        return -1;
    if (version > head->schema_version)
        return error_set(err, ERR_CORRUPT, "The catalog ends before schema version %" PRIu64, version);
    if (version < head->trimmed_version)
        return error_set(err, ERR_SCHEMA_CHANGED, "Schema version %" PRIu64 " is too old; try again", version);
    if (base_version > 0 && base_version >= head->trimmed_version)
        return apply_changes(load, base_version, err);

    schema_release(load->draft);
    load->draft = draft_new(catalog->virtual_tables, version);
    if (read_records(load, RECORD_ACCOUNT, err) < 0 || read_records(load, RECORD_DATABASE, err) < 0 ||
        read_records(load, RECORD_TABLE, err) < 0)
        return -1;
    return apply_changes(load, head->schema_version, err);
}

int catalog_load(struct catalog *catalog, struct kv_client *kv, uint64_t version, const struct schema **schema,
                 struct error *err)
{
    *schema = find_cached(catalog, version);
    if (*schema != NULL)
        return 0;

    struct arena arena = {0};
    struct load load = {.arena = &arena};
    if (txn_begin(kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &load.txn, err) < 0)
        return -1;
    /* Another fiber has often loaded it meanwhile. */
    *schema = find_cached(catalog, version);
    if (*schema == NULL && build(catalog, &load, version, err) == 0) {
        catalog_remember(catalog, load.draft);
        *schema = schema_retain(load.draft);
    }
    schema_release(load.draft);
    txn_rollback(load.txn);
    hashmap_fini(&load.seen);
    arena_fini(&arena);
    return *schema != NULL ? 0 : -1;
}

int catalog_stored_version(struct kv_client *kv, uint64_t *version, struct error *err)
{
    struct arena arena = {0};
    struct slice value;
    const Catalog__Head *head =
        kv_get_latest(kv, 0, STORE_HEAD_KEY, &arena, &value, err) == 0 ? store_decode_head(value, &arena, err) : NULL;
    *version = head != NULL ? head->schema_version : 0;
    arena_fini(&arena);
    return head != NULL ? 0 : -1;
}
