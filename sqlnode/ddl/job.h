/* Schema changes as durable jobs. Each step commits the catalog, publishes the version to pd, and fences the table.
 *
 * J1. A step is taken under the lock of the job's record, and only from the phase that the taker has itself published,
 *     fenced and backfilled. So two sqlnodes may drive one job without harm; having an owner only saves work.
 * J2. Publishing, fencing and backfilling may all be repeated. */
#pragma once

#include "sqlnode/catalog/store.h"
#include "sqlnode/context/context.h"

#define JOB_HEARTBEAT_MS 500
/* Another sqlnode takes over a job whose owner has been silent this long. */
#define JOB_LEASE_MS 3000

static inline uint64_t pd_deadline_ms(const struct services *services)
{
    return io_now_ms(services->io) + 20000;
}

static inline struct key_range range_of_record(const Kv__Range *range)
{
    return (struct key_range){slice_of_bytes(range->start), slice_of_bytes(range->end)};
}

/* Whether it has taken its last step, which may still have to be fenced. */
static inline bool job_is_at_end(const Catalog__Job *job)
{
    return job->phase == CATALOG__JOB__PHASE__DONE || job->phase == CATALOG__JOB__PHASE__UNDONE;
}

/* Whether it can still be turned back. */
static inline bool job_is_reversible(const Catalog__Job *job)
{
    return job->phase == CATALOG__JOB__PHASE__ADDED_DELETE_ONLY || job->phase == CATALOG__JOB__PHASE__ADDED_WRITE_ONLY;
}

/* Writes the record: among the ended ones if nothing is left to do, and then with the job's garbage. */
MUST_CHECK int job_store(struct txn *txn, Catalog__Job *job, struct arena *arena, struct error *err);

/* The rest yields. */

/* Locks and reads the record of a running job. `*job` is NULL if there is none. */
MUST_CHECK int job_lock(struct txn *txn, uint64_t id, struct arena *arena, Catalog__Job **job, struct error *err);

/* Changes a running job's record in a transaction of its own, if `update` returns true. `*job` is the record
 * afterwards, or NULL if the job is not running. */
MUST_CHECK int job_update(const struct services *services, uint64_t id,
                          bool (*update)(Catalog__Job *job, uint64_t now_ts, void *argument), void *argument,
                          struct arena *arena, Catalog__Job **job, struct error *err);

/* Sets `*was_reversible` if the job will now be undone. `*is_running` tells whether there is such a job. */
MUST_CHECK int job_cancel(const struct services *services, uint64_t id, bool *is_running, bool *was_reversible,
                          struct error *err);

/* Takes the job to its end, or waits while another owner does. Fails with the job's own error once that is undone, and
 * with ERR_OUTCOME_UNKNOWN if the cluster stays out of reach. Setting `*interrupted`, which may be NULL, cancels it. */
MUST_CHECK int job_drive(const struct services *services, const Catalog__Job *job, const _Atomic bool *interrupted,
                         struct error *err);
