/* Passwords: how they are stored, and how a client proves that it knows one. */
#pragma once

#include "common/io/io.h"
#include "sqlnode/catalog/account.h"

#define PASSWORD_BYTES_MAX 256
#define SCRAMBLE_BYTES 20

extern const char *const auth_plugin_names[AUTH_PLUGIN_COUNT];

/* Empty for an empty password. Yields, since it is slow on purpose. */
struct slice password_hash(struct io *io, enum auth_plugin plugin, struct slice password, struct arena *arena);

bool password_check_native_proof(const struct account *account, struct slice scramble, struct slice proof);

/* What caching_sha2_password keeps in a sqlnode's memory: a digest for each account that has sent its password since
 * the node started, and the RSA key under which a client without TLS sends it. Any thread may use it. */
struct password_cache;

struct password_cache *password_cache_new(void);
void password_cache_free(struct password_cache *cache);

/* False also if the account has no digest here yet. */
bool password_check_cached_proof(struct password_cache *cache, const struct account *account, struct slice scramble,
                                 struct slice proof);
/* Caches the digest of a right password. `account` may be NULL, which takes as long. Yields. */
bool password_check(struct password_cache *cache, struct io *io, const struct account *account, struct slice password);

/* As PEM, valid as long as the cache. These two yield; the key is made when it is first needed. */
struct slice password_public_key(struct password_cache *cache, struct io *io);
/* Empty if the message is malformed. */
struct slice password_decrypt(struct password_cache *cache, struct io *io, struct slice message, struct slice scramble,
                              struct arena *arena);
