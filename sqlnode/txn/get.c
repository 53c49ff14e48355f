/* Reading keys by name. */
#include "common/codec/mutation.h"
#include "common/node/tso.h"
#include "common/rpc/message.h"
#include "sqlnode/txn/state.h"

struct getter {
    struct dispatch dispatch;
    uint64_t read_ts;
    Kv__OwnWrites *own;
    struct lock_waiter waiter;
    struct arena *arena;
    struct slice *values; /* one for each of the dispatch's keys */
};

int batch_unpack_values(struct batch *batch, ProtobufCBinaryData packed,
                        int (*take)(struct batch *batch, size_t index, uint64_t version_ts, struct slice value,
                                    struct error *err),
                        struct error *err)
{
    struct reader reader = reader_of(slice_of_bytes(packed));
    for (size_t index = batch->span.first; index < batch->span.end; index++) {
        uint64_t version_ts;
        struct slice value = versioned_value_decode(&reader, &version_ts);
        if (reader.failed)
            return batch_fail_malformed(batch, err);
        if (take(batch, index, version_ts, value, err) < 0)
            return -1;
    }
    return 0;
}

static int take_value(struct batch *batch, size_t index, uint64_t version_ts, struct slice value, struct error *err)
{
    CONTAINER_OF(batch->dispatch, struct getter, dispatch)->values[index] = value;
    return 0;
}

static int send_get(struct batch *batch, struct error *err)
{
    struct getter *getter = CONTAINER_OF(batch->dispatch, struct getter, dispatch);
    Kv__GetRequest request = KV__GET_REQUEST__INIT;
    request.header = &batch->header;
    request.read_ts = getter->read_ts;
    request.own = getter->own;
    request.keys = batch_keys(batch, &request.n_keys);
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_GET, &request, .arena = getter->arena}, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return await_locks(batch, answer.refusal, getter->waiter, err);
    return batch_unpack_values(batch, ((Kv__GetResponse *)answer.response)->values, take_value, err);
}

int kv_get_latest(struct kv_client *client, uint64_t schema_version, struct slice key, struct arena *arena,
                  struct slice *value, struct error *err)
{
    struct getter getter = {
        .dispatch =
            {.client = client, .keys = &key, .key_count = 1, .send = send_get, .schema_version = schema_version},
        .read_ts = TS_LATEST,
        .waiter = {.limit_ms = LOCK_WAIT_DEFAULT_MS},
        .arena = arena,
        .values = value,
    };
    *value = SLICE_NONE;
    return key_is_storable(key) ? dispatch_run(&getter.dispatch, err) : 0;
}

/* A locked value is the newest, which need not be the snapshot's. */
static bool find_own_value(const struct txn *txn, enum txn_view view, struct slice key, struct arena *arena,
                           struct slice *value)
{
    const struct buffer_entry *entry = buffer_find(txn->buffer, key);
    /* A staged write would be newer than the share. */
    if (UNLIKELY(txn->has_shares) && txn->stream == NULL &&
        (entry == NULL || (entry->write == NULL && !entry->has_locked_value)))
        entry = buffer_find(txn->buffer, txn_share_key(txn, key, arena));
    if (entry == NULL || (entry->write == NULL && !(entry->has_locked_value && view == TXN_CURRENT)))
        return false;
    *value = entry->write != NULL ? entry->write->value : entry->locked_value;
    return true;
}

static int fetch(struct txn *txn, enum txn_view view, Kv__OwnWrites *own, const struct slice *keys, size_t count,
                 struct arena *arena, struct slice *values, struct error *err)
{
    struct sorted_keys sorted = sort_keys(keys, count, arena);
    struct getter getter = {
        .dispatch = txn_dispatch(txn, send_get),
        .own = own,
        .waiter = txn_as_reader(txn),
        .arena = arena,
        .values = ARENA_ARRAY(arena, struct slice, sorted.count),
    };
    getter.dispatch.keys = sorted.keys;
    getter.dispatch.key_count = sorted.count;
    if (txn_read_ts(txn, view, &getter.read_ts, err) < 0 || dispatch_run(&getter.dispatch, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        values[i] = getter.values[sorted_place(&sorted, i)];
    return 0;
}

int txn_get(struct txn *txn, enum txn_view view, const struct slice *keys, size_t count, struct arena *arena,
            struct slice *values, struct error *err)
{
    struct slice *missing_keys = ARENA_ARRAY(arena, struct slice, count);
    size_t *missing_indexes = ARENA_ARRAY(arena, size_t, count);
    size_t missing_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct slice own = SLICE_NONE;
        if (!key_is_storable(keys[i]) || find_own_value(txn, view, keys[i], arena, &own)) {
            values[i] = copy_value(arena, own);
        } else {
            missing_keys[missing_count] = keys[i];
            missing_indexes[missing_count++] = i;
        }
    }
    if (missing_count == 0)
        return 0;

    Kv__OwnWrites own;
    struct slice *fetched = ARENA_ARRAY(arena, struct slice, missing_count);
    if (fetch(txn, view, txn_own_writes(txn, txn_staged_below(txn), &own), missing_keys, missing_count, arena, fetched,
              err) < 0)
        return -1;
    for (size_t i = 0; i < missing_count; i++)
        values[missing_indexes[i]] = fetched[i];
    return 0;
}

int txn_get_beneath(struct txn *txn, const struct slice *keys, size_t count, struct arena *arena, struct slice *values,
                    struct error *err)
{
    Kv__OwnWrites none = KV__OWN_WRITES__INIT;
    none.start_ts = txn->start_ts;
    return fetch(txn, TXN_SNAPSHOT, txn->stream != NULL ? &none : NULL, keys, count, arena, values, err);
}
