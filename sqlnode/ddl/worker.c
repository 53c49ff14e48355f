/* What a sqlnode does for the schema with no client asking: it creates the first catalog, keeps its own copy fresh, and
 * finishes what dead sqlnodes began. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/node/tso.h"
#include "sqlnode/ddl/ddl.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/ddl/revision.h"

#define POLL_MS 1000

struct ddl_worker {
    const struct services *services;
    uint64_t patrol_ts[JOB_LEASE_MS / POLL_MS]; /* of the last patrols, oldest first */
};

/* Sqlnodes that race here take turns at the head's lock, and all but the first find the catalog made. */
static int create_catalog(const struct services *services, struct arena *arena, struct error *err)
{
    struct edit edit;
    int result = edit_begin(&edit, services->catalog, services->kv, NULL, arena, err);
    if (result == 0 && schema_version(edit.base) == 0) {
        struct database test = {.id = edit_new_id(&edit), .name = "test", .collation = COLLATION_DEFAULT};
        if (edit_put_database(&edit, &test, err) < 0 || edit_commit(&edit, err) < 0)
            result = -1;
    }
    edit_fini(&edit);
    return result;
}

/* Loads the newest committed version, and publishes it in case its maker died first. */
static int catch_up(const struct services *services, struct txn *txn, struct arena *arena, uint64_t *version,
                    struct error *err)
{
    const Catalog__Head *head = store_read_head(txn, arena, err);
    const struct schema *schema;
    if (head == NULL || catalog_load(services->catalog, services->kv, head->schema_version, &schema, err) < 0)
        return -1;
    schema_release(schema);
    *version = head->schema_version;
    return publish_version(services, head->schema_version, err);
}

int ddl_bootstrap(const struct services *services, struct error *err)
{
    struct arena arena = {0};
    uint64_t version = 0;
    int result = 0;
    while (result == 0 && version == 0) {
        struct txn *txn;
        result = txn_begin(services->kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &txn, err);
        if (result < 0)
            break;
        result = catch_up(services, txn, &arena, &version, err);
        txn_rollback(txn);
        if (result == 0 && version == 0)
            result = create_catalog(services, &arena, err);
    }
    arena_fini(&arena);
    return result;
}

struct adoption {
    const struct services *services;
    uint64_t job_id;
    uint64_t expired_ts;
    uint64_t owner;
};

/* The time in timestamps stands still after pd's clock has stepped back, so their age is also measured here. */
static bool is_orphaned(const Catalog__Job *job, uint64_t now_ts, uint64_t expired_ts)
{
    return tso_ms(now_ts) > tso_ms(job->heartbeat_ts) + JOB_LEASE_MS || job->heartbeat_ts <= expired_ts;
}

static bool claim(Catalog__Job *job, uint64_t now_ts, void *argument)
{
    struct adoption *adoption = argument;
    if (!is_orphaned(job, now_ts, adoption->expired_ts))
        return false;
    job->owner = adoption->owner = now_ts;
    job->heartbeat_ts = now_ts;
    return true;
}

static void adopt(void *argument)
{
    struct adoption *adoption = argument;
    const struct services *services = adoption->services;
    struct arena arena = {0};
    struct error err;
    Catalog__Job *job;
    if (job_update(services, adoption->job_id, claim, adoption, &arena, &job, &err) == 0 && adoption->owner != 0) {
        io_log(services->io, LOG_INFO, "Resuming schema change %" PRIu64 " (%s)", job->id, job->type);
        if (job_drive(services, job, NULL, &err) < 0)
            io_log(services->io, LOG_WARNING, "Schema change %" PRIu64 ": %s", job->id, err.message);
    }
    arena_fini(&arena);
    free(adoption);
}

struct patrol {
    const struct services *services;
    uint64_t expired_ts;
    struct txn *txn;
    struct arena arena;
};

static int adopt_if_orphaned(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct patrol *patrol = owner;
    const Catalog__Job *job = store_decode(&catalog__job__descriptor, value, &patrol->arena, err);
    if (job == NULL)
        return -1;
    if (is_orphaned(job, txn_start_ts(patrol->txn), patrol->expired_ts)) {
        struct adoption *adoption = MEM_NEW(struct adoption);
        *adoption = (struct adoption){patrol->services, job->id, patrol->expired_ts};
        fiber_spawn(patrol->services->io, adopt, adoption);
    }
    return 0;
}

static int patrol_once(struct ddl_worker *worker, struct error *err)
{
    const struct services *services = worker->services;
    struct patrol patrol = {services, worker->patrol_ts[0]};
    if (txn_begin(services->kv, &(struct txn_options){.mode = TXN_OPTIMISTIC}, &patrol.txn, err) < 0)
        return -1;
    memmove(worker->patrol_ts, worker->patrol_ts + 1, sizeof(worker->patrol_ts) - sizeof(uint64_t));
    worker->patrol_ts[ARRAY_LEN(worker->patrol_ts) - 1] = txn_start_ts(patrol.txn);
    uint64_t version;
    int result = catch_up(services, patrol.txn, &patrol.arena, &version, err);
    if (result == 0)
        result = store_scan(patrol.txn, store_range(SECTION_RUNNING_JOBS, 0, UINT64_MAX, &patrol.arena), false,
                            adopt_if_orphaned, &patrol, err);
    txn_rollback(patrol.txn);
    arena_fini(&patrol.arena);
    return result;
}

static void keep_patrolling(void *argument)
{
    const struct services *services = ((struct ddl_worker *)argument)->services;
    struct error err;
    while (fiber_sleep(services->io, POLL_MS, &err) == 0) {
        if (patrol_once(argument, &err) < 0)
            io_log(services->io, LOG_DEBUG, "Could not look for orphaned schema changes: %s", err.message);
    }
}

struct ddl_worker *ddl_worker_new(const struct services *services)
{
    struct ddl_worker *worker = MEM_NEW(struct ddl_worker);
    worker->services = services;
    fiber_spawn(services->io, keep_patrolling, worker);
    return worker;
}

void ddl_worker_free(struct ddl_worker *worker)
{
    free(worker);
}
