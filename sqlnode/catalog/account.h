/* Accounts and their grants. They are records of the catalog, so a schema version has its own. Nothing here yields. */
#pragma once

#include "common/base/buf.h"
#include "sqlnode/catalog/schema.h"

#define USER_CHARS_MAX 32
#define HOST_CHARS_MAX 255

/* A set of these is an `unsigned`. */
enum privilege {
#define PRIVILEGE(constant, bit, name, level) constant = BIT(bit),
#include "sqlnode/catalog/privileges.def"
#undef PRIVILEGE
};

enum grant_level { GRANT_ON_GLOBAL, GRANT_ON_DATABASE, GRANT_ON_TABLE };

struct grant {
    const char *database; /* NULL for all; without a table, a pattern as in LIKE */
    const char *table;    /* NULL for all */
    unsigned privileges;
};

/* These numbers are stored. */
enum auth_plugin { AUTH_CACHING_SHA2 = 0, AUTH_NATIVE = 1, AUTH_PLUGIN_COUNT };

struct account {
    uint64_t id; /* never reused */
    const char *user;
    const char *host; /* an IP address, "localhost", or a pattern as in LIKE */
    enum auth_plugin plugin;
    struct slice password_hash; /* empty: it has no password */
    bool is_locked;
    bool requires_tls;
    const struct grant *grants; /* the first is the global one */
    size_t grant_count;
};

struct account_list VEC_OF(const struct account *);

void account_encode(const struct account *account, struct buf *out);
/* The result lives in `arena`. NULL comes with ERR_CORRUPT or ERR_UNKNOWN_FORMAT. */
MUST_CHECK struct account *account_decode(struct slice record, struct arena *arena, struct error *err);

/* In order of user. `user` may be NULL for all; as everywhere, it matches only in its own case. */
struct account_list schema_accounts(const struct schema *schema, const char *user, struct arena *arena);
/* Each gives NULL if there is none. */
const struct account *schema_find_account_by_id(const struct schema *schema, uint64_t id);
const struct account *schema_find_account(const struct schema *schema, const char *user, const char *host);
/* The user's account whose host fits the IP address most closely. */
const struct account *schema_match_account(const struct schema *schema, const char *user, const char *ip,
                                           bool is_loopback);

/* All that its grants give on a table; with no table, on the whole database; with neither, globally. */
unsigned account_privileges(const struct account *account, const char *database, const char *table);
/* Whether it has a privilege on the database or on any of its tables. */
bool account_uses_database(const struct account *account, const char *database);

enum grant_level grant_level(const struct grant *grant);
/* What ALL PRIVILEGES stands for. It leaves out GRANT OPTION. */
unsigned privileges_at(enum grant_level level);
/* Of one privilege. */
const char *privilege_name(unsigned privilege);
/* 0 if unknown. */
unsigned privilege_by_name(const char *name);
/* Appends their names, with commas between. */
void privileges_format(unsigned privileges, struct buf *out);
