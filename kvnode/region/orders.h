/* Carrying out pd's orders, and giving up leaders before this store stops. */
#pragma once

#include "kvnode/region/region.h"
#include "proto/pd.pb-c.h"

/* Starts on the order, or quietly does not: pd repeats it. */
void order_carry_out(struct regions *regions, const Pd__Order *order);
/* Deletes the replica, or quietly does not: it comes up again. */
void order_drop_replica(struct regions *regions, const Pd__HeldReplica *dropped);

/* Yields, for two seconds at most, until each region has another leader or has no replica that could become it. */
void regions_hand_over(struct regions *regions);
