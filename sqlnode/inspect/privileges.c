/* The grants of the accounts that the user may see, one privilege a row. */
#include "sqlnode/inspect/system_table.h"

#define GRANTEE_COLUMNS VARCHAR_COLUMN("GRANTEE", 292), NAME_COLUMN("TABLE_CATALOG")
#define PRIVILEGE_COLUMNS NAME_COLUMN("PRIVILEGE_TYPE"), NAME_COLUMN("IS_GRANTABLE")

static const struct column user_columns[] = {GRANTEE_COLUMNS, PRIVILEGE_COLUMNS};
static const struct column schema_columns[] = {GRANTEE_COLUMNS, NAME_COLUMN("TABLE_SCHEMA"), PRIVILEGE_COLUMNS};
static const struct column table_columns[] = {GRANTEE_COLUMNS, NAME_COLUMN("TABLE_SCHEMA"), NAME_COLUMN("TABLE_NAME"),
                                              PRIVILEGE_COLUMNS};

static int emit_grant(struct inquiry *inquiry, const struct account *account, const struct grant *grant)
{
    struct value grantee = text_value(arena_printf(&inquiry->arena, "'%s'@'%s'", account->user, account->host));
    size_t count = inquiry->source->table.column_count;
    unsigned left = grant->privileges & ~(unsigned)PRIV_GRANT_OPTION;
    do {
        struct value row[ARRAY_LEN(table_columns)] = {grantee, CATALOG_NAME, text_value(grant->database),
                                                      text_value(grant->table)};
        row[count - 2] = text_value(left != 0 ? privilege_name(left) : "USAGE");
        row[count - 1] = yes_or_no(grant->privileges & PRIV_GRANT_OPTION);
        if (inquiry_emit(inquiry, row, count) < 0)
            return -1;
    } while ((left &= left - 1) != 0);
    return 0;
}

static int produce_grants(struct inquiry *inquiry)
{
    const struct rights *rights = &inquiry->context->rights;
    enum grant_level level = (enum grant_level)(inquiry->source - privilege_tables);
    struct account_list accounts = schema_accounts(rights->accounts, NULL, &inquiry->arena);
    for (size_t a = 0; a < accounts.len; a++) {
        const struct account *account = accounts.items[a];
        for (size_t i = 0; rights_see_account(rights, account) && i < account->grant_count; i++) {
            if (grant_level(&account->grants[i]) == level && emit_grant(inquiry, account, &account->grants[i]) < 0)
                return -1;
        }
    }
    return 0;
}

const struct system_table privilege_tables[] = {
    [GRANT_ON_GLOBAL] = {SYSTEM_TABLE("USER_PRIVILEGES", user_columns), .produce = produce_grants},
    [GRANT_ON_DATABASE] = {SYSTEM_TABLE("SCHEMA_PRIVILEGES", schema_columns), .produce = produce_grants},
    [GRANT_ON_TABLE] = {SYSTEM_TABLE("TABLE_PRIVILEGES", table_columns), .produce = produce_grants},
    {{0}},
};
