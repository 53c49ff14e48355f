/* A transaction's life, its timestamps and its buffered writes. */
#include "common/base/mem.h"
#include "common/rpc/message.h"
#include "sqlnode/txn/stream.h"

#define KEEP_ALIVE_INTERVAL_MS 400
_Static_assert(4 * KEEP_ALIVE_INTERVAL_MS < LOCK_TTL_MS, "a few late renewals must not cost a live lock");

static int fetch_tso(struct kv_client *client, struct tso *tso, struct error *err)
{
    return pd_tso(client->routes.pd, io_now_ms(client->routes.io) + DISPATCH_PATIENCE_MS, tso, err);
}

static void release(struct txn *txn)
{
    if (--txn->references > 0)
        return;
    list_remove(&txn->open_link);
    claim_note_end(txn->client);
    budget_charge(&txn->memory, 0);
    buffer_release(txn->buffer);
    txn_stream_free(txn->stream);
    free(txn);
}

int txn_begin(struct kv_client *client, const struct txn_options *options, struct txn **begun, struct error *err)
{
    /* It is open while it waits, so the request for its timestamp already claims it. */
    struct txn *txn = mem_alloc(sizeof(*txn));
    *txn = (struct txn){
        .buffer = buffer_new(),
        .memory.budget = client->budget,
        .client = client,
        .options = *options,
        .references = 1,
        .start_ts = pd_tso_seen(client->routes.pd),
    };
    list_append(&client->open_txns, &txn->open_link);
    struct tso tso;
    if (fetch_tso(client, &tso, err) < 0) {
        release(txn);
        return -1;
    }
    txn->start_ts = txn->snapshot_ts = txn->current_ts = txn->newest_tso = tso.ts;
    txn->schema_version = tso.schema_version;
    if (options->buffer_bytes == 0)
        txn->options.buffer_bytes = TXN_BUFFER_BYTES;
    txn_set_lock_wait(txn, options->lock_wait_ms);
    *begun = txn;
    return 0;
}

uint64_t txn_start_ts(const struct txn *txn)
{
    return txn->start_ts;
}

uint64_t txn_schema_version(const struct txn *txn)
{
    return txn->schema_version;
}

void txn_set_schema_version(struct txn *txn, uint64_t schema_version)
{
    txn->schema_version = schema_version;
}

void txn_set_lock_wait(struct txn *txn, uint64_t lock_wait_ms)
{
    txn->options.lock_wait_ms = lock_wait_ms != 0 ? lock_wait_ms : LOCK_WAIT_DEFAULT_MS;
}

struct dispatch txn_dispatch(const struct txn *txn, int (*send)(struct batch *batch, struct error *err))
{
    return (struct dispatch){
        .client = txn->client,
        .send = send,
        .schema_version = txn->schema_version,
        .interrupted = txn->options.interrupted,
    };
}

/* A short limit on lock waits is meant for writers; a read only ever waits for a commit. */
struct lock_waiter txn_as_reader(const struct txn *txn)
{
    return (struct lock_waiter){
        .limit_ms = MAX(txn->options.lock_wait_ms, LOCK_WAIT_DEFAULT_MS),
        .reader_ts = txn->primary != NULL ? txn->start_ts : 0,
    };
}

/* ---- Timestamps and statements ---- */

int txn_fetch_tso(struct txn *txn, uint64_t *ts, struct error *err)
{
    struct tso tso;
    if (fetch_tso(txn->client, &tso, err) < 0)
        return -1;
    txn->newest_tso = MAX(txn->newest_tso, tso.ts);
    *ts = txn->newest_tso;
    return 0;
}

int txn_read_ts(struct txn *txn, enum txn_view view, uint64_t *ts, struct error *err)
{
    if (UNLIKELY(txn->stream != NULL) && txn_stream_catch_up(txn, err) < 0)
        return -1;
    bool is_current = view == TXN_CURRENT && txn_is_pessimistic(txn);
    if (is_current && txn->current_ts == 0 && txn_fetch_tso(txn, &txn->current_ts, err) < 0)
        return -1;
    txn->has_read = true;
    *ts = is_current ? txn->current_ts : txn->snapshot_ts;
    return 0;
}

int txn_refresh_snapshot(struct txn *txn, struct error *err)
{
    if (txn_fetch_tso(txn, &txn->snapshot_ts, err) < 0)
        return -1;
    txn->current_ts = txn->snapshot_ts;
    return 0;
}

void txn_begin_statement(struct txn *txn)
{
    if (txn->has_read || !txn->options.is_single_statement)
        txn->current_ts = 0;
}

struct txn_savepoint txn_savepoint(struct txn *txn)
{
    return (struct txn_savepoint){txn->buffer->next_sequence};
}

void txn_rollback_to(struct txn *txn, struct txn_savepoint savepoint)
{
    buffer_undo(txn->buffer, savepoint.write_count);
    if (savepoint.write_count >= txn_staged_below(txn))
        return;
    txn_stream_undo(txn->stream, savepoint.write_count);
    /* What a lock has read may be one of the staged writes that go. A share never reads those. */
    BUFFER_FOR_EACH(entry, txn->buffer)
    {
        entry->has_locked_value &= entry->is_share;
    }
}

void txn_mark(struct txn *txn, struct txn_mark *mark)
{
    *mark = (struct txn_mark){txn_savepoint(txn)};
    list_append(&txn->marks, &mark->link);
}

void txn_unmark(struct txn_mark *mark)
{
    list_remove(&mark->link);
}

/* ---- Staged writes ---- */

size_t txn_staged_below(const struct txn *txn)
{
    return txn->stream != NULL ? txn->stream->staged_below : 0;
}

Kv__OwnWrites *txn_own_writes(const struct txn *txn, size_t below, Kv__OwnWrites *own)
{
    if (LIKELY(below == 0))
        return NULL;
    kv__own_writes__init(own);
    own->start_ts = txn->start_ts;
    own->below = below;
    return own;
}

void txn_renew_buffer(struct txn *txn, struct marks marks)
{
    struct write_buffer *old = txn->buffer;
    txn->buffer = buffer_new();
    txn->buffer->next_sequence = old->next_sequence;
    txn->primary = buffer_carry_over(txn->buffer, txn->primary, marks);
    if (txn->locked_count > (txn->primary->lock != LOCK_NONE)) {
        BUFFER_FOR_EACH(entry, old)
        {
            if (entry->lock != LOCK_NONE && !slice_equal(entry->node.key, txn->primary->node.key))
                buffer_carry_over(txn->buffer, entry, marks);
        }
    }
    buffer_release(old);
    txn->carried_bytes = txn->buffer->arena.reserved_bytes / MIB * MIB;
    txn->cached_bytes = txn->carried_bytes;
    budget_charge(&txn->memory, txn->buffer->arena.reserved_bytes + txn->stream->arena.reserved_bytes);
}

/* ---- Writing ---- */

bool txn_has_writes(const struct txn *txn)
{
    return txn->buffer->last_write != NULL ||
           (txn->stream != NULL && txn_stream_reaches(txn->stream, (struct key_range){0}, false));
}

bool txn_has_writes_in(const struct txn *txn, struct key_range range)
{
    return buffer_has_writes_in(txn->buffer, range) ||
           (txn->stream != NULL && txn_stream_reaches(txn->stream, range, false));
}

bool txn_is_streamed(const struct txn *txn)
{
    return txn->stream != NULL;
}

bool txn_has_locks_in(const struct txn *txn, struct key_range range)
{
    const struct keymap_node *node = keymap_at_or_after(&txn->buffer->entries, range.start);
    return (node != NULL && key_before_end(node->key, range.end)) ||
           (txn->stream != NULL && txn_stream_reaches(txn->stream, range, true));
}

bool txn_holds_keys_in(const struct txn *txn, struct key_range range)
{
    for (struct keymap_node *node = keymap_at_or_after(&txn->buffer->entries, range.start);
         node != NULL && key_before_end(node->key, range.end); node = keymap_next(node)) {
        if (buffer_entry_at(node)->write != NULL || buffer_entry_at(node)->lock == LOCK_HELD)
            return true;
    }
    return txn->stream != NULL && txn_stream_reaches(txn->stream, range, true);
}

struct txn_keys txn_buffered_overtaken_keys(const struct txn *txn, struct key_range range, struct arena *arena)
{
    struct txn_keys keys = {0};
    if (txn->newest_version_ts <= txn->snapshot_ts)
        return keys;
    for (struct keymap_node *node = keymap_at_or_after(&txn->buffer->entries, range.start);
         node != NULL && key_before_end(node->key, range.end); node = keymap_next(node)) {
        const struct buffer_entry *entry = buffer_entry_at(node);
        if (entry->write != NULL && entry->lock == LOCK_HELD && entry->checked_ts > txn->snapshot_ts)
            VEC_PUSH(arena, &keys, arena_copy(arena, node->key));
    }
    return keys;
}

struct txn_keys txn_overtaken_keys(const struct txn *txn, struct key_range range, struct arena *arena)
{
    struct txn_keys keys = txn_buffered_overtaken_keys(txn, range, arena);
    if (txn->stream == NULL || txn->newest_version_ts <= txn->snapshot_ts)
        return keys;
    for (struct keymap_node *node = keymap_at_or_after(&txn->stream->overtaken, range.start);
         node != NULL && key_before_end(node->key, range.end); node = keymap_next(node))
        VEC_PUSH(arena, &keys, node->key);
    struct sorted_keys sorted = sort_keys(keys.items, keys.len, arena);
    return (struct txn_keys){(struct slice *)sorted.keys, sorted.count, sorted.count};
}

int txn_check_size(struct txn *txn, size_t added_bytes, struct error *err)
{
    size_t bytes = txn->buffer->arena.reserved_bytes + (txn->stream != NULL ? txn->stream->arena.reserved_bytes : 0);
    if (bytes + added_bytes > TXN_BYTES_MAX)
        return error_set(err, ERR_TXN_TOO_LARGE, "Transaction is too large: its writes and locks pass %zu bytes",
                         TXN_BYTES_MAX);
    budget_charge(&txn->memory, bytes + added_bytes);
    if (budget_check(&txn->memory, err) == 0)
        return 0;
    budget_charge(&txn->memory, bytes);
    return -1;
}

static bool is_known_present(const struct buffer_entry *entry)
{
    if (entry->write != NULL)
        return entry->write->value.data != NULL;
    return entry->has_locked_value && entry->locked_value.data != NULL;
}

static int write_key(struct txn *txn, struct slice key, struct slice value, bool is_insert, struct error *err)
{
    size_t bytes = key.len + value.len;
    if (bytes > TXN_ENTRY_BYTES_MAX)
        return error_set(err, ERR_ENTRY_TOO_LARGE,
                         "entry too large, the max entry size is %zu, the size of data is %zu", TXN_ENTRY_BYTES_MAX,
                         bytes);
    if (!key_is_storable(key))
        return error_set(err, ERR_ENTRY_TOO_LARGE, "A key must have 1 to %zu bytes, not %zu", TXN_KEY_BYTES_MAX,
                         key.len);
    if (txn_check_size(txn, bytes, err) < 0)
        return -1;
    struct buffer_entry *entry = buffer_entry_for(txn->buffer, key);
    if (is_insert && is_known_present(entry))
        return fail_naming_key(ERR_DUP_ENTRY, "", key, err);
    buffer_write(txn->buffer, entry, value, is_insert && !entry->has_locked_value);
    return 0;
}

static struct slice present(struct slice value)
{
    return value.data != NULL ? value : SLICE_LITERAL("");
}

int txn_put(struct txn *txn, struct slice key, struct slice value, struct error *err)
{
    return write_key(txn, key, present(value), false, err);
}

int txn_insert(struct txn *txn, struct slice key, struct slice value, struct error *err)
{
    return write_key(txn, key, present(value), true, err);
}

int txn_delete(struct txn *txn, struct slice key, struct error *err)
{
    return write_key(txn, key, SLICE_NONE, false, err);
}

int fail_naming_key(enum error_code code, const char *prefix, struct slice key, struct error *err)
{
    struct buf hex = {0};
    buf_put_hex(&hex, slice_of(key.data, MIN(key.len, ERROR_MESSAGE_BYTES / 2 - 1)));
    error_format(err, code, "%s%s", prefix, buf_string(&hex));
    buf_fini(&hex);
    return -1;
}

/* ---- Keeping the primary's lock alive ---- */

struct renewal {
    struct dispatch dispatch;
    struct txn *txn;
};

/* A refusal is no reason to stop: a lock that was lost with its leader comes back with the prewrite. */
static int send_keep_alive(struct batch *batch, struct error *err)
{
    const struct txn *txn = CONTAINER_OF(batch->dispatch, struct renewal, dispatch)->txn;
    if (!txn->is_kept_alive)
        return 0;
    Kv__KeepAliveRequest request = KV__KEEP_ALIVE_REQUEST__INIT;
    request.header = &batch->header;
    request.start_ts = txn->start_ts;
    request.primary = bytes_of(txn->primary->node.key);
    request.ttl_ms = LOCK_TTL_MS;
    struct batch_answer answer;
    return batch_call(batch, &(struct batch_request){RPC_KV_KEEP_ALIVE, &request}, &answer, err);
}

static void schedule_renewal(struct txn *txn)
{
    struct io *io = kv_client_io(txn->client);
    io_timer_start(io, &txn->keep_alive, io_now_ms(io) + KEEP_ALIVE_INTERVAL_MS);
}

static void renew(void *argument)
{
    struct txn *txn = argument;
    struct write_buffer *buffer = buffer_hold(txn->buffer); /* for the key */
    struct renewal renewal = {
        .dispatch = {.client = txn->client, .keys = &txn->primary->node.key, .key_count = 1, .send = send_keep_alive},
        .txn = txn,
    };
    struct error err;
    if (dispatch_run(&renewal.dispatch, &err) < 0)
        io_log(kv_client_io(txn->client), LOG_DEBUG, "cannot renew transaction %lu: %s", txn->start_ts, err.message);
    buffer_release(buffer);
    if (txn->is_kept_alive)
        schedule_renewal(txn);
    release(txn);
}

static void renewal_due(struct io_timer *timer)
{
    struct txn *txn = CONTAINER_OF(timer, struct txn, keep_alive);
    txn->references++;
    fiber_spawn(kv_client_io(txn->client), renew, txn);
}

void txn_keep_alive(struct txn *txn)
{
    if (txn->is_kept_alive)
        return;
    txn->is_kept_alive = true;
    txn->keep_alive.fire = renewal_due;
    schedule_renewal(txn);
}

/* ---- Ending ---- */

static bool holds_store_locks(const struct txn *txn)
{
    return txn_is_pessimistic(txn) && txn->locked_count > 0;
}

static int unlock_all(struct txn *txn, const struct resolver *resolver, struct error *err)
{
    struct slice *keys = ARENA_ARRAY(&txn->buffer->arena, struct slice, txn->locked_count);
    size_t count = 0;
    BUFFER_FOR_EACH(entry, txn->buffer)
    {
        if (entry->lock != LOCK_NONE)
            keys[count++] = entry->node.key;
    }
    return resolve_keys(resolver, KV__RESOLVE_REQUEST__ACTION__UNLOCK, 0, keys, count, err);
}

/* What a failure leaves behind expires, and is resolved by whoever meets it. */
static void clean_up(void *argument)
{
    struct txn *txn = argument;
    struct resolver resolver = {.client = txn->client, .start_ts = txn->start_ts};
    const struct txn_cleanup *cleanup = &txn->cleanup;
    resolver.is_decided = cleanup->action == KV__RESOLVE_REQUEST__ACTION__COMMIT;
    struct error err;
    if ((txn->stream != NULL && cleanup->key_count > 0 && txn_stream_end(txn, &err) < 0) ||
        resolve_keys(&resolver, cleanup->action, cleanup->commit_ts, cleanup->keys, cleanup->key_count, &err) < 0 ||
        (holds_store_locks(txn) && unlock_all(txn, &resolver, &err) < 0)) {
        io_log(kv_client_io(txn->client), LOG_DEBUG, "transaction %lu leaves locks: %s", txn->start_ts, err.message);
        if (resolver.is_decided)
            claim_note_unsettled(txn->client, txn->start_ts);
    }
    release(txn);
}

void txn_end(struct txn *txn)
{
    if (txn->is_kept_alive)
        io_timer_stop(kv_client_io(txn->client), &txn->keep_alive);
    txn->is_kept_alive = false;
    if (txn->cleanup.key_count > 0 || holds_store_locks(txn))
        fiber_spawn(kv_client_io(txn->client), clean_up, txn);
    else
        release(txn);
}

void txn_rollback(struct txn *txn)
{
    txn_end(txn);
}
