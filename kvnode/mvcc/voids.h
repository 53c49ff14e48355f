/* Runs of deleted keys that scans have met. A tombstone stays until it is collected, so without these each read of the
 * head of a queue would walk over every row that has left it.
 *
 * V1. Every key in a void is absent for each snapshot from the void's `dead_ts` on.
 * V2. A void is claimed in the turn of the scan's view, and each write from then on cuts it short. So what the scan
 *     finds can be trusted however long it takes. */
#pragma once

#include "common/base/keymap.h"
#include "kvnode/engine/scanner.h"

#define VOIDS_MAX 8

struct voids {
    struct kept_void {
        struct key_void keys; /* on the heap; its end is empty only in a claim */
        uint64_t claim;       /* 0 once it is confirmed */
    } items[VOIDS_MAX + 1];
    size_t len;
};

void voids_fini(struct voids *voids);
/* The key may now have a value. */
void voids_cut(struct voids *voids, struct slice key);
/* Gives the scan copies of those that it may skip. */
void voids_plan_scan(const struct voids *voids, struct scan_spec *spec, struct arena *arena);

/* Watches the keys from `start` on, in place of any earlier claim. `claim` is a number that no other has. */
void voids_claim(struct voids *voids, uint64_t claim, struct slice start);
/* Ends the claim, if it still stands, with what the scan found from its start on.
 * To make room, those that collection has emptied go first, and then the smallest. */
void voids_confirm(struct voids *voids, uint64_t claim, const struct key_void *found, uint64_t safe_ts);
