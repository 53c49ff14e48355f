/* All that the dashboard shows, as pd's leader knows it. */
#pragma once

#include "pd/dashboard/watch.h"
#include "pd/schedule/schedule.h"
#include "proto/dashboard.pb-c.h"

/* Fills all but `members`. The result borrows from the leader's state, so encode it before yielding. */
void overview_describe(struct watch *watch, struct schedule *schedule, bool is_long, uint64_t now_ms,
                       Dashboard__Overview *overview, struct arena *arena);
