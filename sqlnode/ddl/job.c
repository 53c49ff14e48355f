#include "sqlnode/ddl/job.h"

#include <inttypes.h>

#include "common/io/fiber.h"
#include "sqlnode/ddl/backfill.h"
#include "sqlnode/ddl/phase.h"

#define KEPT_ENDED_JOBS 1024
#define RETRY_PAUSE_MS 50
#define RETRY_PATIENCE_MS 60000

/* ---- Records ---- */

int job_store(struct txn *txn, Catalog__Job *job, struct arena *arena, struct error *err)
{
    struct slice running_key = store_key(SECTION_RUNNING_JOBS, job->id, arena);
    if (!job_is_at_end(job) || job->n_fences > 0)
        return store_put(txn, running_key, job, err);

    job->ended_ts = txn_start_ts(txn);
    if (job->garbage != NULL) {
        job->garbage->unused_since_ts = job->ended_ts;
        if (store_put(txn, store_key(SECTION_GARBAGE, job->id, arena), job->garbage, err) < 0)
            return -1;
    }
    Catalog__Job ended = *job;
    ended.garbage = NULL;
    ended.original.len = ended.target.len = ended.resume_key.len = 0;
    if (job->id > KEPT_ENDED_JOBS &&
        txn_delete(txn, store_key(SECTION_ENDED_JOBS, job->id - KEPT_ENDED_JOBS, arena), err) < 0)
        return -1;
    if (txn_delete(txn, running_key, err) < 0)
        return -1;
    return store_put(txn, store_key(SECTION_ENDED_JOBS, job->id, arena), &ended, err);
}

int job_lock(struct txn *txn, uint64_t id, struct arena *arena, Catalog__Job **job, struct error *err)
{
    struct slice key = store_key(SECTION_RUNNING_JOBS, id, arena);
    struct txn_locked locked;
    *job = NULL;
    if (txn_lock(txn, &key, 1, TXN_WAIT, arena, &locked, err) < 0)
        return -1;
    if (locked.value.data == NULL)
        return 0;
    *job = store_decode(&catalog__job__descriptor, locked.value, arena, err);
    return *job != NULL ? 0 : -1;
}

int job_update(const struct services *services, uint64_t id,
               bool (*update)(Catalog__Job *job, uint64_t now_ts, void *argument), void *argument, struct arena *arena,
               Catalog__Job **job, struct error *err)
{
    struct txn *txn;
    if (txn_begin(services->kv, &(struct txn_options){.mode = TXN_PESSIMISTIC}, &txn, err) < 0)
        return -1;
    int result = job_lock(txn, id, arena, job, err);
    if (result == 0 && *job != NULL && update(*job, txn_start_ts(txn), argument) &&
        (result = job_store(txn, *job, arena, err)) == 0)
        return txn_commit(txn, err);
    txn_rollback(txn);
    return result;
}

static bool mark_cancelled(Catalog__Job *job, uint64_t now_ts, void *argument)
{
    if (!job_is_reversible(job) || job->is_cancelled)
        return false;
    job->is_cancelled = true;
    return true;
}

int job_cancel(const struct services *services, uint64_t id, bool *is_running, bool *was_reversible, struct error *err)
{
    struct arena arena = {0};
    Catalog__Job *job;
    int result = job_update(services, id, mark_cancelled, NULL, &arena, &job, err);
    *is_running = result == 0 && job != NULL;
    *was_reversible = *is_running && job->is_cancelled;
    arena_fini(&arena);
    return result;
}

/* ---- Driving ---- */

struct drive {
    const struct services *services;
    const _Atomic bool *interrupted;
    uint64_t id;
    uint64_t owner;
    struct arena arena;
    const Catalog__Job *job; /* as last seen; NULL if it must be read again */
    struct backfill_progress progress;

    bool is_over;
    struct fiber_cond over;
    struct fiber_group heartbeat;
};

static bool is_interrupted(const struct drive *drive)
{
    return drive->interrupted != NULL && *drive->interrupted;
}

static void remember(struct drive *drive, const Catalog__Job *job)
{
    struct arena arena = {0};
    drive->job = job != NULL ? message_copy(job, &arena) : NULL;
    arena_fini(&drive->arena);
    drive->arena = arena;
}

static bool beat(Catalog__Job *job, uint64_t now_ts, void *argument)
{
    struct drive *drive = argument;
    bool cancels = is_interrupted(drive) && mark_cancelled(job, now_ts, NULL);
    if (job->owner != drive->owner)
        return cancels;
    job->heartbeat_ts = now_ts;
    backfill_note_progress(&drive->progress, job);
    return true;
}

static void keep_beating(void *argument)
{
    struct drive *drive = argument;
    struct io *io = drive->services->io;
    struct error err;
    while (!drive->is_over && fiber_cond_wait(io, &drive->over, io_now_ms(io) + JOB_HEARTBEAT_MS, &err) < 0 &&
           err.code == ERR_TIMEOUT) {
        struct arena arena = {0};
        Catalog__Job *job;
        if (job_update(drive->services, drive->id, beat, drive, &arena, &job, &err) == 0 &&
            (job == NULL || job->owner != drive->owner || job->is_cancelled))
            drive->progress.should_stop = true;
        arena_fini(&arena);
    }
}

static int read_job(struct txn *txn, uint64_t id, struct arena *arena, Catalog__Job **job, struct error *err)
{
    struct slice keys[] = {store_key(SECTION_RUNNING_JOBS, id, arena), store_key(SECTION_ENDED_JOBS, id, arena)};
    struct slice values[ARRAY_LEN(keys)];
    if (txn_get(txn, TXN_SNAPSHOT, keys, ARRAY_LEN(keys), arena, values, err) < 0)
        return -1;
    if (values[0].data == NULL && values[1].data == NULL)
        return error_set(err, ERR_OUTCOME_UNKNOWN, "Schema change %" PRIu64 " ended too long ago to tell how", id);
    *job = store_decode(&catalog__job__descriptor, values[values[0].data == NULL], arena, err);
    return *job != NULL ? 0 : -1;
}

static int reload(struct drive *drive, struct error *err)
{
    struct txn *txn;
    if (txn_begin(drive->services->kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &txn, err) < 0)
        return -1;
    struct arena arena = {0};
    Catalog__Job *job;
    int result = read_job(txn, drive->id, &arena, &job, err);
    if (result == 0)
        remember(drive, job);
    txn_rollback(txn);
    arena_fini(&arena);
    return result;
}

static bool mark_fenced(Catalog__Job *job, uint64_t now_ts, void *argument)
{
    job->n_fences = 0;
    return true;
}

static int end(struct drive *drive, struct error *err)
{
    struct arena arena = {0};
    Catalog__Job *job;
    int result = job_update(drive->services, drive->id, mark_fenced, NULL, &arena, &job, err);
    for (size_t i = 0; result == 0 && job != NULL && job->garbage != NULL && i < job->garbage->n_counter_ids; i++)
        autoid_forget(drive->services->autoid, job->garbage->counter_ids[i]);
    remember(drive, result == 0 ? job : NULL);
    arena_fini(&arena);
    return result;
}

/* `refusal` has a code if the rows stand against the change. */
static int step_within(struct drive *drive, struct revision *revision, struct error *refusal, struct error *err)
{
    Catalog__Job *job;
    if (job_lock(revision->edit.txn, drive->id, revision->edit.arena, &job, err) < 0)
        return -1;
    if (job == NULL || job->schema_version != drive->job->schema_version || job->owner != drive->owner) {
        remember(drive, NULL);
        return 0;
    }
    if (refusal->code == ERR_NONE && is_interrupted(drive))
        error_format(refusal, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
    if (refusal->code == ERR_NONE && job->is_cancelled)
        error_format(refusal, ERR_DDL_JOB_CANCELLED, "Cancelled DDL job");
    backfill_note_progress(&drive->progress, job);
    revision->job = job;
    if (phase_advance(revision, refusal, err) < 0 || revision_commit(revision, err) < 0)
        return -1;
    remember(drive, job);
    return 0;
}

static int step(struct drive *drive, struct error *refusal, struct error *err)
{
    struct arena arena = {0};
    struct revision revision;
    int result = revision_begin(&revision, drive->services, NULL, &arena, err);
    if (result == 0)
        result = step_within(drive, &revision, refusal, err);
    revision_fini(&revision);
    arena_fini(&arena);
    return result;
}

static int advance(struct drive *drive, struct error *err)
{
    const Catalog__Job *job = drive->job;
    if (job->owner != drive->owner) {
        remember(drive, NULL);
        return fiber_sleep(drive->services->io, RETRY_PAUSE_MS, err);
    }
    if (publish_version(drive->services, job->schema_version, err) < 0)
        return -1;
    for (size_t i = 0; i < job->n_fences; i++) {
        if (kv_fence(drive->services->kv, range_of_record(job->fences[i]), job->schema_version, err) < 0)
            return -1;
    }
    if (job_is_at_end(job))
        return end(drive, err);

    struct error refusal = {ERR_NONE};
    drive->progress.should_stop = false;
    if (job->phase == CATALOG__JOB__PHASE__ADDED_WRITE_ONLY && !job->is_cancelled && !is_interrupted(drive) &&
        backfill_run(drive->services, job, &drive->progress, &refusal, err) < 0)
        return -1;
    return step(drive, &refusal, err);
}

static int drive_to_end(struct drive *drive, struct error *err)
{
    struct io *io = drive->services->io;
    uint64_t failing_since_ms = 0;
    while (drive->job == NULL || drive->job->ended_ts == 0) {
        bool is_reading = drive->job == NULL;
        uint64_t row_count = drive->progress.row_count;
        if ((is_reading ? reload(drive, err) : advance(drive, err)) == 0) {
            failing_since_ms = is_reading ? failing_since_ms : 0;
            continue;
        }
        if (failing_since_ms == 0 || drive->progress.row_count != row_count)
            failing_since_ms = io_now_ms(io);
        remember(drive, NULL);
        if (io_now_ms(io) - failing_since_ms > RETRY_PATIENCE_MS || fiber_sleep(io, RETRY_PAUSE_MS, err) < 0)
            return -1;
    }
    return publish_version(drive->services, drive->job->schema_version, err);
}

int job_drive(const struct services *services, const Catalog__Job *job, const _Atomic bool *interrupted,
              struct error *err)
{
    struct drive drive = {.services = services, .interrupted = interrupted, .id = job->id, .owner = job->owner};
    remember(&drive, job);
    if (job->ended_ts == 0)
        fiber_group_spawn(services->io, &drive.heartbeat, keep_beating, &drive);
    int result = drive_to_end(&drive, err);
    drive.is_over = true;
    fiber_cond_signal(&drive.over);
    fiber_group_join(services->io, &drive.heartbeat);

    if (result < 0)
        error_format(err, ERR_OUTCOME_UNKNOWN, "Schema change %" PRIu64 " goes on in the background: %s", drive.id,
                     err->message);
    else if (drive.job->error_code != ERR_NONE)
        result = error_set(err, drive.job->error_code, "%s", drive.job->error_message);
    buf_fini(&drive.progress.resume_key);
    arena_fini(&drive.arena);
    return result;
}
