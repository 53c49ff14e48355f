/* One request: its route, the fiber that answers it while its connection is suspended, and what a handler may ask. */
#include <glib.h>

#include "common/base/mem.h"
#include "common/io/address.h"
#include "common/io/fiber.h"
#include "common/io/http_server.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct header {
    const char *name;
    const char *value;
};

struct http_request {
    struct http_server *server;
    struct MHD_Connection *connection;
    const char *path;
    struct arena arena;
    VEC(struct header) response_headers;
};

struct arena *http_arena(struct http_request *request)
{
    return &request->arena;
}

const char *http_header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *http_argument(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *http_peer(const struct http_request *request)
{
    return http_connection_peer(request->connection);
}

static const char *keep(struct http_request *request, const char *text)
{
    return arena_string(&request->arena, slice_of_string(text));
}

bool http_basic_login(struct http_request *request, const char **user, const char **password)
{
    char *given_password = NULL;
    char *given_user = MHD_basic_auth_get_username_password(request->connection, &given_password);
    if (given_user == NULL)
        return false;
    *user = keep(request, given_user);
    *password = keep(request, given_password);
    MHD_free(given_user);
    MHD_free(given_password);
    return true;
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    VEC_PUSH(&request->arena, &request->response_headers, (struct header){keep(request, name), keep(request, value)});
}

void http_refuse(struct http_response *response, unsigned status, const char *reason)
{
    response->status = status;
    response->content_type = PLAIN_TEXT;
    response->body.len = 0;
    buf_printf(&response->body, "%s\n", reason);
}

void http_ask_for_login(struct http_request *request, struct http_response *response, const char *realm)
{
    http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                    arena_printf(&request->arena, "Basic realm=\"%s\", charset=\"UTF-8\"", realm));
    http_refuse(response, MHD_HTTP_UNAUTHORIZED, "this needs a login");
}

/* The Host header, if it is a host with or without a port. */
static const char *parse_host(struct http_request *request, struct address *address)
{
    const char *host = http_header(request, MHD_HTTP_HEADER_HOST);
    struct error err;
    if (host == NULL || (address_parse(host, address, &err) < 0 &&
                         address_parse(arena_printf(&request->arena, "%s:80", host), address, &err) < 0))
        return NULL;
    return host;
}

/* If not, it has filled the response. */
static bool is_in_private(struct http_request *request, struct http_response *response)
{
    struct http_server *server = request->server;
    struct address address;
    const char *host = parse_host(request, &address);
    if (MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION) != NULL && server->is_exposed)
        return true;
    if (host == NULL) {
        http_refuse(response, MHD_HTTP_BAD_REQUEST, "the Host header is missing or malformed");
    } else if (!server->is_exposed) {
        if (ip_is_loopback(address.host) || g_ascii_strcasecmp(address.host, "localhost") == 0)
            return true;
        http_refuse(response, MHD_HTTP_FORBIDDEN, "ask for this page at localhost or a loopback address");
    } else if (server->secure == NULL) {
        http_refuse(response, MHD_HTTP_FORBIDDEN, "off loopback this page needs HTTPS, so the node needs --tls-dir");
    } else {
        http_add_header(request, MHD_HTTP_HEADER_LOCATION,
                        arena_printf(&request->arena, "https://%s%s", host, request->path));
        http_refuse(response, MHD_HTTP_TEMPORARY_REDIRECT, "this page needs HTTPS, on the same port");
    }
    return false;
}

static void follow_route(struct http_request *request, struct http_response *response)
{
    const struct http_server *server = request->server;
    for (size_t i = 0; i < server->route_sets.len; i++) {
        const struct http_route_set *set = &server->route_sets.items[i];
        for (const struct http_route *route = set->routes; route < set->routes + set->count; route++) {
            if (strcmp(route->path, request->path) != 0)
                continue;
            if (!route->is_private || is_in_private(request, response))
                route->handle(set->owner, request, response);
            return;
        }
    }
    http_refuse(response, MHD_HTTP_NOT_FOUND, "there is no such page");
}

/* Frees the request and the body. */
static enum MHD_Result queue_response(struct http_request *request, struct http_response *response)
{
    http_add_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, response->content_type);
    http_add_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    struct MHD_Response *queued =
        MHD_create_response_from_buffer_with_free_callback(response->body.len, response->body.data, free);
    ASSERT(queued != NULL);
    for (size_t i = 0; i < request->response_headers.len; i++)
        MHD_add_response_header(queued, request->response_headers.items[i].name,
                                request->response_headers.items[i].value);
    enum MHD_Result result = MHD_queue_response(request->connection, response->status, queued);
    MHD_destroy_response(queued);
    arena_fini(&request->arena);
    free(request);
    return result;
}

static void answer(void *argument)
{
    struct http_request *request = argument;
    struct MHD_Connection *connection = request->connection;
    struct http_response response = {MHD_HTTP_OK, PLAIN_TEXT};
    if (request->server->listener == NULL)
        http_refuse(&response, MHD_HTTP_SERVICE_UNAVAILABLE, "the node is stopping");
    else
        follow_route(request, &response);
    queue_response(request, &response);
    http_connection_resume(connection);
}

enum MHD_Result http_take_request(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *upload, size_t *upload_bytes, void **state)
{
    bool is_read = strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    /* The first call comes after the headers. An answer then would close the connection, as befits only a refusal. */
    if (is_read && *state == NULL) {
        *state = server;
        return MHD_YES;
    }
    /* A further call for the same request means that its response could not be queued. */
    if (*upload_bytes > 0 || *state == connection)
        return MHD_NO;
    *state = connection;
    struct http_request *request = MEM_NEW(struct http_request);
    *request = (struct http_request){server, connection, path};
    if (!is_read) {
        struct http_response response = {0};
        http_add_header(request, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
        http_refuse(&response, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
        return queue_response(request, &response);
    }
    MHD_suspend_connection(connection);
    fiber_spawn(request->server->io, answer, request);
    return MHD_YES;
}
