#include "sqlnode/ddl/sql_text.h"

#include "sqlnode/catalog/format.h"
#include "sqlnode/parse/parse.h"

bool splice_cut(struct splice *splice, struct slice piece)
{
    size_t offset = (uintptr_t)piece.data - (uintptr_t)splice->rest.data;
    if (offset > splice->rest.len || piece.len > splice->rest.len - offset)
        return false;
    buf_put(&splice->out, slice_of(splice->rest.data, offset));
    splice->rest = slice_after(splice->rest, offset + piece.len);
    return true;
}

const char *splice_finish(struct splice *splice, const struct context *context, struct arena *arena)
{
    buf_put(&splice->out, splice->rest);
    const char *text = parse_requote_names(buf_slice(&splice->out), context->eval.sql_mode, arena);
    buf_fini(&splice->out);
    return text;
}

static bool contains(struct slice text, const char *word)
{
    for (size_t len = strlen(word); text.len >= len; text = slice_after(text, 1)) {
        if (text_is_word(slice_of(text.data, len), word))
            return true;
    }
    return false;
}

int require_portable_text(const struct context *context, struct slice text, struct error *err)
{
    static const struct {
        uint64_t mode;
        const char *name;
        const char *token;
    } lexical_modes[] = {
        {MODE_NO_BACKSLASH_ESCAPES, "NO_BACKSLASH_ESCAPES", "\\"},
        {MODE_PIPES_AS_CONCAT, "PIPES_AS_CONCAT", "||"},
        {MODE_HIGH_NOT_PRECEDENCE, "HIGH_NOT_PRECEDENCE", "NOT"},
    };
    for (size_t i = 0; i < ARRAY_LEN(lexical_modes); i++) {
        if ((context->eval.sql_mode & lexical_modes[i].mode) && contains(text, lexical_modes[i].token))
            return error_set(err, ERR_UNSUPPORTED_DDL, "Unsupported %s in a stored expression under sql_mode %s",
                             lexical_modes[i].token, lexical_modes[i].name);
    }
    if (text.len > 0 && memchr(text.data, 0, text.len) != NULL)
        return error_set(err, ERR_UNSUPPORTED_DDL, "Unsupported zero byte in a stored expression; write it as \\0");
    return 0;
}

/* Returns false if the tree has a part that no stored expression may. */
static bool quote_columns(const struct ast_expr *ast, struct splice *splice)
{
    static const unsigned refused = BIT(AST_PARAMETER) | BIT(AST_USER_VARIABLE) | BIT(AST_ASSIGN_VARIABLE) |
                                    BIT(AST_SYSTEM_VARIABLE) | BIT(AST_SUBQUERY) | BIT(AST_EXISTS) | BIT(AST_ANY) |
                                    BIT(AST_ALL) | BIT(AST_INSERTED_VALUE) | BIT(AST_DEFAULT);
    if (ast->kind == AST_COLUMN && splice_cut(splice, ast->text))
        quote_name(ast->column.name, &splice->out);
    bool is_allowed = !(refused & BIT(ast->kind));
    for (size_t i = 0; is_allowed && i < ast->args.len; i++)
        is_allowed = quote_columns(ast->args.items[i], splice);
    return is_allowed;
}

int expression_text(const struct context *context, const struct ast_expr *ast, enum error_code code,
                    struct arena *arena, const char **text, struct error *err)
{
    struct splice splice = {.rest = ast->text};
    bool is_allowed = quote_columns(ast, &splice);
    *text = splice_finish(&splice, context, arena);
    if (!is_allowed)
        return error_set(err, code, "The expression %s may hold no subquery, variable or parameter", *text);
    return require_portable_text(context, ast->text, err);
}

static void add_columns(const struct ast_expr *ast, struct arena *arena, struct ast_names *names)
{
    if (ast->kind == AST_COLUMN)
        VEC_PUSH(arena, names, ast->column.name);
    for (size_t i = 0; i < ast->args.len; i++)
        add_columns(ast->args.items[i], arena, names);
}

struct ast_names columns_read_by(const char *text, struct arena *arena)
{
    struct ast_names names = {0};
    struct ast_expr *ast;
    struct error err; /* binding the text reports it */
    if (text != NULL && parse_expression(slice_of_string(text), &(struct parse_options){0}, arena, &ast, &err) == 0)
        add_columns(ast, arena, &names);
    return names;
}

bool text_reads_column(const char *text, const char *column, struct arena *arena)
{
    struct ast_names names = columns_read_by(text, arena);
    for (size_t i = 0; i < names.len; i++) {
        if (name_equal(names.items[i], column))
            return true;
    }
    return false;
}
