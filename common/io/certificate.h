/* Makes X.509 certificates. Their keys are on the curve P-256, which takes a millisecond where RSA would take hundreds.
 */
#pragma once

#include <openssl/types.h>

#include "common/base/buf.h"

struct identity {
    EVP_PKEY *key;
    X509 *certificate;
};

/* Valid for ten years. With no issuer, it signs itself. */
struct identity identity_new(const char *name, bool is_authority, const struct identity *issuer);
void identity_free(struct identity identity);

/* Both append PEM. */
void identity_put_certificate(struct identity identity, struct buf *out);
void identity_put_key(struct identity identity, struct buf *out);
