/* What leaders need done in the background: a fresh timestamp for their read marks, their sizes measured, and a
 * split when they have grown too large. */
#pragma once

#include "kvnode/region/region.h"

/* The fibers end when `io` is drained. */
void upkeep_start(struct regions *regions);
