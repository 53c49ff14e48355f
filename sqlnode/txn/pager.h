/* The stored rows of a scan's ranges, as far as they lie in a window of the key space, a page at a time.
 *
 * S1. `bound` divides what has been fetched from what has not. Only a page that is accepted moves it, so a request
 *     can be dropped or repeated at any time. That holds for a fragment too, since a page has all its rows' results.
 * S2. A pager holds the page being read and fetches one ahead. For a fragment whose rows are all wanted it goes on
 *     until a megabyte is waiting. Fetching ahead is a single try on the cached route, with no fiber; if anything is
 *     amiss the page is fetched again in the ordinary way, once the reader needs it. */
#pragma once

#include "sqlnode/txn/state.h"

struct page;

struct pager {
    struct txn *txn;
    const struct txn_scan_options *options;
    uint64_t read_ts;
    struct key_range window;
    Kv__OwnWrites *own; /* NULL if the scan sees no staged write */
    bool starts_plain;  /* its first page comes without the fragment */

    /* The rest is private, and starts zeroed. Ranges are counted in the order of the scan. */
    size_t fetched_range_count;
    struct buf bound; /* forwards the first key not fetched, in reverse the end of what is left; empty at first */
    size_t page_rows;
    size_t page_count;
    struct page *current;
    struct page *first_waiting;
    struct page *last_waiting;
    size_t waiting_bytes;
    struct page *incoming;

    struct rpc_call ahead;
    struct fiber_cond ahead_finished;
    bool is_ahead_pending;
};

static inline struct key_range scan_range_at(const struct txn_scan_options *options, size_t count)
{
    return options->ranges[options->reverse ? options->range_count - 1 - count : count];
}

/* Whether the reader takes every row, and the kvnodes have enough to do that it pays to keep them ahead of it. */
static inline bool scan_runs_ahead(const struct txn_scan_options *options)
{
    return options->fragment != NULL && options->rows_hint == 0;
}

/* Sets `*rest` to span all that is not fetched. False if there is none. */
bool pager_find_unfetched(struct pager *pager, struct key_range *rest);
/* Does not yield. */
void pager_fetch_ahead(struct pager *pager);
/* Yields. Returns 1 with a page's rows, which may be none and are valid until the next call, 0 at the end, or -1. */
MUST_CHECK int pager_next(struct pager *pager, struct slice *rows, struct error *err);
/* A zeroed one needs none. */
void pager_fini(struct pager *pager);

MUST_CHECK int fail_malformed_page(struct error *err);
