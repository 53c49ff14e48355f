/* A small read-only HTTP server on a production loop (uv_io.h); the simulator has none. It answers GET and HEAD.
 *
 * One port speaks both HTTP and, if it was given a certificate, HTTPS. So a probe or a scraper needs no certificate,
 * while a password or a user's data never crosses a network in the clear: see `is_private`. */
#pragma once

#include "common/base/arena.h"
#include "common/io/io.h"

/* One more ends the connection that has waited longest for a request. */
#define HTTP_CONNECTIONS_MAX 64
/* For a request's line and headers. */
#define HTTP_REQUEST_BYTES_MAX (16 * KIB)
/* From the end of one exchange to the end of the next. */
#define HTTP_EXCHANGE_MS_MAX 30000

struct http_server;
struct http_request;

/* It starts as an empty 200 of plain text. */
struct http_response {
    unsigned status;
    const char *content_type; /* static, or in the request's arena */
    struct buf body;
};

struct http_route {
    const char *path; /* matched exactly */
    /* Runs on a fiber of its own, and may yield. */
    void (*handle)(void *owner, struct http_request *request, struct http_response *response);
    /* For a route that takes a password or shows users' data. An exposed server redirects plain HTTP to HTTPS, or
     * refuses it if it has no certificate. One on loopback refuses a Host that is not loopback, which is how a web
     * page would reach it by pointing its own name there. Asking for a login is still up to the handler. */
    bool is_private;
};

/* `tls_folder` is that of tls_for_cluster(), or NULL or empty for no HTTPS. Fails as io_listen() does. */
MUST_CHECK int http_server_new(struct io *io, const char *address, const char *tls_folder, struct http_server **server,
                               struct error *err);
/* `routes` is borrowed. */
void http_serve(struct http_server *server, const struct http_route *routes, size_t count, void *owner);
/* Whether other machines can reach it. */
bool http_server_is_exposed(const struct http_server *server);
/* No handler starts after this. Follow with io_drain(), then http_server_free(). Both accept NULL. */
void http_server_close(struct http_server *server);
void http_server_free(struct http_server *server);

/* ---- For a handler. What these return lasts until it does; NULL means absent. ---- */

struct arena *http_arena(struct http_request *request);
const char *http_header(const struct http_request *request, const char *name);
/* An argument of the query, decoded. */
const char *http_argument(const struct http_request *request, const char *name);
/* "host:port" */
const char *http_peer(const struct http_request *request);
/* Returns whether the request has Basic credentials. */
bool http_basic_login(struct http_request *request, const char **user, const char **password);

/* Copies both. Every response also forbids caching and guessing its type. */
void http_add_header(struct http_request *request, const char *name, const char *value);
/* Replaces the response with one line of plain text. */
void http_refuse(struct http_response *response, unsigned status, const char *reason);
/* A 401 that makes a browser ask for a user and a password. */
void http_ask_for_login(struct http_request *request, struct http_response *response, const char *realm);
