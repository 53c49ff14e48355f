/* One run of a fragment, over the rows of one page of a scan. Nothing carries over to the next page.
 * It knows nothing of the loop, and may move from thread to thread between calls. */
#pragma once

#include "common/expr/fragment.h"

struct fragment_page;

struct page_limits {
    size_t records_max;
    size_t bytes_max;
    const _Atomic bool *is_overdue; /* ends the page, and any long evaluation, whose row is then handed back */
};

/* Appends to `records`. Fails with ERR_BAD_REQUEST. Of a fragment that is well formed but cannot be bound here, every
 * row is handed back. */
MUST_CHECK int fragment_page_new(struct slice fragment, struct page_limits limits, struct buf *records,
                                 struct fragment_page **page, struct error *err);
/* Appends the results that it still holds, and frees the page. */
void fragment_page_finish(struct fragment_page *page);

bool fragment_page_is_light(const struct fragment_page *page);
bool fragment_page_is_full(const struct fragment_page *page);

MUST_CHECK int fragment_page_take(struct fragment_page *page, struct slice key, struct slice value, struct error *err);
/* After taking a row: a prefix of its key, if the other keys that have it may be left out. Otherwise it is empty. */
struct slice fragment_page_needless_prefix(const struct fragment_page *page);
void fragment_page_hand_back(struct fragment_page *page, struct slice key, struct slice value);
