/* Where SPLIT TABLE ... REGIONS n cuts when it is given no bounds. */
#pragma once

#include "common/codec/write_sample.h"
#include "sqlnode/context/context.h"
#include "sqlnode/table/keys.h"

/* pd's sample of the last seconds' writes in the range. Yields. NULL comes with pd_call()'s error. */
MUST_CHECK const Pd__WritesResponse *fetch_recent_writes(const struct services *services, struct key_range range,
                                                         struct arena *arena, struct write_samples *samples,
                                                         struct error *err);

/* Appends the keys that divide the recent writes to the ranges into at most `count` equal parts. With too few writes it
 * divides the stored keys, all of which it then reads. The ranges are sorted and disjoint. Yields. */
MUST_CHECK int find_split_points(struct context *context, struct key_ranges ranges, size_t count,
                                 struct key_list *points, struct error *err);
