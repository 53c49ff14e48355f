#include "kvnode/region/peers.h"

#include "common/node/data_folder.h"
#include "common/rpc/message.h"

void peers_load(struct peers *peers, struct io *io, const char *path)
{
    *peers = (struct peers){.io = io, .path = path};
    struct error err;
    if (file_load(io, path, &peers->encoded, &err) < 0) {
        if (err.code != ERR_FILE_NOT_FOUND)
            io_log(io, LOG_WARNING, "the other stores are unknown until pd answers: %s", err.message);
        return;
    }
    const Region__Peers *list = message_decode(&region__peers__descriptor, buf_slice(&peers->encoded), &peers->arena);
    if (list != NULL && list->format_version == DATA_FORMAT_VERSION)
        peers->list = list;
    else
        io_log(io, LOG_WARNING, "the other stores are unknown until pd answers: %s is damaged", path);
}

void peers_fini(struct peers *peers)
{
    arena_fini(&peers->arena);
    buf_fini(&peers->encoded);
    buf_fini(&peers->saving);
}

static void write_file(struct io_job *job)
{
    struct peers *peers = CONTAINER_OF(job, struct peers, save_job);
    peers->save_result = file_replace(peers->io, peers->path, buf_slice(&peers->saving), &peers->save_error);
}

static void end_save(struct io_job *job)
{
    struct peers *peers = CONTAINER_OF(job, struct peers, save_job);
    peers->is_saving = false;
    if (peers->save_result < 0)
        io_log(peers->io, LOG_WARNING, "cannot save the other stores' addresses: %s", peers->save_error.message);
}

/* A change that comes during a save waits for the next heartbeat. */
static void save_if_due(struct peers *peers)
{
    if (!peers->is_unsaved || peers->is_saving)
        return;
    peers->is_unsaved = false;
    peers->is_saving = true;
    peers->saving.len = 0;
    buf_put(&peers->saving, buf_slice(&peers->encoded));
    peers->save_job = (struct io_job){.work = write_file, .done = end_save};
    io_submit(peers->io, IO_LANE_BACKGROUND, &peers->save_job);
}

bool peers_learn(struct peers *peers, Meta__Store **stores, size_t count)
{
    Region__Peers list = REGION__PEERS__INIT;
    list.format_version = DATA_FORMAT_VERSION;
    list.stores = stores;
    list.n_stores = count;
    struct buf old = peers->encoded;
    peers->encoded = (struct buf){0};
    message_encode(&list, &peers->encoded);
    bool has_changed = !slice_equal(buf_slice(&old), buf_slice(&peers->encoded));
    buf_fini(&old);
    if (has_changed) {
        arena_reset(&peers->arena);
        peers->list = message_copy(&list, &peers->arena);
        peers->is_unsaved = true;
    }
    save_if_due(peers);
    return has_changed;
}

const char *peers_address(const struct peers *peers, uint64_t store_id)
{
    for (size_t i = 0; peers->list != NULL && i < peers->list->n_stores; i++) {
        if (peers->list->stores[i]->id == store_id)
            return peers->list->stores[i]->address;
    }
    return NULL;
}
