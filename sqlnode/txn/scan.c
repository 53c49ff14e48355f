/* A scan merges two ordered streams: pages of stored rows, and the transaction's own writes, which win.
 *
 * S1. `bound` divides what has been fetched from what has not. Only a page that is accepted moves it, so a request
 *     can be dropped or repeated at any time.
 * S2. At most two pages are held: the one being read, and the one fetched ahead. Fetching ahead is a single try on the
 *     cached route, with no fiber; if anything is amiss the page is fetched again in the ordinary way.
 * S3. A buffered entry is passed only when the stored rows have reached it, so a scan that stops early costs little
 *     however much the transaction has written. */
#include "common/base/mem.h"
#include "common/rpc/message.h"
#include "sqlnode/txn/state.h"

#define PAGE_ROWS_FIRST 256
#define PAGE_ROWS_MAX 16384
#define PAGE_GROWTH 4
#define PAGE_BYTES_MAX (1 * MIB)
#define PAGE_RANGES_MAX 512
#define AHEAD_PATIENCE_MS 500
#define AHEAD_TIMEOUT_MS 10000

struct page {
    struct arena arena;
    struct key_range asked; /* from the first range of the request to its last */
    Kv__ScanResponse *response;
};

struct txn_scan {
    struct txn *txn;
    struct txn_scan_options options;
    uint64_t read_ts; /* 0 until the first row is asked for */

    /* Stored rows. Ranges are counted in the order of the scan. */
    size_t fetched_range_count;
    struct buf bound; /* forwards the first key not fetched, in reverse the end of what is left; empty at first */
    size_t page_rows;
    size_t page_count;
    struct page pages[2];
    struct reader rows;
    bool has_row;
    struct slice row_key;
    struct slice row_value;

    struct rpc_call ahead;
    struct fiber_cond ahead_finished;
    bool is_ahead_pending;

    /* Own writes. */
    size_t sequence;
    size_t merged_range_count;
    struct keymap_node *own; /* within that range; NULL at the end */
};

static struct key_range range_at(const struct txn_scan *scan, size_t count)
{
    return scan->options.ranges[scan->options.reverse ? scan->options.range_count - 1 - count : count];
}

/* ---- Stored rows ---- */

/* Sets `*rest` to span all that is not fetched, and drops the ranges that `bound` has passed. */
static bool find_unfetched(struct txn_scan *scan, struct key_range *rest)
{
    struct key_range open = {0};
    *(scan->options.reverse ? &open.end : &open.start) = buf_slice(&scan->bound);
    for (; scan->fetched_range_count < scan->options.range_count; scan->fetched_range_count++) {
        struct key_range range = range_at(scan, scan->fetched_range_count);
        if (!key_before_end(range.start, range.end) || !key_range_overlaps(range, open))
            continue;
        struct key_range last = range_at(scan, scan->options.range_count - 1);
        *rest = key_range_intersect(range, open);
        if (scan->options.reverse)
            rest->start = last.start;
        else
            rest->end = last.end;
        return true;
    }
    return false;
}

static struct page *next_page(struct txn_scan *scan)
{
    return &scan->pages[scan->page_count % 2];
}

/* Asks for the scan's ranges as far as they lie in `window`, which begins within the first that is not fetched. */
static Kv__ScanRequest build_request(struct txn_scan *scan, Kv__Header *header, struct key_range window)
{
    struct page *page = next_page(scan);
    arena_reset(&page->arena);
    size_t limit = MIN(scan->options.range_count - scan->fetched_range_count, PAGE_RANGES_MAX);
    Kv__Range *parts = arena_alloc(&page->arena, limit * sizeof(*parts));
    Kv__Range **ordered = arena_alloc(&page->arena, limit * sizeof(*ordered));
    size_t count = 0;
    for (size_t i = 0; i < limit; i++) {
        struct key_range range = range_at(scan, scan->fetched_range_count + i);
        if (!key_before_end(range.start, range.end))
            continue;
        if (!key_range_overlaps(range, window))
            break;
        range = key_range_intersect(range, window);
        parts[count] = (Kv__Range)KV__RANGE__INIT;
        parts[count].start = bytes_of(range.start);
        parts[count++].end = bytes_of(range.end);
    }
    for (size_t i = 0; i < count; i++)
        ordered[i] = &parts[scan->options.reverse ? count - 1 - i : i];
    page->asked.start = arena_copy(&page->arena, slice_of_bytes(ordered[0]->start));
    page->asked.end = arena_copy(&page->arena, slice_of_bytes(ordered[count - 1]->end));

    Kv__ScanRequest request = KV__SCAN_REQUEST__INIT;
    request.header = header;
    request.read_ts = scan->read_ts;
    request.ranges = ordered;
    request.n_ranges = count;
    request.reverse = scan->options.reverse;
    request.keys_only = scan->options.keys_only;
    request.rows_max = scan->page_rows;
    request.bytes_max = PAGE_BYTES_MAX;
    return request;
}

struct fetcher {
    struct dispatch dispatch;
    struct txn_scan *scan;
};

static int send_scan(struct batch *batch, struct error *err)
{
    struct txn_scan *scan = CONTAINER_OF(batch->dispatch, struct fetcher, dispatch)->scan;
    struct page *page = next_page(scan);
    Kv__ScanRequest request = build_request(scan, &batch->header, batch->span.range);
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_SCAN, &request, .arena = &page->arena}, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return await_locks(batch, answer.refusal, txn_as_reader(scan->txn), err);
    page->response = answer.response;
    batch->dispatch->is_stopped = true;
    return 0;
}

static void ahead_done(struct rpc_call *call, void *message, const struct error *err)
{
    struct txn_scan *scan = CONTAINER_OF(call, struct txn_scan, ahead);
    Kv__ScanResponse *response = message;
    if (response != NULL && response->refusal == NULL)
        next_page(scan)->response = response;
    scan->is_ahead_pending = false;
    fiber_cond_signal(&scan->ahead_finished);
}

static void fetch_ahead(struct txn_scan *scan)
{
    struct route_cache *routes = &scan->txn->client->routes;
    bool reverse = scan->options.reverse;
    struct key_range rest;
    if (!find_unfetched(scan, &rest))
        return;
    struct route *route = route_find(routes, (struct route_position){reverse ? rest.end : rest.start, reverse});
    struct rpc_peer *peer = route == NULL ? NULL : route_peer(routes, route->leader_store_id);
    if (peer == NULL)
        return;
    Kv__Header header = route_header(route, scan->txn->schema_version);
    Kv__ScanRequest request = build_request(scan, &header, key_range_intersect(rest, route->range));
    scan->ahead = (struct rpc_call){.done = ahead_done, .arena = &next_page(scan)->arena};
    scan->is_ahead_pending = true;
    rpc_start(peer, RPC_KV_SCAN, &request, io_now_ms(routes->io) + AHEAD_TIMEOUT_MS, &scan->ahead);
}

static void cancel_ahead(struct txn_scan *scan)
{
    if (scan->is_ahead_pending)
        rpc_cancel(&scan->ahead);
    scan->is_ahead_pending = false;
}

static int fail_malformed(struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST, "A store sent a malformed page of rows");
}

static int accept_page(struct txn_scan *scan, struct error *err)
{
    struct page *page = next_page(scan);
    const Kv__ScanResponse *response = page->response;
    page->response = NULL;
    struct slice near = scan->options.reverse ? page->asked.end : page->asked.start;
    struct slice bound = scan->options.reverse ? page->asked.start : page->asked.end;
    if (response->has_more) {
        struct slice resume = slice_of_bytes(response->resume_key);
        if (!slice_equal(resume, bound) && (slice_equal(resume, near) || !key_range_contains(page->asked, resume)))
            return fail_malformed(err);
        bound = resume;
        scan->page_rows = MIN(scan->page_rows * PAGE_GROWTH, PAGE_ROWS_MAX);
    }
    scan->bound.len = 0;
    buf_put(&scan->bound, bound);
    if (bound.len == 0)
        scan->fetched_range_count = scan->options.range_count;
    scan->rows = reader_of(slice_of_bytes(response->rows));
    scan->page_count++;
    /* A caller that gave a hint is probably content with the first page. */
    if (scan->options.rows_hint == 0 || scan->page_count > 1)
        fetch_ahead(scan);
    return 0;
}

static int fetch_page(struct txn_scan *scan, struct key_range rest, struct error *err)
{
    struct fetcher fetcher = {txn_dispatch(scan->txn, send_scan), scan};
    struct io *io = kv_client_io(scan->txn->client);
    if (scan->is_ahead_pending &&
        fiber_cond_wait(io, &scan->ahead_finished, io_now_ms(io) + AHEAD_PATIENCE_MS, err) < 0)
        cancel_ahead(scan);
    if (dispatch_check_wanted(&fetcher.dispatch, err) < 0)
        return -1;
    fetcher.dispatch.range = rest;
    fetcher.dispatch.is_reverse = scan->options.reverse;
    fetcher.dispatch.is_serial = true;
    if (next_page(scan)->response == NULL && dispatch_run(&fetcher.dispatch, err) < 0)
        return -1;
    return accept_page(scan, err);
}

/* Leaves `has_row` false at the end. */
static int peek_stored(struct txn_scan *scan, struct error *err)
{
    while (scan->rows.rest.len == 0) {
        struct key_range rest;
        if (!find_unfetched(scan, &rest))
            return 0;
        if ((scan->read_ts == 0 && txn_read_ts(scan->txn, scan->options.view, &scan->read_ts, err) < 0) ||
            fetch_page(scan, rest, err) < 0)
            return -1;
    }
    scan->row_key = read_sized(&scan->rows);
    scan->row_value = read_sized(&scan->rows);
    scan->has_row = !scan->rows.failed;
    return scan->rows.failed ? fail_malformed(err) : 0;
}

/* ---- Own writes ---- */

static struct keymap_node *first_own_in(const struct txn_scan *scan, struct key_range range)
{
    const struct keymap *entries = &scan->txn->buffer.entries;
    if (!scan->options.reverse)
        return keymap_at_or_after(entries, range.start);
    struct keymap_node *after = range.end.len == 0 ? NULL : keymap_at_or_after(entries, range.end);
    return after != NULL ? keymap_prev(after) : keymap_last(entries);
}

/* Settles on `node` if it is in the current range, or else on the first entry of a later range. */
static void move_own(struct txn_scan *scan, struct keymap_node *node)
{
    while (node != NULL && !key_range_contains(range_at(scan, scan->merged_range_count), node->key)) {
        bool has_next = ++scan->merged_range_count < scan->options.range_count;
        node = has_next ? first_own_in(scan, range_at(scan, scan->merged_range_count)) : NULL;
    }
    scan->own = node;
}

/* ---- The merge ---- */

struct txn_scan *txn_scan_new(struct txn *txn, const struct txn_scan_options *options)
{
    struct txn_scan *scan = MEM_NEW(struct txn_scan);
    scan->txn = txn;
    scan->options = *options;
    scan->page_rows = options->rows_hint == 0 ? PAGE_ROWS_FIRST : MIN(options->rows_hint, PAGE_ROWS_MAX);
    scan->sequence = txn->buffer.next_sequence;
    if (txn_has_writes(txn) && options->range_count > 0)
        move_own(scan, first_own_in(scan, range_at(scan, 0)));
    return scan;
}

int txn_scan_next(struct txn_scan *scan, struct slice *key, struct slice *value, struct error *err)
{
    for (;;) {
        if (!scan->has_row && peek_stored(scan, err) < 0)
            return -1;
        if (scan->own == NULL)
            break;
        int order = !scan->has_row          ? -1
                    : scan->options.reverse ? slice_compare(scan->row_key, scan->own->key)
                                            : slice_compare(scan->own->key, scan->row_key);
        if (order > 0)
            break;
        const struct buffered_write *write = buffer_write_before(buffer_entry_at(scan->own), scan->sequence);
        move_own(scan, scan->options.reverse ? keymap_prev(scan->own) : keymap_next(scan->own));
        if (write == NULL)
            continue;
        if (order == 0)
            scan->has_row = false;
        if (write->value.data != NULL) {
            *key = write->entry->node.key;
            *value = scan->options.keys_only ? SLICE_LITERAL("") : write->value;
            return 1;
        }
    }
    if (!scan->has_row)
        return 0;
    scan->has_row = false;
    *key = scan->row_key;
    *value = scan->row_value;
    return 1;
}

void txn_scan_free(struct txn_scan *scan)
{
    if (scan == NULL)
        return;
    cancel_ahead(scan);
    for (size_t i = 0; i < ARRAY_LEN(scan->pages); i++)
        arena_fini(&scan->pages[i].arena);
    buf_fini(&scan->bound);
    free(scan);
}
