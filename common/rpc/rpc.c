#include "common/base/mem.h"
#include "common/rpc/endpoint.h"

static void for_each_peer(struct rpc *rpc, void (*visit)(struct rpc_peer *peer))
{
    size_t position = 0;
    for (struct rpc_peer *peer; (peer = hashmap_next(&rpc->peers, &position)) != NULL;)
        visit(peer);
}

struct rpc *rpc_new(struct io *io, uint64_t cluster_id)
{
    struct rpc *rpc = MEM_NEW(struct rpc);
    rpc->io = io;
    rpc->cluster_id = cluster_id;
    return rpc;
}

void rpc_set_cluster_id(struct rpc *rpc, uint64_t cluster_id)
{
    if (rpc->cluster_id == cluster_id)
        return;
    rpc->cluster_id = cluster_id;
    for_each_peer(rpc, peer_announce_cluster);
    server_announce_cluster(rpc);
}

uint64_t rpc_cluster_id(const struct rpc *rpc)
{
    return rpc->cluster_id;
}

void rpc_close(struct rpc *rpc)
{
    rpc->closed = true;
    for_each_peer(rpc, peer_close);
    server_close(rpc);
}

void rpc_free(struct rpc *rpc)
{
    ASSERT(rpc->closed);
    for_each_peer(rpc, peer_free);
    hashmap_fini(&rpc->peers);
    server_free(rpc);
    free(rpc);
}
