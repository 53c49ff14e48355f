/* Giving up leaders and changing members: on pd's order, or before this store stops. */
#pragma once

#include "kvnode/region/region.h"
#include "proto/pd.pb-c.h"

/* Starts on the order, or quietly does not: pd repeats it. */
void order_carry_out(struct regions *regions, const Pd__Order *order);

/* Yields, for two seconds at most, until each region has another leader or has no replica that could become it. */
void regions_hand_over(struct regions *regions);
