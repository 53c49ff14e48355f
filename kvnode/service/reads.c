/* Get and Scan. */
#include "common/node/tso.h"
#include "kvnode/pushdown/page.h"
#include "kvnode/service/handlers.h"
#include "kvnode/service/scan.h"

#define ROWS_BYTES_MAX (4 * MIB)
#define CACHED_ROWS_MAX 4096 /* of a page whose blocks are worth caching */
/* A fragment's page ends within this of getting a thread, so that a killed query's work ends, and others get a turn. */
#define FRAGMENT_TICK_MS 50

static struct snapshot snapshot_of(uint64_t read_ts, const Kv__OwnWrites *own)
{
    return own == NULL ? (struct snapshot){read_ts} : (struct snapshot){read_ts, {own->start_ts, own->below}};
}

/* ---- Get ---- */

struct get_command {
    struct command command;
    struct snapshot snapshot;
    struct key_list keys;
};

static void execute_get(struct command *command, struct leader *leader, struct step *step)
{
    const struct get_command *get = CONTAINER_OF(command, struct get_command, command);
    struct buf *values = command_values(command);
    struct error err;
    int result = 0;
    if (get->snapshot.read_ts == TS_LATEST && command_is_fenced(command, leader->region, get->keys))
        step->verdict = VERDICT_FENCED;
    else
        result = mvcc_get(step, &get->snapshot, get->keys, values, &err);
    leader->traffic.read_keys += get->keys.len;
    leader->traffic.read_bytes += values->len;

    Kv__GetResponse response = KV__GET_RESPONSE__INIT;
    response.values = bytes_of(buf_slice(values));
    command_conclude(command, leader, step, result, &response, &err);
}

void kv_handle_get(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__get_response__descriptor, false, execute_get, .avoids_disk = true};
    const Kv__GetRequest *asked = request->message;
    struct get_command *get = COMMAND_NEW(struct get_command, &type, owner, request, asked->header);
    struct command *command = &get->command;
    get->keys = command_keys(command, asked->keys, asked->n_keys);
    get->snapshot = snapshot_of(asked->read_ts, asked->own);
    if (asked->read_ts == TS_LATEST)
        command_require(command, asked->n_keys <= 1, "it reads several keys without a timestamp");
    else
        command_timestamp(command, asked->read_ts);
    command_start(command);
}

/* ---- Scan ---- */

struct rows_command {
    struct scan_command scan;
    struct buf rows;
    size_t row_count;
    size_t rows_max;
    size_t bytes_max;
    bool keys_only;

    struct slice fragment;
    struct fragment_page *page;
    struct io_timer tick;
    _Atomic bool has_thread;
    _Atomic bool is_overdue;
};

/* The page takes the service's buffer with it, since it may go on off the loop. */
static int begin_rows(struct scan_command *scan, struct error *err)
{
    struct rows_command *rows = CONTAINER_OF(scan, struct rows_command, scan);
    struct buf *shared = command_values(&scan->command);
    rows->rows = *shared;
    *shared = (struct buf){0};
    rows->row_count = 0;
    scan->spec.is_bulk = scan->hurries_off_loop || rows->rows_max > CACHED_ROWS_MAX;
    return 0;
}

static enum row_result take_row(struct scan_command *scan, struct slice key, struct slice value, struct error *err)
{
    struct rows_command *rows = CONTAINER_OF(scan, struct rows_command, scan);
    buf_put_sized(&rows->rows, key);
    buf_put_sized(&rows->rows, rows->keys_only ? SLICE_NONE : value);
    return ++rows->row_count >= rows->rows_max || rows->rows.len >= rows->bytes_max ? ROW_FILLED_PAGE : ROW_TAKEN;
}

static void *end_rows(struct scan_command *scan, const struct scan_page *page)
{
    struct rows_command *rows = CONTAINER_OF(scan, struct rows_command, scan);
    struct buf *shared = command_values(&scan->command);
    buf_fini(shared);
    *shared = rows->rows;
    rows->rows = (struct buf){0};
    if (page == NULL)
        return NULL;
    Kv__ScanResponse *response = ARENA_NEW(&scan->command.request->arena, Kv__ScanResponse);
    kv__scan_response__init(response);
    response->rows = bytes_of(buf_slice(shared));
    response->has_more = page->has_more;
    response->examined_rows = scan->traffic.read_keys;
    response->resume_key = bytes_of(page->resume_key);
    return response;
}

/* ---- Scan with a fragment ---- */

static void tick(struct io_timer *timer)
{
    struct rows_command *rows = CONTAINER_OF(timer, struct rows_command, tick);
    struct io *io = rows->scan.command.service->regions->io;
    rows->is_overdue = rows->has_thread;
    io_timer_start(io, timer, io_now_ms(io) + FRAGMENT_TICK_MS);
}

static int begin_records(struct scan_command *scan, struct error *err)
{
    struct rows_command *rows = CONTAINER_OF(scan, struct rows_command, scan);
    struct page_limits limits = {rows->rows_max, rows->bytes_max, &rows->is_overdue};
    if (fragment_page_new(rows->fragment, limits, &rows->rows, &rows->page, err) < 0)
        return -1;
    scan->hurries_off_loop = !fragment_page_is_light(rows->page);
    rows->tick.fire = tick;
    tick(&rows->tick);
    return begin_rows(scan, err);
}

static enum row_result take_record(struct scan_command *scan, struct slice key, struct slice value, struct error *err)
{
    struct rows_command *rows = CONTAINER_OF(scan, struct rows_command, scan);
    if (scan->is_off_loop && !rows->has_thread)
        rows->has_thread = true;
    if (scan->hurries_off_loop && !scan->is_off_loop)
        fragment_page_hand_back(rows->page, key, value);
    else if (fragment_page_take(rows->page, key, value, err) < 0)
        return ROW_FAILED;
    struct slice needless = fragment_page_needless_prefix(rows->page);
    if (needless.len > 0)
        scanner_skip_prefix(&scan->scanner, needless);
    return fragment_page_is_full(rows->page) ? ROW_FILLED_PAGE : ROW_TAKEN;
}

static void *end_records(struct scan_command *scan, const struct scan_page *page)
{
    struct rows_command *rows = CONTAINER_OF(scan, struct rows_command, scan);
    io_timer_stop(scan->command.service->regions->io, &rows->tick);
    fragment_page_finish(rows->page);
    return end_rows(scan, page);
}

void kv_handle_scan(void *owner, struct rpc_request *request)
{
    static const struct command_type type = {&kv__scan_response__descriptor, false, scan_command_execute};
    static const struct row_consumer plain = {begin_rows, take_row, end_rows};
    static const struct row_consumer pushed = {begin_records, take_record, end_records};
    const Kv__ScanRequest *asked = request->message;
    struct rows_command *rows = COMMAND_NEW(struct rows_command, &type, owner, request, asked->header);
    struct command *command = &rows->scan.command;
    struct snapshot snapshot = snapshot_of(asked->read_ts, asked->own);
    rows->fragment = slice_of_bytes(asked->fragment);
    scan_command_init(&rows->scan, rows->fragment.len > 0 ? &pushed : &plain, snapshot, asked->ranges, asked->n_ranges,
                      asked->reverse);
    rows->rows_max = asked->rows_max != 0 ? asked->rows_max : SIZE_MAX;
    rows->bytes_max = asked->bytes_max != 0 ? MIN(asked->bytes_max, ROWS_BYTES_MAX) : ROWS_BYTES_MAX;
    rows->keys_only = asked->keys_only;
    command_start(command);
}
