#include "sqlnode/session/records.h"

#include "common/rpc/message.h"

#define RECORD_FORMAT 1
#define DEADLOCK_TRIES_MAX 8

static struct slice key_of(char section, struct slice rest, struct arena *arena)
{
    uint8_t *key = arena_alloc(arena, 2 + rest.len);
    key[0] = 's';
    key[1] = (uint8_t)section;
    memcpy(key + 2, rest.data, rest.len);
    return slice_of(key, 2 + rest.len);
}

struct slice answer_key(uint64_t member_id, uint8_t slot, struct arena *arena)
{
    uint8_t rest[9] = {[8] = slot};
    store_be(rest, member_id, 8);
    return key_of('a', slice_of(rest, sizeof(rest)), arena);
}

struct slice lease_key(uint64_t lease_id, struct arena *arena)
{
    uint8_t rest[8];
    store_be(rest, lease_id, 8);
    return key_of('e', slice_of(rest, sizeof(rest)), arena);
}

struct slice named_lock_key(const char *name, struct arena *arena)
{
    return key_of('n', slice_of_string(name), arena);
}

static void *decode(const ProtobufCMessageDescriptor *type, struct slice value, struct arena *arena, struct error *err)
{
    if (value.len > 0 && value.data[0] != RECORD_FORMAT) {
        error_format(err, ERR_UNKNOWN_FORMAT, "A stored %s has format %d, and this version knows only %d", type->name,
                     value.data[0], RECORD_FORMAT);
        return NULL;
    }
    void *message = message_decode(type, value.len > 0 ? slice_after(value, 1) : SLICE_LITERAL(""), arena);
    if (message == NULL)
        error_format(err, ERR_CORRUPT, "A stored %s is malformed", type->name);
    return message;
}

void *record_latest(const struct services *services, struct slice key, const ProtobufCMessageDescriptor *type,
                    struct arena *arena, struct error *err)
{
    struct slice value;
    return kv_get_latest(services->kv, 0, key, arena, &value, err) < 0 ? NULL : decode(type, value, arena, err);
}

void *record_lock(struct txn *txn, struct slice key, const ProtobufCMessageDescriptor *type, struct arena *arena,
                  struct error *err)
{
    struct txn_locked locked;
    return txn_lock(txn, &key, 1, TXN_WAIT, arena, &locked, err) < 0 ? NULL : decode(type, locked.value, arena, err);
}

int record_put(struct txn *txn, struct slice key, const void *message, struct error *err)
{
    struct buf value = {0};
    buf_put_byte(&value, RECORD_FORMAT);
    message_encode(message, &value);
    int status = txn_put(txn, key, buf_slice(&value), err);
    buf_fini(&value);
    return status;
}

int records_update(const struct services *services,
                   int (*change)(struct txn *txn, void *argument, struct arena *arena, struct error *err),
                   void *argument, struct error *err)
{
    for (unsigned tries = 1;; tries++) {
        struct txn *txn;
        if (txn_begin(services->kv, &(struct txn_options){.mode = TXN_PESSIMISTIC}, &txn, err) < 0)
            return -1;
        struct arena arena = {0};
        int status = change(txn, argument, &arena, err);
        arena_fini(&arena);
        if (status < 0)
            txn_rollback(txn);
        else
            status = txn_commit(txn, err);
        if (status == 0 || err->code != ERR_DEADLOCK || tries == DEADLOCK_TRIES_MAX)
            return status;
    }
}
