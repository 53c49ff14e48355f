/* CREATE, ALTER and DROP USER, and how any change of accounts reaches the cluster. */
#include "sqlnode/account/change.h"

#include "common/io/fiber.h"
#include "sqlnode/account/password.h"
#include "sqlnode/ddl/revision.h"

/* Allows for clocks that run at different rates, and that count whole milliseconds. */
#define LEASE_MARGIN_MS 20
#define LOGINS_MAX 1000

static const struct grant no_privileges = {0};

int check_name_length(const char *name, const char *kind, size_t chars_max, struct error *err)
{
    const struct charset *utf8 = &charsets[CHARSET_UTF8MB4];
    if (charset_count(utf8, slice_of_string(name)) <= chars_max)
        return 0;
    return error_set(err, ERR_WRONG_STRING_LENGTH, "String '%.*s' is too long for %s (should be no longer than %zu)",
                     SLICE_PRINTF(charset_prefix(utf8, slice_of_string(name), 70)), kind, chars_max);
}

int require_seniority(const struct account_change *change, const struct account *account)
{
    return account != NULL
               ? rights_require_global(&change->rights, account->grants[0].privileges & PRIV_SUPER, change->err)
               : 0;
}

static int fail_operation(const struct account_change *change, struct ast_user user, const char *reason)
{
    static const char *const verbs[] = {
        [AST_CREATE_USER] = "CREATE", [AST_ALTER_USER] = "ALTER", [AST_DROP_USER] = "DROP"};
    return error_set(change->err, ERR_CANNOT_USER, "Operation %s USER failed for '%s'@'%s'%s",
                     verbs[change->ast->account->action], user.name, user.host, reason);
}

/* The account exists and should not, or the reverse. */
static int excuse_or_fail(const struct account_change *change, struct ast_user user, bool exists)
{
    if (!change->ast->is_conditional)
        return fail_operation(change, user, "");
    warnings_add(&change->context->eval.warnings, LEVEL_NOTE,
                 exists ? ERR_USER_ALREADY_EXISTS : ERR_USER_DOES_NOT_EXIST, "Authorization ID '%s'@'%s' %s.",
                 user.name, user.host, exists ? "already exists" : "does not exist");
    return 0;
}

static int choose_plugin(const char *name, enum auth_plugin *plugin, struct error *err)
{
    for (*plugin = 0; *plugin < AUTH_PLUGIN_COUNT; ++*plugin) {
        if (name_equal(name, auth_plugin_names[*plugin]))
            return 0;
    }
    return error_set(err, ERR_PLUGIN_IS_NOT_LOADED, "Plugin '%.64s' is not loaded", name);
}

static int put_with_settings(struct account_change *change, struct account account, const struct ast_login *login)
{
    const struct ast_account *ast = change->ast->account;
    struct slice password = login->password;
    if (login->plugin != NULL && choose_plugin(login->plugin, &account.plugin, change->err) < 0)
        return -1;
    if (password.len > PASSWORD_BYTES_MAX || (password.len > 0 && memchr(password.data, 0, password.len) != NULL))
        return error_set(change->err, ERR_NOT_VALID_PASSWORD, "A password has at most %d bytes, and no zero byte",
                         PASSWORD_BYTES_MAX);
    if (login->is_identified)
        account.password_hash = password_hash(change->context->services->io, account.plugin, password, change->arena);
    if (ast->is_locked != AST_UNSPECIFIED)
        account.is_locked = ast->is_locked == AST_YES;
    if (ast->requires_tls != AST_UNSPECIFIED)
        account.requires_tls = ast->requires_tls == AST_YES;
    return edit_put_account(&change->edit, &account, change->err);
}

static int create_user(struct account_change *change, struct ast_user user, const struct ast_login *login)
{
    if (user.name[0] == '\0')
        return fail_operation(change, user, ": Shoal has no anonymous accounts");
    if (strchr(user.host, '/') != NULL)
        return error_set(change->err, ERR_NOT_SUPPORTED_YET,
                         "This version of Shoal doesn't yet support 'netmasks; write a pattern such as 10.0.%%'");
    struct account account = {edit_new_id(&change->edit), user.name, user.host, .grants = &no_privileges,
                              .grant_count = 1};
    return put_with_settings(change, account, login);
}

static int drop_user(struct account_change *change, struct ast_user user, const struct account *account)
{
    edit_remove(&change->edit, RECORD_ACCOUNT, account->id);
    struct arena scratch = {0};
    size_t left = schema_accounts(change->edit.draft, NULL, &scratch).len;
    arena_fini(&scratch);
    /* The next sqlnode to start would take the cluster for a new one, and create root again. */
    return left > 0 ? 0 : fail_operation(change, user, ": it is the last account");
}

static bool only_sets_own_password(const struct account_change *change, const struct account *account,
                                   const struct ast_login *login)
{
    const struct ast_account *ast = change->ast->account;
    return ast->action == AST_ALTER_USER && account != NULL && change->rights.account != NULL &&
           account->id == change->rights.account->id && login->plugin == NULL && ast->is_locked == AST_UNSPECIFIED &&
           ast->requires_tls == AST_UNSPECIFIED;
}

static int change_one(struct account_change *change, const struct ast_login *login)
{
    enum ast_account_action action = change->ast->account->action;
    struct ast_user user = rights_resolve_user(&change->rights, login->user);
    if (check_name_length(user.name, "user name", USER_CHARS_MAX, change->err) < 0 ||
        check_name_length(user.host, "host name", HOST_CHARS_MAX, change->err) < 0)
        return -1;
    if (action >= AST_GRANT)
        return change_grants(change, user);

    const struct account *account = schema_find_account(change->edit.draft, user.name, user.host);
    if (!only_sets_own_password(change, account, login) &&
        rights_require_global(&change->rights, PRIV_CREATE_USER, change->err) < 0)
        return -1;
    if ((account != NULL) == (action == AST_CREATE_USER))
        return excuse_or_fail(change, user, account != NULL);
    if (account == NULL)
        return create_user(change, user, login);
    if (require_seniority(change, account) < 0)
        return -1;
    return action == AST_DROP_USER ? drop_user(change, user, account) : put_with_settings(change, *account, login);
}

static int commit_and_publish(const struct services *services, struct edit *edit, struct error *err)
{
    if (edit_commit(edit, err) < 0)
        return -1;
    if (publish_version(services, schema_version(edit->draft), err) < 0)
        return error_set(err, ERR_OUTCOME_UNKNOWN, "The accounts have changed, but pd has not heard: %s", err->message);
    return 0;
}

static int change_all(struct account_change *change)
{
    struct context *context = change->context;
    const struct services *services = context->services;
    const struct ast_account *ast = change->ast->account;
    if (edit_begin(&change->edit, services->catalog, services->kv, &context->interrupted, change->arena, change->err) <
        0)
        return -1;
    change->rights.accounts = change->edit.base;
    if (change->rights.account != NULL)
        change->rights.account = schema_find_account_by_id(change->edit.base, change->rights.account->id);
    for (size_t i = 0; i < ast->logins.len; i++) {
        if (change_one(change, &ast->logins.items[i]) < 0)
            return -1;
    }
    return commit_and_publish(services, &change->edit, change->err);
}

int account_change(struct context *context, const struct ast_statement *ast, struct error *err)
{
    /* Each password takes milliseconds to hash, under the lock of the whole catalog. */
    if (ast->account->logins.len > LOGINS_MAX)
        return error_set(err, ERR_CANNOT_USER, "One statement may name at most %d accounts", LOGINS_MAX);
    struct account_change change = {context, ast, &context->arena, .rights = context->rights, .err = err};
    int status = change_all(&change);
    edit_fini(&change.edit);
    enum ast_account_action action = ast->account->action;
    bool takes_away = action == AST_DROP_USER || action == AST_REVOKE || action == AST_REVOKE_EVERYTHING;
    if (status == 0 && takes_away && fiber_sleep(context->services->io, RIGHTS_LEASE_MS + LEASE_MARGIN_MS, err) < 0)
        return error_set(err, ERR_OUTCOME_UNKNOWN, "The accounts have changed, but this sqlnode is stopping");
    return status;
}

static int create_root(const struct services *services, struct edit *edit, struct slice password, struct error *err)
{
    struct grant everything = {.privileges = privileges_at(GRANT_ON_GLOBAL) | PRIV_GRANT_OPTION};
    struct account root = {edit_new_id(edit), "root", "%", AUTH_CACHING_SHA2, .grants = &everything, .grant_count = 1};
    root.password_hash = password_hash(services->io, root.plugin, password, edit->arena);
    return edit_put_account(edit, &root, err) < 0 ? -1 : commit_and_publish(services, edit, err);
}

int account_bootstrap(const struct services *services, struct slice root_password, bool *was_created, struct error *err)
{
    struct arena arena = {0};
    struct edit edit = {0};
    const struct schema *loaded = catalog_latest(services->catalog);
    int status = 0;
    *was_created = false;
    if (schema_accounts(loaded, NULL, &arena).len == 0) {
        status = edit_begin(&edit, services->catalog, services->kv, NULL, &arena, err);
        *was_created = status == 0 && schema_accounts(edit.base, NULL, &arena).len == 0;
        if (status == 0)
            status = *was_created ? create_root(services, &edit, root_password, err)
                                  : publish_version(services, schema_version(edit.base), err);
    }
    edit_fini(&edit);
    schema_release(loaded);
    arena_fini(&arena);
    return status;
}
