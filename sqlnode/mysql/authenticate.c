/* Finds a client's account, and has the client prove that it is its own. A user that does not exist goes through the
 * same exchange as one with a wrong password. */
#include <stdio.h>

#include "common/io/address.h"
#include "sqlnode/mysql/connection.h"

#define HEADER_MORE_DATA 0x01
#define SHA2_PUBLIC_KEY_REQUEST SLICE_LITERAL("\x02")
#define SHA2_FAST_SUCCESS SLICE_LITERAL("\x03")
#define SHA2_PASSWORD_REQUEST SLICE_LITERAL("\x04")

struct attempt {
    struct connection *connection;
    const struct account *account; /* NULL if there is none */
    struct slice scramble;
    struct slice proof;
    uint64_t deadline_ms;
    bool is_proven;
    struct error *err;
};

static void put_more_data(struct connection *connection, struct slice data)
{
    size_t start = packet_begin(connection);
    buf_put_byte(&connection->reply, HEADER_MORE_DATA);
    buf_put(&connection->reply, data);
    packet_end(connection, start);
}

static int await_answer(struct attempt *attempt, struct slice *answer)
{
    struct connection *connection = attempt->connection;
    if (connection_exchange(connection, attempt->deadline_ms, attempt->err) < 0)
        return -1;
    *answer = arena_copy(&connection->arena, buf_slice(&connection->request));
    return 0;
}

static int switch_plugin(struct attempt *attempt, enum auth_plugin plugin)
{
    struct connection *connection = attempt->connection;
    size_t start = packet_begin(connection);
    buf_put_byte(&connection->reply, HEADER_EOF);
    put_terminated(&connection->reply, auth_plugin_names[plugin]);
    put_terminated(&connection->reply, connection->scramble);
    packet_end(connection, start);
    return await_answer(attempt, &attempt->proof);
}

static int prove_by_sha2(struct attempt *attempt)
{
    struct connection *connection = attempt->connection;
    struct password_cache *cache = connection->server->loop->host->passwords;
    struct io *io = connection->server->io;
    if (attempt->account != NULL &&
        password_check_cached_proof(cache, attempt->account, attempt->scramble, attempt->proof)) {
        put_more_data(connection, SHA2_FAST_SUCCESS);
        attempt->is_proven = true;
        return 0;
    }
    struct slice password;
    put_more_data(connection, SHA2_PASSWORD_REQUEST);
    if (await_answer(attempt, &password) < 0)
        return -1;
    if (connection->login.tls_cipher == NULL) {
        if (slice_equal(password, SHA2_PUBLIC_KEY_REQUEST)) {
            put_more_data(connection, password_public_key(cache, io));
            if (await_answer(attempt, &password) < 0)
                return -1;
        }
        password = password_decrypt(cache, io, password, attempt->scramble, &connection->arena);
    }
    password.len = strnlen((const char *)password.data, password.len);
    attempt->is_proven = password.len <= PASSWORD_BYTES_MAX && password_check(cache, io, attempt->account, password);
    return 0;
}

static bool is_empty_proof(struct slice proof)
{
    return proof.len == 0 || (proof.len == 1 && proof.data[0] == 0);
}

static int prove(struct attempt *attempt, struct slice client_plugin, bool is_loopback)
{
    const struct account *account = attempt->account;
    bool has_no_password = account != NULL && account->password_hash.len == 0;
    bool began_with_native = client_plugin.len == 0 || text_is_word(client_plugin, auth_plugin_names[AUTH_NATIVE]);
    enum auth_plugin plugin = account != NULL ? account->plugin : AUTH_CACHING_SHA2;
    /* With no password any plugin will do, and older clients have only this one. */
    if (has_no_password)
        plugin = began_with_native ? AUTH_NATIVE : AUTH_CACHING_SHA2;

    /* A client that began with a plugin other than the greeting's may have sent nothing yet, though it has a password.
     */
    bool can_switch = attempt->connection->capabilities & CLIENT_PLUGIN_AUTH;
    bool is_in_step = plugin == AUTH_CACHING_SHA2 && text_is_word(client_plugin, auth_plugin_names[plugin]);
    if (can_switch && !is_in_step && switch_plugin(attempt, plugin) < 0)
        return -1;

    if (has_no_password || is_empty_proof(attempt->proof))
        attempt->is_proven = has_no_password && is_empty_proof(attempt->proof) && is_loopback;
    else if (account != NULL && plugin == AUTH_NATIVE)
        attempt->is_proven = password_check_native_proof(account, attempt->scramble, attempt->proof);
    else if (can_switch)
        return prove_by_sha2(attempt);
    return 0;
}

static int authenticate(struct attempt *attempt, const struct schema *accounts, const struct credentials *credentials)
{
    struct login *login = &attempt->connection->login;
    struct address peer;
    if (address_parse(login->address, &peer, attempt->err) < 0)
        return -1;
    const char *ip = host_without_ipv6_mapping(peer.host);
    bool is_loopback = ip_is_loopback(ip);
    const char *host = is_loopback ? "localhost" : ip;
    const struct account *account = attempt->account =
        schema_match_account(accounts, credentials->user, ip, is_loopback);
    if (prove(attempt, credentials->plugin, is_loopback) < 0)
        return -1;
    if (account == NULL || !attempt->is_proven || (account->requires_tls && login->tls_cipher == NULL))
        return error_set(attempt->err, ERR_ACCESS_DENIED, "Access denied for user '%.48s'@'%s' (using password: %s)",
                         credentials->user, host, is_empty_proof(attempt->proof) ? "NO" : "YES");
    if (account->is_locked)
        return error_set(attempt->err, ERR_ACCOUNT_HAS_BEEN_LOCKED,
                         "Access denied for user '%s'@'%s'. Account is locked.", account->user, host);
    login->account_id = account->id;
    snprintf(login->user, sizeof(login->user), "%s", account->user);
    snprintf(login->client_host, sizeof(login->client_host), "%.*s", (int)sizeof(login->client_host) - 1, host);
    return 0;
}

int connection_authenticate(struct connection *connection, const struct credentials *credentials, uint64_t deadline_ms,
                            struct error *err)
{
    const struct schema *accounts;
    if (loop_current_accounts(connection->server->loop, &accounts, err) < 0)
        return -1;
    struct attempt attempt = {
        .connection = connection,
        .scramble = slice_of(connection->scramble, SCRAMBLE_BYTES),
        .proof = credentials->proof,
        .deadline_ms = deadline_ms,
        .err = err,
    };
    int status = authenticate(&attempt, accounts, credentials);
    schema_release(accounts);
    return status;
}
