/* What an operator may set about placement. A zero turns each off. */
#pragma once

#include <stdint.h>

struct placement_policy {
    uint64_t repair_after_s;   /* --repair-after: the replicas of a store that is silent for this long are replaced */
    uint64_t move_bytes_per_s; /* --move-rate: of copies from and to one store */
    uint64_t busy_percent;     /* --split-above: of a processor; a store's loop must use it to be relieved by a split */
    uint64_t spread_ids_per_s; /* --spread-ids-above: rows a second from which a table's ID batches are placed */
    uint64_t merge_after_s;    /* --merge-after: for which small neighbours must have been cold and unchanged */
    uint64_t hot_writes_per_s; /* --hotspot-above: from which a key range may be a hotspot; never 0 */
};
