#include "sqlnode/catalog/store.h"

#define ID_BYTES sizeof(uint64_t)
#define KEY_BYTES (2 + ID_BYTES)
#define CHANGE_KEY_BYTES (KEY_BYTES + 1 + ID_BYTES)

static uint8_t *key_new(int section, uint64_t id, size_t len, struct arena *arena)
{
    uint8_t *key = arena_alloc(arena, len);
    key[0] = 'm';
    key[1] = (uint8_t)section;
    store_be(key + 2, id, ID_BYTES);
    return key;
}

struct slice store_key(int section, uint64_t id, struct arena *arena)
{
    return slice_of(key_new(section, id, KEY_BYTES, arena), KEY_BYTES);
}

struct slice store_change_key(uint64_t version, struct record_id id, struct arena *arena)
{
    uint8_t *key = key_new(SECTION_CHANGES, version, CHANGE_KEY_BYTES, arena);
    key[KEY_BYTES] = id.kind;
    store_be(key + KEY_BYTES + 1, id.id, ID_BYTES);
    return slice_of(key, CHANGE_KEY_BYTES);
}

int store_parse_change_key(struct slice key, struct record_id *id, struct error *err)
{
    if (key.len != CHANGE_KEY_BYTES || (key.data[KEY_BYTES] != RECORD_ACCOUNT &&
                                        key.data[KEY_BYTES] != RECORD_DATABASE && key.data[KEY_BYTES] != RECORD_TABLE))
        return error_set(err, ERR_CORRUPT, "The catalog has a malformed key among its changes");
    *id = (struct record_id){key.data[KEY_BYTES], load_be(key.data + KEY_BYTES + 1, ID_BYTES)};
    return 0;
}

struct key_range store_range(int section, uint64_t low, uint64_t high, struct arena *arena)
{
    return (struct key_range){store_key(section, low, arena), store_key(section, high, arena)};
}

void *store_decode(const ProtobufCMessageDescriptor *type, struct slice value, struct arena *arena, struct error *err)
{
    void *message = message_decode(type, value, arena);
    if (message == NULL)
        error_format(err, ERR_CORRUPT, "The catalog has a malformed %s record", type->short_name);
    return message;
}

Catalog__Head *store_decode_head(struct slice value, struct arena *arena, struct error *err)
{
    if (value.data == NULL) {
        Catalog__Head *head = ARENA_NEW(arena, Catalog__Head);
        catalog__head__init(head);
        head->format = CATALOG_FORMAT;
        return head;
    }
    Catalog__Head *head = store_decode(&catalog__head__descriptor, value, arena, err);
    if (head != NULL && head->format != CATALOG_FORMAT) {
        error_format(err, ERR_UNKNOWN_FORMAT, "The catalog has format %u, and this program reads only format %u",
                     head->format, CATALOG_FORMAT);
        return NULL;
    }
    return head;
}

Catalog__Head *store_read_head(struct txn *txn, struct arena *arena, struct error *err)
{
    struct slice value;
    if (txn_get(txn, TXN_SNAPSHOT, &STORE_HEAD_KEY, 1, arena, &value, err) < 0)
        return NULL;
    return store_decode_head(value, arena, err);
}

int store_put(struct txn *txn, struct slice key, const void *message, struct error *err)
{
    struct buf value = {0};
    message_encode(message, &value);
    int result = txn_put(txn, key, buf_slice(&value), err);
    buf_fini(&value);
    return result;
}

int store_scan(struct txn *txn, struct key_range range, bool reverse, store_visitor *visit, void *owner,
               struct error *err)
{
    struct txn_scan_options options = {.view = TXN_SNAPSHOT, .ranges = &range, .range_count = 1, .reverse = reverse};
    struct txn_scan *scan = txn_scan_new(txn, &options);
    struct slice key, value;
    int result;
    while ((result = txn_scan_next(scan, &key, &value, err)) == 1 && (result = visit(owner, key, value, err)) == 0)
        continue;
    txn_scan_free(scan);
    return result < 0 ? -1 : 0;
}

static int delete_key(void *txn, struct slice key, struct slice value, struct error *err)
{
    return txn_delete(txn, key, err);
}

int store_delete_range(struct txn *txn, struct key_range range, struct error *err)
{
    return store_scan(txn, range, false, delete_key, txn, err);
}
