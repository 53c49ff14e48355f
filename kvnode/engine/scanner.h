/* The rows of some ranges as of a timestamp, from one view of the store. It knows nothing of locks.
 * It blocks, and may move from thread to thread between calls. */
#pragma once

#include "kvnode/engine/engine.h"
#include "kvnode/engine/staging.h"

struct scan_spec {
    const struct key_range *ranges; /* sorted and disjoint; they must outlive the scanner */
    size_t range_count;
    bool reverse;
    uint64_t read_ts;
    struct own_writes own;
    const uint64_t *hidden_ts; /* sorted: the transactions whose staged versions the snapshot does not see */
    size_t hidden_count;
};

enum scan_step {
    SCAN_FAILED = -1,
    SCAN_END,
    SCAN_ROW,
    SCAN_PAUSED, /* the budget has run out; add to it to go on */
};

struct scanner {
    /* How many more records to examine, rows or not. This bounds the time of a walk over deleted rows. */
    size_t budget;
    bool has_failed;

    /* The rest is private. */
    struct scan_spec spec;
    struct engine engine;
    struct store_view *view;
    struct store_cursor *newest;
    struct store_cursor *history; /* NULL until a row needs it */
    size_t ranges_done;
    bool is_on_record; /* `newest` is, in a range or just past one */
    bool is_in_range;  /* `newest` is on the last record examined */
};

/* Takes the view. */
void scanner_init(struct scanner *scanner, struct store *store, const struct scan_spec *spec);
void scanner_fini(struct scanner *scanner);

/* A row is valid until the next call. */
MUST_CHECK enum scan_step scanner_next_row(struct scanner *scanner, struct slice *key, struct slice *value,
                                           struct error *err);
/* After SCAN_ROW or SCAN_PAUSED: forwards, the first key not examined; in reverse, the end of what is left. */
struct slice scanner_resume_key(const struct scanner *scanner, struct arena *arena);
