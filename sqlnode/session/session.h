/* One client's SQL: its settings, its transaction and its statements. It knows nothing of packets.
 * One fiber uses a session at a time. Whatever can fail yields. After ERR_OUTCOME_UNKNOWN, hang up without an answer.
 */
#pragma once

#include "sqlnode/exec/result.h"
#include "sqlnode/session/host.h"

struct session;

/* A sink whose rows can be taken back, so that a statement can run again unseen. */
struct receiver {
    struct result_sink sink;
    /* Forgets the statement's columns and rows. Returns false if it is too late for that. */
    bool (*rewind)(struct receiver *receiver);
};

struct session_client {
    struct receiver receiver;
    /* For KILL. It does not yield, and frees nothing before it returns. */
    void (*hang_up)(struct session_client *client);
    /* For LOAD DATA LOCAL. After a request, read until a chunk is empty. Each chunk lasts until the next call. */
    int (*request_file)(struct session_client *client, struct slice name, struct error *err);
    int (*read_file)(struct session_client *client, struct slice *chunk, struct error *err);
    uint64_t sent_rows; /* the receiver counts them, and the session zeroes it */
};

/* Who has logged in, and how. The session copies it. */
struct login {
    uint32_t connection_id;
    uint64_t account_id;
    char user[4 * USER_CHARS_MAX + 1];
    char client_host[64]; /* "localhost", or an IP address */
    const char *address;
    const char *tls_version; /* these two are static, and NULL without TLS */
    const char *tls_cipher;
    const struct collation *collation;
    bool counts_found_rows;
    bool is_interactive;
};

struct session *session_new(struct session_loop *loop, struct session_client *client, const struct login *login);
/* Rolls back, and releases all locks. Yields. */
void session_free(struct session *session);
/* The client has gone: ends the running statement early. Does not yield. */
void session_abandon(struct session *session);

/* For reading the settings, and the last statement's outcome and warnings. */
const struct context *session_context(const struct session *session);

struct session_status {
    bool is_in_transaction;
    bool is_in_read_only_transaction;
    bool is_ending; /* after COMMIT RELEASE, or KILL of itself: hang up once it is answered */
};

struct session_status session_status(const struct session *session);
/* Frees what the last statement held, its outcome included. Call it once that has been answered. */
void session_tidy(struct session *session);

/* `name` is in UTF-8. */
MUST_CHECK int session_use(struct session *session, const char *name, struct error *err);
/* The same by the schema that the login has just fetched. Does not yield. */
MUST_CHECK int session_use_at_login(struct session *session, const char *name, struct error *err);

/* Runs the first statement of `text`, which stays valid until session_tidy(). `rest` is as in parse_statement(). */
MUST_CHECK int session_query(struct session *session, struct slice text, struct slice *rest, struct error *err);

/* ---- Prepared statements ---- */

struct prepared;

/* `*columns` lasts until the statement runs. A statement whose columns are known only then has none here. */
MUST_CHECK int session_prepare(struct session *session, struct slice text, struct prepared **prepared,
                               const struct result_column **columns, size_t *column_count, struct error *err);
size_t prepared_parameter_count(const struct prepared *prepared);
/* Of a parameter's type only the id, the sign, the scale and the collation count. */
MUST_CHECK int session_execute(struct session *session, struct prepared *prepared, const struct value *parameters,
                               const struct type *types, struct error *err);
/* Before session_free(). */
void session_free_prepared(struct session *session, struct prepared *prepared);

/* Once for each sqlnode: from then on it drops the private tables of sessions that died with theirs. */
void private_tables_patrol(struct session_loop *loop);
