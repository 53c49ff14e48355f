/* Damaged data may still be the best copy of some region, or hold the vote that it needs. So a store is given up only
 * once each of its regions has committed an entry without it, and a majority has read all its data back alike. */
#include "kvnode/salvage.h"

#include <inttypes.h>

#include "common/io/fiber.h"
#include "common/io/uv_io.h"
#include "common/node/compare.h"
#include "kvnode/region/heartbeat.h"
#include "kvnode/succession.h"

#define CALL_TIMEOUT_MS 2000
#define RETRY_MS 500
/* A comparison reads much, so one that fails with all stores up is followed by a rest this many times as long. */
#define COMPARISON_REST_FACTOR 4
#define COMPARISON_REST_MS_MAX 30000
/* A disk that goes on damaging data needs a person, and the copies must not fill it. */
#define DAMAGED_COPIES_MAX 2

struct salvage {
    struct io *io;
    struct data_folder folder;
    struct rpc *rpc;
    struct pd_client *pd;
    uint64_t rest_ms;
    int result;
    struct error *err;
};

static int check_room(struct salvage *salvage, uint64_t held_bytes, struct error *err)
{
    uint64_t capacity_bytes, available_bytes;
    if (folder_space(salvage->io, salvage->folder.path, &capacity_bytes, &available_bytes, err) < 0)
        return -1;
    uint64_t needed_bytes = held_bytes + disk_reserved_bytes(capacity_bytes);
    if (available_bytes < needed_bytes)
        return error_set(err, ERR_DISK_FULL, "new replicas need %" PRIu64 " MiB free beside the damaged files",
                         needed_bytes / MIB + 1);
    return 0;
}

static int judge_stores(struct salvage *salvage, const Pd__StoresResponse *listed, size_t *up_count, struct error *err)
{
    uint64_t id = salvage->folder.node_id;
    const Pd__StoreStatus *self = store_status_of(listed, id);
    size_t majority = listed->replicas_per_region / 2 + 1;
    if (majority == listed->replicas_per_region)
        return error_set(err, ERR_BAD_OPTION, "with --replicas %u, no region can do without it",
                         listed->replicas_per_region);
    if (self == NULL || self->role != PD__STORE_ROLE__SERVING)
        return error_set(err, ERR_BAD_OPTION, "store %" PRIu64 " is draining, or not in the cluster", id);
    /* If that lasts, this folder is a copy, and the store runs elsewhere. */
    if (self->is_up)
        return error_set(err, ERR_UNAVAILABLE, "pd still counts store %" PRIu64 " as up", id);
    *up_count = 0;
    for (size_t i = 0; i < listed->n_stores; i++)
        *up_count += listed->stores[i]->is_up;
    if (*up_count < majority)
        return error_set(err, ERR_UNAVAILABLE, "too few other stores are up");
    return check_room(salvage, self->held_bytes, err);
}

static int check_stores(struct salvage *salvage, size_t *up_count, struct error *err)
{
    struct arena arena = {0};
    Pd__Empty request = PD__EMPTY__INIT;
    const Pd__StoresResponse *listed =
        pd_call(salvage->pd, RPC_PD_GET_STORES, &request, io_now_ms(salvage->io) + CALL_TIMEOUT_MS, &arena, err);
    int result = listed == NULL ? -1 : judge_stores(salvage, listed, up_count, err);
    arena_fini(&arena);
    return result;
}

static int check_dispensable(struct salvage *salvage, struct error *err)
{
    size_t up_before, up_after;
    salvage->rest_ms = RETRY_MS;
    if (check_stores(salvage, &up_before, err) < 0)
        return -1;
    uint64_t start_ms = io_now_ms(salvage->io);
    struct error failure;
    int result = compare_without_store(salvage->io, salvage->rpc, salvage->pd, salvage->folder.node_id, &failure);
    if (check_stores(salvage, &up_after, err) < 0)
        return -1;
    if (up_after < up_before)
        return error_set(err, ERR_UNAVAILABLE, "another store has just gone down");
    salvage->rest_ms += MIN(COMPARISON_REST_FACTOR * (io_now_ms(salvage->io) - start_ms), COMPARISON_REST_MS_MAX);
    if (result < 0)
        *err = failure;
    return result;
}

static bool is_final(enum error_code code)
{
    return code == ERR_SHUTDOWN || code == ERR_WRONG_CLUSTER || code == ERR_UNKNOWN_FORMAT || code == ERR_BAD_OPTION;
}

static int await_dispensable(struct salvage *salvage, struct error *err)
{
    struct error logged = {0};
    while (check_dispensable(salvage, err) < 0) {
        if (is_final(err->code))
            return -1;
        if (strcmp(err->message, logged.message) != 0)
            io_log(salvage->io, LOG_WARNING, "the damaged store cannot be replaced yet: %s", err->message);
        logged = *err;
        if (fiber_sleep(salvage->io, salvage->rest_ms, err) < 0)
            return -1;
    }
    return 0;
}

static void give_up_store(void *argument)
{
    struct salvage *salvage = argument;
    if (await_dispensable(salvage, salvage->err) == 0)
        salvage->result = succession_begin(&salvage->folder, salvage->err);
    uv_io_stop(salvage->io);
}

static int check_folder(const struct data_folder *folder, struct error *err)
{
    size_t count;
    if (folder->node_id == 0)
        return error_set(err, ERR_BAD_OPTION, "it has not joined a cluster");
    if (succession_count_copies(folder, &count, err) < 0)
        return -1;
    if (count >= DAMAGED_COPIES_MAX)
        return error_set(err, ERR_BAD_OPTION,
                         "%s has been damaged %zu times before; check the disk, then delete its " DAMAGED_PREFIX
                         "* folders",
                         folder->path, count);
    return 0;
}

int salvage_run(struct io *io, const struct kvnode_settings *settings, struct error *err)
{
    struct salvage salvage = {.io = io, .result = -1, .err = err};
    if (data_folder_open(&salvage.folder, io, settings->data, "kvnode", err) < 0)
        return -1;
    if (check_folder(&salvage.folder, err) == 0) {
        salvage.rpc = rpc_new(io, salvage.folder.cluster_id);
        salvage.pd = pd_client_new(io, salvage.rpc, settings->pd);
        fiber_spawn(io, give_up_store, &salvage);
        uv_io_run(io);
        rpc_close(salvage.rpc);
        io_drain(io);
        pd_client_free(salvage.pd);
        rpc_free(salvage.rpc);
    }
    data_folder_close(&salvage.folder);
    return salvage.result;
}
