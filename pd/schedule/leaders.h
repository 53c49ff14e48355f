/* Decides where regions are led. It only records moves in the map; heartbeat answers carry them to the stores. */
#pragma once

#include "pd/cluster/map.h"

/* A store that has just come back is catching up, so it gets no leaders for this long. */
#define STORE_WARM_UP_MS 2000
#define LEADER_MOVE_TIMEOUT_MS 10000
#define LEADER_MOVES_MAX 128

/* Call it regularly. Moves leaders until the stores that are up differ by at most one, and then makes no more. */
void leaders_balance(struct map *map, uint64_t now_ms);
/* Spreads the leaders of the regions in the range evenly, whatever else the stores lead. */
void leaders_scatter(struct map *map, struct key_range range, uint64_t now_ms);
