/* Stored hashes:
 *   mysql_native_password   SHA1(SHA1(password)), as its exchange requires
 *   caching_sha2_password   rounds (4 bytes, big-endian), salt (16), PBKDF2-HMAC-SHA256 of the password (32)
 *
 * In both exchanges the proof is H(password) XOR a hash of the scramble and H(H(password)). */
#include "sqlnode/account/password.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>
#include <pthread.h>

#include "common/base/hashmap.h"
#include "common/base/mem.h"
#include "common/io/fiber.h"

#define ROUNDS 20000
#define ROUNDS_BYTES 4
#define SALT_BYTES 16
#define DIGEST_BYTES 32
#define SALTED_HASH_BYTES (ROUNDS_BYTES + SALT_BYTES + DIGEST_BYTES)
#define RSA_BITS 2048

const char *const auth_plugin_names[AUTH_PLUGIN_COUNT] = {
    [AUTH_CACHING_SHA2] = "caching_sha2_password",
    [AUTH_NATIVE] = "mysql_native_password",
};

struct cached_digest {
    uint64_t account_id;
    uint8_t stored_hash[SALTED_HASH_BYTES]; /* a new password makes the digest void */
    uint8_t digest[DIGEST_BYTES];
};

struct password_cache {
    pthread_mutex_t mutex;
    struct hashmap digests;

    pthread_mutex_t key_mutex; /* held for long, so never taken on a loop */
    EVP_PKEY *key;
    struct slice public_key;
};

static size_t digest(const EVP_MD *kind, struct slice first, struct slice second, uint8_t *out)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    unsigned len = 0;
    ASSERT(context != NULL && EVP_DigestInit_ex(context, kind, NULL) &&
           EVP_DigestUpdate(context, first.data, first.len) && EVP_DigestUpdate(context, second.data, second.len) &&
           EVP_DigestFinal_ex(context, out, &len));
    EVP_MD_CTX_free(context);
    return len;
}

static size_t digest_twice(const EVP_MD *kind, struct slice password, uint8_t *out)
{
    return digest(kind, slice_of(out, digest(kind, password, SLICE_NONE, out)), SLICE_NONE, out);
}

/* `mask` is the hash of the scramble and `twice`, and is spent. */
static bool is_proof(const EVP_MD *kind, struct slice twice, uint8_t *mask, struct slice proof)
{
    if (proof.len != twice.len || proof.len != (size_t)EVP_MD_get_size(kind))
        return false;
    for (size_t i = 0; i < proof.len; i++)
        mask[i] ^= proof.data[i];
    digest(kind, slice_of(mask, proof.len), SLICE_NONE, mask);
    return CRYPTO_memcmp(mask, twice.data, twice.len) == 0;
}

/* ---- Stored hashes ---- */

struct stretching {
    struct slice password;
    uint8_t *hash; /* has its rounds and salt, and gets the rest */
};

static void stretch(void *argument)
{
    const struct stretching *job = argument;
    ASSERT(PKCS5_PBKDF2_HMAC((const char *)job->password.data, (int)job->password.len, job->hash + ROUNDS_BYTES,
                             SALT_BYTES, (int)load_be(job->hash, ROUNDS_BYTES), EVP_sha256(), DIGEST_BYTES,
                             job->hash + ROUNDS_BYTES + SALT_BYTES));
}

struct slice password_hash(struct io *io, enum auth_plugin plugin, struct slice password, struct arena *arena)
{
    if (password.len == 0)
        return SLICE_NONE;
    uint8_t *hash = arena_alloc(arena, SALTED_HASH_BYTES);
    if (plugin == AUTH_NATIVE)
        return slice_of(hash, digest_twice(EVP_sha1(), password, hash));
    store_be(hash, ROUNDS, ROUNDS_BYTES);
    ASSERT(RAND_bytes(hash + ROUNDS_BYTES, SALT_BYTES) == 1);
    fiber_run_job(io, IO_LANE_BACKGROUND, stretch, &(struct stretching){password, hash});
    return slice_of(hash, SALTED_HASH_BYTES);
}

bool password_check_native_proof(const struct account *account, struct slice scramble, struct slice proof)
{
    uint8_t mask[DIGEST_BYTES];
    digest(EVP_sha1(), scramble, account->password_hash, mask);
    return is_proof(EVP_sha1(), account->password_hash, mask, proof);
}

/* ---- The cache ---- */

struct password_cache *password_cache_new(void)
{
    struct password_cache *cache = MEM_NEW(struct password_cache);
    pthread_mutex_init(&cache->mutex, NULL);
    pthread_mutex_init(&cache->key_mutex, NULL);
    return cache;
}

void password_cache_free(struct password_cache *cache)
{
    struct cached_digest *cached;
    for (size_t position = 0; (cached = hashmap_next(&cache->digests, &position)) != NULL;)
        free(cached);
    hashmap_fini(&cache->digests);
    EVP_PKEY_free(cache->key);
    slice_free(cache->public_key);
    pthread_mutex_destroy(&cache->mutex);
    pthread_mutex_destroy(&cache->key_mutex);
    free(cache);
}

bool password_check_cached_proof(struct password_cache *cache, const struct account *account, struct slice scramble,
                                 struct slice proof)
{
    pthread_mutex_lock(&cache->mutex);
    const struct cached_digest *found = hashmap_get(&cache->digests, HASH_KEY(account->id));
    struct cached_digest cached = found != NULL ? *found : (struct cached_digest){0};
    pthread_mutex_unlock(&cache->mutex);
    if (found == NULL || !slice_equal(HASH_KEY(cached.stored_hash), account->password_hash))
        return false;
    uint8_t mask[DIGEST_BYTES];
    struct slice twice = slice_of(cached.digest, DIGEST_BYTES);
    digest(EVP_sha256(), twice, scramble, mask);
    return is_proof(EVP_sha256(), twice, mask, proof);
}

bool password_check(struct password_cache *cache, struct io *io, const struct account *account, struct slice password)
{
    bool has_hash = account != NULL && account->password_hash.len == SALTED_HASH_BYTES;
    struct cached_digest tried = {0};
    store_be(tried.stored_hash, ROUNDS, ROUNDS_BYTES);
    if (has_hash)
        memcpy(tried.stored_hash, account->password_hash.data, ROUNDS_BYTES + SALT_BYTES);
    fiber_run_job(io, IO_LANE_BACKGROUND, stretch, &(struct stretching){password, tried.stored_hash});
    if (!has_hash || CRYPTO_memcmp(tried.stored_hash, account->password_hash.data, SALTED_HASH_BYTES) != 0)
        return false;

    struct cached_digest *cached = MEM_NEW(struct cached_digest);
    *cached = tried;
    cached->account_id = account->id;
    digest_twice(EVP_sha256(), password, cached->digest);
    pthread_mutex_lock(&cache->mutex);
    free(hashmap_put(&cache->digests, HASH_KEY(cached->account_id), cached));
    pthread_mutex_unlock(&cache->mutex);
    return true;
}

/* ---- RSA ---- */

static void make_key(void *argument)
{
    struct password_cache *cache = argument;
    pthread_mutex_lock(&cache->key_mutex);
    if (cache->key == NULL) {
        cache->key = EVP_RSA_gen(RSA_BITS);
        BIO *text = BIO_new(BIO_s_mem());
        ASSERT(cache->key != NULL && text != NULL && PEM_write_bio_PUBKEY(text, cache->key));
        char *bytes;
        long len = BIO_get_mem_data(text, &bytes);
        cache->public_key = slice_clone(slice_of(bytes, (size_t)len));
        BIO_free(text);
    }
    pthread_mutex_unlock(&cache->key_mutex);
}

struct slice password_public_key(struct password_cache *cache, struct io *io)
{
    fiber_run_job(io, IO_LANE_BACKGROUND, make_key, cache);
    return cache->public_key;
}

struct decryption {
    struct password_cache *cache;
    struct slice message;
    uint8_t plain[RSA_BITS / 8];
    size_t plain_len;
};

static void decrypt(void *argument)
{
    struct decryption *job = argument;
    make_key(job->cache);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(job->cache->key, NULL);
    ASSERT(context != NULL && EVP_PKEY_decrypt_init(context) > 0 &&
           EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) > 0);
    job->plain_len = sizeof(job->plain);
    if (EVP_PKEY_decrypt(context, job->plain, &job->plain_len, job->message.data, job->message.len) <= 0)
        job->plain_len = 0;
    EVP_PKEY_CTX_free(context);
}

struct slice password_decrypt(struct password_cache *cache, struct io *io, struct slice message, struct slice scramble,
                              struct arena *arena)
{
    struct decryption job = {cache, message};
    fiber_run_job(io, IO_LANE_BACKGROUND, decrypt, &job);
    for (size_t i = 0; i < job.plain_len; i++)
        job.plain[i] ^= scramble.data[i % scramble.len];
    return arena_copy(arena, slice_of(job.plain, job.plain_len));
}
