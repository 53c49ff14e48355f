/* Checksums, digests and ciphers. */
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "common/base/crc32.h"
#include "common/expr/builtin.h"

#define RANDOM_BYTES_MAX 1024

static struct value fail_in_library(struct eval *eval, const struct expr *call)
{
    return eval_fail(eval, ERR_UNKNOWN, "OpenSSL could not compute %s", call->name);
}

static struct value digest_text(struct eval *eval, const struct expr *call, const EVP_MD *algorithm, struct value input)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned len;
    if (EVP_Digest(input.bytes, input.len, digest, &len, algorithm, NULL) != 1)
        return fail_in_library(eval, call);
    struct buf out = {0};
    buf_put_hex(&out, slice_of(digest, len));
    return string_from_buf(eval, &out);
}

static struct value md5(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return digest_text(eval, call, EVP_md5(), arguments[0]);
}

static struct value sha1(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return digest_text(eval, call, EVP_sha1(), arguments[0]);
}

static struct value sha2(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    int64_t bits = arguments[1].i;
    const EVP_MD *algorithm = bits == 224                ? EVP_sha224()
                              : bits == 256 || bits == 0 ? EVP_sha256()
                              : bits == 384              ? EVP_sha384()
                              : bits == 512              ? EVP_sha512()
                                                         : NULL;
    if (algorithm == NULL)
        return eval_warn(eval, ERR_WRONG_PARAMETERS_TO_NATIVE_FUNCTION,
                         "Incorrect parameters in the call to native function 'sha2'");
    return digest_text(eval, call, algorithm, arguments[0]);
}

static struct value crc32_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_uint(crc32_of(value_slice(arguments[0])));
}

static const EVP_CIPHER *chosen_cipher(const struct eval *eval)
{
    /* In the order of AES_MODES. */
    static const EVP_CIPHER *(*const ciphers[])(void) = {
        EVP_aes_128_ecb,  EVP_aes_192_ecb,  EVP_aes_256_ecb,    EVP_aes_128_cbc,    EVP_aes_192_cbc,
        EVP_aes_256_cbc,  EVP_aes_128_cfb1, EVP_aes_192_cfb1,   EVP_aes_256_cfb1,   EVP_aes_128_cfb8,
        EVP_aes_192_cfb8, EVP_aes_256_cfb8, EVP_aes_128_cfb128, EVP_aes_192_cfb128, EVP_aes_256_cfb128,
        EVP_aes_128_ofb,  EVP_aes_192_ofb,  EVP_aes_256_ofb,
    };
    return ciphers[eval->aes_mode % ARRAY_LEN(ciphers)]();
}

static int resolve_aes(struct eval *eval, struct expr *call, struct error *err)
{
    if (call->argument_count > 3)
        return error_set(err, ERR_NOT_SUPPORTED_YET, "%s with a key derivation function is not supported", call->name);
    if (call->argument_count == 2 && EVP_CIPHER_get_iv_length(chosen_cipher(eval)) > 0)
        return call_wrong_count(call_label(eval, call), err);
    return result_blob(eval, call, err);
}

/* As in MySQL, a key of any length is folded into the cipher's. */
static struct value aes(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const EVP_CIPHER *mode = chosen_cipher(eval);
    struct slice iv = call->argument_count > 2 ? value_slice(arguments[2]) : SLICE_NONE;
    if (value_is_null(arguments[0]) || value_is_null(arguments[1]))
        return VALUE_OF_NULL;
    if (iv.len < (size_t)EVP_CIPHER_get_iv_length(mode))
        return eval_fail(eval, ERR_AES_INVALID_IV,
                         "The initialization vector supplied to %s is too short. Must be at least %d bytes long",
                         call_label(eval, call), EVP_CIPHER_get_iv_length(mode));
    if (call->argument_count > 2 && EVP_CIPHER_get_iv_length(mode) == 0)
        warnings_add(&eval->warnings, LEVEL_WARNING, ERR_OPTION_IGNORED, "<IV> option ignored");
    uint8_t key[EVP_MAX_KEY_LENGTH] = {0};
    size_t key_bytes = (size_t)EVP_CIPHER_get_key_length(mode);
    for (size_t i = 0; i < arguments[1].len; i++)
        key[i % key_bytes] ^= arguments[1].bytes[i];
    uint8_t *output = arena_alloc(eval->arena, arguments[0].len + (size_t)2 * EVP_MAX_BLOCK_LENGTH);
    int len = 0, last_len = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool is_ready = cipher != NULL && EVP_CipherInit_ex(cipher, mode, NULL, key, iv.data, call->builtin->variant) == 1;
    bool is_done = is_ready && EVP_CipherUpdate(cipher, output, &len, arguments[0].bytes, (int)arguments[0].len) == 1 &&
                   EVP_CipherFinal_ex(cipher, output + len, &last_len) == 1;
    EVP_CIPHER_CTX_free(cipher);
    /* A wrong key leaves an error behind, which TLS on this thread would take for its own. */
    ERR_clear_error();
    if (!is_ready)
        return fail_in_library(eval, call);
    return is_done ? value_of_string(slice_of(output, (size_t)len + (size_t)last_len)) : VALUE_OF_NULL;
}

static struct value random_bytes(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (arguments[0].i < 1 || arguments[0].i > RANDOM_BYTES_MAX)
        return call_out_of_range(eval, call, "length");
    uint8_t *bytes = arena_alloc(eval->arena, arguments[0].u);
    return RAND_bytes(bytes, (int)arguments[0].i) == 1 ? value_of_string(slice_of(bytes, arguments[0].u))
                                                       : fail_in_library(eval, call);
}

/* clang-format off */
const struct builtin hash_builtins[] = {
    {"CRC32",        1, 1, {ARG_BYTES},          result_uint,       crc32_body,   FN_TOTAL},
    {"MD5",          1, 1, {ARG_BYTES},          result_short_text, md5},
    {"SHA",          1, 1, {ARG_BYTES},          result_short_text, sha1},
    {"SHA1",         1, 1, {ARG_BYTES},          result_short_text, sha1},
    {"SHA2",         2, 2, {ARG_BYTES, ARG_INT}, result_short_text, sha2},
    {"AES_ENCRYPT",  2, 6, {ARG_BYTES},          resolve_aes,       aes,          FN_TAKES_NULL, true},
    {"AES_DECRYPT",  2, 6, {ARG_BYTES},          resolve_aes,       aes,          FN_TAKES_NULL, false},
    {"RANDOM_BYTES", 1, 1, {ARG_INT},            result_blob,       random_bytes, FN_VOLATILE},
    {0},
};
/* clang-format on */
