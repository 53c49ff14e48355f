/* The greeting, the login, and the commands that start a session afresh. */
#include <sys/random.h>

#include "sqlnode/mysql/connection.h"

#define PROTOCOL_VERSION 10
#define TLS_REQUEST_BYTES 32

#define SERVER_CAPABILITIES \
    (CLIENT_LONG_PASSWORD | CLIENT_FOUND_ROWS | CLIENT_LONG_FLAG | CLIENT_CONNECT_WITH_DB | CLIENT_LOCAL_FILES | \
     CLIENT_IGNORE_SPACE | CLIENT_PROTOCOL_41 | CLIENT_INTERACTIVE | CLIENT_SSL | CLIENT_TRANSACTIONS | \
     CLIENT_SECURE_CONNECTION | CLIENT_MULTI_STATEMENTS | CLIENT_MULTI_RESULTS | CLIENT_PS_MULTI_RESULTS | \
     CLIENT_PLUGIN_AUTH | CLIENT_CONNECT_ATTRS | CLIENT_PLUGIN_AUTH_LENENC_DATA | CLIENT_DEPRECATE_EOF)

/* Printable, since clients treat it as a string. */
static void make_scramble(char scramble[SCRAMBLE_BYTES + 1])
{
    ASSERT(getrandom(scramble, SCRAMBLE_BYTES, 0) == SCRAMBLE_BYTES);
    for (size_t i = 0; i < SCRAMBLE_BYTES; i++)
        scramble[i] = (char)('0' + (uint8_t)scramble[i] % 64);
    scramble[SCRAMBLE_BYTES] = '\0';
}

static void put_greeting(struct connection *connection)
{
    struct globals *globals = connection->server->loop->services.globals;
    struct buf *reply = &connection->reply;
    char *scramble = connection->scramble;
    make_scramble(scramble);
    size_t start = packet_begin(connection);
    buf_put_byte(reply, PROTOCOL_VERSION);
    put_terminated(reply, SERVER_VERSION);
    buf_put_le(reply, connection->login.connection_id, 4);
    buf_put(reply, slice_of(scramble, 8));
    buf_put_byte(reply, 0);
    buf_put_le(reply, SERVER_CAPABILITIES & 0xffff, 2);
    buf_put_byte(reply, (uint8_t)COLLATION_DEFAULT->id);
    buf_put_le(reply, globals_number(globals, VAR_AUTOCOMMIT) ? STATUS_AUTOCOMMIT : 0, 2);
    buf_put_le(reply, SERVER_CAPABILITIES >> 16, 2);
    buf_put_byte(reply, SCRAMBLE_BYTES + 1);
    memset(buf_extend(reply, 10), 0, 10);
    put_terminated(reply, scramble + 8);
    put_terminated(reply, auth_plugin_names[AUTH_CACHING_SHA2]);
    packet_end(connection, start);
}

static int fail_handshake(struct error *err)
{
    return error_set(err, ERR_BAD_HANDSHAKE, "Bad handshake");
}

/* The connection's attributes, which come last, describe the client and ask for nothing. */
static int read_response(struct connection *connection, struct credentials *credentials, struct error *err)
{
    struct arena *arena = &connection->arena;
    struct reader request = reader_of(arena_copy(arena, buf_slice(&connection->request)));
    uint32_t asked = (uint32_t)read_le(&request, 4);
    connection->capabilities = asked & SERVER_CAPABILITIES;
    read_le(&request, 4); /* the largest packet that it takes */
    credentials->collation_id = read_byte(&request);
    read_bytes(&request, 23);
    credentials->user = arena_string(arena, read_terminated(&request));
    credentials->proof =
        read_bytes(&request, (asked & CLIENT_PLUGIN_AUTH_LENENC_DATA) ? read_length(&request) : read_byte(&request));
    if (asked & CLIENT_CONNECT_WITH_DB)
        credentials->database = read_terminated(&request);
    if (asked & CLIENT_PLUGIN_AUTH)
        credentials->plugin = read_terminated(&request);
    bool is_spoken = (asked & CLIENT_PROTOCOL_41) && (asked & CLIENT_SECURE_CONNECTION) &&
                     ((asked & CLIENT_SSL) != 0) == (connection->login.tls_cipher != NULL);
    return request.failed || !is_spoken ? fail_handshake(err) : 0;
}

static uint64_t login_deadline_ms(const struct connection *connection)
{
    const struct services *services = &connection->server->loop->services;
    return io_now_ms(services->io) + 1000 * globals_number(services->globals, VAR_CONNECT_TIMEOUT);
}

/* A collation that Shoal lacks gives way to the default of its character set. Under a character set that it lacks,
 * the client's bytes would be misread. */
static int choose_collation(unsigned id, const struct collation **collation, struct error *err)
{
    static const struct {
        unsigned first, last;
        enum charset_id charset;
    } families[] = {
        {0, 0, CHARSET_UTF8MB4},     {5, 5, CHARSET_LATIN1},      {15, 15, CHARSET_LATIN1},
        {31, 31, CHARSET_LATIN1},    {48, 49, CHARSET_LATIN1},    {76, 76, CHARSET_UTF8MB3},
        {94, 94, CHARSET_LATIN1},    {192, 215, CHARSET_UTF8MB3}, {223, 223, CHARSET_UTF8MB3},
        {224, 247, CHARSET_UTF8MB4}, {255, 323, CHARSET_UTF8MB4},
    };
    *collation = collation_by_id(id);
    for (size_t i = 0; *collation == NULL && i < ARRAY_LEN(families); i++)
        if (id >= families[i].first && id <= families[i].last)
            *collation = charsets[families[i].charset].default_collation;
    return *collation != NULL ? 0 : error_set(err, ERR_UNKNOWN_CHARACTER_SET, "Unknown character set: '#%u'", id);
}

void connection_end_session(struct connection *connection)
{
    struct session *session = connection->session;
    if (session == NULL)
        return;
    connection_free_statements(connection);
    connection->session = NULL;
    session_free(session);
}

/* NULL comes with an error. */
static const char *database_name(struct connection *connection, struct slice name, struct error *err)
{
    const struct collation *client = context_collation(session_context(connection->session), VAR_CHARACTER_SET_CLIENT);
    const struct charset *from = client->charset->id == CHARSET_LATIN1 ? client->charset : &charsets[CHARSET_BINARY];
    bool is_text = charset_convert(from, &charsets[CHARSET_UTF8MB4], &name, &connection->arena) == CHARSET_LOSSLESS;
    const char *text = arena_string(&connection->arena, name);
    if (is_text && strlen(text) == name.len)
        return text;
    error_format(err, ERR_WRONG_DB_NAME, "Incorrect database name '%.100s'", text);
    return NULL;
}

int connection_use(struct connection *connection, struct slice name, struct error *err)
{
    const char *database = database_name(connection, name, err);
    return database != NULL ? session_use(connection->session, database, err) : -1;
}

static void start_session(struct connection *connection)
{
    connection_end_session(connection);
    connection->login.counts_found_rows = connection->capabilities & CLIENT_FOUND_ROWS;
    connection->login.is_interactive = connection->capabilities & CLIENT_INTERACTIVE;
    connection->session = session_new(connection->server->loop, &connection->client, &connection->login);
}

static int admit(struct connection *connection, const struct credentials *credentials, uint64_t deadline_ms,
                 struct error *err)
{
    if (connection_authenticate(connection, credentials, deadline_ms, err) < 0 ||
        choose_collation(credentials->collation_id, &connection->login.collation, err) < 0)
        return -1;
    start_session(connection);
    if (credentials->database.len == 0)
        return 0;
    const char *database = database_name(connection, credentials->database, err);
    return database != NULL ? session_use_at_login(connection->session, database, err) : -1;
}

static void answer(struct connection *connection, int status, const struct error *err)
{
    if (status < 0)
        connection_refuse(connection, err);
    else
        reply_ok(connection, 0);
}

/* A client that wants TLS sends only the start of its response, and all of it again after the handshake. */
static int await_response(struct connection *connection, uint64_t deadline_ms, struct error *err)
{
    if (connection_exchange(connection, deadline_ms, err) < 0)
        return -1;
    if (connection->request.len != TLS_REQUEST_BYTES || !(load_le(connection->request.data, 4) & CLIENT_SSL))
        return 0;
    io_stream_start_tls(connection->stream, connection->server->tls, TLS_SERVER);
    if (connection_exchange(connection, deadline_ms, err) < 0)
        return -1;
    connection->login.tls_version = io_stream_tls_version(connection->stream);
    connection->login.tls_cipher = io_stream_tls_cipher(connection->stream);
    return 0;
}

static int log_in(struct connection *connection, struct error *err)
{
    if (loop_new_connection_id(connection->server->loop, &connection->login.connection_id, err) < 0)
        return -1;
    put_greeting(connection);
    uint64_t deadline_ms = login_deadline_ms(connection);
    struct credentials credentials = {0};
    if (await_response(connection, deadline_ms, err) < 0 || read_response(connection, &credentials, err) < 0)
        return -1;
    return admit(connection, &credentials, deadline_ms, err);
}

void connection_log_in(struct connection *connection)
{
    struct error err;
    answer(connection, log_in(connection, &err), &err);
}

void connection_change_user(struct connection *connection, struct reader *request)
{
    struct arena *arena = &connection->arena;
    struct credentials credentials = {.collation_id = connection->login.collation->id};
    request->rest = arena_copy(arena, request->rest);
    credentials.user = arena_string(arena, read_terminated(request));
    credentials.proof = read_bytes(request, read_byte(request));
    credentials.database = read_terminated(request);
    if (request->rest.len > 0)
        credentials.collation_id = (unsigned)read_le(request, 2);
    if (connection->capabilities & CLIENT_PLUGIN_AUTH)
        credentials.plugin = read_terminated(request);
    struct error err;
    int status =
        request->failed ? fail_handshake(&err) : admit(connection, &credentials, login_deadline_ms(connection), &err);
    answer(connection, status, &err);
}

void connection_reset(struct connection *connection)
{
    const char *database = session_context(connection->session)->database;
    if (database != NULL)
        database = arena_string(&connection->arena, slice_of_string(database));
    start_session(connection);
    struct error err;
    int status = database != NULL ? session_use(connection->session, database, &err) : 0;
    answer(connection, status < 0 && err.code != ERR_BAD_DB ? -1 : 0, &err);
}
