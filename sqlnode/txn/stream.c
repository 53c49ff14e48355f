#include "sqlnode/txn/stream.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/codec/key.h"
#include "common/rpc/message.h"

#define SPAN_KEY_BYTES_MAX ((size_t)64)
#define SPAN_WORKERS_MAX 8
/* Well within what a request and a stored version may hold. */
#define KEPT_WRITES_BYTES_MAX (12 * MIB)

/* ---- Spans ---- */

struct key_span {
    struct keymap_node node; /* by the prefix that its keys share */
    struct buf start;
    struct buf end;
    size_t first_write; /* SIZE_MAX if it has none */
    size_t writes_below;
};

#define FOR_EACH_SPAN(span, stream) \
    for (struct key_span *span = KEYMAP_ITEM(keymap_first(&(stream)->spans), struct key_span, node); span != NULL; \
         span = KEYMAP_ITEM(keymap_next(&span->node), struct key_span, node))

static struct key_range range_of(const struct key_span *span)
{
    return (struct key_range){buf_slice(&span->start), buf_slice(&span->end)};
}

static struct slice prefix_of(struct slice key)
{
    struct key_info info = key_parse(key);
    return slice_of(key.data, info.kind == KEY_ROW || info.kind == KEY_INDEX ? key.len - info.rest.len : 1);
}

/* Has the span of the prefix reach from `first` to `last`. */
static struct key_span *widen_span(struct txn_stream *stream, struct slice prefix, struct slice first,
                                   struct slice last)
{
    struct key_span *span = KEYMAP_ITEM(keymap_get(&stream->spans, prefix), struct key_span, node);
    bool is_new = span == NULL;
    if (is_new) {
        span = ARENA_NEW(&stream->arena, struct key_span);
        *span = (struct key_span){.node.key = arena_copy(&stream->arena, prefix), .first_write = SIZE_MAX};
        keymap_insert(&stream->spans, &span->node);
    }
    if (is_new || slice_compare(first, buf_slice(&span->start)) < 0) {
        span->start.len = 0;
        buf_put(&span->start, slice_of(first.data, MIN(first.len, SPAN_KEY_BYTES_MAX)));
    }
    if (is_new || !key_before_end(last, buf_slice(&span->end))) {
        span->end.len = 0;
        buf_put(&span->end, slice_of(last.data, MIN(last.len, SPAN_KEY_BYTES_MAX)));
        key_advance_past_prefix(&span->end);
    }
    return span;
}

static void note_spans(struct txn_stream *stream, struct commit_keys keys)
{
    for (size_t first = 0, end = 0; first < keys.count; first = end) {
        struct slice prefix = prefix_of(keys.keys[first]);
        while (end < keys.count && slice_equal(prefix_of(keys.keys[end]), prefix))
            end++;
        struct key_span *span = widen_span(stream, prefix, keys.keys[first], keys.keys[end - 1]);
        for (size_t i = first; i < end; i++) {
            for (const struct buffered_write *write = keys.entries[i]->write; write != NULL; write = write->older) {
                span->first_write = MIN(span->first_write, write->sequence);
                span->writes_below = MAX(span->writes_below, write->sequence + 1);
            }
        }
    }
}

bool txn_stream_reaches(const struct txn_stream *stream, struct key_range range, bool counts_locks)
{
    FOR_EACH_SPAN(span, stream)
    {
        if ((counts_locks || span->first_write != SIZE_MAX) && key_range_overlaps(range_of(span), range))
            return true;
    }
    return false;
}

void txn_stream_free(struct txn_stream *stream)
{
    if (stream == NULL)
        return;
    FOR_EACH_SPAN(span, stream)
    {
        buf_fini(&span->start);
        buf_fini(&span->end);
    }
    arena_fini(&stream->arena);
    free(stream);
}

/* One request to every region of the spans. */
struct tour {
    struct dispatch model;
    const struct txn *txn;
    const void *request;
    size_t writes_from; /* it leaves out the spans that have no write from there on; SIZE_MAX for none */
    struct keymap_node *next;
    struct error *err; /* NULL once it holds the first failure */
};

struct tour_leg {
    struct dispatch dispatch;
    const struct tour *tour;
};

static void travel(void *argument)
{
    struct tour *tour = argument;
    while (tour->next != NULL && tour->err != NULL) {
        const struct key_span *span = KEYMAP_ITEM(tour->next, struct key_span, node);
        tour->next = keymap_next(tour->next);
        if (tour->writes_from != SIZE_MAX && span->writes_below <= tour->writes_from)
            continue;
        struct tour_leg leg = {tour->model, tour};
        leg.dispatch.range = range_of(span);
        struct error err;
        if (dispatch_run(&leg.dispatch, &err) < 0 && tour->err != NULL) {
            *tour->err = err;
            tour->err = NULL;
        }
    }
}

static int run_tour(struct tour *tour, struct error *err)
{
    const struct keymap *spans = &tour->txn->stream->spans;
    struct io *io = kv_client_io(tour->txn->client);
    struct fiber_group helpers = {0};
    tour->next = keymap_first(spans);
    tour->err = err;
    for (size_t i = 1; i < MIN(spans->len, SPAN_WORKERS_MAX); i++)
        fiber_group_spawn(io, &helpers, travel, tour);
    travel(tour);
    if (helpers.running > 0)
        fiber_group_join(io, &helpers);
    return tour->err == NULL ? -1 : 0;
}

static const struct tour *tour_of(struct batch *batch)
{
    return CONTAINER_OF(batch->dispatch, struct tour_leg, dispatch)->tour;
}

/* ---- Sealing and ending ---- */

static int send_advance(struct batch *batch, struct error *err)
{
    return advance_stream(batch, *(const Kv__AdvanceStreamRequest *)tour_of(batch)->request, err);
}

static int advance_everywhere(struct txn *txn, Kv__AdvanceStreamRequest__State state, struct error *err)
{
    Kv__AdvanceStreamRequest request = KV__ADVANCE_STREAM_REQUEST__INIT;
    request.start_ts = txn->start_ts;
    request.state = state;
    request.ttl_ms = LOCK_TTL_MS;
    request.commit_ts = txn->cleanup.commit_ts;
    struct tour tour = {txn_dispatch(txn, send_advance), txn, &request, SIZE_MAX};
    tour.model.interrupted = NULL;
    return run_tour(&tour, err);
}

int txn_stream_seal(struct txn *txn, struct error *err)
{
    return advance_everywhere(txn, KV__ADVANCE_STREAM_REQUEST__STATE__SEALED, err);
}

int txn_stream_end(struct txn *txn, struct error *err)
{
    return advance_everywhere(txn, stream_state_after(txn->cleanup.action), err);
}

/* ---- Undoing ---- */

void txn_stream_undo(struct txn_stream *stream, size_t sequence)
{
    FOR_EACH_SPAN(span, stream)
    {
        if (span->writes_below > sequence)
            stream->undo_from = MIN(stream->undo_from, sequence);
        if (span->first_write >= sequence)
            span->first_write = SIZE_MAX;
    }
}

static int send_undo(struct batch *batch, struct error *err)
{
    Kv__UndoStagedRequest request = *(const Kv__UndoStagedRequest *)tour_of(batch)->request;
    Kv__Range range = batch_range(batch);
    request.header = &batch->header;
    request.range = &range;
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_UNDO_STAGED, &request}, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return handle_refused_write(tour_of(batch)->txn, batch, answer.refusal, err);
    struct slice resume_key = slice_of_bytes(((const Kv__UndoStagedResponse *)answer.response)->resume_key);
    if (resume_key.len == 0)
        return 0;
    if (slice_equal(resume_key, batch->span.range.start) || !key_range_contains(batch->span.range, resume_key))
        return batch_fail_malformed(batch, err);
    batch->span.range.end = resume_key;
    return 0;
}

int txn_stream_catch_up(struct txn *txn, struct error *err)
{
    struct txn_stream *stream = txn->stream;
    if (stream->is_broken)
        return error_set(err, ERR_DEADLOCK,
                         "The transaction was rolled back when an earlier statement failed to store its writes; try "
                         "restarting transaction");
    if (stream->undo_from == SIZE_MAX)
        return 0;
    Kv__UndoStagedRequest request = KV__UNDO_STAGED_REQUEST__INIT;
    request.start_ts = txn->start_ts;
    request.from = stream->undo_from;
    request.below = stream->staged_below;
    if (run_tour(&(struct tour){txn_dispatch(txn, send_undo), txn, &request, stream->undo_from}, err) < 0)
        return -1;
    FOR_EACH_SPAN(span, stream)
    {
        span->writes_below = MIN(span->writes_below, stream->undo_from);
    }
    stream->undo_from = SIZE_MAX;
    return 0;
}

/* ---- Staging ---- */

struct stager {
    struct dispatch dispatch;
    struct txn *txn;
    struct buffer_entry **entries; /* one for each of the dispatch's keys */
    struct marks marks;
    struct buf earlier;
};

static struct stager *stager_of(struct dispatch *dispatch)
{
    return CONTAINER_OF(dispatch, struct stager, dispatch);
}

static struct marks marks_of(struct txn *txn)
{
    uint64_t *items = ARENA_ARRAY(&txn->buffer->arena, uint64_t, txn->marks.len);
    size_t len = 0;
    LIST_FOR_EACH (mark, &txn->marks, struct txn_mark, link)
        items[len++] = mark->savepoint.write_count;
    if (len > 1)
        qsort(items, len, sizeof(*items), compare_numbers);
    return (struct marks){items, len};
}

static size_t kept_bytes(struct dispatch *dispatch, size_t index)
{
    const struct stager *stager = stager_of(dispatch);
    size_t bytes = 0;
    for (const struct buffered_write *write = stager->entries[index]->write; write != NULL;
         write = buffer_next_kept(write, stager->marks))
        bytes += write->value.len + VARINT_BYTES_MAX;
    return bytes;
}

static int pack_entry(struct stager *stager, const struct buffer_entry *entry, struct buf *packed, struct error *err)
{
    struct staged_mutation staged = {mutation_for(stager->txn, entry)};
    if (entry->write != NULL) {
        staged.sequence = entry->write->sequence;
        stager->earlier.len = 0;
        for (const struct buffered_write *write = entry->write; (write = buffer_next_kept(write, stager->marks));)
            versioned_value_encode(write->sequence, write->value, &stager->earlier);
        staged.earlier = buf_slice(&stager->earlier);
    }
    if (staged.earlier.len > KEPT_WRITES_BYTES_MAX)
        return error_set(err, ERR_TXN_TOO_LARGE,
                         "Transaction is too large: the values of one row at its savepoints pass %zu bytes",
                         KEPT_WRITES_BYTES_MAX);
    staged_mutation_encode(&staged, packed);
    return 0;
}

static int send_stage(struct batch *batch, struct error *err)
{
    struct stager *stager = stager_of(batch->dispatch);
    struct txn *txn = stager->txn;
    struct buf *packed = &txn->client->packed;
    packed->len = 0;
    for (size_t i = batch->span.first; i < batch->span.end; i++) {
        if (pack_entry(stager, stager->entries[i], packed, err) < 0)
            return -1;
    }
    Kv__StageRequest request = KV__STAGE_REQUEST__INIT;
    request.header = &batch->header;
    request.start_ts = txn->start_ts;
    request.primary = bytes_of(txn->stream->primary);
    request.mutations = bytes_of(buf_slice(packed));
    request.marks = (uint64_t *)stager->marks.items;
    request.n_marks = stager->marks.len;
    request.ttl_ms = LOCK_TTL_MS;
    request.checks_exactly = txn->has_read_uncommitted;
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_STAGE, &request}, &answer, err);
    if (packed->capacity > PACKED_BYTES_KEPT)
        buf_fini(packed);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return handle_refused_write(txn, batch, answer.refusal, err);
    size_t staged_count = ((const Kv__StageResponse *)answer.response)->staged_count;
    if (staged_count == 0 || staged_count > batch->span.end - batch->span.first)
        return batch_fail_malformed(batch, err);
    batch->span.end = batch->span.first + staged_count;
    return 0;
}

static struct commit_keys those_to_stage(const struct txn *txn, struct commit_keys keys)
{
    size_t count = 0;
    for (size_t i = 0; i < keys.count; i++) {
        keys.keys[count] = keys.keys[i];
        keys.entries[count] = keys.entries[i];
        count += keys.entries[i] != txn->primary && !keys.entries[i]->is_share;
    }
    keys.count = count;
    return keys;
}

static void begin_stream(struct txn *txn)
{
    struct txn_stream *stream = txn->stream = MEM_NEW(struct txn_stream);
    stream->primary = arena_copy(&stream->arena, txn->primary->node.key);
    stream->undo_from = SIZE_MAX;
    txn->cleanup = (struct txn_cleanup){KV__RESOLVE_REQUEST__ACTION__ROLL_BACK, 0, &stream->primary, 1};
}

static int stage_keys(struct txn *txn, struct commit_keys keys, struct marks marks, struct error *err)
{
    struct stager stager = {txn_dispatch(txn, send_stage), txn, keys.entries, marks};
    stager.dispatch.keys = keys.keys;
    stager.dispatch.key_count = keys.count;
    stager.dispatch.value_bytes = kept_bytes;
    stager.dispatch.interrupted = NULL; /* W3 */
    note_spans(txn->stream, keys);
    int result = keys.count == 0 ? 0 : dispatch_run(&stager.dispatch, err);
    buf_fini(&stager.earlier);
    for (size_t i = 0; result == 0 && i < keys.count; i++) {
        txn->locked_count -= keys.entries[i]->lock != LOCK_NONE;
        keys.entries[i]->lock = LOCK_NONE;
    }
    return result;
}

static void note_overtaken(struct txn *txn)
{
    struct txn_stream *stream = txn->stream;
    struct txn_keys keys = txn_buffered_overtaken_keys(txn, (struct key_range){0}, &txn->buffer->arena);
    for (size_t i = 0; i < keys.len; i++) {
        if (keymap_get(&stream->overtaken, keys.items[i]) != NULL)
            continue;
        struct keymap_node *node = ARENA_NEW(&stream->arena, struct keymap_node);
        node->key = arena_copy(&stream->arena, keys.items[i]);
        keymap_insert(&stream->overtaken, node);
    }
}

int txn_stream_stage(struct txn *txn, struct commit_keys keys, bool is_last, struct error *err)
{
    bool is_first = txn->stream == NULL;
    if (is_first)
        begin_stream(txn);
    else if (txn_stream_catch_up(txn, err) < 0)
        return -1;
    if (!is_last && !txn->options.is_single_statement)
        note_overtaken(txn);
    struct marks marks = is_last ? (struct marks){0} : marks_of(txn);
    if ((is_first && prewrite_primary(txn, err) < 0) || stage_keys(txn, those_to_stage(txn, keys), marks, err) < 0) {
        txn->stream->is_broken = true;
        return -1;
    }
    txn->stream->staged_below = txn->buffer->next_sequence;
    txn->has_read_uncommitted &= txn->has_shares; /* the other locks have been checked */
    if (!is_last)
        txn_renew_buffer(txn, marks);
    return 0;
}

int txn_make_room(struct txn *txn, struct error *err)
{
    /* An optimistic transaction promises to hold nothing until its commit. */
    if (LIKELY(txn->buffer->arena.reserved_bytes < txn->options.buffer_bytes + 2 * txn->carried_bytes) ||
        !(txn_is_pessimistic(txn) || txn->options.is_single_statement))
        return 0;
    struct commit_keys keys = commit_keys_of(txn);
    return txn->primary == NULL ? 0 : txn_stream_stage(txn, keys, false, err);
}
