/* TLS for streams. A context is immutable, and any thread may use it while it lives. */
#pragma once

#include "common/io/io.h"

/* The files of a folder for tls_for_cluster(), in PEM. */
#define TLS_AUTHORITY_FILE "ca.pem"
#define TLS_CERTIFICATE_FILE "node.pem"
#define TLS_KEY_FILE "node.key"

struct tls;

/* These two read files, so call them while starting up. They fail with ERR_BAD_OPTION. */

/* Both ends must show a certificate that the folder's authority signed. Names in it are not compared with addresses. */
MUST_CHECK int tls_for_cluster(const char *folder, struct tls **tls, struct error *err);
/* A server that asks its clients for no certificate. */
MUST_CHECK int tls_for_clients(const char *certificate_path, const char *key_path, struct tls **tls, struct error *err);
/* The same with a self-signed certificate, which is made when the first client asks for TLS. */
struct tls *tls_for_clients_self_signed(void);
/* Accepts NULL. */
void tls_free(struct tls *tls);

enum tls_role { TLS_CLIENT, TLS_SERVER };

/* Encrypts the stream from here on, input that is not consumed yet included. Output waits for the handshake, whose
 * failure ends the stream. Not from within the input handler. */
void io_stream_start_tls(struct io_stream *stream, struct tls *tls, enum tls_role role);
/* Static strings; NULL without TLS. */
const char *io_stream_tls_version(const struct io_stream *stream);
const char *io_stream_tls_cipher(const struct io_stream *stream);

/* What this loop's connections to other nodes use; NULL for none. It is borrowed. */
void io_set_cluster_tls(struct io *io, struct tls *tls);
struct tls *io_cluster_tls(const struct io *io);
/* Whether other machines can reach it. Never so in the simulator. */
bool io_listener_is_exposed(const struct io_listener *listener);
