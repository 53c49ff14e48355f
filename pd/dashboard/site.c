#include "pd/dashboard/site.h"

#include <openssl/crypto.h>

#include "common/node/text_file.h"
#include "common/rpc/message_json.h"

#define LEADER_TIMEOUT_MS 1500
#define PASSWORD_BYTES_MAX 256
#define STATUS_FORBIDDEN 403

/* Only the page's own files may run, and scripts may not turn text into markup. */
#define CONTENT_POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; " \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

static const uint8_t index_html[] = {
#include "pd/dashboard/index.html.inc"
};
static const uint8_t dashboard_css[] = {
#include "pd/dashboard/dashboard.css.inc"
};
static const uint8_t dashboard_js[] = {
#include "pd/dashboard/dashboard.js.inc"
};
static const uint8_t charts_js[] = {
#include "pd/dashboard/charts.js.inc"
};

static bool has_logged_in(const struct site *site, struct http_request *request)
{
    const char *user, *password;
    return http_basic_login(request, &user, &password) && strcmp(user, DASHBOARD_USER) == 0 &&
           strlen(password) == site->password.len &&
           CRYPTO_memcmp(password, site->password.data, site->password.len) == 0;
}

/* If it returns false, it has made the response. */
static bool admit(const struct site *site, struct http_request *request, struct http_response *response)
{
    http_add_header(request, "Content-Security-Policy", CONTENT_POLICY);
    http_add_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    if (site->password.len > 0 && !has_logged_in(site, request)) {
        http_ask_for_login(request, response, "Shoal");
        return false;
    }
    if (site->password.len == 0 && http_server_is_exposed(site->server)) {
        http_refuse(response, STATUS_FORBIDDEN,
                    "Off loopback the dashboard needs a login. Start shoal-pd with --dashboard-password-file.");
        return false;
    }
    return true;
}

#define DEFINE_FILE_HANDLER(name, type) \
    static void serve_##name(void *site, struct http_request *request, struct http_response *response) \
    { \
        if (!admit(site, request, response)) \
            return; \
        response->content_type = type "; charset=utf-8"; \
        buf_put(&response->body, slice_of(name, sizeof(name))); \
    }

DEFINE_FILE_HANDLER(index_html, "text/html")
DEFINE_FILE_HANDLER(dashboard_css, "text/css")
DEFINE_FILE_HANDLER(dashboard_js, "text/javascript")
DEFINE_FILE_HANDLER(charts_js, "text/javascript")

static Pd__MembersResponse known_members(const struct site *site, struct arena *arena)
{
    Pd__MembersResponse known = PD__MEMBERS_RESPONSE__INIT;
    site->describe_members(site->owner, &known, arena);
    return known;
}

static void serve_overview(void *owner, struct http_request *request, struct http_response *response)
{
    const struct site *site = owner;
    if (!admit(site, request, response))
        return;
    struct arena *arena = http_arena(request);
    Dashboard__OverviewRequest asked = DASHBOARD__OVERVIEW_REQUEST__INIT;
    const char *span = http_argument(request, "span");
    asked.is_long = span != NULL && strcmp(span, "hour") == 0;
    Pd__MembersResponse candidates = known_members(site, arena);
    for (size_t i = 0; i < candidates.n_addresses; i++)
        pd_client_add_member(site->pd, candidates.addresses[i]);
    struct error err;
    const Dashboard__Overview *overview =
        pd_call(site->pd, RPC_PD_GET_OVERVIEW, &asked, io_now_ms(site->io) + LEADER_TIMEOUT_MS, arena, &err);

    Dashboard__Overview leaderless = DASHBOARD__OVERVIEW__INIT;
    if (overview == NULL) {
        Pd__MembersResponse known = known_members(site, arena);
        leaderless.failure = err.message;
        leaderless.members = known.members;
        leaderless.n_members = known.n_members;
        overview = &leaderless;
    }
    response->content_type = "application/json";
    message_to_json(overview, &response->body);
}

static int read_password(const char *path, struct buf *password, struct error *err)
{
    if (password_file_read(path, PASSWORD_BYTES_MAX, password, err) < 0)
        return -1;
    if (password->len < DASHBOARD_PASSWORD_BYTES_MIN)
        return error_set(err, ERR_BAD_OPTION, "the dashboard's password in %s must have at least %d bytes", path,
                         DASHBOARD_PASSWORD_BYTES_MIN);
    return 0;
}

int site_open(struct site *site, const char *password_file, struct error *err)
{
    static const struct http_route routes[] = {
        {"/", serve_index_html, .is_private = true},
        {"/dashboard.css", serve_dashboard_css, .is_private = true},
        {"/dashboard.js", serve_dashboard_js, .is_private = true},
        {"/charts.js", serve_charts_js, .is_private = true},
        {"/overview.json", serve_overview, .is_private = true},
    };
    if (password_file[0] != '\0' && read_password(password_file, &site->password, err) < 0)
        return -1;
    if (site->password.len == 0 && http_server_is_exposed(site->server))
        io_log(site->io, LOG_INFO, "the dashboard is closed: off loopback it needs --dashboard-password-file");
    http_serve(site->server, routes, ARRAY_LEN(routes), site);
    return 0;
}

void site_fini(struct site *site)
{
    buf_fini(&site->password);
}
