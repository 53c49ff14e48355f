/* Syntax trees of the statements about accounts. See ast.h for the conventions. */
#pragma once

#include "sqlnode/parse/ast_ddl.h"

enum ast_choice { AST_UNSPECIFIED, AST_YES, AST_NO };

enum ast_account_action {
    AST_CREATE_USER,
    AST_ALTER_USER, /* also SET PASSWORD */
    AST_DROP_USER,
    AST_GRANT,
    AST_REVOKE,
    AST_REVOKE_EVERYTHING, /* REVOKE ALL, GRANT OPTION FROM */
    AST_SHOW_GRANTS,
};

struct ast_login {
    struct ast_user user;
    bool is_identified; /* it has a plugin, a password or both */
    const char *plugin;
    struct slice password; /* in the client's character set */
};

struct ast_logins VEC_OF(struct ast_login);

struct ast_account {
    enum ast_account_action action;
    struct ast_logins logins;
    enum ast_choice is_locked;
    enum ast_choice requires_tls;

    /* In upper case, with one space between words. WITH GRANT OPTION is among them. */
    struct ast_names privileges;
    bool is_global;
    struct ast_table_name object; /* its `name` is NULL for a whole database */
};
