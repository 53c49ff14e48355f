/* Columns: their types, defaults and attributes. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/sql_text.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/ids.h"

#define COLUMN_COMMENT_CHARS_MAX 1024
#define AUTO_RANDOM_SHARD_BITS_DEFAULT 5
#define AUTO_RANDOM_RANGE_BITS_MIN 32

int check_comment(const char *comment, size_t chars_max, enum error_code code, const char *noun, const char *name,
                  struct error *err)
{
    if (comment == NULL || charset_count(&charsets[CHARSET_UTF8MB4], slice_of_string(comment)) <= chars_max)
        return 0;
    return error_set(err, code, "Comment for %s '%s' is too long (max = %zu)", noun, name, chars_max);
}

static int make_type(struct definition *definition, const struct ast_column *ast, struct type *type, struct error *err)
{
    if (column_type(&ast->type, ast->name, definition->table->collation, definition->arena, type, err) < 0)
        return -1;
    type->is_nullable = ast->nullability != AST_NULL_FORBIDDEN;
    return 0;
}

static bool is_call_of(const struct ast_expr *ast, const char *name)
{
    return ast->kind == AST_CALL && strcmp(ast->call->name, name) == 0;
}

/* NOW() must have exactly the column's precision. */
static bool takes_now(const struct type *type, const struct ast_expr *now)
{
    const struct ast_expr *precision = now->args.len > 0 ? now->args.items[0] : NULL;
    if (precision != NULL && (precision->kind != AST_LITERAL || precision->literal.kind != AST_LITERAL_INTEGER))
        return false;
    return (type->id == TYPE_DATETIME || type->id == TYPE_TIMESTAMP) &&
           type->scale == (precision != NULL ? precision->literal.number : 0);
}

static int invalid_default(const struct column *column, struct error *err)
{
    return error_set(err, ERR_INVALID_DEFAULT, "Invalid default value for '%s'", column->name);
}

int require_right_to_default(const struct definition *definition, const struct column *column, struct error *err)
{
    struct table_name sequence = column->default_sequence;
    return column->default_kind == DEFAULT_SEQUENCE
               ? rights_require_table(&definition->context->rights, PRIV_INSERT, sequence.database, sequence.name, err)
               : 0;
}

static int set_sequence_default(struct definition *definition, struct column *column, const struct ast_expr *call,
                                struct error *err)
{
    if (call->args.len != 1 || call->args.items[0]->kind != AST_COLUMN)
        return invalid_default(column, err);
    if (!type_is_integer(&column->type))
        return error_set(err, ERR_SEQUENCE_DEFAULT_TYPE, "Unsupported sequence default value for column type '%s'",
                         column->name);
    struct ast_column_name name = call->args.items[0]->column;
    column->default_kind = DEFAULT_SEQUENCE;
    /* The sequence need not exist yet: a dump may create it after the table. */
    column->default_sequence =
        (struct table_name){name.table != NULL ? name.table : definition->table->database, name.name};
    return require_right_to_default(definition, column, err);
}

static int set_constant_default(struct definition *definition, struct column *column, const struct ast_expr *ast,
                                struct error *err)
{
    struct eval *eval = &definition->context->eval;
    struct value value;
    struct type type;
    if (statement_evaluate(definition->context, ast, &value, &type, err) < 0)
        return -1;
    if (value_is_null(value))
        return column->type.is_nullable ? 0 : invalid_default(column, err);
    if (column->type.id == TYPE_TEXT || column->type.id == TYPE_JSON) {
        error_format(err, ERR_BLOB_CANT_HAVE_DEFAULT,
                     "BLOB, TEXT, GEOMETRY or JSON column '%s' can't have a default value", column->name);
        if ((eval->sql_mode & MODE_STRICT) || value.kind != VALUE_STRING || value.len > 0)
            return -1;
        warnings_add(&eval->warnings, LEVEL_WARNING, err->code, "%s", err->message);
        return 0;
    }
    bool was_strict = eval->is_strict;
    uint64_t sql_mode = eval->sql_mode;
    eval->is_strict = true;
    if (!(sql_mode & MODE_STRICT))
        eval->sql_mode &= ~(MODE_NO_ZERO_DATE | MODE_NO_ZERO_IN_DATE);
    int result = eval_assign(eval, &value, &type, &column->type, column->name, 1, err);
    eval->is_strict = was_strict;
    eval->sql_mode = sql_mode;
    column->default_kind = DEFAULT_CONSTANT;
    column->default_value = value;
    return result < 0 ? invalid_default(column, err) : 0;
}

/* MariaDB's dumps leave out the parentheses that MySQL needs around these. */
static bool is_mariadb_default(const struct definition *definition, const struct column *column,
                               const struct ast_expr *ast)
{
    if (ast->kind == AST_CALL && !is_call_of(ast, "NOW"))
        return true;
    if (!context_is_restoring(definition->context))
        return false;
    if (ast->kind == AST_CALL)
        return !takes_now(&column->type, ast);
    return column->type.id == TYPE_TEXT && ast->kind == AST_LITERAL && ast->literal.kind != AST_LITERAL_NULL;
}

int set_default(struct definition *definition, struct column *column, struct ast_default ast, struct error *err)
{
    column->default_kind = DEFAULT_NONE;
    column->default_value = VALUE_OF_NULL;
    column->default_expression = NULL;
    column->default_sequence = (struct table_name){0};
    if (ast.expr == NULL)
        return 0;
    if (column->generation_expression != NULL)
        return error_set(err, ERR_WRONG_USAGE, "Incorrect usage of DEFAULT and generated column");
    if (is_call_of(ast.expr, "NEXTVAL"))
        return set_sequence_default(definition, column, ast.expr, err);
    if (ast.is_parenthesized || is_mariadb_default(definition, column, ast.expr)) {
        column->default_kind = DEFAULT_EXPRESSION;
        return expression_text(definition->context, ast.expr, ERR_DEFAULT_EXPRESSION_FUNCTION, definition->arena,
                               &column->default_expression, err);
    }
    if (!is_call_of(ast.expr, "NOW"))
        return set_constant_default(definition, column, ast.expr, err);
    column->default_kind = DEFAULT_NOW;
    return takes_now(&column->type, ast.expr) ? 0 : invalid_default(column, err);
}

int refuse_auto_random(const char *reason, struct error *err)
{
    return error_set(err, ERR_INVALID_AUTO_RANDOM, "Invalid auto random: %s", reason);
}

int make_auto_random(const struct ast_column *ast, const struct type *type, struct auto_id *auto_id, struct error *err)
{
    uint32_t shard_bits =
        ast->auto_random_argument_count > 0 ? ast->auto_random_arguments[0] : AUTO_RANDOM_SHARD_BITS_DEFAULT;
    uint32_t range_bits = ast->auto_random_argument_count > 1 ? ast->auto_random_arguments[1] : 64;
    if (type->id != TYPE_BIGINT)
        return refuse_auto_random("the column must be a BIGINT", err);
    if (ast->is_auto_increment || ast->default_value.expr != NULL || ast->generated != NULL)
        return refuse_auto_random("it does not go with AUTO_INCREMENT, DEFAULT or a generated column", err);
    if (shard_bits < 1 || shard_bits > SHARD_BITS_MAX)
        return refuse_auto_random("the shard bits must be from 1 to 15", err);
    if (range_bits < AUTO_RANDOM_RANGE_BITS_MIN || range_bits > 64)
        return refuse_auto_random("the range bits must be from 32 to 64", err);
    if (range_bits - shard_bits - !type->is_unsigned < AUTO_RANDOM_COUNTER_BITS_MIN)
        return refuse_auto_random("at least 27 bits must remain for the counter", err);
    *auto_id = (struct auto_id){AUTO_ID_RANDOM, .shard_bits = (uint8_t)shard_bits, .range_bits = (uint8_t)range_bits};
    return 0;
}

static int make_auto_id(const struct ast_column *ast, struct column *column, struct auto_id *auto_id, struct error *err)
{
    *auto_id = (struct auto_id){0};
    if (ast->is_auto_random)
        return make_auto_random(ast, &column->type, auto_id, err);
    if (!ast->is_auto_increment)
        return 0;
    if (!type_is_integer(&column->type) && type_class(&column->type) != CLASS_REAL)
        return error_set(err, ERR_WRONG_FIELD_SPEC, "Incorrect column specifier for column '%s'", column->name);
    if (ast->generated != NULL)
        return error_set(err, ERR_WRONG_USAGE, "Incorrect usage of AUTO_INCREMENT and generated column");
    auto_id->kind = AUTO_ID_INCREMENT;
    return 0;
}

int make_column(struct definition *definition, const struct ast_column *ast, struct column *column,
                struct auto_id *auto_id, struct error *err)
{
    *column = (struct column){.name = ast->name, .comment = ast->comment, .is_declared_stored = ast->is_stored};
    column->visibility = ast->is_invisible ? COLUMN_INVISIBLE : COLUMN_VISIBLE;
    if (check_name(ast->name, NAME_OF_COLUMN, err) < 0 || make_type(definition, ast, &column->type, err) < 0 ||
        check_comment(ast->comment, COLUMN_COMMENT_CHARS_MAX, ERR_COLUMN_COMMENT_TOO_LONG, "field", ast->name, err) <
            0 ||
        make_auto_id(ast, column, auto_id, err) < 0)
        return -1;
    if (ast->generated != NULL && expression_text(definition->context, ast->generated, ERR_GENERATED_COLUMN_FUNCTION,
                                                  definition->arena, &column->generation_expression, err) < 0)
        return -1;
    if (set_default(definition, column, ast->default_value, err) < 0)
        return -1;
    if (auto_id->kind != AUTO_ID_NONE) {
        column->type.is_nullable = false;
        if (column->default_kind != DEFAULT_NONE)
            return invalid_default(column, err);
    }
    column->is_now_on_update = ast->on_update != NULL;
    if (ast->on_update != NULL && (ast->generated != NULL || !takes_now(&column->type, ast->on_update)))
        return error_set(err, ERR_INVALID_ON_UPDATE, "Invalid ON UPDATE clause for '%s' column", column->name);
    return 0;
}

/* ---- Checks of the whole table ---- */

static bool is_auto_id(const struct table *table, const struct column *column)
{
    return table->auto_id.kind != AUTO_ID_NONE && column_position(table, column) == table->auto_id.column;
}

static int check_reads(const struct table *table, const struct column *column, struct ast_names names,
                       struct error *err)
{
    bool is_generated = column->generation_expression != NULL;
    for (size_t i = 0; i < names.len; i++) {
        const struct column *read = table_find_column(table, names.items[i]);
        if (read == NULL || read->id == ROW_ID_COLUMN_ID)
            return error_set(err, ERR_BAD_FIELD, "Unknown column '%s' in '%s'", names.items[i],
                             is_generated ? "generated column function" : "default value expression");
        if (is_auto_id(table, read))
            return error_set(err,
                             is_generated ? ERR_GENERATED_COLUMN_READS_AUTO_ID : ERR_DEFAULT_EXPRESSION_READS_AUTO_ID,
                             "%s column '%s' cannot refer to auto-increment column.",
                             is_generated ? "Generated" : "Default value expression of", column->name);
        if (is_generated && read >= column && read->generation_expression != NULL)
            return error_set(err, ERR_GENERATED_COLUMN_ORDER,
                             "Generated column can refer only to generated columns defined prior to it.");
        if (!is_generated &&
            (read->generation_expression != NULL || (read >= column && read->default_kind == DEFAULT_EXPRESSION)))
            return error_set(
                err, ERR_DEFAULT_EXPRESSION_ORDER,
                "Default value expression of column '%s' cannot refer to a generated column, or to a later "
                "one whose default is an expression.",
                column->name);
    }
    return 0;
}

static int check_column_expression(struct definition *definition, const struct column *column, struct error *err)
{
    const char *text =
        column->generation_expression != NULL ? column->generation_expression : column->default_expression;
    if (text == NULL)
        return 0;
    const struct expr *expr;
    if (check_reads(definition->table, column, columns_read_by(text, definition->arena), err) < 0 ||
        statement_bind_stored(definition->context, definition->table, text, definition->arena, &expr, err) < 0)
        return -1;
    if (column->generation_expression != NULL && (expr->uses & ~USES_ROW) != 0)
        return error_set(err, ERR_GENERATED_COLUMN_NAMED_FUNCTION,
                         "Expression of generated column '%s' contains a disallowed function.", column->name);
    if (expr->uses & (USES_SESSION | USES_CALLBACK))
        return error_set(err, ERR_DEFAULT_EXPRESSION_FUNCTION,
                         "Default value expression of column '%s' contains a disallowed function.", column->name);
    return 0;
}

static int check_auto_id(const struct table *table, struct error *err)
{
    if (table->auto_id.kind == AUTO_ID_RANDOM && table->handle->parts[0].column != table->auto_id.column)
        return refuse_auto_random("the column must be the first of a clustered primary key", err);
    if (table->auto_id.kind == AUTO_ID_INCREMENT && table_index_led_by(table, &table->auto_id.column, 1) == NULL)
        return refuse_auto_key(err);
    return 0;
}

int refuse_auto_key(struct error *err)
{
    return error_set(err, ERR_WRONG_AUTO_KEY,
                     "Incorrect table definition; there can be only one auto column and it must be defined as a key");
}

static int refuse_duplicate_column(const char *name, struct error *err)
{
    return error_set(err, ERR_DUP_FIELD_NAME, "Duplicate column name '%s'", name);
}

int check_columns(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table;
    bool has_visible = false;
    for (size_t i = 0; i < table_named_column_count(table); i++) {
        const struct column *column = &table->columns[i];
        has_visible |= column->visibility == COLUMN_VISIBLE;
        if (definition->original != NULL && table_find_column(table, column->name) != column)
            return refuse_duplicate_column(column->name, err);
        if (check_column_expression(definition, column, err) < 0)
            return -1;
    }
    if (!has_visible)
        return error_set(err, ERR_NO_VISIBLE_COLUMN, "A table must have at least one visible column.");
    return check_auto_id(table, err);
}

static bool says_null(const struct ast_column *ast)
{
    const struct ast_expr *value = ast->default_value.expr;
    return ast->nullability == AST_NULL_ALLOWED ||
           (!ast->is_auto_increment && value != NULL && value->kind == AST_LITERAL &&
            value->literal.kind == AST_LITERAL_NULL);
}

int place_column(struct definition *definition, struct column column, const struct ast_column *ast, size_t position,
                 struct error *err)
{
    const struct table *table = definition->table;
    if (column.id == 0 && column.visibility != COLUMN_INDEX_PART && table_find_column(table, column.name) != NULL)
        return refuse_duplicate_column(column.name, err);
    if (column.id == 0 && table->public_column_count == TABLE_COLUMNS_MAX)
        return error_set(err, ERR_TOO_MANY_FIELDS, "Too many columns");
    if (column.id == 0)
        column.id = ++definition->table->last_column_id;
    if (ast != NULL && says_null(ast))
        VEC_PUSH(definition->arena, &definition->declared_null, column.id);
    shape_place_column(&definition->shape, column, position);
    return 0;
}
