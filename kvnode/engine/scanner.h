/* The rows of some ranges as of a timestamp, from one view of the store. It knows nothing of locks.
 * It blocks, and may move from thread to thread between calls. */
#pragma once

#include "kvnode/engine/engine.h"
#include "kvnode/engine/staging.h"

/* Keys that are all absent from `dead_ts` on. */
struct key_void {
    struct key_range range;
    uint64_t dead_ts;
    size_t tombstone_count; /* about */
};

struct scan_spec {
    const struct key_range *ranges; /* sorted and disjoint; they must outlive the scanner */
    size_t range_count;
    bool reverse;
    uint64_t read_ts;
    struct own_writes own;
    const uint64_t *hidden_ts; /* sorted: the transactions whose staged versions the snapshot does not see */
    size_t hidden_count;
    const struct key_void *voids; /* which a forward scan may skip */
    size_t void_count;
    bool is_bulk; /* its blocks would only push others out of the cache */
};

enum scan_step {
    SCAN_FAILED = -1,
    SCAN_END,
    SCAN_ROW,
    SCAN_PAUSED, /* the budget has run out; add to it to go on */
};

/* The tombstones that a forward scan is passing, or the first long run of them that it has passed. */
struct dead_run {
    size_t count;
    uint64_t dead_ts;
    struct buf start;
    /* Two places in the run. The earlier one is reported: the newest deletes are too new for many snapshots. */
    struct run_mark {
        struct buf end;
        uint64_t dead_ts;
    } earlier, later;
    size_t since_mark;
    bool is_news; /* it reaches past the voids that the scan was given */
    bool is_over;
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
    struct dead_run run;
    struct slice skip_to; /* NULL `data` unless the next move leaves a void */
    size_t ranges_done;
    struct buf skip_end; /* room for `skip_to` */
    bool is_on_record;   /* `newest` is, in a range or just past one */
    bool is_in_range;    /* `newest` is on the last record examined */
};

/* Takes the view. */
void scanner_init(struct scanner *scanner, struct store *store, const struct scan_spec *spec);
void scanner_fini(struct scanner *scanner);

/* A row is valid until the next call. */
MUST_CHECK enum scan_step scanner_next_row(struct scanner *scanner, struct slice *key, struct slice *value,
                                           struct error *err);
/* After SCAN_ROW, with a prefix of that row's key: lets a forward scan leave out the other keys that have it. */
void scanner_skip_prefix(struct scanner *scanner, struct slice prefix);
/* The rows so far count only once this succeeds, or the scan has reached SCAN_END. */
MUST_CHECK int scanner_check(struct scanner *scanner, struct error *err);
/* After SCAN_ROW or SCAN_PAUSED: forwards, the first key not examined; in reverse, the end of what is left. */
struct slice scanner_resume_key(const struct scanner *scanner, struct arena *arena);
/* False unless it has passed a long run of tombstones. From then on only the run's end changes.
 * `found` borrows from the scanner. */
bool scanner_found_void(const struct scanner *scanner, struct key_void *found);
