/* Pessimistic locks. They live only in their leader's memory, so one may be lost at any time. They make conflicts
 * rare; what makes them impossible is the commit's check of each key against the version first seen here.
 *
 * L1. Keys are taken in key order, one region at a time, so two calls cannot deadlock each other.
 * L2. The primary is the first key that was certainly locked. Until there is one, a request names its own first key,
 *     and a request that is blocked is cut down to that key, so that no lock waits long on a primary without a lock.
 * L3. A key is marked LOCK_REQUESTED before it is sent, since a request that fails may still have taken some locks. */
#include "common/io/stopwatch.h"
#include "common/rpc/message.h"
#include "sqlnode/txn/stream.h"

/* A store holds a request for this long at most, which bounds the delay of an interruption and of noticing an expiry.
 */
#define QUEUE_WAIT_MS 500
#define CACHED_BYTES_MAX (64 * MIB)

struct locker {
    struct dispatch dispatch;
    struct txn *txn;
    enum txn_wait wait;
    struct arena *arena;
    struct buffer_entry **entries; /* these two have one item for each of the dispatch's keys */
    struct txn_locked **results;
    bool is_contended;
    bool has_met_dead; /* a dead sqlnode leaves many locks, so the next is looked at without queuing first */
};

static void mark_requested(struct txn *txn, struct buffer_entry *entry)
{
    if (entry->lock == LOCK_NONE) {
        entry->lock = LOCK_REQUESTED;
        txn->locked_count++;
    }
}

static void mark_held(struct txn *txn, struct buffer_entry *entry, uint64_t checked_ts)
{
    mark_requested(txn, entry);
    entry->lock = LOCK_HELD;
    entry->checked_ts = checked_ts;
}

static void remember_value(struct txn *txn, struct buffer_entry *entry, struct slice value)
{
    if (!entry->has_locked_value && txn->cached_bytes + value.len <= CACHED_BYTES_MAX) {
        entry->has_locked_value = true;
        entry->locked_value = copy_value(&txn->buffer->arena, value);
        txn->cached_bytes += value.len;
    }
}

/* `stored` lives in `arena` already. */
static struct txn_locked result_for(const struct txn *txn, const struct buffer_entry *entry, struct slice stored,
                                    struct arena *arena)
{
    return (struct txn_locked){
        .value = entry->write != NULL ? copy_value(arena, entry->write->value) : stored,
        .is_changed = txn->current_ts != 0 && entry->checked_ts > txn->current_ts,
    };
}

static int take_locked(struct batch *batch, size_t index, uint64_t version_ts, struct slice value, struct error *err)
{
    struct locker *locker = CONTAINER_OF(batch->dispatch, struct locker, dispatch);
    struct txn *txn = locker->txn;
    struct buffer_entry *entry = locker->entries[index];
    /* Collection may lower a key's timestamp, so the rule is that of the commit's check. */
    bool has_changed = txn->has_read_uncommitted ? version_ts != entry->checked_ts : version_ts > entry->checked_ts;
    if (entry->lock == LOCK_HELD && has_changed)
        return fail_deadlock(err); /* the lock was lost, and the commit would fail */
    mark_held(txn, entry, version_ts);
    remember_value(txn, entry, value);
    txn->newest_version_ts = MAX(txn->newest_version_ts, version_ts);
    if (txn->primary == NULL) {
        txn->primary = entry;
        txn_keep_alive(txn);
    }
    *locker->results[index] = result_for(txn, entry, value, locker->arena);
    return 0;
}

static int handle_blocked(struct locker *locker, struct batch *batch, Kv__Refusal *refusal, struct error *err)
{
    locker->is_contended = true;
    size_t met_count = refusal->n_locks;
    if (resolve_dead_locks(batch, refusal, err) < 0)
        return -1;
    bool is_only_committing = true;
    for (size_t i = 0; i < refusal->n_locks; i++)
        is_only_committing &= !refusal->locks[i]->is_pessimistic;
    locker->has_met_dead = refusal->n_locks < met_count;
    if (locker->has_met_dead)
        return BATCH_AGAIN;
    if (locker->wait == TXN_WAIT)
        return check_lock_wait(batch, locker->txn->options.lock_wait_ms, err) < 0 ? -1 : BATCH_AGAIN;

    /* A transaction that has told its client "committed" may not have removed its locks yet. */
    if (is_only_committing && check_lock_wait(batch, QUEUE_WAIT_MS, err) == 0)
        return batch_back_off(batch, ++batch->blocked_count, err) < 0 ? -1 : BATCH_AGAIN;
    if (locker->wait == TXN_NOWAIT)
        return error_set(err, ERR_LOCK_NOWAIT,
                         "Statement aborted because lock(s) could not be acquired immediately and NOWAIT is set.");
    if (batch->span.end - batch->span.first > 1)
        return BATCH_AGAIN;
    *locker->results[batch->span.first] = (struct txn_locked){.is_skipped = true};
    return 0;
}

static uint32_t queue_wait_ms(const struct locker *locker, struct batch *batch)
{
    if (locker->wait != TXN_WAIT || locker->has_met_dead)
        return 0;
    uint64_t now_ms = io_now_ms(kv_client_io(locker->txn->client));
    if (batch->blocked_since_ms == 0)
        batch->blocked_since_ms = now_ms;
    uint64_t waited_ms = now_ms - batch->blocked_since_ms;
    uint64_t limit_ms = locker->txn->options.lock_wait_ms;
    return waited_ms >= limit_ms ? 0 : MIN(limit_ms - waited_ms, QUEUE_WAIT_MS);
}

static int send_lock(struct batch *batch, struct error *err)
{
    struct locker *locker = CONTAINER_OF(batch->dispatch, struct locker, dispatch);
    struct txn *txn = locker->txn;
    if (locker->is_contended && (txn->primary == NULL || locker->wait == TXN_SKIP_LOCKED))
        batch->span.end = batch->span.first + 1;
    for (size_t i = batch->span.first; i < batch->span.end; i++)
        mark_requested(txn, locker->entries[i]);

    Kv__LockRequest request = KV__LOCK_REQUEST__INIT;
    request.header = &batch->header;
    request.start_ts = txn->start_ts;
    request.primary = bytes_of((txn->primary != NULL ? txn->primary : locker->entries[batch->span.first])->node.key);
    request.keys = batch_keys(batch, &request.n_keys);
    request.is_shared = locker->entries[0]->is_share;
    request.ttl_ms = LOCK_TTL_MS;
    request.takes_uncommitted = txn->options.hides_reads;
    request.wait_ms = queue_wait_ms(locker, batch);
    struct batch_answer answer;
    struct batch_request call = {RPC_KV_LOCK, &request, request.wait_ms, locker->arena};
    int result = batch_call(batch, &call, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal == NULL) {
        const Kv__LockResponse *response = answer.response;
        txn->has_read_uncommitted |= response->is_uncommitted;
        if (batch_unpack_values(batch, response->values, take_locked, err) < 0)
            return -1;
        return txn_check_size(txn, 0, err);
    }
    switch (answer.refusal->reason) {
    case KV__REFUSAL__REASON__LOCKED:
        return handle_blocked(locker, batch, answer.refusal, err);
    case KV__REFUSAL__REASON__DEADLOCK:
    case KV__REFUSAL__REASON__ROLLED_BACK:
        return fail_deadlock(err);
    default:
        return batch_fail_unexpected(batch, answer.refusal, err);
    }
}

struct slice txn_share_key(const struct txn *txn, struct slice key, struct arena *arena)
{
    uint8_t *bytes = memcpy(arena_alloc(arena, key.len + SHARE_SUFFIX_BYTES), key.data, key.len);
    share_suffix_store(bytes + key.len, txn->start_ts);
    return slice_of(bytes, key.len + SHARE_SUFFIX_BYTES);
}

static struct buffer_entry *entry_for(struct txn *txn, struct slice key, bool is_shared, struct arena *arena)
{
    struct buffer_entry *entry = buffer_entry_for(txn->buffer, is_shared ? txn_share_key(txn, key, arena) : key);
    entry->is_share = is_shared;
    txn->has_shares |= is_shared;
    return entry;
}

static int lock_sorted(struct txn *txn, const struct sorted_keys *sorted, bool is_shared, enum txn_wait wait,
                       struct arena *arena, struct txn_locked *results, struct error *err)
{
    struct slice *wanted = ARENA_ARRAY(arena, struct slice, sorted->count);
    struct locker locker = {
        .dispatch = txn_dispatch(txn, send_lock),
        .txn = txn,
        .wait = wait,
        .arena = arena,
        .entries = ARENA_ARRAY(arena, struct buffer_entry *, sorted->count),
        .results = ARENA_ARRAY(arena, struct txn_locked *, sorted->count),
    };
    size_t count = 0;
    for (size_t i = 0; i < sorted->count; i++) {
        if (!key_is_storable(sorted->keys[i])) {
            results[i] = (struct txn_locked){0};
            continue;
        }
        struct buffer_entry *entry = entry_for(txn, sorted->keys[i], is_shared, arena);
        if (entry->lock == LOCK_HELD && (entry->write != NULL || entry->has_locked_value)) {
            struct slice stored = entry->write != NULL ? SLICE_NONE : copy_value(arena, entry->locked_value);
            results[i] = result_for(txn, entry, stored, arena);
            continue;
        }
        wanted[count] = entry->node.key;
        locker.entries[count] = entry;
        locker.results[count++] = &results[i];
    }
    locker.dispatch.keys = wanted;
    locker.dispatch.key_count = count;
    locker.dispatch.is_serial = true;
    return dispatch_run(&locker.dispatch, err);
}

static int read_optimistically(struct txn *txn, const struct slice *keys, size_t count, bool is_shared,
                               struct arena *arena, struct txn_locked *results, struct error *err)
{
    struct slice *values = ARENA_ARRAY(arena, struct slice, count);
    if (txn_get(txn, TXN_CURRENT, keys, count, arena, values, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        results[i] = (struct txn_locked){.value = values[i]};
        if (!key_is_storable(keys[i]))
            continue;
        struct buffer_entry *entry = entry_for(txn, keys[i], is_shared, arena);
        mark_held(txn, entry, txn->start_ts);
        if (entry->write == NULL) /* or else what was read is the transaction's own */
            remember_value(txn, entry, values[i]);
    }
    return txn_check_size(txn, 0, err);
}

static int lock_keys(struct txn *txn, const struct slice *keys, size_t count, bool is_shared, enum txn_wait wait,
                     struct arena *arena, struct txn_locked *results, struct error *err)
{
    if (count == 0)
        return 0;
    if (!txn_is_pessimistic(txn))
        return read_optimistically(txn, keys, count, is_shared, arena, results, err);
    if (UNLIKELY(txn->stream != NULL) && txn_stream_catch_up(txn, err) < 0)
        return -1;
    txn->has_read = true;
    struct sorted_keys sorted = sort_keys(keys, count, arena);
    struct txn_locked *sorted_results =
        sorted.places == NULL ? results : ARENA_ARRAY(arena, struct txn_locked, sorted.count);
    struct io *io = kv_client_io(txn->client);
    uint64_t started_us = io_stopwatch_us(io);
    int result = lock_sorted(txn, &sorted, is_shared, wait, arena, sorted_results, err);
    uint64_t elapsed_us = io_stopwatch_us(io) - started_us;
    histogram_observe(&txn->client->stats.lock_time, elapsed_us);
    if (txn->options.usage != NULL)
        txn->options.usage->lock_us += elapsed_us;
    if (result < 0)
        return -1;
    for (size_t i = 0; sorted.places != NULL && i < count; i++)
        results[i] = sorted_results[sorted.places[i]];
    return 0;
}

int txn_lock(struct txn *txn, const struct slice *keys, size_t count, enum txn_wait wait, struct arena *arena,
             struct txn_locked *results, struct error *err)
{
    return lock_keys(txn, keys, count, false, wait, arena, results, err);
}

/* Shares stay in memory until the commit, so a streamed transaction takes no more of them. */
static bool is_worth_sharing(const struct txn *txn, struct slice key, struct arena *arena)
{
    if (!key_is_storable(key) || key.len + SHARE_SUFFIX_BYTES > TXN_KEY_BYTES_MAX)
        return false;
    const struct buffer_entry *entry = buffer_find(txn->buffer, key);
    if (entry != NULL && (entry->write != NULL || entry->lock == LOCK_HELD))
        return false;
    if (txn->stream == NULL)
        return true;
    struct slice share_key = txn_share_key(txn, key, arena);
    return buffer_find(txn->buffer, share_key) != NULL &&
           !txn_stream_reaches(txn->stream, (struct key_range){key, share_key}, false);
}

int txn_share(struct txn *txn, const struct slice *keys, size_t count, enum txn_wait wait, struct arena *arena,
              struct txn_locked *results, struct error *err)
{
    /* Those to lock come first, and those to share from the end. */
    struct slice *parted = ARENA_ARRAY(arena, struct slice, count);
    size_t *places = ARENA_ARRAY(arena, size_t, count);
    struct txn_locked *locked = ARENA_ARRAY(arena, struct txn_locked, count);
    size_t own_count = 0;
    for (size_t i = 0, end = count; i < count; i++) {
        places[i] = is_worth_sharing(txn, keys[i], arena) ? --end : own_count++;
        parted[places[i]] = keys[i];
    }
    if (count > 0 &&
        (lock_keys(txn, parted, own_count, false, wait, arena, locked, err) < 0 ||
         lock_keys(txn, parted + own_count, count - own_count, true, wait, arena, locked + own_count, err) < 0))
        return -1;
    for (size_t i = 0; i < count; i++)
        results[i] = locked[places[i]];
    return 0;
}
