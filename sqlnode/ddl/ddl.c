#include "sqlnode/ddl/ddl.h"

#include "sqlnode/ddl/admin.h"
#include "sqlnode/ddl/regions.h"
#include "sqlnode/ddl/statement.h"
#include "sqlnode/plan/statistics.h"

static const struct {
    const char *job_type;
    ddl_planner *plan;
} schema_changes[] = {
    [AST_CREATE_DATABASE] = {"create schema", plan_create_database},
    [AST_ALTER_DATABASE] = {"modify schema charset and collate", plan_alter_database},
    [AST_DROP_DATABASE] = {"drop schema", plan_drop_database},
    [AST_CREATE_TABLE] = {"create table", plan_create_table},
    [AST_ALTER_TABLE] = {"alter table", plan_alter_table},
    [AST_DROP_TABLE] = {"drop table", plan_drop_tables},
    [AST_RENAME_TABLE] = {"rename table", plan_rename_tables},
    [AST_TRUNCATE_TABLE] = {"truncate table", plan_truncate_table},
    [AST_CREATE_VIEW] = {"create view", plan_create_view},
    [AST_DROP_VIEW] = {"drop view", plan_drop_tables},
    [AST_CREATE_SEQUENCE] = {"create sequence", plan_create_sequence},
    [AST_ALTER_SEQUENCE] = {"alter sequence", plan_alter_sequence},
    [AST_DROP_SEQUENCE] = {"drop sequence", plan_drop_tables},
};

static int run_admin(struct report *report, const struct ast_admin *admin, struct error *err)
{
    report->where = admin->where;
    if (admin->kind == AST_ADMIN_SHOW_DDL_JOBS)
        return admin_show_jobs(report, admin->job_count, err);
    if (admin->kind == AST_ADMIN_CANCEL_DDL_JOBS)
        return admin_cancel_jobs(report, admin->job_ids, err);
    for (size_t i = 0; i < admin->tables.len; i++) {
        if (admin_check_table(report->context, admin->tables.items[i], admin->index, err) < 0)
            return -1;
    }
    return 0;
}

static void report_analysis(struct report *report, const char *table, enum ast_upkeep upkeep, const char *kind,
                            const char *text)
{
    static const char *const operations[] = {"analyze", "optimize", "check"};
    const char *cells[] = {table, operations[upkeep], kind, text};
    for (size_t i = 0; i < ARRAY_LEN(cells); i++)
        report_text(report, cells[i]);
}

/* As in MySQL, a name that is no table gives rows that say so, and not an error. OPTIMIZE only analyzes, since
 * space comes back by itself. */
static int analyze_tables(struct report *report, const struct ast_statement *ast, struct error *err)
{
    const struct ast_table_names *names = &ast->tables;
    struct context *context = report->context;
    for (size_t i = 0; i < names->len; i++) {
        if (names->items[i].database == NULL && context->database == NULL)
            return error_set(err, ERR_NO_DB, "No database selected");
    }
    REPORT_BEGIN(report, err, "Table", "Op", "Msg_type", "Msg_text");
    for (size_t i = 0; i < names->len && !report->has_failed; i++) {
        const char *database = names->items[i].database != NULL ? names->items[i].database : context->database;
        const char *name = arena_printf(&context->arena, "%s.%s", database, names->items[i].name);
        struct error refusal;
        const struct table *table = context_require_table(context, database, names->items[i].name, &refusal);
        bool is_stored = table != NULL && table->kind == TABLE_STORED;
        if (is_stored && (ast->upkeep == AST_UPKEEP_CHECK ? admin_check_table(context, names->items[i], NULL, err)
                                                          : statistics_analyze(context, table, err)) < 0)
            report->has_failed = true;
        if (!is_stored)
            report_analysis(report, name, ast->upkeep, "Error",
                            table == NULL ? refusal.message
                                          : arena_printf(&context->arena, "'%s' is not BASE TABLE", name));
        report_analysis(report, name, ast->upkeep, "status", is_stored ? "OK" : "Operation failed");
    }
    return report_end(report);
}

static int run_in_snapshot(struct report *report, const struct ast_statement *ast, struct error *err)
{
    if (ast->kind == AST_SPLIT)
        return split_table(report, ast->split, err);
    if (ast->kind == AST_ADMIN)
        return run_admin(report, ast->admin, err);
    return analyze_tables(report, ast, err);
}

int ddl_run(struct context *context, const struct ast_statement *ast, struct result_sink *sink, struct error *err)
{
    if (ast->kind < ARRAY_LEN(schema_changes) && schema_changes[ast->kind].plan != NULL)
        return ddl_statement_run(context, ast, schema_changes[ast->kind].job_type, schema_changes[ast->kind].plan, err);

    const struct services *services = context->services;
    struct txn *txn;
    if (txn_begin(services->kv, &(struct txn_options){TXN_OPTIMISTIC, .interrupted = &context->interrupted}, &txn,
                  err) < 0)
        return -1;
    const struct schema *schema;
    int result = catalog_load(services->catalog, services->kv, txn_schema_version(txn), &schema, err);
    if (result == 0) {
        const struct schema *outer = context->schema;
        context->schema = schema;
        context->txn = txn;
        result = run_in_snapshot(&(struct report){.context = context, .sink = sink}, ast, err);
        context->txn = NULL;
        context->schema = outer;
        schema_release(schema);
    }
    txn_rollback(txn);
    return result;
}
