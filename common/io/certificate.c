#include "common/io/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/base/assert.h"

#define VALID_DAYS 3653
#define BACKDATED_DAYS 1 /* for machines whose clocks are behind */
#define SERIAL_BITS 127

static void add_extension(X509 *certificate, X509 *issuer, int id, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, id, value);
    ASSERT(extension != NULL && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

struct identity identity_new(const char *name, bool is_authority, const struct identity *issuer)
{
    struct identity identity = {EVP_EC_gen("P-256"), X509_new()};
    X509 *certificate = identity.certificate;
    BIGNUM *serial = BN_new();
    ASSERT(identity.key != NULL && certificate != NULL && serial != NULL);
    issuer = issuer != NULL ? issuer : &identity;
    ASSERT(X509_set_version(certificate, X509_VERSION_3) && X509_set_pubkey(certificate, identity.key) &&
           BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
           BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8, (const uint8_t *)name,
                                      -1, -1, 0) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)));
    BN_free(serial);
    X509 *signer = issuer->certificate;
    add_extension(certificate, signer, NID_basic_constraints, is_authority ? "critical,CA:TRUE" : "critical,CA:FALSE");
    add_extension(certificate, signer, NID_key_usage,
                  is_authority ? "critical,keyCertSign" : "critical,digitalSignature");
    /* Nodes compare no names, but HTTPS clients insist on one. */
    if (issuer != &identity)
        add_extension(certificate, signer, NID_subject_alt_name, "DNS:shoal-node");
    /* While one authority replaces another, these tell apart two that have the same name. */
    add_extension(certificate, signer, NID_subject_key_identifier, "hash");
    add_extension(certificate, signer, NID_authority_key_identifier, "keyid:always");
    ASSERT(X509_sign(certificate, issuer->key, EVP_sha256()) > 0);
    return identity;
}

void identity_free(struct identity identity)
{
    X509_free(identity.certificate);
    EVP_PKEY_free(identity.key);
}

static void take_text(BIO *text, struct buf *out)
{
    char *bytes;
    long len = BIO_get_mem_data(text, &bytes);
    buf_put(out, slice_of(bytes, (size_t)len));
    BIO_free(text);
}

void identity_put_certificate(struct identity identity, struct buf *out)
{
    BIO *text = BIO_new(BIO_s_mem());
    ASSERT(text != NULL && PEM_write_bio_X509(text, identity.certificate));
    take_text(text, out);
}

void identity_put_key(struct identity identity, struct buf *out)
{
    BIO *text = BIO_new(BIO_s_mem());
    ASSERT(text != NULL && PEM_write_bio_PrivateKey(text, identity.key, NULL, NULL, 0, NULL, NULL));
    take_text(text, out);
}
