/* Brings the rows that a table had before a job began up to what its writers already keep: new index entries, new
 * column values, copies in new partitions, and new rules. */
#pragma once

#include "sqlnode/catalog/store.h"
#include "sqlnode/context/context.h"

struct backfill_progress {
    _Atomic bool should_stop;
    bool has_rewritten_rows; /* the rest is then about the second pass */
    uint64_t row_count;
    struct buf resume_key; /* the rows before it are done */
};

/* Whether any hidden part of the table depends on its rows. */
bool backfill_is_needed(const struct table *table);

/* Unless the record is further. It then borrows from `progress`. */
void backfill_note_progress(const struct backfill_progress *progress, Catalog__Job *job);

/* Yields. Goes on from where the job's record or `progress` says, whichever is further. Returns 0 once every row is
 * done, or with `refusal` filled if one stands against the change. After a failure it may be repeated. */
MUST_CHECK int backfill_run(const struct services *services, const Catalog__Job *job,
                            struct backfill_progress *progress, struct error *refusal, struct error *err);
