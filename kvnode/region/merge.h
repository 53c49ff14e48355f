/* Merging: a region, the heir, absorbs its right neighbour, the source. Both are on the same stores, so no data moves.
 *
 *   1. The source freezes, for one range epoch of the heir. It then serves nothing, and keeps its members.
 *   2. The heir's leader has every store confirm that it has durably applied that freeze, and the heir's epoch.
 *   3. The heir commits an entry that takes the source's keys. Applying it ends the source's replica on that store.
 *
 * Or else the heir's epoch moves on, which rules step 3 out, and the source thaws.
 *
 * G1. A region keeps its start key for life, and knows the id of its right neighbour. So a left neighbour that still
 *     names the source, at a later epoch than the freeze's, proves that the source was not absorbed and never will be.
 *     pd orders a thaw on that proof alone.
 * G2. Whoever applies step 3, in replay too, has the frozen source. The heir's members do not change between steps 2
 *     and 3; a replica that joins later starts from a later snapshot; and a store keeps a frozen source for as long as
 *     its heir is not past the freeze's epoch.
 * G3. The heir's leader starts afresh once its store has the entry. It reads the source's prewrite locks from the
 *     store, gets their time left and the pessimistic ones from the freeze, and takes a new timestamp for its read
 *     mark. */
#pragma once

#include "kvnode/region/leader.h"

/* For a leader: each starts its step, or quietly does not. */
void merge_freeze(struct leader *source);
void merge_absorb(struct leader *heir);
void merge_rule_out(struct leader *heir);
void merge_thaw(struct leader *source);

/* Answers the checks of step 2. */
void merge_serve(struct regions *regions);
/* G2 */
bool merge_may_need(const struct region *source);
