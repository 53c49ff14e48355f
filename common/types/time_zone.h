/* Time zones: fixed offsets, and the named zones of the system's tzdata. A NULL zone is UTC. */
#pragma once

#include "common/types/temporal.h"

/* Takes "+05:30", "UTC", "Europe/Paris", or "SYSTEM", which is UTC on every node so that they all agree.
 * Fails with ERR_UNKNOWN_TIME_ZONE. A zone never changes, so threads may share it. */
MUST_CHECK int time_zone_new(const char *name, struct time_zone **zone, struct error *err);
void time_zone_free(struct time_zone *zone);
/* What time_zone_new() takes to give the same zone. */
const char *time_zone_name(const struct time_zone *zone);

/* Both take and give a VALUE_DATETIME, and leave the zero date as it is. A local time that a clock change skips
 * becomes the moment of the change; one that it repeats is taken as the earlier. */
struct value time_zone_to_local(const struct time_zone *zone, struct value utc);
struct value time_zone_to_utc(const struct time_zone *zone, struct value local);
