#include <glib.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/base/mem.h"
#include "common/io/certificate.h"
#include "common/io/tls_session.h"

#define RECORD_BYTES ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)

struct tls {
    SSL_CTX *context; /* NULL until a self-signed one is needed */
};

struct tls_session {
    SSL *ssl;
};

/* Empties this thread's queue of OpenSSL errors, which would otherwise be blamed on the next stream. */
static const char *take_reason(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason != NULL ? reason : "the TLS session ended";
}

/* ---- Contexts ---- */

static SSL_CTX *context_new(int lowest_version)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    ASSERT(context != NULL && SSL_CTX_set_min_proto_version(context, lowest_version) &&
           SSL_CTX_set_num_tickets(context, 0));
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* Otherwise an encrypted key would make OpenSSL wait at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    return context;
}

static int load(SSL_CTX *context, const char *certificate, const char *key, const char *authority, struct tls **tls,
                struct error *err)
{
    const char *unusable = NULL;
    if (authority != NULL && SSL_CTX_load_verify_file(context, authority) != 1)
        unusable = authority;
    else if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        unusable = certificate;
    else if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
             SSL_CTX_check_private_key(context) != 1)
        unusable = key;
    if (unusable != NULL) {
        SSL_CTX_free(context);
        return error_set(err, ERR_BAD_OPTION, "cannot use %s: %s", unusable, take_reason());
    }
    *tls = MEM_NEW(struct tls);
    (*tls)->context = context;
    return 0;
}

int tls_for_cluster(const char *folder, struct tls **tls, struct error *err)
{
    g_autofree char *authority = g_build_filename(folder, TLS_AUTHORITY_FILE, NULL);
    g_autofree char *certificate = g_build_filename(folder, TLS_CERTIFICATE_FILE, NULL);
    g_autofree char *key = g_build_filename(folder, TLS_KEY_FILE, NULL);
    SSL_CTX *context = context_new(TLS1_3_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return load(context, certificate, key, authority, tls, err);
}

int tls_for_clients(const char *certificate_path, const char *key_path, struct tls **tls, struct error *err)
{
    return load(context_new(TLS1_2_VERSION), certificate_path, key_path, NULL, tls, err);
}

struct tls *tls_for_clients_self_signed(void)
{
    return MEM_NEW(struct tls);
}

static SSL_CTX *context_of(struct tls *tls)
{
    if (g_once_init_enter(&tls->context)) {
        struct identity identity = identity_new("Shoal sqlnode", false, NULL);
        SSL_CTX *context = context_new(TLS1_2_VERSION);
        ASSERT(SSL_CTX_use_certificate(context, identity.certificate) == 1 &&
               SSL_CTX_use_PrivateKey(context, identity.key) == 1);
        identity_free(identity);
        g_once_init_leave(&tls->context, context);
    }
    return tls->context;
}

void tls_free(struct tls *tls)
{
    if (tls != NULL)
        SSL_CTX_free(tls->context);
    free(tls);
}

/* ---- Sessions. Bytes pass through OpenSSL's buffers a record at a time, so those stay small. ---- */

struct tls_session *tls_session_new(struct tls *tls, enum tls_role role)
{
    struct tls_session *session = MEM_NEW(struct tls_session);
    BIO *from_wire = BIO_new(BIO_s_mem()), *to_wire = BIO_new(BIO_s_mem());
    session->ssl = SSL_new(context_of(tls));
    ASSERT(session->ssl != NULL && from_wire != NULL && to_wire != NULL);
    SSL_set_bio(session->ssl, from_wire, to_wire);
    if (role == TLS_SERVER)
        SSL_set_accept_state(session->ssl);
    else
        SSL_set_connect_state(session->ssl);
    return session;
}

void tls_session_free(struct tls_session *session)
{
    SSL_free(session->ssl);
    free(session);
}

/* After a call to OpenSSL that returned `result`. */
static const char *settle(struct tls_session *session, int result, struct buf *wire)
{
    bool has_failed = result <= 0 && SSL_get_error(session->ssl, result) != SSL_ERROR_WANT_READ;
    BIO *to_wire = SSL_get_wbio(session->ssl);
    int pending = BIO_pending(to_wire);
    if (pending > 0)
        ASSERT(BIO_read(to_wire, buf_extend(wire, (size_t)pending), pending) == pending);
    return has_failed ? take_reason() : NULL;
}

const char *tls_session_open(struct tls_session *session, struct slice received, struct buf *plain, struct buf *wire)
{
    const char *failure = NULL;
    ERR_clear_error();
    while (received.len > 0 && failure == NULL) {
        int len = (int)MIN(received.len, RECORD_BYTES), result;
        ASSERT(BIO_write(SSL_get_rbio(session->ssl), received.data, len) == len);
        received = slice_after(received, (size_t)len);
        while ((result = SSL_read(session->ssl, buf_reserve(plain, RECORD_BYTES), (int)RECORD_BYTES)) > 0)
            plain->len += (size_t)result;
        failure = settle(session, result, wire);
    }
    return failure;
}

const char *tls_session_seal(struct tls_session *session, struct buf *plain, struct buf *wire)
{
    ERR_clear_error();
    if (!SSL_is_init_finished(session->ssl))
        return settle(session, SSL_do_handshake(session->ssl), wire);
    const char *failure = NULL;
    for (size_t done = 0; done < plain->len && failure == NULL; done += RECORD_BYTES) {
        int result = SSL_write(session->ssl, plain->data + done, (int)MIN(plain->len - done, RECORD_BYTES));
        failure = settle(session, result, wire);
        if (result <= 0 && failure == NULL)
            failure = "the peer began another handshake";
    }
    plain->len = 0;
    return failure;
}

const char *tls_session_version(const struct tls_session *session)
{
    return SSL_get_version(session->ssl);
}

const char *tls_session_cipher(const struct tls_session *session)
{
    return SSL_get_cipher_name(session->ssl);
}
