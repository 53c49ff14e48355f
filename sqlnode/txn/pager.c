#include "sqlnode/txn/pager.h"

#include "common/base/mem.h"
#include "common/rpc/message.h"

#define PAGE_ROWS_FIRST 256
#define PAGE_ROWS_MAX 16384
#define PAGE_GROWTH 4
#define PAGE_BYTES_MAX (1 * MIB)
#define PAGE_RANGES_MAX 512
#define WAITING_BYTES_MAX (1 * MIB)
#define WAITING_PAGE_BYTES_MIN (WAITING_BYTES_MAX / 32) /* so that empty pages do not run ahead for ever */
#define AHEAD_PATIENCE_MS 500
#define AHEAD_TIMEOUT_MS 10000

struct page {
    struct page *next;
    struct arena arena;
    struct key_range asked; /* from the first range of the request to its last */
    struct slice rows;
};

static void page_free(struct page *page)
{
    if (page != NULL)
        arena_fini(&page->arena);
    free(page);
}

static size_t page_weight(const struct page *page)
{
    return MAX(page->rows.len, WAITING_PAGE_BYTES_MIN);
}

bool pager_find_unfetched(struct pager *pager, struct key_range *rest)
{
    const struct txn_scan_options *options = pager->options;
    struct key_range open = pager->window;
    if (pager->bound.len > 0)
        *(options->reverse ? &open.end : &open.start) = buf_slice(&pager->bound);
    if (!key_before_end(open.start, open.end))
        return false;
    for (; pager->fetched_range_count < options->range_count; pager->fetched_range_count++) {
        struct key_range range = scan_range_at(options, pager->fetched_range_count);
        if (!key_before_end(range.start, range.end) || !key_range_overlaps(range, open))
            continue;
        struct key_range last = scan_range_at(options, options->range_count - 1);
        if (options->reverse)
            range.start = last.start;
        else
            range.end = last.end;
        *rest = key_range_intersect(range, open);
        return true;
    }
    return false;
}

static size_t rows_to_ask_for(const struct pager *pager, bool has_fragment)
{
    if (has_fragment && scan_runs_ahead(pager->options))
        return PAGE_ROWS_MAX;
    size_t first = pager->options->rows_hint == 0 ? PAGE_ROWS_FIRST : MIN(pager->options->rows_hint, PAGE_ROWS_MAX);
    return MAX(pager->page_rows, first);
}

/* Asks for the scan's ranges as far as they lie in `window`, which begins within the first that is not fetched. */
static Kv__ScanRequest build_request(struct pager *pager, Kv__Header *header, struct key_range window)
{
    const struct txn_scan_options *options = pager->options;
    if (pager->incoming == NULL)
        pager->incoming = MEM_NEW(struct page);
    struct page *page = pager->incoming;
    arena_reset(&page->arena);
    size_t limit = MIN(options->range_count - pager->fetched_range_count, PAGE_RANGES_MAX);
    Kv__Range *parts = arena_alloc(&page->arena, limit * sizeof(*parts));
    Kv__Range **ordered = arena_alloc(&page->arena, limit * sizeof(*ordered));
    size_t count = 0;
    for (size_t i = 0; i < limit; i++) {
        struct key_range range = scan_range_at(options, pager->fetched_range_count + i);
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
        ordered[i] = &parts[options->reverse ? count - 1 - i : i];
    page->asked.start = arena_copy(&page->arena, slice_of_bytes(ordered[0]->start));
    page->asked.end = arena_copy(&page->arena, slice_of_bytes(ordered[count - 1]->end));

    Kv__ScanRequest request = KV__SCAN_REQUEST__INIT;
    request.header = header;
    request.read_ts = pager->read_ts;
    request.own = pager->own;
    request.ranges = ordered;
    request.n_ranges = count;
    request.reverse = options->reverse;
    request.keys_only = options->keys_only;
    if (options->fragment != NULL && (pager->page_count > 0 || !pager->starts_plain))
        request.fragment = bytes_of(options->fragment->bytes(options->fragment));
    request.rows_max = pager->page_rows = rows_to_ask_for(pager, request.fragment.len > 0);
    request.bytes_max = PAGE_BYTES_MAX;
    return request;
}

int fail_malformed_page(struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST, "A store sent a malformed page of rows");
}

static int accept_page(struct pager *pager, const Kv__ScanResponse *response, struct error *err)
{
    struct page *page = pager->incoming;
    if (pager->txn->options.usage != NULL)
        pager->txn->options.usage->examined_rows += response->examined_rows;
    struct slice near = pager->options->reverse ? page->asked.end : page->asked.start;
    struct slice bound = pager->options->reverse ? page->asked.start : page->asked.end;
    if (response->has_more) {
        struct slice resume = slice_of_bytes(response->resume_key);
        if (!slice_equal(resume, bound) && (slice_equal(resume, near) || !key_range_contains(page->asked, resume)))
            return fail_malformed_page(err);
        bound = resume;
        pager->page_rows = MIN(pager->page_rows * PAGE_GROWTH, PAGE_ROWS_MAX);
    }
    pager->bound.len = 0;
    buf_put(&pager->bound, bound);
    if (bound.len == 0)
        pager->fetched_range_count = pager->options->range_count;
    pager->page_count++;

    page->rows = slice_of_bytes(response->rows);
    *(pager->first_waiting != NULL ? &pager->last_waiting->next : &pager->first_waiting) = page;
    pager->last_waiting = page;
    pager->waiting_bytes += page_weight(page);
    pager->incoming = NULL;
    return 0;
}

/* ---- Fetching ahead ---- */

static void ahead_done(struct rpc_call *call, void *message, const struct error *err)
{
    struct pager *pager = CONTAINER_OF(call, struct pager, ahead);
    const Kv__ScanResponse *response = message;
    struct error ignored;
    pager->is_ahead_pending = false;
    fiber_cond_signal(&pager->ahead_finished);
    if (response != NULL && response->refusal == NULL && accept_page(pager, response, &ignored) == 0)
        pager_fetch_ahead(pager);
}

void pager_fetch_ahead(struct pager *pager)
{
    struct route_cache *routes = &pager->txn->client->routes;
    const _Atomic bool *interrupted = pager->txn->options.interrupted;
    bool reverse = pager->options->reverse;
    bool has_room =
        scan_runs_ahead(pager->options) ? pager->waiting_bytes < WAITING_BYTES_MAX : pager->waiting_bytes == 0;
    struct key_range rest;
    if (pager->is_ahead_pending || !has_room || (interrupted != NULL && *interrupted) ||
        !pager_find_unfetched(pager, &rest))
        return;
    struct route *route = route_find(routes, (struct route_position){reverse ? rest.end : rest.start, reverse});
    struct rpc_peer *peer = route == NULL ? NULL : route_peer(routes, route->leader_store_id);
    if (peer == NULL)
        return;
    Kv__Header header = route_header(route, pager->txn->schema_version);
    Kv__ScanRequest request = build_request(pager, &header, key_range_intersect(rest, route->range));
    pager->ahead = (struct rpc_call){.done = ahead_done, .arena = &pager->incoming->arena};
    pager->is_ahead_pending = true;
    rpc_start(peer, RPC_KV_SCAN, &request, io_now_ms(routes->io) + AHEAD_TIMEOUT_MS, &pager->ahead);
}

static void cancel_ahead(struct pager *pager)
{
    if (pager->is_ahead_pending)
        rpc_cancel(&pager->ahead);
    pager->is_ahead_pending = false;
}

/* ---- Fetching in the ordinary way ---- */

struct fetcher {
    struct dispatch dispatch;
    struct pager *pager;
    const Kv__ScanResponse *response;
};

static int send_scan(struct batch *batch, struct error *err)
{
    struct fetcher *fetcher = CONTAINER_OF(batch->dispatch, struct fetcher, dispatch);
    struct pager *pager = fetcher->pager;
    Kv__ScanRequest request = build_request(pager, &batch->header, batch->span.range);
    struct batch_request call = {RPC_KV_SCAN, &request, .arena = &pager->incoming->arena};
    struct batch_answer answer;
    int result = batch_call(batch, &call, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return await_locks(batch, answer.refusal, txn_as_reader(pager->txn), err);
    fetcher->response = answer.response;
    batch->dispatch->is_stopped = true;
    return 0;
}

int pager_next(struct pager *pager, struct slice *rows, struct error *err)
{
    struct fetcher fetcher = {txn_dispatch(pager->txn, send_scan), pager};
    struct dispatch *dispatch = &fetcher.dispatch;
    struct io *io = kv_client_io(pager->txn->client);
    page_free(pager->current);
    pager->current = NULL;
    if (pager->first_waiting == NULL && pager->is_ahead_pending &&
        fiber_cond_wait(io, &pager->ahead_finished, io_now_ms(io) + AHEAD_PATIENCE_MS, err) < 0)
        cancel_ahead(pager);
    if (pager->first_waiting == NULL && !pager_find_unfetched(pager, &dispatch->range))
        return 0;
    if (dispatch_check_wanted(dispatch, err) < 0)
        return -1;
    dispatch->is_reverse = pager->options->reverse;
    dispatch->is_serial = true;
    if (pager->first_waiting == NULL &&
        (dispatch_run(dispatch, err) < 0 || accept_page(pager, fetcher.response, err) < 0))
        return -1;

    struct page *page = pager->current = pager->first_waiting;
    pager->first_waiting = page->next;
    pager->waiting_bytes -= page_weight(page);
    *rows = page->rows;
    /* A caller that gave a hint is probably content with the first page. */
    if (pager->options->rows_hint == 0 || pager->page_count > 1)
        pager_fetch_ahead(pager);
    return 1;
}

void pager_fini(struct pager *pager)
{
    cancel_ahead(pager);
    page_free(pager->current);
    page_free(pager->incoming);
    for (struct page *page = pager->first_waiting, *next; page != NULL; page = next) {
        next = page->next;
        page_free(page);
    }
    buf_fini(&pager->bound);
}
