/* Checksums of replicas, for comparing them. An entry names a checksum, and each replica reads its data as of that
 * entry, so equal replicas agree however far apart they are in applying the log. */
#pragma once

#include "common/io/fiber.h"

struct region;
struct regions;

/* Starts zeroed. */
struct checksums {
    struct list recent; /* oldest first */
    struct fiber_cond has_ended;
};

void checksums_fini(struct checksums *checksums);

/* Inside apply. It quietly does nothing during recovery, or while too many are being computed. */
void checksum_begin(struct region *region, uint64_t id);

struct replica_checksum {
    uint64_t hash;
    uint64_t record_count;
};

/* Yields. Fails with ERR_TIMEOUT, or as reading the store did. */
MUST_CHECK int checksum_await(struct regions *regions, uint64_t id, uint64_t deadline_ms,
                              struct replica_checksum *checksum, struct error *err);
