/* Deletes overwritten versions as soon as the horizon (pd/cluster/horizon.h) has passed their successors. They are then
 * still in the store's buffer, where the delete cancels the put, so most history never reaches the disk.
 *
 * The leader only remembers what it has lately overwritten. Whatever it forgets is left to a sweep.
 *
 * N1. The safe point is raised to the horizon in the batch that deletes.
 * N2. The version under a tombstone stays, since it leads the sweep to that tombstone (L4).
 * N3. A streamed transaction's coordinator does not reach the parts of a split that have none of its keys. They ask its
 *     primary later, so that commit also leaves an outcome, which only a sweep deletes. */
#pragma once

#include "kvnode/mvcc/mvcc.h"

void prune_note_overwrite(struct mvcc *mvcc, struct slice key, const struct version *version,
                          const struct version *replaced);
/* Forgets the versions that were overwritten up to `ts`. */
void prune_forget(struct mvcc *mvcc, uint64_t ts);
