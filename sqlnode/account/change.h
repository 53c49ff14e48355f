/* One statement's edit of the accounts, for the files of this folder. */
#pragma once

#include "sqlnode/account/account.h"
#include "sqlnode/catalog/edit.h"

struct account_change {
    struct context *context;
    const struct ast_statement *ast;
    struct arena *arena;
    struct edit edit;
    struct rights rights; /* as of the edit's base, so that a change that races with this one counts */
    struct error *err;
};

MUST_CHECK int check_name_length(const char *name, const char *kind, size_t chars_max, struct error *err);
/* Only an account with SUPER may change one that has it. `account` may be NULL. */
MUST_CHECK int require_seniority(const struct account_change *change, const struct account *account);

/* GRANT or REVOKE, for one of its users. */
MUST_CHECK int change_grants(struct account_change *change, struct ast_user user);
