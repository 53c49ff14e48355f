#include "sqlnode/catalog/account.h"

#include "sqlnode/catalog/store.h"

#define ACCOUNT_FORMAT 1

static const struct {
    const char *name;
    enum grant_level level;
} specs[] = {
#define PRIVILEGE(constant, bit, name, level) [bit] = {name, level},
#include "sqlnode/catalog/privileges.def"
#undef PRIVILEGE
};

const char *privilege_name(unsigned privilege)
{
    return specs[__builtin_ctz(privilege)].name;
}

unsigned privilege_by_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(specs); i++) {
        if (name_equal(specs[i].name, name))
            return BIT(i);
    }
    return 0;
}

unsigned privileges_at(enum grant_level level)
{
    unsigned all = 0;
    for (size_t i = 0; i < ARRAY_LEN(specs); i++)
        all |= specs[i].level >= level ? BIT(i) : 0;
    return all & ~(unsigned)PRIV_GRANT_OPTION;
}

void privileges_format(unsigned privileges, struct buf *out)
{
    for (unsigned left = privileges; left != 0; left &= left - 1)
        buf_printf(out, "%s%s", left != privileges ? ", " : "", privilege_name(left));
}

enum grant_level grant_level(const struct grant *grant)
{
    return grant->table != NULL ? GRANT_ON_TABLE : grant->database != NULL ? GRANT_ON_DATABASE : GRANT_ON_GLOBAL;
}

/* ---- Records ---- */

void account_encode(const struct account *account, struct buf *out)
{
    struct arena arena = {0};
    Catalog__Account record = CATALOG__ACCOUNT__INIT;
    record.format = ACCOUNT_FORMAT;
    record.id = account->id;
    record.user = (char *)account->user;
    record.host = (char *)account->host;
    record.plugin = account->plugin;
    record.password_hash = bytes_of(account->password_hash);
    record.is_locked = account->is_locked;
    record.requires_tls = account->requires_tls;
    record.n_grants = account->grant_count;
    record.grants = ARENA_ARRAY(&arena, Catalog__Grant *, account->grant_count);
    for (size_t i = 0; i < account->grant_count; i++) {
        Catalog__Grant *grant = record.grants[i] = ARENA_NEW(&arena, Catalog__Grant);
        catalog__grant__init(grant);
        grant->database = (char *)account->grants[i].database;
        grant->table = (char *)account->grants[i].table;
        grant->privileges = account->grants[i].privileges;
    }
    message_encode(&record, out);
    arena_fini(&arena);
}

static const char *unless_empty(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

struct account *account_decode(struct slice bytes, struct arena *arena, struct error *err)
{
    const Catalog__Account *record = store_decode(&catalog__account__descriptor, bytes, arena, err);
    if (record == NULL)
        return NULL;
    if (record->format != ACCOUNT_FORMAT) {
        error_format(err, ERR_UNKNOWN_FORMAT, "An account has format %u, and this program reads only format %u",
                     record->format, ACCOUNT_FORMAT);
        return NULL;
    }
    bool is_malformed = record->plugin >= AUTH_PLUGIN_COUNT || record->n_grants == 0;
    struct grant *grants = ARENA_ARRAY(arena, struct grant, record->n_grants);
    for (size_t i = 0; i < record->n_grants; i++) {
        const Catalog__Grant *grant = record->grants[i];
        grants[i] = (struct grant){unless_empty(grant->database), unless_empty(grant->table), grant->privileges};
        is_malformed |= (i == 0) != (grants[i].database == NULL) || grant->privileges >= BIT(ARRAY_LEN(specs));
    }
    if (is_malformed) {
        error_format(err, ERR_CORRUPT, "The catalog has a malformed account");
        return NULL;
    }
    struct account *account = ARENA_NEW(arena, struct account);
    *account = (struct account){
        .id = record->id,
        .user = record->user,
        .host = record->host,
        .plugin = (enum auth_plugin)record->plugin,
        .password_hash = slice_of_bytes(record->password_hash),
        .is_locked = record->is_locked,
        .requires_tls = record->requires_tls,
        .grants = grants,
        .grant_count = record->n_grants,
    };
    return account;
}

/* ---- Finding ---- */

const struct account *schema_find_account(const struct schema *schema, const char *user, const char *host)
{
    struct arena arena = {0};
    struct account_list accounts = schema_accounts(schema, user, &arena);
    const struct account *found = NULL;
    for (size_t i = 0; i < accounts.len; i++) {
        if (name_equal(accounts.items[i]->host, host))
            found = accounts.items[i];
    }
    arena_fini(&arena);
    return found;
}

/* 0 if it does not fit. An exact host is closest, and then the pattern whose first wildcard comes latest. */
static size_t closeness(const char *host, const char *ip, bool is_loopback)
{
    if (name_equal(host, ip))
        return SIZE_MAX;
    if (is_loopback && name_equal(host, "localhost"))
        return SIZE_MAX - 1;
    if (!collation_like(COLLATION_SYSTEM, slice_of_string(ip), slice_of_string(host), '\\', NULL))
        return 0;
    return strcmp(host, "%") == 0 ? 1 : 2 + strcspn(host, "%_");
}

const struct account *schema_match_account(const struct schema *schema, const char *user, const char *ip,
                                           bool is_loopback)
{
    struct arena arena = {0};
    struct account_list accounts = schema_accounts(schema, user, &arena);
    const struct account *best = NULL;
    size_t best_closeness = 0;
    for (size_t i = 0; i < accounts.len; i++) {
        size_t own = closeness(accounts.items[i]->host, ip, is_loopback);
        if (own > best_closeness) {
            best = accounts.items[i];
            best_closeness = own;
        }
    }
    arena_fini(&arena);
    return best;
}

/* ---- Grants ---- */

static bool concerns_database(const struct grant *grant, const char *database)
{
    return grant->table != NULL ? name_equal(grant->database, database) : name_matches(grant->database, database);
}

unsigned account_privileges(const struct account *account, const char *database, const char *table)
{
    unsigned held = account->grants[0].privileges;
    for (size_t i = 1; database != NULL && i < account->grant_count; i++) {
        const struct grant *grant = &account->grants[i];
        if ((grant->table == NULL || (table != NULL && name_equal(grant->table, table))) &&
            concerns_database(grant, database))
            held |= grant->privileges;
    }
    return held;
}

bool account_uses_database(const struct account *account, const char *database)
{
    for (size_t i = 0; i < account->grant_count; i++) {
        const struct grant *grant = &account->grants[i];
        if ((grant->privileges & privileges_at(GRANT_ON_DATABASE)) != 0 &&
            (i == 0 || concerns_database(grant, database)))
            return true;
    }
    return false;
}
