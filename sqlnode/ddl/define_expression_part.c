/* Parts of an index that are expressions. Each is a generated column that no statement can name, and that lasts as long
 * as its index. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/sql_text.h"
#include "sqlnode/exec/exec.h"

static int check_reads(const struct definition *definition, const char *text, struct error *err)
{
    const struct table *table = definition->table;
    struct ast_names names = columns_read_by(text, definition->arena);
    for (size_t i = 0; i < names.len; i++) {
        const struct column *read = table_find_column(table, names.items[i]);
        if (read == NULL || read->id == ROW_ID_COLUMN_ID)
            return error_set(err, ERR_BAD_FIELD, "Unknown column '%s' in 'functional index'", names.items[i]);
        if (table->auto_id.kind != AUTO_ID_NONE && column_position(table, read) == table->auto_id.column)
            return error_set(err, ERR_EXPRESSION_INDEX_READS_AUTO_ID,
                             "A functional index cannot refer to an auto-increment column.");
    }
    return 0;
}

/* One that holds each value of the expression unchanged. */
static int choose_type(struct definition *definition, const char *text, struct type *type, struct error *err)
{
    const struct expr *expr;
    if (check_reads(definition, text, err) < 0 ||
        statement_bind_stored(definition->context, definition->table, text, definition->arena, &expr, err) < 0)
        return -1;
    if ((expr->uses & ~USES_ROW) != 0)
        return error_set(err, ERR_EXPRESSION_INDEX_FUNCTION,
                         "Expression of functional index contains a disallowed function: %s", text);
    *type = expr->type;
    if (type->id == TYPE_JSON)
        return error_set(err, ERR_EXPRESSION_INDEX_ON_JSON,
                         "Cannot create a functional index on a function that returns a JSON or GEOMETRY value.");
    if (type->id == TYPE_TEXT)
        return error_set(err, ERR_EXPRESSION_INDEX_ON_TEXT,
                         "Cannot create a functional index on an expression that returns a BLOB or TEXT. Please "
                         "consider using CAST.");
    if (type->id == TYPE_NULL)
        return error_set(err, ERR_EXPRESSION_INDEX_ON_NULL, "The used storage engine cannot index the expression '%s'.",
                         text);
    if (type_is_integer(type))
        *type = type_integer(TYPE_BIGINT, type->is_unsigned);
    else if (type_is_string(type))
        *type = type_varchar(type->length, type->collation);
    type->is_nullable = true;
    return 0;
}

int add_expression_part(struct definition *definition, const struct ast_expr *ast, size_t *position, struct error *err)
{
    if (ast->kind == AST_COLUMN)
        return error_set(err, ERR_EXPRESSION_INDEX_ON_COLUMN,
                         "Functional index on a column is not supported. Consider using a regular index instead.");
    struct column column = {.visibility = COLUMN_INDEX_PART};
    if (expression_text(definition->context, ast, ERR_EXPRESSION_INDEX_FUNCTION, definition->arena,
                        &column.generation_expression, err) < 0 ||
        choose_type(definition, column.generation_expression, &column.type, err) < 0)
        return -1;
    /* For messages and EXPLAIN. */
    struct slice text = slice_of_string(column.generation_expression);
    column.name = arena_string(definition->arena, charset_prefix(&charsets[CHARSET_UTF8MB4], text, NAME_CHARS_MAX));
    *position = definition->table->public_column_count;
    return place_column(definition, column, NULL, *position, err);
}

void drop_unused_expression_parts(struct definition *definition)
{
    const struct table *table = shape_sync(&definition->shape);
    for (size_t position = table->public_column_count; position-- > table_named_column_count(table);) {
        bool is_used = false;
        for (size_t i = 0; i < table->index_count; i++)
            is_used |= index_has_column(&table->indexes[i], position);
        if (!is_used)
            shape_remove_column(&definition->shape, position);
    }
}

static bool reads_rebuilt_column(const struct definition *definition, const char *text)
{
    struct ast_names names = columns_read_by(text, definition->arena);
    for (size_t i = 0; i < names.len; i++) {
        if (table_find_column_by_id(definition->original, table_find_column(definition->table, names.items[i])->id) ==
            NULL)
            return true;
    }
    return false;
}

int retype_expression_parts(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table;
    for (size_t i = table_named_column_count(table); definition->original != NULL && i < table->public_column_count;
         i++) {
        struct column column = table->columns[i];
        if (choose_type(definition, column.generation_expression, &column.type, err) < 0)
            return -1;
        bool is_stale = !type_keeps_values(&table->columns[i].type, &column.type) ||
                        reads_rebuilt_column(definition, column.generation_expression);
        if (is_stale && rebuild_column(definition, i, &column, err) < 0)
            return -1;
        definition->shape.columns.items[i] = column;
    }
    return 0;
}
