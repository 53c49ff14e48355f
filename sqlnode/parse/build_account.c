/* Builds the statements about accounts, and finds where a statement's text stops being safe to show. */
#include <glib.h>

#include "sqlnode/parse/build.h"

struct ast_account *build_account(struct parser *p, bool is_conditional)
{
    p->statement->kind = AST_ACCOUNT;
    p->statement->is_conditional = is_conditional;
    return p->statement->account = ARENA_NEW(p->arena, struct ast_account);
}

void build_account_of(struct parser *p, enum ast_account_action action, struct ast_login login)
{
    struct ast_account *account = build_account(p, false);
    account->action = action;
    VEC_PUSH(p->arena, &account->logins, login);
}

void build_grant(struct parser *p, enum ast_account_action action, struct ast_names privileges,
                 const struct ast_table_name *object, struct ast_logins grantees)
{
    struct ast_account *account = build_account(p, false);
    *account = (struct ast_account){action, grantees, .privileges = privileges, .is_global = object == NULL};
    if (object != NULL)
        account->object = *object;
}

void build_revoke_everything(struct parser *p, struct ast_names privileges, struct ast_logins grantees)
{
    if (privileges.len != 2 || strcmp(privileges.items[1], "GRANT OPTION") != 0 ||
        (strcmp(privileges.items[0], "ALL") != 0 && strcmp(privileges.items[0], "ALL PRIVILEGES") != 0))
        parser_unsupported(p, "roles");
    *build_account(p, false) = (struct ast_account){AST_REVOKE_EVERYTHING, grantees};
}

const char *build_words(struct parser *p, const struct span *words, size_t count)
{
    const char *joined = parser_upper_case(p, parser_text(p, words[0]));
    for (size_t i = 1; i < count; i++)
        joined = arena_printf(p->arena, "%s %s", joined, parser_upper_case(p, parser_text(p, words[i])));
    return joined;
}

/* It looks at words and not at tokens, since the statement may be malformed, or within a string for PREPARE. */
size_t parse_public_bytes(struct slice text)
{
    struct slice first = SLICE_NONE, previous = SLICE_NONE;
    for (struct slice rest = text; rest.len > 0;) {
        struct slice word = text_take_while(&rest, G_ASCII_ALPHA);
        if (word.len == 0) {
            rest = slice_after(rest, 1);
            continue;
        }
        if (text_is_word(word, "IDENTIFIED") ||
            (text_is_word(word, "USER") && word_position(previous, "CREATE ALTER") >= 0) ||
            (text_is_word(word, "PASSWORD") && (text_is_word(previous, "SET") || text_is_word(first, "SET"))))
            return text.len - rest.len;
        first = first.data != NULL ? first : word;
        previous = word;
    }
    return text.len;
}
