/* What an operator may set about placement. A zero turns each off. */
#pragma once

#include <stdint.h>

struct placement_policy {
    uint64_t repair_after_s;   /* --repair-after: the replicas of a store that is silent for this long are replaced */
    uint64_t move_bytes_per_s; /* --move-rate: of copies from and to one store */
};
