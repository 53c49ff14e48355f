/* A scan merges two ordered streams: pages of stored rows (see pager.h), and the transaction's own writes, which win.
 *
 * S3. A buffered entry is passed only when the stored rows have reached it, so a scan that stops early costs little
 *     however much the transaction has written.
 * S4. A scan that runs ahead, or that wants all of several ranges, has a pager for each of the next few regions, and
 *     reads them in key order. Their windows divide the key space whatever the routes were, so a stale route costs only
 *     parallelism.
 * S5. A scan holds on to the buffer that it began with, and sees only what was staged before that one. */
#include "common/base/mem.h"
#include "sqlnode/txn/pager.h"

#define PAGERS_MAX 8
/* A pager without a fragment holds just one page ahead, and its first is short. */
#define PLAIN_PAGERS_MAX 32
#define ROUTE_PATIENCE_MS 200

struct stretch {
    struct pager pager;
    struct stretch *next;
};

struct txn_scan {
    struct txn *txn;
    struct txn_scan_options options;
    uint64_t read_ts; /* 0 until the first row is asked for */

    /* Stored rows. */
    struct stretch *first;
    struct stretch *last;
    size_t stretch_count;
    bool is_all_assigned;
    struct arena cuts;
    struct slice cut; /* where the newest window ends; it has no data at first */
    struct reader rows;
    bool has_row;
    struct slice row_key;
    struct slice row_value;

    /* Own writes. Ranges are counted in the order of the scan. */
    struct write_buffer *buffer;
    struct txn_mark staged;
    Kv__OwnWrites staged_writes;
    size_t sequence;
    size_t merged_range_count;
    struct keymap_node *own; /* within that range; NULL at the end */
};

static struct key_range range_at(const struct txn_scan *scan, size_t count)
{
    return scan_range_at(&scan->options, count);
}

/* ---- Stored rows ---- */

static bool is_inside(struct slice key, struct key_range range)
{
    return slice_compare(key, range.start) > 0 && key_before_end(key, range.end);
}

/* The far edge of the region in which `rest` begins. It has no data if there is no more, or if no route is at hand. */
static struct slice find_region_edge(struct txn_scan *scan, struct key_range rest)
{
    struct route_cache *routes = &scan->txn->client->routes;
    bool reverse = scan->options.reverse;
    struct route_position position = {reverse ? rest.end : rest.start, reverse};
    struct error ignored;
    if (route_find(routes, position) == NULL &&
        route_load(routes, position, io_now_ms(routes->io) + ROUTE_PATIENCE_MS, &ignored) < 0)
        return SLICE_NONE;
    const struct route *route = route_find(routes, position);
    if (route == NULL)
        return SLICE_NONE;
    struct slice edge = reverse ? route->range.start : route->range.end;
    return is_inside(edge, rest) ? arena_copy(&scan->cuts, edge) : SLICE_NONE;
}

/* Likewise, or the nearest of the caller's cuts. */
static struct slice find_cut(struct txn_scan *scan, struct key_range rest)
{
    const struct txn_scan_options *options = &scan->options;
    struct slice *far = options->reverse ? &rest.start : &rest.end;
    struct slice cut = find_region_edge(scan, rest);
    for (size_t i = 0; i < options->cut_count; i++) {
        if (cut.data != NULL)
            *far = cut;
        if (is_inside(options->cuts[i], rest))
            cut = options->cuts[i];
    }
    return cut;
}

static size_t stretches_max(const struct txn_scan_options *options)
{
    if (scan_runs_ahead(options))
        return PAGERS_MAX;
    return options->rows_hint == 0 && options->range_count > 1 ? PLAIN_PAGERS_MAX : 1;
}

/* May yield. */
static void add_stretch(struct txn_scan *scan)
{
    const struct txn_scan_options *options = &scan->options;
    struct stretch *stretch = MEM_NEW(struct stretch);
    struct pager *pager = &stretch->pager;
    *pager = (struct pager){scan->txn, options, scan->read_ts};
    pager->own = txn_own_writes(scan->txn, scan->staged.savepoint.write_count, &scan->staged_writes);
    pager->starts_plain =
        scan->cut.data == NULL && options->fragment != NULL && options->fragment->suits_long_scans_only;
    *(options->reverse ? &pager->window.end : &pager->window.start) = scan->cut;
    struct key_range rest;
    scan->cut = stretches_max(options) > 1 && pager_find_unfetched(pager, &rest) ? find_cut(scan, rest) : SLICE_NONE;
    *(options->reverse ? &pager->window.start : &pager->window.end) = scan->cut;
    scan->is_all_assigned = scan->cut.data == NULL;

    /* The first is read at once, in the ordinary way. */
    if (scan->first != NULL)
        pager_fetch_ahead(pager);
    *(scan->first != NULL ? &scan->last->next : &scan->first) = stretch;
    scan->last = stretch;
    scan->stretch_count++;
}

static void drop_stretch(struct txn_scan *scan)
{
    struct stretch *stretch = scan->first;
    scan->first = stretch->next;
    scan->stretch_count--;
    pager_fini(&stretch->pager);
    free(stretch);
}

/* Stretches come in bursts, so that their requests share system calls. */
static int add_stretches(struct txn_scan *scan, struct error *err)
{
    if (scan->read_ts == 0 && txn_read_ts(scan->txn, scan->options.view, &scan->read_ts, err) < 0)
        return -1;
    if (scan->stretch_count >= PAGERS_MAX)
        return 0;
    while (!scan->is_all_assigned && scan->stretch_count < stretches_max(&scan->options))
        add_stretch(scan);
    return 0;
}

/* Returns 1 with a page in `rows`, 0 at the end, or -1. */
static int next_page(struct txn_scan *scan, struct error *err)
{
    for (;;) {
        if (add_stretches(scan, err) < 0)
            return -1;
        if (scan->first == NULL)
            return 0;
        struct slice rows;
        int status = pager_next(&scan->first->pager, &rows, err);
        if (status > 0)
            scan->rows = reader_of(rows);
        if (status != 0)
            return status;
        drop_stretch(scan);
    }
}

/* Leaves `has_row` false at the end. */
static int peek_stored(struct txn_scan *scan, struct error *err)
{
    while (scan->rows.rest.len == 0) {
        int status = next_page(scan, err);
        if (status <= 0)
            return status;
    }
    scan->row_key = read_sized(&scan->rows);
    scan->row_value = read_sized(&scan->rows);
    scan->has_row = !scan->rows.failed;
    return scan->rows.failed ? fail_malformed_page(err) : 0;
}

/* ---- Own writes ---- */

static struct keymap_node *first_own_in(const struct txn_scan *scan, struct key_range range)
{
    const struct keymap *entries = &scan->buffer->entries;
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
    scan->buffer = buffer_hold(txn->buffer);
    txn_mark(txn, &scan->staged);
    scan->staged.savepoint.write_count = txn_staged_below(txn);
    scan->sequence = txn->buffer->next_sequence;
    if (scan->buffer->last_write != NULL && options->range_count > 0)
        move_own(scan, first_own_in(scan, range_at(scan, 0)));
    for (size_t i = 0; scan->own != NULL && scan->options.fragment != NULL && i < options->range_count; i++) {
        if (buffer_has_writes_in(scan->buffer, options->ranges[i]))
            scan->options.fragment = NULL;
    }
    /* Entries that only hold locks hide nothing, and results need not have keys to compare with theirs. */
    if (scan->options.fragment != NULL)
        scan->own = NULL;
    return scan;
}

int txn_scan_ask_early(struct txn_scan *scan, struct error *err)
{
    if (add_stretches(scan, err) < 0)
        return -1;
    pager_fetch_ahead(&scan->first->pager);
    return 0;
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
    while (scan->first != NULL)
        drop_stretch(scan);
    arena_fini(&scan->cuts);
    txn_unmark(&scan->staged);
    buffer_release(scan->buffer);
    free(scan);
}
