/* The heat map: writes by key range and time. No key leaves pd in it, since keys hold users' data. */
#pragma once

#include "pd/dashboard/history.h"
#include "pd/dashboard/labels.h"
#include "proto/dashboard.pb-c.h"

/* Fills the bands, in order of name. They borrow from the labels. */
void heat_describe(const struct history *history, const struct labels *labels, Dashboard__Overview *overview,
                   struct arena *arena);
