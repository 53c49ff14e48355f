/* The privileges of the statements that are not planned. They are checked by name, before any table is looked up, so an
 * error tells nothing of what exists. A new kind of statement does not compile until it has a rule here. */
#include "sqlnode/account/account.h"

#define TO_MOVE_AWAY (PRIV_ALTER | PRIV_DROP)
#define TO_MOVE_IN (PRIV_CREATE | PRIV_INSERT)
#define ANY_PRIVILEGE 0

struct guard {
    const struct context *context;
    const struct rights *rights;
    struct error *err;
};

static const char *database_or_current(const struct guard *guard, const char *database)
{
    return database != NULL ? database : guard->context->database;
}

static int on_database(const struct guard *guard, unsigned needed, const char *database)
{
    return rights_require_database(guard->rights, needed, database_or_current(guard, database), guard->err);
}

static int on_table(const struct guard *guard, unsigned needed, struct ast_table_name table)
{
    return rights_require_table(guard->rights, needed, database_or_current(guard, table.database), table.name,
                                guard->err);
}

/* Only where the statement takes the name to mean the session's temporary table, if there is one. */
static bool is_temporary(const struct guard *guard, struct ast_table_name table)
{
    const struct schema *schema = guard->rights->accounts;
    return schema != NULL && context_temporary_table(guard->context, schema, database_or_current(guard, table.database),
                                                     table.name) != NULL;
}

static int on_any_table(const struct guard *guard, unsigned needed, struct ast_table_name table)
{
    return is_temporary(guard, table) ? 0 : on_table(guard, needed, table);
}

static int on_tables(const struct guard *guard, int (*on_each)(const struct guard *, unsigned, struct ast_table_name),
                     unsigned needed, struct ast_table_names tables)
{
    for (size_t i = 0; i < tables.len; i++) {
        if (on_each(guard, needed, tables.items[i]) < 0)
            return -1;
    }
    return 0;
}

/* ---- Definitions of tables ---- */

static int guard_constraint(const struct guard *guard, struct ast_table_name table,
                            const struct ast_constraint *constraint)
{
    struct ast_table_name parent = constraint->reference.table;
    if (constraint->kind != AST_CONSTRAINT_FOREIGN_KEY)
        return 0;
    parent.database = parent.database != NULL ? parent.database : table.database;
    return on_table(guard, PRIV_REFERENCES, parent);
}

static int guard_constraints(const struct guard *guard, struct ast_table_name table, struct ast_constraints constraints)
{
    for (size_t i = 0; i < constraints.len; i++) {
        if (guard_constraint(guard, table, constraints.items[i]) < 0)
            return -1;
    }
    return 0;
}

static int guard_create_table(const struct guard *guard, const struct ast_create_table *create)
{
    if (create->is_temporary ? on_database(guard, PRIV_CREATE_TEMPORARY_TABLES, create->table.database) < 0
                             : on_table(guard, create->query != NULL ? TO_MOVE_IN : PRIV_CREATE, create->table) < 0)
        return -1;
    if (create->like.name != NULL && on_any_table(guard, PRIV_SELECT, create->like) < 0)
        return -1;
    return guard_constraints(guard, create->table, create->constraints);
}

/* CREATE INDEX and DROP INDEX arrive as such changes. */
static bool concerns_only_an_index(const struct ast_alter *change)
{
    if (change->kind == AST_ALTER_ADD_CONSTRAINT)
        return change->constraint->kind == AST_CONSTRAINT_INDEX || change->constraint->kind == AST_CONSTRAINT_UNIQUE;
    return change->kind == AST_ALTER_DROP_INDEX || change->kind == AST_ALTER_ALGORITHM ||
           change->kind == AST_ALTER_LOCK;
}

static int guard_change(const struct guard *guard, struct ast_table_name table, const struct ast_alter *change)
{
    if (concerns_only_an_index(change) && on_table(guard, PRIV_INDEX, table) == 0)
        return 0;
    unsigned here = PRIV_ALTER, there = 0;
    if (change->kind == AST_ALTER_DROP_PARTITION || change->kind == AST_ALTER_TRUNCATE_PARTITION)
        here = TO_MOVE_AWAY;
    if (change->kind == AST_ALTER_RENAME_TABLE) {
        here = TO_MOVE_AWAY;
        there = TO_MOVE_IN;
    }
    if (change->kind == AST_ALTER_EXCHANGE_PARTITION)
        here = there = TO_MOVE_AWAY | TO_MOVE_IN;
    if (on_table(guard, here, table) < 0 || (there != 0 && on_table(guard, there, change->table) < 0) ||
        (change->constraint != NULL && guard_constraint(guard, table, change->constraint) < 0))
        return -1;
    return change->column != NULL ? guard_constraints(guard, table, change->column->constraints) : 0;
}

static int guard_alter_table(const struct guard *guard, const struct ast_alter_table *alter)
{
    if (is_temporary(guard, alter->table))
        return 0;
    for (size_t i = 0; i < alter->changes.len; i++) {
        if (guard_change(guard, alter->table, alter->changes.items[i]) < 0)
            return -1;
    }
    return alter->changes.len == 0 ? on_table(guard, PRIV_ALTER, alter->table) : 0;
}

static int guard_renames(const struct guard *guard, struct ast_renames renames)
{
    for (size_t i = 0; i < renames.len; i++) {
        if (on_table(guard, TO_MOVE_AWAY, renames.items[i].from) < 0 ||
            on_table(guard, TO_MOVE_IN, renames.items[i].to) < 0)
            return -1;
    }
    return 0;
}

static int guard_view(const struct guard *guard, const struct ast_view *view)
{
    const struct rights *rights = guard->rights;
    if (on_table(guard, PRIV_CREATE_VIEW | (view->or_replace ? PRIV_DROP : 0), view->name) < 0)
        return -1;
    bool is_own = view->definer.name == NULL ||
                  schema_find_account(rights->accounts, view->definer.name, view->definer.host) == rights->account;
    return is_own ? 0 : rights_require_global(rights, PRIV_SUPER, guard->err);
}

/* ---- The rest ---- */

static int guard_show_create(const struct guard *guard, struct ast_table_name name)
{
    if (on_table(guard, ANY_PRIVILEGE, name) < 0)
        return -1;
    const struct table *table =
        schema_find_table(guard->rights->accounts, database_or_current(guard, name.database), name.name);
    return table != NULL && table->kind == TABLE_VIEW ? on_table(guard, PRIV_SELECT | PRIV_SHOW_VIEW, name) : 0;
}

static int guard_show(const struct guard *guard, const struct ast_show *show)
{
    if (show->table.name != NULL && is_temporary(guard, show->table))
        return 0;
    if (show->kind == AST_SHOW_CREATE_TABLE || show->kind == AST_SHOW_CREATE_VIEW)
        return guard_show_create(guard, show->table);
    if (show->table.name != NULL)
        return on_table(guard, show->kind == AST_SHOW_REGIONS ? PRIV_SELECT : ANY_PRIVILEGE, show->table);
    bool is_of_database =
        show->table.database != NULL || show->kind == AST_SHOW_TABLES || show->kind == AST_SHOW_TABLE_STATUS;
    return is_of_database ? on_database(guard, ANY_PRIVILEGE, show->table.database) : 0;
}

static int guard_locks(const struct guard *guard, struct ast_table_locks locks)
{
    for (size_t i = 0; i < locks.len; i++) {
        if (on_database(guard, PRIV_LOCK_TABLES, locks.items[i].table.database) < 0 ||
            on_any_table(guard, PRIV_SELECT, locks.items[i].table) < 0)
            return -1;
    }
    return 0;
}

static bool sets_global(struct ast_settings settings)
{
    for (size_t i = 0; i < settings.len; i++) {
        if (settings.items[i].scope == AST_SCOPE_GLOBAL)
            return true;
    }
    return false;
}

bool guard_concerns(const struct ast_statement *ast)
{
    switch (ast->kind) {
    case AST_EMPTY ... AST_EXPLAIN:
    case AST_BEGIN ... AST_RELEASE_SAVEPOINT:
    case AST_PREPARE ... AST_DEALLOCATE:
    case AST_USE: /* checked where the protocol's ways to choose a database meet */
    case AST_UNLOCK_TABLES:
        return false;
    case AST_SET:
        return sets_global(ast->settings);
    case AST_SHOW:
        return ast->show->kind < AST_SHOW_VARIABLES || ast->show->kind > AST_SHOW_ERRORS;
    default:
        return true;
    }
}

int guard_statement(const struct context *context, const struct ast_statement *ast, struct error *err)
{
    const struct guard *guard = &(struct guard){context, &context->rights, err};
    switch (ast->kind) {
    case AST_LOAD_DATA:
        return on_any_table(guard, PRIV_INSERT | (ast->load_data->is_replace ? PRIV_DELETE : 0), ast->load_data->table);
    case AST_CREATE_DATABASE:
        return on_database(guard, PRIV_CREATE, ast->database.name);
    case AST_ALTER_DATABASE:
        return on_database(guard, PRIV_ALTER, ast->database.name);
    case AST_DROP_DATABASE:
        return on_database(guard, PRIV_DROP, ast->database.name);
    case AST_CREATE_TABLE:
        return guard_create_table(guard, ast->create_table);
    case AST_ALTER_TABLE:
        return guard_alter_table(guard, &ast->alter_table);
    case AST_DROP_TABLE:
    case AST_TRUNCATE_TABLE:
        return ast->is_temporary ? 0 : on_tables(guard, on_any_table, PRIV_DROP, ast->tables);
    case AST_DROP_VIEW:
    case AST_DROP_SEQUENCE:
        return on_tables(guard, on_table, PRIV_DROP, ast->tables);
    case AST_RENAME_TABLE:
        return guard_renames(guard, ast->renames);
    case AST_CREATE_VIEW:
        return guard_view(guard, ast->view);
    case AST_CREATE_SEQUENCE:
        return on_table(guard, PRIV_CREATE, ast->sequence.name);
    case AST_ALTER_SEQUENCE:
        return on_table(guard, PRIV_ALTER, ast->sequence.name);
    case AST_SPLIT:
        return on_table(guard, PRIV_ALTER, ast->split->table);
    case AST_ANALYZE_TABLE:
        return on_tables(guard, on_any_table, PRIV_SELECT | PRIV_INSERT, ast->tables);
    case AST_SHOW:
        return guard_show(guard, ast->show);
    case AST_LOCK_TABLES:
        return guard_locks(guard, ast->table_locks);
    case AST_ADMIN:
    case AST_SET:
        return rights_require_global(guard->rights, PRIV_SUPER, err);
    case AST_FLUSH:
        return rights_require_global(guard->rights, PRIV_RELOAD, err);
    case AST_KILL: /* these two depend on what they find, and check for themselves */
    case AST_ACCOUNT:
    case AST_EMPTY ... AST_EXPLAIN:
    case AST_BEGIN ... AST_RELEASE_SAVEPOINT:
    case AST_PREPARE ... AST_DEALLOCATE:
    case AST_USE:
    case AST_UNLOCK_TABLES:
        return 0;
    }
    UNREACHABLE();
}

int guard_explained_views(const struct context *context, struct table_list tables, struct error *err)
{
    for (size_t i = 0; i < tables.len; i++) {
        const struct table *table = tables.items[i];
        if (table->kind == TABLE_VIEW &&
            !(rights_privileges(&context->rights, table->database, table->name) & PRIV_SHOW_VIEW))
            return error_set(err, ERR_VIEW_NO_EXPLAIN,
                             "EXPLAIN/SHOW can not be issued; lacking privileges for underlying table");
    }
    return 0;
}
