#include "sqlnode/context/rights.h"

struct ast_user rights_resolve_user(const struct rights *rights, struct ast_user user)
{
    if (user.name != NULL)
        return (struct ast_user){user.name, user.host[0] != '\0' ? user.host : "%"};
    return (struct ast_user){rights->user, rights->account != NULL ? rights->account->host : rights->client_host};
}

static bool is_information_schema(const char *database)
{
    return database != NULL && name_equal(database, INFORMATION_SCHEMA);
}

unsigned rights_privileges(const struct rights *rights, const char *database, const char *table)
{
    if (rights->accounts == NULL)
        return ~0U;
    if (is_information_schema(database))
        return PRIV_SELECT;
    return rights->account != NULL ? account_privileges(rights->account, database, table) : 0;
}

bool rights_see_database(const struct rights *rights, const char *database)
{
    return rights->accounts == NULL || is_information_schema(database) ||
           (rights->account != NULL && account_uses_database(rights->account, database));
}

bool rights_see_table(const struct rights *rights, const char *database, const char *table)
{
    return (rights_privileges(rights, database, table) & privileges_at(GRANT_ON_TABLE)) != 0;
}

bool rights_see_account(const struct rights *rights, const struct account *account)
{
    return account == rights->account || rights_have_global(rights, PRIV_SELECT | PRIV_CREATE_USER);
}

int rights_require_global(const struct rights *rights, unsigned needed, struct error *err)
{
    unsigned missing = needed & ~rights_privileges(rights, NULL, NULL);
    if (missing == 0)
        return 0;
    return error_set(err, ERR_SPECIFIC_ACCESS_DENIED,
                     "Access denied; you need (at least one of) the %s privilege(s) for this operation",
                     privilege_name(missing));
}

int rights_refuse_database(const struct rights *rights, const char *database, struct error *err)
{
    if (database == NULL)
        return error_set(err, ERR_NO_DB, "No database selected");
    return error_set(err, ERR_DB_ACCESS_DENIED, "Access denied for user '%s'@'%s' to database '%.192s'", rights->user,
                     rights->account != NULL ? rights->account->host : rights->client_host, database);
}

int rights_refuse_table(const struct rights *rights, const char *command, const char *table, struct error *err)
{
    return error_set(err, ERR_TABLE_ACCESS_DENIED, "%s command denied to user '%s'@'%s' for table '%.192s'", command,
                     rights->user, rights->client_host, table);
}

int rights_require_database(const struct rights *rights, unsigned needed, const char *database, struct error *err)
{
    bool is_allowed = database != NULL && (needed == 0 ? rights_see_database(rights, database)
                                                       : (needed & ~rights_privileges(rights, database, NULL)) == 0);
    return is_allowed ? 0 : rights_refuse_database(rights, database, err);
}

int rights_require_table(const struct rights *rights, unsigned needed, const char *database, const char *table,
                         struct error *err)
{
    if (database == NULL)
        return rights_refuse_database(rights, database, err);
    if (needed == 0 && !rights_see_table(rights, database, table))
        needed = PRIV_SELECT;
    unsigned missing = needed & ~rights_privileges(rights, database, table);
    if (missing == 0)
        return 0;
    if (is_information_schema(database))
        return rights_refuse_database(rights, database, err);
    struct buf names = {0};
    privileges_format(missing, &names);
    int status = rights_refuse_table(rights, buf_string(&names), table, err);
    buf_fini(&names);
    return status;
}

int rights_within_view(const struct rights *invoker, const struct view *view, struct rights *rights, struct error *err)
{
    *rights = *invoker;
    if (invoker->accounts == NULL || strcmp(view->security, "INVOKER") == 0)
        return 0;
    const char *host = view->definer_host;
    rights->account = schema_find_account(invoker->accounts, view->definer_user, host);
    /* Dumps name root@localhost, and a new cluster has root@%. No other name falls back: a view whose definer has been
     * dropped must not gain the rights of a namesake. */
    if (rights->account == NULL && strcmp(view->definer_user, "root") == 0 && name_equal(host, "localhost"))
        rights->account = schema_find_account(invoker->accounts, view->definer_user, "%");
    if (rights->account != NULL)
        return 0;
    return error_set(err, ERR_NO_SUCH_USER, "The user specified as a definer ('%s'@'%s') does not exist",
                     view->definer_user, host);
}
