/* Puts a kvnode together, and has it join its cluster. */
#include "kvnode/kvnode.h"

#include <inttypes.h>

#include "common/base/mem.h"
#include "common/node/addresses.h"
#include "common/node/data_folder.h"
#include "kvnode/monitor.h"
#include "kvnode/region/heartbeat.h"
#include "kvnode/region/orders.h"
#include "kvnode/region/upkeep.h"
#include "kvnode/service/service.h"
#include "kvnode/succession.h"

#define REGION_BYTES_DEFAULT (96 * MIB)
#define JOIN_TIMEOUT_MS 5000
#define JOIN_RETRY_MS 100

struct kvnode {
    struct io *io;
    struct arena arena;
    struct data_folder folder;
    bool has_folder;
    size_t log_bytes_max;
    Meta__Store self;
    struct regions regions;
    struct heartbeat heartbeat;
    struct kv_service service;
    struct monitor monitor;
};

static const char *path_in_folder(struct kvnode *kvnode, const char *name)
{
    return arena_printf(&kvnode->arena, "%s/%s", kvnode->folder.path, name);
}

static int open_regions(struct kvnode *kvnode, struct error *err)
{
    const char *path = path_in_folder(kvnode, "raft");
    kvnode->self.id = kvnode->folder.node_id;
    if (folder_create(kvnode->io, path, err) < 0)
        return -1;
    peers_load(&kvnode->regions.peers, kvnode->io, path_in_folder(kvnode, "PEERS"));
    if (regions_open(&kvnode->regions, path, kvnode->self.id, kvnode->log_bytes_max, kvnode->folder.has_log, err) < 0)
        return -1;
    return data_folder_note_log(&kvnode->folder, err);
}

/* The id is saved before anyone hears of it, so a crash in between only wastes one. */
static int join(struct kvnode *kvnode, struct error *err)
{
    struct regions *regions = &kvnode->regions;
    while (pd_allocate_ids(regions->pd, COUNTER_CLUSTER, 1, io_now_ms(kvnode->io) + JOIN_TIMEOUT_MS,
                           &kvnode->folder.node_id, err) < 0) {
        if (err->code == ERR_SHUTDOWN || err->code == ERR_UNKNOWN_FORMAT)
            return -1;
        io_log(kvnode->io, LOG_WARNING, "cannot join the cluster yet: %s", err->message);
        if (fiber_sleep(kvnode->io, JOIN_RETRY_MS, err) < 0)
            return -1;
    }
    if (kvnode->service.is_stopping)
        return error_set(err, ERR_SHUTDOWN, "The node is stopping");
    kvnode->folder.cluster_id = rpc_cluster_id(regions->rpc);
    if (data_folder_save(&kvnode->folder, err) < 0)
        return -1;
    io_log(kvnode->io, LOG_INFO, "joined the cluster as store %" PRIu64, kvnode->folder.node_id);
    return open_regions(kvnode, err);
}

static void take_part(void *argument)
{
    struct kvnode *kvnode = argument;
    struct error err;
    if (kvnode->regions.host != NULL || join(kvnode, &err) == 0)
        heartbeat_run(&kvnode->heartbeat, &err);
    if (kvnode->service.is_stopping)
        return;
    if (err.code == ERR_WRONG_CLUSTER)
        error_format(&err, err.code, "data folder %s belongs to another cluster than pd does: %s", kvnode->folder.path,
                     err.message);
    io_halt(kvnode->io, &err);
}

static void retire_replaced_store(void *argument)
{
    struct kvnode *kvnode = argument;
    succession_retire(kvnode->io, kvnode->regions.pd, kvnode->folder.replaced_id);
}

static const char *or_else(const char *text, const char *otherwise)
{
    return text != NULL && text[0] != '\0' ? text : otherwise;
}

static void describe_self(struct kvnode *kvnode, const struct kvnode_settings *settings)
{
    const char *address = address_to_advertise(settings->listen, settings->advertise, &kvnode->arena);
    const char *colon = strrchr(address, ':');
    const char *host = arena_string(&kvnode->arena, slice_of(address, colon != NULL ? colon - address : 0));
    meta__store__init(&kvnode->self);
    kvnode->self.address = (char *)address;
    kvnode->self.host = arena_printf(&kvnode->arena, "%s", or_else(settings->host, host));
    kvnode->self.zone = arena_printf(&kvnode->arena, "%s", or_else(settings->zone, ""));
}

static int open_all(struct kvnode *kvnode, const struct kvnode_settings *settings, struct error *err)
{
    struct io *io = kvnode->io;
    struct regions *regions = &kvnode->regions;
    if (data_folder_open(&kvnode->folder, io, settings->data, "kvnode", err) < 0)
        return -1;
    kvnode->has_folder = true;
    if (succession_set_aside(&kvnode->folder, err) < 0)
        return -1;
    struct store_options options = {.block_cache_bytes = settings->shares.cache_bytes / 2,
                                    .lookup_cache_bytes = settings->shares.cache_bytes / 2,
                                    .buffer_bytes = settings->shares.buffer_bytes};
    struct store *store;
    if (store_open(io, path_in_folder(kvnode, "store"), &options, &store, err) < 0)
        return -1;
    regions->store = store;
    regions->rpc = rpc_new(io, kvnode->folder.cluster_id);
    regions->pd = pd_client_new(io, regions->rpc, settings->pd);
    kv_service_start(&kvnode->service, regions);
    if (rpc_listen(regions->rpc, settings->listen, err) < 0 ||
        monitor_start(&kvnode->monitor, io, settings->http, settings->tls_dir, &kvnode_monitored, &kvnode->heartbeat,
                      err) < 0 ||
        (kvnode->folder.node_id != 0 && open_regions(kvnode, err) < 0))
        return -1;

    kvnode->heartbeat = (struct heartbeat){regions, &kvnode->self, kvnode->folder.path};
    pd_client_track_members(regions->pd);
    upkeep_start(regions);
    sweeper_start(regions);
    fiber_spawn(io, take_part, kvnode);
    if (kvnode->folder.replaced_id != 0)
        fiber_spawn(io, retire_replaced_store, kvnode);
    return 0;
}

int kvnode_start(struct io *io, const struct kvnode_settings *settings, struct kvnode **started, struct error *err)
{
    struct kvnode *kvnode = MEM_NEW(struct kvnode);
    kvnode->io = kvnode->regions.io = io;
    kvnode->regions.split_bytes = settings->region_bytes != 0 ? settings->region_bytes : REGION_BYTES_DEFAULT;
    kvnode->log_bytes_max = settings->log_bytes_max;
    describe_self(kvnode, settings);
    if (open_all(kvnode, settings, err) < 0) {
        kvnode_stop(kvnode);
        return -1;
    }
    *started = kvnode;
    return 0;
}

struct store *kvnode_store(const struct kvnode *kvnode)
{
    return kvnode->regions.store;
}

size_t kvnode_replica_count(const struct kvnode *kvnode)
{
    return kvnode->regions.by_id.len;
}

void kvnode_hand_over(struct kvnode *kvnode)
{
    regions_hand_over(&kvnode->regions);
}

void kvnode_stop(struct kvnode *kvnode)
{
    struct regions *regions = &kvnode->regions;
    if (regions->rpc != NULL) {
        http_server_close(kvnode->monitor.server);
        kv_service_stop(&kvnode->service);
        rpc_close(regions->rpc);
        regions_stop(regions);
        io_drain(kvnode->io);
        http_server_free(kvnode->monitor.server);
        regions_fini(regions);
        kv_service_fini(&kvnode->service);
        pd_client_free(regions->pd);
        rpc_free(regions->rpc);
    }
    if (regions->store != NULL)
        store_close(regions->store);
    if (kvnode->has_folder)
        data_folder_close(&kvnode->folder);
    arena_fini(&kvnode->arena);
    free(kvnode);
}
