#include "common/expr/sql_mode.h"
#include "sqlnode/parse/build.h"

void build_into(struct parser *p, struct ast_names variables, struct ast_select *select)
{
    if (p->statement->into.len > 0)
        parser_fail(p, ERR_MULTIPLE_INTO_CLAUSES, "Multiple INTO clauses in one query block.");
    p->statement->into = variables;
    p->into_select = select;
}

void build_select_statement(struct parser *p, struct ast_query *query)
{
    p->statement->kind = AST_SELECT;
    p->statement->query = query;
    while (query->operands.len > 0)
        query = query->operands.items[query->operands.len - 1].query;
    /* This is the one place for INTO. One that is left over fails the parse at its end. */
    if (p->into_select == query->select)
        p->into_select = NULL;
}

struct ast_statement *ast_select_of(const struct ast_expr *expr, struct arena *arena)
{
    struct ast_query *query = ARENA_NEW(arena, struct ast_query);
    query->select = ARENA_NEW(arena, struct ast_select);
    VEC_PUSH(arena, &query->select->items, (struct ast_select_item){.expr = (struct ast_expr *)expr, .name = ""});
    query->limit.count = ARENA_NEW(arena, struct ast_expr);
    query->limit.count->literal = (struct ast_literal){.kind = AST_LITERAL_INTEGER, .number = 1};
    struct ast_statement *statement = ARENA_NEW(arena, struct ast_statement);
    *statement = (struct ast_statement){.kind = AST_SELECT, .text = expr->text, .query = query};
    return statement;
}

void build_explain(struct parser *p, struct span explained, bool is_analyze, const char *format)
{
    struct ast_statement *inner = p->statement;
    if (inner->into.len > 0)
        parser_unsupported(p, "EXPLAIN of SELECT ... INTO");
    inner->text = parser_text(p, explained);
    p->statement = ARENA_NEW(p->arena, struct ast_statement);
    p->statement->kind = AST_EXPLAIN;
    p->statement->parameter_count = inner->parameter_count;
    p->statement->explain = (struct ast_explain){is_analyze, format, inner};
}

struct ast_insert *build_insert(struct parser *p, struct ast_table_name table, struct ast_names partitions)
{
    struct ast_insert *insert = ARENA_NEW(p->arena, struct ast_insert);
    insert->table = table;
    insert->partitions = partitions;
    p->statement->kind = AST_INSERT;
    p->statement->insert = insert;
    return insert;
}

void build_insert_set(struct parser *p, struct ast_assignments assignments)
{
    struct ast_insert *insert = p->statement->insert;
    struct ast_exprs row = {0};
    for (size_t i = 0; i < assignments.len; i++) {
        VEC_PUSH(p->arena, &insert->columns, assignments.items[i].column);
        VEC_PUSH(p->arena, &row, assignments.items[i].value);
    }
    VEC_PUSH(p->arena, &insert->rows, row);
}

void build_insert_query(struct parser *p, struct ast_query *query)
{
    /* VALUES ROW(...) is the plain form, where DEFAULT has a meaning. */
    if (query->kind == AST_QUERY_VALUES && query->order_by.len == 0 && query->limit.count == NULL &&
        query->with.ctes.len == 0)
        p->statement->insert->rows = query->rows;
    else
        p->statement->insert->query = query;
}

void build_update(struct parser *p, const struct ast_update *update)
{
    if (update->from->kind == AST_FROM_JOIN && (update->order_by.len > 0 || update->limit.count != NULL))
        parser_fail(p, ERR_WRONG_USAGE, "Incorrect usage of UPDATE and %s",
                    update->order_by.len > 0 ? "ORDER BY" : "LIMIT");
    p->statement->kind = AST_UPDATE;
    p->statement->update = ARENA_NEW(p->arena, struct ast_update);
    *p->statement->update = *update;
}

void build_multiple_delete(struct parser *p, struct ast_table_names targets, struct ast_from *from,
                           struct ast_expr *where)
{
    p->statement->delete_->targets = targets;
    p->statement->delete_->from = from;
    p->statement->delete_->where = where;
}

void build_load_data(struct parser *p, struct slice file)
{
    p->statement->kind = AST_LOAD_DATA;
    p->statement->load_data = ARENA_NEW(p->arena, struct ast_load_data);
    *p->statement->load_data = (struct ast_load_data){
        .file = file,
        .field_end = SLICE_LITERAL("\t"),
        .enclosure = SLICE_LITERAL(""),
        .escape = (p->sql_mode & MODE_NO_BACKSLASH_ESCAPES) ? SLICE_LITERAL("") : SLICE_LITERAL("\\"),
        .line_start = SLICE_LITERAL(""),
        .line_end = SLICE_LITERAL("\n"),
    };
}

struct ast_show *build_show(struct parser *p, enum ast_show_kind kind)
{
    p->statement->kind = AST_SHOW;
    p->statement->show = ARENA_NEW(p->arena, struct ast_show);
    p->statement->show->kind = kind;
    return p->statement->show;
}

struct ast_show *build_show_of_table(struct parser *p, enum ast_show_kind kind, struct ast_table_name table,
                                     const char *database)
{
    struct ast_show *show = build_show(p, kind);
    show->table = (struct ast_table_name){database != NULL ? database : table.database, table.name};
    return show;
}

struct ast_setting *build_setting(struct parser *p, enum ast_setting_kind kind, const char *name)
{
    struct ast_settings *settings = &p->statement->settings;
    VEC_PUSH(p->arena, settings, (struct ast_setting){.kind = kind, .name = name});
    return &settings->items[settings->len - 1];
}

static struct ast_expr *word_as_string(struct parser *p, struct slice text, const char *word)
{
    struct ast_expr *string = build_string(p, (struct span){0}, slice_of_string(word));
    string->text = text;
    return string;
}

void build_system_setting(struct parser *p, enum ast_scope scope, const char *name, struct ast_expr *value)
{
    if (value != NULL && value->kind == AST_COLUMN && value->column.table == NULL)
        value = word_as_string(p, value->text, value->column.name);
    struct ast_setting *setting = build_setting(p, AST_SET_SYSTEM_VARIABLE, name);
    setting->scope = scope;
    setting->value = value;
}

void build_characteristic(struct parser *p, struct span span, const char *variable, const char *value)
{
    build_system_setting(p, p->setting_scope, variable, word_as_string(p, parser_text(p, span), value));
}

void build_access_mode(struct parser *p, struct span span, enum ast_choice read_only)
{
    if (p->statement->begin.read_only != AST_UNSPECIFIED && p->statement->begin.read_only != read_only)
        parser_fail_at(p, span);
    p->statement->begin.read_only = read_only;
}

void build_completion(struct parser *p, struct span release, enum ast_statement_kind kind, bool chains, bool releases)
{
    if (chains && releases)
        parser_fail_at(p, release);
    p->statement->kind = kind;
    p->statement->completion = (struct ast_completion){chains, releases};
}
