/* Region descriptors, and how fences and splits change them. Results live in the arena and borrow from the inputs. */
#pragma once

#include "common/rpc/message.h"
#include "proto/region.pb-c.h"

static inline struct key_range descriptor_range(const Region__Descriptor *descriptor)
{
    return (struct key_range){slice_of_bytes(descriptor->start_key), slice_of_bytes(descriptor->end_key)};
}

static inline struct key_range fence_range(const Region__Fence *fence)
{
    return (struct key_range){slice_of_bytes(fence->start_key), slice_of_bytes(fence->end_key)};
}

static inline struct key_range sweep_range(const Region__Sweep *sweep)
{
    return (struct key_range){slice_of_bytes(sweep->start_key), slice_of_bytes(sweep->end_key)};
}

/* Of an empty region with no fences. */
Region__Descriptor *descriptor_new(struct key_range range, uint64_t range_epoch, struct arena *arena);
/* NULL if malformed. */
Region__Descriptor *descriptor_decode(struct slice bytes, struct arena *arena);

Region__Fence *fence_new(struct key_range range, uint64_t min_schema_version, struct arena *arena);
/* Raises the minimum schema version wherever the fence overlaps the region. It never lowers it. */
void descriptor_raise_fence(Region__Descriptor *descriptor, const Region__Fence *fence, struct arena *arena);
/* The minimum schema version at a key, and the highest anywhere in a range. */
uint64_t descriptor_fence_at(const Region__Descriptor *descriptor, struct slice key);
uint64_t descriptor_fence_in(const Region__Descriptor *descriptor, struct key_range range);

/* Whether every child has an id, and their start keys rise strictly inside the region. */
bool descriptor_can_split(const Region__Descriptor *descriptor, const Region__Split *split);
/* Part 0 is what the region keeps, and part i is child i - 1. */
Region__Descriptor *descriptor_part(const Region__Descriptor *descriptor, const Region__Split *split, size_t part,
                                    struct arena *arena);
/* The heir, once it has absorbed its right neighbour. */
Region__Descriptor *descriptor_join(const Region__Descriptor *heir, const Region__Descriptor *source,
                                    struct arena *arena);
