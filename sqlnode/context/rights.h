/* What the account of a statement may do. Nothing here yields. */
#pragma once

#include "sqlnode/catalog/account.h"
#include "sqlnode/parse/ast_ddl.h"

/* A sqlnode checks privileges only against accounts that it learned were current within this time, and a statement that
 * takes a privilege away waits longer than this before it returns. So no sqlnode, even one that was paused or cut off,
 * honours the privilege afterwards, and checking costs no message. */
#define RIGHTS_LEASE_MS 200

/* A zeroed one is the server's own, and may do anything. */
struct rights {
    const struct schema *accounts; /* often newer than the schema that the statement runs with */
    const struct account *account; /* NULL once it has been dropped */
    const char *user;              /* these two for messages */
    const char *client_host;
};

/* The account that CURRENT_USER stands for, or else `user`. */
struct ast_user rights_resolve_user(const struct rights *rights, struct ast_user user);

/* As account_privileges(). Everyone may read information_schema, and nobody may do more there. */
unsigned rights_privileges(const struct rights *rights, const char *database, const char *table);
bool rights_see_database(const struct rights *rights, const char *database);
bool rights_see_table(const struct rights *rights, const char *database, const char *table);
/* Whether it may read that account's grants. */
bool rights_see_account(const struct rights *rights, const struct account *account);

static inline bool rights_have_global(const struct rights *rights, unsigned any_of)
{
    return (rights_privileges(rights, NULL, NULL) & any_of) != 0;
}

/* Each fails with MySQL's error for that level unless all of `needed` are held. A NULL database is ERR_NO_DB. */
MUST_CHECK int rights_require_global(const struct rights *rights, unsigned needed, struct error *err);
/* With no privilege named, any one will do. */
MUST_CHECK int rights_require_database(const struct rights *rights, unsigned needed, const char *database,
                                       struct error *err);
MUST_CHECK int rights_require_table(const struct rights *rights, unsigned needed, const char *database,
                                    const char *table, struct error *err);
MUST_CHECK int rights_refuse_database(const struct rights *rights, const char *database, struct error *err);
MUST_CHECK int rights_refuse_table(const struct rights *rights, const char *command, const char *table,
                                   struct error *err);

/* The rights under which a view's query runs when `invoker` reads it. Fails if its definer has gone. */
MUST_CHECK int rights_within_view(const struct rights *invoker, const struct view *view, struct rights *rights,
                                  struct error *err);
