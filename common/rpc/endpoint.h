/* What the calling half (peer.c) and the serving half (server.c) share.
 *
 * Liveness: a server sends ALIVE within RPC_ALIVE_MS of any input, and keeps sending it while it holds input back.
 * A caller that waits for answers sends ALIVE as often. So a caller that has sent anything and then hears nothing
 * for RPC_SILENCE_MS knows that the connection is dead, however slow the handlers are. */
#pragma once

#include "common/base/hashmap.h"
#include "common/rpc/frame.h"

#define RPC_ALIVE_MS 250
#define RPC_SILENCE_MS 2000
/* Past this much unsent output, a caller refuses calls and a server stops reading. Notices stop at half of it. */
#define RPC_BACKLOG_BYTES_MAX (64 * MIB)
/* A server stops reading from a connection that has this many unanswered requests and running fibers together. */
#define RPC_CONNECTION_LOAD_MAX 8192

struct rpc {
    struct io *io;
    uint64_t cluster_id;
    bool closed;

    struct hashmap peers; /* by address */

    struct io_listener *listener;
    struct list connections;
    struct list spare_requests;
    size_t open_request_count;
    uint64_t next_warning_ms;
    struct served_method {
        struct rpc_handler handler;
        void *owner;
    } served[RPC_METHOD_LIMIT];
};

void peer_announce_cluster(struct rpc_peer *peer);
void peer_close(struct rpc_peer *peer);
void peer_free(struct rpc_peer *peer);

void server_announce_cluster(struct rpc *rpc);
void server_close(struct rpc *rpc);
void server_free(struct rpc *rpc);
