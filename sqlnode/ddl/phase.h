/* The way from a table's original definition to its target. Writers of two neighbouring phases may run together.
 *
 *   ADDED_DELETE_ONLY     the original, with what the target adds: its entries are removed, but not yet made
 *   ADDED_WRITE_ONLY      the same, kept up in full; then the backfill does the rows that were there before
 *   DROPPED_WRITE_ONLY    the target, with what it drops still kept up for readers of the phase before
 *   DROPPED_DELETE_ONLY   the same, only removed
 *   DONE                  the target
 *
 * A job skips the phases that it does not need. From the first two it may turn to UNDOING, which is as
 * ADDED_DELETE_ONLY, and then UNDONE. Where the original's writers would misread the target's rows (a new column type
 * or new partitions), it goes from ADDED_WRITE_ONLY straight to DONE, and fences first. */
#pragma once

#include "sqlnode/ddl/revision.h"

/* Makes `revision->job` one that leads from `original` to `target`, and puts its first phase into the edit. */
MUST_CHECK int phase_start(struct revision *revision, const struct table *original, const struct table *target,
                           struct error *err);
/* Puts the job's next phase into the edit. If `refusal` has a code and the job is reversible, that is the way back.
 * May yield. */
MUST_CHECK int phase_advance(struct revision *revision, struct error *refusal, struct error *err);

/* Whether the change must read the table's rows. */
bool phases_read_rows(const struct table *original, const struct table *target, struct arena *arena);
/* Whether the change takes more than one step. */
bool phases_are_needed(const struct table *original, const struct table *target, struct arena *arena);
