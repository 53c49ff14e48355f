/* CREATE VIEW and ALTER VIEW. */
#include "sqlnode/catalog/format.h"
#include "sqlnode/ddl/sql_text.h"
#include "sqlnode/ddl/statement.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/parse/parse.h"

struct expansion {
    struct ddl_statement *statement;
    const struct ast_query *root;
    struct splice splice;
};

/* Learns what a star stands for by describing its SELECT with nothing else to compute. */
static int expand_star(struct expansion *expansion, const struct ast_query *query, struct ast_select_item *star,
                       struct error *err)
{
    struct ast_select select = {.items = {star, 1}, .from = query->select->from};
    struct ast_query alone = {.kind = AST_QUERY_SELECT, .depth = query->depth, .select = &select};
    alone.with = query->with.ctes.len > 0 ? query->with : expansion->root->with;
    const struct result_column *columns;
    size_t count;
    if (statement_describe_query(expansion->statement->context, &alone, expansion->statement->arena, &columns, &count,
                                 err) < 0)
        return -1;
    if (!splice_cut(&expansion->splice, star->expr->text))
        return refuse_unsupported("view of TABLE; write SELECT * FROM", err);
    struct buf *out = &expansion->splice.out;
    for (size_t i = 0; i < count; i++) {
        const char *table = star->expr->column.table != NULL ? star->expr->column.table : columns[i].table_alias;
        buf_put_string(out, i > 0 ? "," : "");
        if (table != NULL && table[0] != '\0') {
            quote_name(table, out);
            buf_put_byte(out, '.');
        }
        quote_name(columns[i].name, out);
    }
    return 0;
}

/* Only the stars that decide the view's own columns. */
static int expand_stars(struct expansion *expansion, const struct ast_query *query, struct error *err)
{
    for (size_t i = 0; i < query->operands.len; i++) {
        if (expand_stars(expansion, query->operands.items[i].query, err) < 0)
            return -1;
    }
    for (size_t i = 0; query->kind == AST_QUERY_SELECT && i < query->select->items.len; i++) {
        struct ast_select_item *item = &query->select->items.items[i];
        if (item->expr->kind == AST_STAR && expand_star(expansion, query, item, err) < 0)
            return -1;
    }
    return 0;
}

static int make_columns(struct ddl_statement *statement, const struct ast_view *ast, struct table *table,
                        struct error *err)
{
    const struct result_column *results;
    size_t count;
    struct table_list read = {0};
    statement->context->planned_tables = &read;
    int status = statement_describe_query(statement->context, ast->query, statement->arena, &results, &count, err);
    statement->context->planned_tables = NULL;
    if (status < 0)
        return -1;
    for (size_t i = 0; i < read.len; i++) {
        if (read.items[i]->owner != 0)
            return error_set(err, ERR_VIEW_SELECT_TEMPORARY, "View's SELECT refers to a temporary table '%s'",
                             read.items[i]->name);
    }
    if (ast->columns.len > 0 && ast->columns.len != count)
        return error_set(
            err, ERR_VIEW_WRONG_LIST,
            "In definition of view, derived table or common table expression, SELECT list and column names "
            "list have different column counts");
    if (count > TABLE_COLUMNS_MAX)
        return error_set(err, ERR_TOO_MANY_FIELDS, "Too many columns");
    struct column *columns = ARENA_ARRAY(statement->arena, struct column, count);
    table->columns = columns;
    table->view.has_column_list = ast->columns.len > 0;
    for (size_t i = 0; i < count; table->column_count = ++i) {
        const char *name = ast->columns.len > 0 ? ast->columns.items[i] : results[i].name;
        if (check_name(name, NAME_OF_COLUMN, err) < 0) {
            if (ast->columns.len > 0)
                return -1;
            name = arena_printf(statement->arena, "Name_exp_%zu", i + 1);
            table->view.has_column_list = true;
        }
        if (table_find_column(table, name) != NULL)
            return error_set(err, ERR_DUP_FIELD_NAME, "Duplicate column name '%s'", name);
        columns[i] = (struct column){.name = name, .id = (uint32_t)i + 1, .type = results[i].type};
    }
    return 0;
}

static void describe_maker(struct ddl_statement *statement, const struct ast_view *ast, struct view *view)
{
    const struct context *context = statement->context;
    struct ast_user definer = rights_resolve_user(&context->rights, ast->definer);
    view->default_database = context->database;
    view->algorithm = ast->algorithm != NULL ? ast->algorithm : "UNDEFINED";
    view->definer_user = definer.name;
    view->definer_host = definer.host;
    view->security = ast->is_invoker_security ? "INVOKER" : "DEFINER";
    static const char *const check_options[] = {
        [AST_CHECK_OPTION_LOCAL] = "LOCAL", [AST_CHECK_OPTION_CASCADED] = "CASCADED"};
    view->check_option = check_options[ast->check_option];
    view->client_charset = context_collation(context, VAR_CHARACTER_SET_CLIENT)->charset->name;
    view->connection_collation = context_collation(context, VAR_COLLATION_CONNECTION)->name;
}

static int start_view(struct ddl_statement *statement, const struct ast_view *ast, struct table *table,
                      struct error *err)
{
    const struct table *old = require_table(statement->context, ast->name, err);
    if (old == NULL && ast->is_alter)
        return -1;
    if (old == NULL || (!ast->or_replace && !ast->is_alter))
        return start_table(statement, ast->name, TABLE_VIEW, table, err);
    if (old->kind != TABLE_VIEW)
        return error_set(err, ERR_WRONG_OBJECT, "'%s.%s' is not VIEW", old->database, old->name);
    *table = *old;
    table->column_count = 0;
    name_job(statement, table);
    return 0;
}

int plan_create_view(struct ddl_statement *statement, struct error *err)
{
    const struct ast_view *ast = statement->ast->view;
    struct context *context = statement->context;
    if (statement->ast->parameter_count > 0)
        return error_set(err, ERR_VIEW_SELECT_VARIABLE, "View's SELECT contains a variable or parameter");
    struct table table;
    if (start_view(statement, ast, &table, err) < 0)
        return excuse_if(statement->ast->is_conditional && err->code == ERR_TABLE_EXISTS, context, err);
    if (require_portable_text(context, ast->query->text, err) < 0 || make_columns(statement, ast, &table, err) < 0)
        return -1;
    describe_maker(statement, ast, &table.view);

    struct expansion expansion = {statement, ast->query, {.rest = ast->query->text}};
    int result = expand_stars(&expansion, ast->query, err);
    table.view.select = splice_finish(&expansion.splice, context, statement->arena);
    if (result < 0 || edit_put_table(statement->edit, &table, err) < 0)
        return -1;

    /* With the view in place, its stored text must still plan. This also finds a view that has come to read itself. */
    struct ast_query *stored;
    const struct result_column *columns;
    size_t count;
    if (parse_query(slice_of_string(table.view.select), &(struct parse_options){0}, statement->arena, &stored, err) < 0)
        return -1;
    return statement_describe_query(context, stored, statement->arena, &columns, &count, err);
}
