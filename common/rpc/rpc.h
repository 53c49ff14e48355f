/* Protobuf calls between nodes. All that one turn of the loop sends to a peer goes out in one write.
 *
 * On a loop with io_cluster_tls(), every connection is mutual TLS; without it, rpc_listen() takes only loopback.
 * A connection opens with the protocol version and the cluster id, and a mismatch of either is refused with the
 * reason (ERR_UNKNOWN_FORMAT, ERR_WRONG_CLUSTER). A malformed frame closes its connection and nothing else. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "common/io/io.h"

#define RPC_MESSAGE_BYTES_MAX (64 * MIB)

enum rpc_method {
#define RPC_METHOD(name, number, request, response) name = (number),
#define RPC_NOTICE(name, number, message) name = (number),
#include "common/rpc/methods.def"
#undef RPC_METHOD
#undef RPC_NOTICE
};

/* One loop's connections, both ways. */
struct rpc;

/* `cluster_id` is 0 on a node that has not learned it yet; 0 matches any. */
struct rpc *rpc_new(struct io *io, uint64_t cluster_id);
/* Also closes the open connections to peers of another cluster. */
void rpc_set_cluster_id(struct rpc *rpc, uint64_t cluster_id);
uint64_t rpc_cluster_id(const struct rpc *rpc);
/* Closes the listener and all connections. Calls, now and later, fail with ERR_SHUTDOWN. */
void rpc_close(struct rpc *rpc);
/* After rpc_close() and io_drain(), and once every request has had its answer. */
void rpc_free(struct rpc *rpc);

/* ---- Calling ---- */

/* The link to one address. It connects on demand, and again after a failure or a silence. Lives as long as `rpc`. */
struct rpc_peer;

struct rpc_peer *rpc_peer(struct rpc *rpc, const char *address);
const char *rpc_peer_address(const struct rpc_peer *peer);
/* Unsent bytes. */
size_t rpc_peer_backlog(const struct rpc_peer *peer);

/* A call fails with the handler's own error, or with one of these:
 *   ERR_NOT_CONNECTED                                the request was certainly not delivered
 *   ERR_CONNECTION_LOST, ERR_TIMEOUT, ERR_SHUTDOWN   it may have run, or may still run */
struct rpc_call {
    /* Set by the caller. `done` runs once, with either `response` (in `arena`) or `err` NULL. */
    void (*done)(struct rpc_call *call, void *response, const struct error *err);
    struct arena *arena;

    /* The rest is private, and starts zeroed. */
    struct rpc_peer *peer;
    enum rpc_method method;
    uint64_t id;
    uint64_t deadline_ms;
    struct list_link link;
};

/* `request` is the method's message, and is encoded before this returns. */
void rpc_start(struct rpc_peer *peer, enum rpc_method method, const void *request, uint64_t deadline_ms,
               struct rpc_call *call);
/* `done` will not run. Harmless on a call that has finished. */
void rpc_cancel(struct rpc_call *call);

/* The same for a fiber: yields, and returns the response (in `arena`), or NULL with `err` filled. */
MUST_CHECK void *rpc_call(struct rpc_peer *peer, enum rpc_method method, const void *request, uint64_t deadline_ms,
                          struct arena *arena, struct error *err);

/* Sends a notice. Notices keep their order, but are dropped while the peer is unreachable or far behind. */
void rpc_notify(struct rpc_peer *peer, enum rpc_method method, const void *message);

/* ---- Serving ---- */

/* Lives, with its arena, until rpc_reply() or rpc_fail(). One of them is due exactly once, at any later time, even if
 * the connection has gone. A notice takes neither, and lives only until its handler returns. */
struct rpc_request {
    void *message;
    struct arena arena; /* holds `message`; the handler may allocate in it */
};

struct rpc_handler {
    enum rpc_method method;
    void (*handle)(void *owner, struct rpc_request *request);
    bool on_fiber; /* it may yield; otherwise it is a callback */
};

MUST_CHECK int rpc_listen(struct rpc *rpc, const char *address, struct error *err);
void rpc_serve(struct rpc *rpc, const struct rpc_handler *handlers, size_t count, void *owner);

void rpc_reply(struct rpc_request *request, const void *response);
void rpc_fail(struct rpc_request *request, const struct error *err);
/* True once the caller's connection has closed, so that a long wait can end early. */
bool rpc_request_abandoned(const struct rpc_request *request);
