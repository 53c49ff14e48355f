/* What http_server.c, which keeps the connections, shares with http_request.c, which answers on them. */
#pragma once

#include <microhttpd.h>

#include "common/io/http.h"

struct http_route_set {
    const struct http_route *routes;
    size_t count;
    void *owner;
};

struct http_server {
    struct io *io;
    struct arena arena;
    struct io_listener *listener; /* NULL once closed */
    bool is_exposed;
    VEC(struct http_route_set) route_sets;

    struct http_daemon *plain;
    struct http_daemon *secure; /* NULL without a certificate */
    struct list guests;         /* the one whose time runs out first comes first */
    const char *adopted_peer;   /* while a daemon takes over a socket */
};

/* libmicrohttpd's access handler. Its closure is the server. */
enum MHD_Result http_take_request(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *upload, size_t *upload_bytes, void **state);

const char *http_connection_peer(struct MHD_Connection *connection);
/* Has a suspended connection send the response that was queued for it. */
void http_connection_resume(struct MHD_Connection *connection);
