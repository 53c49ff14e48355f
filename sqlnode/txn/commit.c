/* Committing. Every key that was written or locked is prewritten; what follows depends on the form.
 *
 *   ONE_PHASE  one batch holds all the keys            committed by that prewrite
 *   ASYNC      a few keys in several batches           committed once every key is prewritten
 *   TWO_PHASE  more keys, and any fall-back            committed when the primary is, at a TSO taken after prewriting
 *   STREAMED   many keys in each region: see stream.h  likewise, but only it and the shares are prewritten
 *
 * The form is chosen batch by batch, because a split can turn one batch into several, and a new leader may answer
 * either fast form with TWO_PHASE.
 *
 * C1. In the fast forms commit_ts exceeds `floor_ts`: a TSO fetched for this commit, and above every version of the
 *     keys. So the transaction is ordered after all that was acknowledged before the commit began.
 * C2. Each key is checked against the version that the transaction saw: its snapshot's, or the one that it locked.
 *     A key that a pessimistic transaction wrote without a lock is not checked; the store orders the write last.
 * C3. A failure is reported, and locks are rolled back, only when the transaction can never commit: some key will
 *     never be prewritten, or the primary decides and was never asked to commit, or a rollback record says so.
 *     Otherwise the fate is learned as any resolver would, and if the stores cannot be reached it is unknown. */
#include "common/io/stopwatch.h"
#include "common/node/tso.h"
#include "common/rpc/message.h"
#include "sqlnode/txn/stream.h"

/* The primary's lock lists all the other keys, so these bound its size, and the work of a resolver. */
#define ASYNC_KEYS_MAX 256
#define ASYNC_KEY_BYTES_MAX (16 * KIB)
/* For learning a fate from stores that have just been silent for DISPATCH_PATIENCE_MS. */
#define LAST_PATIENCE_MS 2000
/* One phase holds up the store's loop for some milliseconds at most. */
#define ONE_PHASE_KEYS_MAX 8192
#define ONE_PHASE_BYTES_MAX (2 * MIB)
/* Staging writes a value once, not twice, but costs two more rounds, and three entries in each region. */
#define STREAMED_KEYS_MIN 1024
#define STREAMED_KEYS_PER_REGION_MIN 256

struct committer {
    struct dispatch dispatch;
    struct txn *txn;
    struct buffer_entry **entries; /* one for each of the dispatch's keys */
    uint64_t floor_ts;
    bool may_be_async;
    bool leaves_out_writes;

    /* What the stores have answered. */
    bool has_prewrite_locks;
    bool is_two_phase;
    uint64_t async_ts;
    uint64_t committed_ts; /* 0 unless some key has its commit record */
};

static struct committer *committer_of(struct dispatch *dispatch)
{
    return CONTAINER_OF(dispatch, struct committer, dispatch);
}

/* The transaction's locks no longer protect what it read. */
static int fail_overtaken(const struct txn *txn, struct slice key, struct error *err)
{
    if (txn_is_pessimistic(txn))
        return error_set(err, ERR_DEADLOCK, "A lock was lost before the commit; try restarting transaction");
    return fail_naming_key(ERR_WRITE_CONFLICT, "Write conflict; try restarting transaction. Key: ", key, err);
}

/* ---- Prewriting ---- */

static size_t value_bytes(struct dispatch *dispatch, size_t index)
{
    const struct buffered_write *write = committer_of(dispatch)->entries[index]->write;
    return write != NULL ? write->value.len : 0;
}

struct mutation mutation_for(const struct txn *txn, const struct buffer_entry *entry)
{
    struct mutation mutation = {entry->is_share ? MUTATION_SHARE : MUTATION_LOCK, .key = entry->node.key,
                                .checked_ts = txn->start_ts};
    if (txn_is_pessimistic(txn)) {
        mutation.was_locked = entry->lock == LOCK_HELD;
        mutation.checked_ts = mutation.was_locked ? entry->checked_ts : TS_LATEST;
    }
    if (entry->write != NULL) {
        mutation.kind = entry->write->value.data != NULL ? MUTATION_PUT : MUTATION_DELETE;
        mutation.value = entry->write->value;
        mutation.must_be_absent = entry->write->must_be_absent;
    }
    return mutation;
}

static void list_secondaries(const struct committer *committer, struct batch *batch, Kv__PrewriteRequest *request)
{
    const struct buffer_entry *primary = committer->txn->primary;
    const struct dispatch *dispatch = &committer->dispatch;
    bool has_primary = false;
    for (size_t i = batch->span.first; i < batch->span.end; i++)
        has_primary |= committer->entries[i] == primary;
    if (!has_primary)
        return;
    request->secondaries = ARENA_ARRAY(&batch->arena, ProtobufCBinaryData, dispatch->key_count);
    for (size_t i = 0; i < dispatch->key_count; i++) {
        if (committer->entries[i] != primary)
            request->secondaries[request->n_secondaries++] = bytes_of(dispatch->keys[i]);
    }
}

static int handle_prewritten(struct committer *committer, struct batch *batch, const Kv__PrewriteResponse *response,
                             struct error *err)
{
    if (response->mode == KV__COMMIT_MODE__TWO_PHASE) {
        committer->is_two_phase = true;
    } else if (response->mode == KV__COMMIT_MODE__ASYNC && response->commit_ts != 0) {
        committer->async_ts = MAX(committer->async_ts, response->commit_ts);
    } else if (response->mode == KV__COMMIT_MODE__ONE_PHASE && response->commit_ts != 0) {
        committer->committed_ts = response->commit_ts;
        return 0;
    } else {
        batch->is_in_doubt = batch->dispatch->is_in_doubt = true;
        return batch_fail_malformed(batch, err);
    }
    committer->has_prewrite_locks = true;
    return 0;
}

int handle_refused_write(const struct txn *txn, struct batch *batch, Kv__Refusal *refusal, struct error *err)
{
    struct slice key = refusal->key.len > 0 ? slice_of_bytes(refusal->key) : txn->primary->node.key;
    switch (refusal->reason) {
    case KV__REFUSAL__REASON__ALREADY_EXISTS:
        return fail_naming_key(ERR_DUP_ENTRY, "", key, err);
    case KV__REFUSAL__REASON__DEADLOCK:
        return txn_is_pessimistic(txn) ? fail_deadlock(err) : fail_overtaken(txn, key, err);
    case KV__REFUSAL__REASON__WRITE_CONFLICT:
    case KV__REFUSAL__REASON__ROLLED_BACK:
        return fail_overtaken(txn, key, err);
    default:
        return await_locks(batch, refusal, (struct lock_waiter){txn->options.lock_wait_ms}, err);
    }
}

static int send_prewrite(struct batch *batch, struct error *err)
{
    struct committer *committer = committer_of(batch->dispatch);
    struct txn *txn = committer->txn;
    struct buf *packed = &txn->client->packed;
    packed->len = 0;
    for (size_t i = batch->span.first; i < batch->span.end; i++) {
        struct mutation mutation = mutation_for(txn, committer->entries[i]);
        if (committer->leaves_out_writes && mutation_writes(mutation.kind))
            mutation = (struct mutation){MUTATION_LOCK, false, mutation.was_locked, mutation.key, mutation.checked_ts};
        mutation_encode(&mutation, packed);
    }

    Kv__PrewriteRequest request = KV__PREWRITE_REQUEST__INIT;
    request.header = &batch->header;
    request.start_ts = txn->start_ts;
    request.primary = bytes_of(txn->primary->node.key);
    request.mutations = bytes_of(buf_slice(packed));
    request.ttl_ms = LOCK_TTL_MS;
    request.floor_ts = committer->floor_ts;
    request.horizon_ts = pd_horizon_seen(txn->client->routes.pd);
    request.checks_exactly = txn->has_read_uncommitted;
    if (batch->span.end - batch->span.first == batch->dispatch->key_count && txn->stream == NULL) {
        request.mode = KV__COMMIT_MODE__ONE_PHASE;
    } else {
        request.mode = committer->may_be_async ? KV__COMMIT_MODE__ASYNC : KV__COMMIT_MODE__TWO_PHASE;
        if (committer->may_be_async)
            list_secondaries(committer, batch, &request);
        txn_keep_alive(txn);
    }

    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_PREWRITE, &request}, &answer, err);
    if (packed->capacity > PACKED_BYTES_KEPT)
        buf_fini(packed);
    if (result != 0)
        return result;
    return answer.refusal == NULL ? handle_prewritten(committer, batch, answer.response, err)
                                  : handle_refused_write(txn, batch, answer.refusal, err);
}

struct commit_keys commit_keys_of(struct txn *txn)
{
    struct write_buffer *buffer = txn->buffer;
    struct commit_keys keys = {
        .entries = arena_alloc(&buffer->arena, buffer->entries.len * sizeof(*keys.entries)),
        .keys = arena_alloc(&buffer->arena, buffer->entries.len * sizeof(*keys.keys)),
    };
    BUFFER_FOR_EACH(entry, buffer)
    {
        if (entry->write == NULL && entry->lock != LOCK_HELD)
            continue;
        keys.entries[keys.count] = entry;
        keys.keys[keys.count++] = entry->node.key;
        keys.key_bytes += entry->node.key.len;
        keys.value_bytes += entry->write != NULL ? entry->write->value.len : 0;
    }
    if (txn->primary == NULL && keys.count > 0)
        txn->primary = keys.entries[0];
    return keys;
}

static struct committer committer_for(struct txn *txn, struct commit_keys keys)
{
    struct committer committer = {txn_dispatch(txn, send_prewrite), txn, keys.entries};
    committer.dispatch.keys = keys.keys;
    committer.dispatch.key_count = keys.count;
    committer.dispatch.value_bytes = value_bytes;
    committer.dispatch.interrupted = NULL;
    return committer;
}

int prewrite_primary(struct txn *txn, struct error *err)
{
    struct committer committer = committer_for(txn, (struct commit_keys){&txn->primary, &txn->stream->primary, 1});
    committer.leaves_out_writes = true;
    return dispatch_run(&committer.dispatch, err);
}

/* C1. A single statement's timestamps were all fetched after its client asked for the commit. */
static int choose_floor(struct committer *committer, struct error *err)
{
    struct txn *txn = committer->txn;
    committer->floor_ts =
        txn->newest_version_ts <= txn->newest_tso ? txn->newest_tso : pd_tso_seen(txn->client->routes.pd);
    if (txn->options.is_single_statement && txn->newest_version_ts <= committer->floor_ts)
        return 0;
    return txn_fetch_tso(txn, &committer->floor_ts, err);
}

/* ---- Deciding ---- */

/* The first `count` keys lose their pessimistic locks along with their prewrite locks. */
static void forget_locks(struct committer *committer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        committer->txn->locked_count -= committer->entries[i]->lock != LOCK_NONE;
        committer->entries[i]->lock = LOCK_NONE;
    }
}

static bool may_have_prewrite_locks(const struct committer *committer)
{
    return committer->has_prewrite_locks || committer->dispatch.is_in_doubt;
}

static int finish_committed(struct committer *committer, uint64_t commit_ts)
{
    const struct dispatch *dispatch = &committer->dispatch;
    enum commit_form form = committer->txn->stream != NULL ? COMMIT_STREAMED
                            : committer->is_two_phase      ? COMMIT_TWO_PHASE
                            : committer->async_ts != 0     ? COMMIT_ASYNC
                                                           : COMMIT_ONE_PHASE;
    counter_add(&committer->txn->client->stats.commits[form], 1);
    forget_locks(committer, dispatch->key_count);
    if (may_have_prewrite_locks(committer))
        committer->txn->cleanup =
            (struct txn_cleanup){KV__RESOLVE_REQUEST__ACTION__COMMIT, commit_ts, dispatch->keys, dispatch->key_count};
    return 0;
}

static int finish_failed(struct committer *committer)
{
    if (may_have_prewrite_locks(committer)) {
        size_t sent_count = committer->dispatch.rest.first;
        forget_locks(committer, sent_count);
        committer->txn->cleanup =
            (struct txn_cleanup){KV__RESOLVE_REQUEST__ACTION__ROLL_BACK, 0, committer->dispatch.keys, sent_count};
    }
    return -1;
}

/* C3. `err` comes in as the failure, and stays if the transaction turns out rolled back. */
static int learn_outcome(struct committer *committer, struct error *err)
{
    struct txn *txn = committer->txn;
    struct resolver resolver = {
        .client = txn->client,
        .start_ts = txn->start_ts,
        .patience_ms = err->code == ERR_UNAVAILABLE ? LAST_PATIENCE_MS : DISPATCH_PATIENCE_MS,
    };
    struct txn_fate fate;
    struct error unlearned;
    if (resolve_fate(&resolver, txn->primary->node.key, true, &fate, &unlearned) == 0) {
        if (fate.kind == FATE_COMMITTED)
            return finish_committed(committer, fate.commit_ts);
        if (fate.kind == FATE_ROLLED_BACK && !fate.is_collected)
            return finish_failed(committer);
    }
    claim_note_unsettled(txn->client, txn->start_ts);
    return error_set(err, ERR_OUTCOME_UNKNOWN, "The outcome of the commit is unknown: %s", err->message);
}

static int commit_primary(struct committer *committer, struct error *err)
{
    struct txn *txn = committer->txn;
    txn_keep_alive(txn);
    uint64_t commit_ts;
    if (txn_fetch_tso(txn, &commit_ts, err) < 0)
        return finish_failed(committer);
    bool is_in_doubt;
    struct resolver resolver = {.client = txn->client,
                                .start_ts = txn->start_ts,
                                .is_streamed = txn->stream != NULL,
                                .is_in_doubt = &is_in_doubt};
    if (resolve_keys(&resolver, KV__RESOLVE_REQUEST__ACTION__COMMIT, commit_ts, &txn->primary->node.key, 1, err) == 0)
        return finish_committed(committer, commit_ts);
    if (err->code == ERR_WRITE_CONFLICT) {
        finish_failed(committer);
        return fail_overtaken(txn, txn->primary->node.key, err);
    }
    return is_in_doubt ? learn_outcome(committer, err) : finish_failed(committer);
}

static struct commit_keys unstaged_keys(struct txn *txn)
{
    struct arena *arena = &txn->buffer->arena;
    VEC(struct buffer_entry *) entries = {0};
    VEC(struct slice) keys = {0};
    BUFFER_FOR_EACH(entry, txn->buffer)
    {
        if (entry == txn->primary || (entry->is_share && entry->lock == LOCK_HELD)) {
            VEC_PUSH(arena, &entries, entry);
            VEC_PUSH(arena, &keys, entry->node.key);
        }
    }
    return (struct commit_keys){entries.items, keys.items, keys.len};
}

static int commit_streamed(struct txn *txn, struct commit_keys keys, struct error *err)
{
    if (txn_stream_stage(txn, keys, true, err) < 0)
        return -1;
    struct committer committer = committer_for(txn, unstaged_keys(txn));
    committer.has_prewrite_locks = true;
    int result = txn->primary->write == NULL && !txn->has_shares ? 0 : dispatch_run(&committer.dispatch, err);
    committer.dispatch.rest.first = committer.dispatch.key_count;
    if (result < 0 || txn_stream_seal(txn, err) < 0)
        return finish_failed(&committer);
    txn->cleanup = (struct txn_cleanup){0}; /* C3 */
    return commit_primary(&committer, err);
}

/* By the cached routes, as far as `limit`. */
static size_t count_regions(const struct txn *txn, struct commit_keys keys, size_t limit)
{
    size_t count = 0;
    for (size_t i = 0; i < keys.count && count < limit; count++) {
        const struct route *route = route_find(&txn->client->routes, (struct route_position){keys.keys[i++]});
        while (i < keys.count && (route == NULL || key_before_end(keys.keys[i], route->range.end)))
            i++;
    }
    return count;
}

static bool is_one_large_batch(const struct txn *txn, struct commit_keys keys)
{
    size_t bytes = keys.key_bytes + keys.value_bytes;
    return (keys.count > BATCH_KEYS_MAX || bytes > BATCH_BYTES_MAX) && keys.count <= ONE_PHASE_KEYS_MAX &&
           bytes + keys.count * txn->primary->node.key.len <= ONE_PHASE_BYTES_MAX && count_regions(txn, keys, 2) == 1;
}

static bool is_worth_streaming(const struct txn *txn, struct commit_keys keys)
{
    if (keys.count < STREAMED_KEYS_MIN)
        return false;
    size_t regions_max = keys.count / STREAMED_KEYS_PER_REGION_MIN;
    size_t region_count = count_regions(txn, keys, regions_max + 1);
    bool is_one_batch =
        region_count == 1 && keys.count <= BATCH_KEYS_MAX && keys.key_bytes + keys.value_bytes <= BATCH_BYTES_MAX;
    return !is_one_batch && region_count <= regions_max;
}

static int commit(struct txn *txn, struct error *err)
{
    struct commit_keys keys = commit_keys_of(txn);
    if (txn->stream != NULL)
        return commit_streamed(txn, keys, err);
    if (keys.count == 0)
        return 0;
    struct committer committer = committer_for(txn, keys);
    committer.may_be_async =
        !txn->skips_async_commit && keys.count <= ASYNC_KEYS_MAX && keys.key_bytes <= ASYNC_KEY_BYTES_MAX;
    committer.dispatch.is_one_batch = is_one_large_batch(txn, keys);
    if (!committer.dispatch.is_one_batch && is_worth_streaming(txn, keys))
        return commit_streamed(txn, keys, err);
    if (choose_floor(&committer, err) < 0)
        return -1;

    int result = dispatch_run(&committer.dispatch, err);
    if (committer.committed_ts != 0)
        return finish_committed(&committer, committer.committed_ts);
    if (result == 0)
        return committer.is_two_phase ? commit_primary(&committer, err)
                                      : finish_committed(&committer, committer.async_ts);
    if (committer.dispatch.has_untouched || committer.is_two_phase)
        return finish_failed(&committer);
    return learn_outcome(&committer, err);
}

static int timed_commit(struct txn *txn, struct error *err)
{
    struct io *io = kv_client_io(txn->client);
    uint64_t started_us = io_stopwatch_us(io);
    int result = commit(txn, err);
    uint64_t elapsed_us = io_stopwatch_us(io) - started_us;
    histogram_observe(&txn->client->stats.commit_time, elapsed_us);
    if (txn->options.usage != NULL)
        txn->options.usage->commit_us += elapsed_us;
    return result;
}

int txn_commit(struct txn *txn, struct error *err)
{
    int result = txn->buffer->entries.len == 0 ? 0 : timed_commit(txn, err);
    txn_end(txn);
    return result;
}

/* Committing the locks alone checks what they saw, and so does staging them. */
void txn_fail(struct txn *txn, struct error *err)
{
    if (!txn->has_read_uncommitted || err->code == ERR_DEADLOCK || err->code == ERR_QUERY_INTERRUPTED) {
        txn_rollback(txn);
        return;
    }
    txn_rollback_to(txn, (struct txn_savepoint){txn_staged_below(txn)});
    struct error unconfirmed;
    int result;
    if (txn->stream == NULL) {
        result = txn_commit(txn, &unconfirmed);
    } else {
        /* Shares are not staged, so what they saw cannot be confirmed. */
        result = txn->has_shares ? -1 : txn_stream_stage(txn, commit_keys_of(txn), false, &unconfirmed);
        txn_rollback(txn);
    }
    if (result < 0)
        error_format(err, ERR_DEADLOCK, "A lock was lost before the statement ended; try restarting transaction");
}
