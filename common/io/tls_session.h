/* One stream's TLS state, for stream.c. It only turns bytes into bytes. */
#pragma once

#include "common/io/tls.h"

struct tls_session;

struct tls_session *tls_session_new(struct tls *tls, enum tls_role role);
void tls_session_free(struct tls_session *session);

/* Both append what must be sent to `wire`, and return NULL, or a static string that says why the stream is over. */

/* Takes bytes from the network, and appends their plain text. */
const char *tls_session_open(struct tls_session *session, struct slice received, struct buf *plain, struct buf *wire);
/* Takes all of `plain`, or nothing while the handshake is unfinished. */
const char *tls_session_seal(struct tls_session *session, struct buf *plain, struct buf *wire);

const char *tls_session_version(const struct tls_session *session);
const char *tls_session_cipher(const struct tls_session *session);
