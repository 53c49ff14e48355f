/* GRANT, REVOKE and SHOW GRANTS. */
#include "sqlnode/account/change.h"
#include "sqlnode/catalog/format.h"
#include "sqlnode/ddl/report.h"
#include "sqlnode/ddl/statement.h"

static int fail_no_grant(struct ast_user user, const char *table, struct error *err)
{
    if (table != NULL)
        return error_set(err, ERR_NONEXISTING_TABLE_GRANT,
                         "There is no such grant defined for user '%s' on host '%s' on table '%s'", user.name,
                         user.host, table);
    return error_set(err, ERR_NONEXISTING_GRANT, "There is no such grant defined for user '%.128s' on host '%.255s'",
                     user.name, user.host);
}

static int fail_illegal(struct error *err)
{
    return error_set(err, ERR_ILLEGAL_GRANT_FOR_TABLE,
                     "Illegal GRANT/REVOKE command; please consult the manual to see which privileges can be used");
}

static int read_privileges(struct ast_names names, struct grant *grant, struct error *err)
{
    enum grant_level level = grant_level(grant);
    for (size_t i = 0; i < names.len; i++) {
        const char *name = names.items[i];
        bool is_all = strcmp(name, "ALL") == 0 || strcmp(name, "ALL PRIVILEGES") == 0;
        unsigned named = is_all ? privileges_at(level) : privilege_by_name(name);
        if (named == 0 && strcmp(name, "USAGE") != 0)
            return error_set(err, ERR_PARSE, "You have an error in your SQL syntax: Shoal has no privilege '%.64s'",
                             name);
        grant->privileges |= named;
    }
    if ((grant->privileges & ~(privileges_at(level) | PRIV_GRANT_OPTION)) == 0)
        return 0;
    return level == GRANT_ON_TABLE
               ? fail_illegal(err)
               : error_set(err, ERR_WRONG_USAGE, "Incorrect usage of DB GRANT and GLOBAL PRIVILEGES");
}

static int read_grant(const struct account_change *change, struct grant *grant)
{
    const struct ast_account *ast = change->ast->account;
    struct table_name object = {0};
    if (!ast->is_global && (qualify(change->context, ast->object, &object, change->err) < 0 ||
                            check_name(object.database, NAME_OF_DATABASE, change->err) < 0 ||
                            (object.name != NULL && check_name(object.name, NAME_OF_TABLE, change->err) < 0)))
        return -1;
    *grant = (struct grant){object.database, object.name};
    return read_privileges(ast->privileges, grant, change->err);
}

static bool is_same_name(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : name_equal(a, b);
}

/* The account's grant on the same object, or NULL. */
static const struct grant *find_grant(const struct account *account, const struct grant *like)
{
    for (size_t i = 0; account != NULL && i < account->grant_count; i++) {
        const struct grant *grant = &account->grants[i];
        if (is_same_name(grant->database, like->database) && is_same_name(grant->table, like->table))
            return grant;
    }
    return NULL;
}

/* A pattern may take in databases that a grant which merely matches its text does not, so only the same pattern counts.
 */
static unsigned held_on_pattern(const struct rights *rights, const struct grant *grant)
{
    if (strpbrk(grant->database, "%_\\") == NULL)
        return rights_privileges(rights, grant->database, NULL);
    const struct grant *same = find_grant(rights->account, grant);
    return rights_privileges(rights, NULL, NULL) | (same != NULL ? same->privileges : 0);
}

static int require_right_to_grant(const struct rights *rights, const struct grant *grant, struct error *err)
{
    unsigned needed = grant->privileges | PRIV_GRANT_OPTION;
    if (grant->table != NULL)
        return rights_require_table(rights, needed, grant->database, grant->table, err);
    if (grant->database != NULL) {
        bool is_allowed =
            !name_equal(grant->database, INFORMATION_SCHEMA) && (needed & ~held_on_pattern(rights, grant)) == 0;
        return is_allowed ? 0 : rights_refuse_database(rights, grant->database, err);
    }
    if ((needed & ~rights_privileges(rights, NULL, NULL)) == 0)
        return 0;
    struct ast_user self = rights_resolve_user(rights, (struct ast_user){0});
    bool has_password = rights->account != NULL && rights->account->password_hash.len > 0;
    return error_set(err, ERR_ACCESS_DENIED, "Access denied for user '%s'@'%s' (using password: %s)", self.name,
                     self.host, has_password ? "YES" : "NO");
}

/* Stores the account with `grant` in place of `old`, which may be NULL. */
static int put_grant(struct account_change *change, struct account account, const struct grant *old, struct grant grant)
{
    VEC(struct grant) grants = {0};
    for (size_t i = 0; i <= account.grant_count; i++) {
        bool is_its_place = i < account.grant_count ? &account.grants[i] == old : old == NULL;
        if (is_its_place && (grant.privileges != 0 || grant.database == NULL))
            VEC_PUSH(change->arena, &grants, grant);
        else if (!is_its_place && i < account.grant_count)
            VEC_PUSH(change->arena, &grants, account.grants[i]);
    }
    account.grants = grants.items;
    account.grant_count = grants.len;
    return edit_put_account(&change->edit, &account, change->err);
}

static int revoke_everything(struct account_change *change, const struct account *account)
{
    if (rights_require_global(&change->rights, PRIV_CREATE_USER, change->err) < 0 ||
        require_seniority(change, account) < 0)
        return -1;
    if (account == NULL)
        return error_set(change->err, ERR_REVOKE_GRANTS,
                         "Can't revoke all privileges for one or more of the requested users");
    struct account stripped = *account;
    stripped.grant_count = 1;
    return put_grant(change, stripped, &account->grants[0], (struct grant){0});
}

int change_grants(struct account_change *change, struct ast_user user)
{
    enum ast_account_action action = change->ast->account->action;
    const struct account *account = schema_find_account(change->edit.draft, user.name, user.host);
    if (action == AST_REVOKE_EVERYTHING)
        return revoke_everything(change, account);
    struct grant grant;
    if (read_grant(change, &grant) < 0 || require_right_to_grant(&change->rights, &grant, change->err) < 0)
        return -1;
    const struct grant *old = find_grant(account, &grant);
    if (action == AST_REVOKE) {
        if (old == NULL)
            return fail_no_grant(user, account != NULL ? grant.table : NULL, change->err);
        grant.privileges = old->privileges & ~grant.privileges;
        return require_seniority(change, account) < 0 ? -1 : put_grant(change, *account, old, grant);
    }
    if (account == NULL)
        return error_set(change->err, ERR_CANT_CREATE_USER_WITH_GRANT,
                         "You are not allowed to create a user with GRANT");
    if (grant.table != NULL && !(grant.privileges & PRIV_CREATE) &&
        schema_require_table(change->edit.base, grant.database, grant.table, change->err) == NULL)
        return -1;
    grant.privileges |= old != NULL ? old->privileges : 0;
    return put_grant(change, *account, old, grant);
}

static void format_grant(const struct account *account, const struct grant *grant, struct buf *out)
{
    unsigned privileges = grant->privileges & ~(unsigned)PRIV_GRANT_OPTION;
    buf_put_string(out, "GRANT ");
    if (privileges == 0 || privileges == privileges_at(grant_level(grant)))
        buf_put_string(out, privileges == 0 ? "USAGE" : "ALL PRIVILEGES");
    else
        privileges_format(privileges, out);
    const char *const words[] = {" ON ", ".", " TO ", "@"};
    const char *const names[] = {grant->database, grant->table, account->user, account->host};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        buf_put_string(out, words[i]);
        if (names[i] != NULL)
            quote_name(names[i], out);
        else
            buf_put_byte(out, '*');
    }
    if (grant->privileges & PRIV_GRANT_OPTION)
        buf_put_string(out, " WITH GRANT OPTION");
}

int account_show_grants(struct context *context, const struct ast_account *ast, struct result_sink *sink,
                        struct error *err)
{
    const struct rights *rights = &context->rights;
    struct ast_user user = rights_resolve_user(rights, ast->logins.items[0].user);
    const struct account *account = schema_find_account(rights->accounts, user.name, user.host);
    if (!rights_see_account(rights, account))
        return rights_refuse_table(rights, "SELECT", "user", err);
    if (account == NULL)
        return fail_no_grant(user, NULL, err);
    struct report report = {.context = context, .sink = sink};
    const char *title = arena_printf(&context->arena, "Grants for %s@%s", account->user, account->host);
    REPORT_BEGIN(&report, err, title);
    for (enum grant_level level = GRANT_ON_GLOBAL; level <= GRANT_ON_TABLE; level++) {
        for (size_t i = 0; i < account->grant_count; i++) {
            if (grant_level(&account->grants[i]) != level)
                continue;
            struct buf text = {0};
            format_grant(account, &account->grants[i], &text);
            report_buf(&report, &text);
        }
    }
    return report_end(&report);
}
