/* JSON_VALUE and JSON_TABLE. The table's node only finds matches; each column is computed from its level's match. */
#include "common/expr/functions/json_path.h"
#include "common/expr/functions/json_value.h"
#include "sqlnode/parse/column_type.h"
#include "sqlnode/plan/binder.h"

#define JSON_VALUE_CHARACTERS 512

static const struct expr *bind_fallback(struct binder *binder, const struct ast_json_fallback *fallback)
{
    return fallback->value != NULL ? bind_expr(binder, fallback->value) : expr_literal(binder->eval, VALUE_OF_NULL);
}

static const struct expr *make_typed_call(struct binder *binder, const char *function, const struct expr *document,
                                          const struct ast_json_column *ast, struct type type)
{
    struct eval *eval = binder->eval;
    const struct ast_json_result *result = ast->result;
    int flags = (result->on_empty.is_error ? JSON_FAILS_ON_EMPTY : 0) |
                (result->on_error.is_error ? JSON_FAILS_ON_ERROR : 0) |
                (ast->tests_existence ? JSON_TESTS_EXISTENCE : 0);
    const struct expr *arguments[JSON_ARG_COUNT] = {
        [JSON_ARG_DOCUMENT] = document,
        [JSON_ARG_TYPE] = expr_constant(eval, VALUE_OF_NULL, type),
        [JSON_ARG_FLAGS] = expr_literal(eval, value_of_int(flags)),
        [JSON_ARG_NAME] = expr_literal(eval, value_of_string(slice_of_string(ast->name))),
    };
    if (document == NULL || (arguments[JSON_ARG_PATH] = bind_expr(binder, ast->path)) == NULL ||
        (arguments[JSON_ARG_ON_EMPTY] = bind_fallback(binder, &result->on_empty)) == NULL ||
        (arguments[JSON_ARG_ON_ERROR] = bind_fallback(binder, &result->on_error)) == NULL)
        return NULL;
    return make_call(binder, function, arguments, JSON_ARG_COUNT);
}

const struct expr *bind_json_value(struct binder *binder, const struct ast_expr *ast)
{
    const struct collation *by_bytes = &collations[COLLATE_UTF8MB4_0900_BIN];
    const struct ast_type *returned = ast->call->json->type;
    struct type type = type_varchar(JSON_VALUE_CHARACTERS, by_bytes);
    if (returned != NULL && bind_cast_type(binder, returned, &type) < 0)
        return NULL;
    if (type.id == TYPE_VARCHAR)
        type = type_varchar(type.length, type.collation != NULL ? type.collation : by_bytes);
    else if (type_check_column(&type, "", binder->err) < 0)
        return NULL;
    struct ast_json_column column = {"json_value", ast->args.items[1], ast->call->json};
    return make_typed_call(binder, "JSON_VALUE", bind_expr(binder, ast->args.items[0]), &column, type);
}

struct json_table {
    struct plan *rows;
    struct definitions definitions;
    struct fields fields;
};

static const struct json_path *bind_path(struct binder *binder, const struct ast_expr *ast)
{
    struct eval *eval = binder->eval;
    struct slice text = ast->literal.bytes;
    charset_convert(ast->literal.collation->charset, &charsets[CHARSET_UTF8MB4], &text, binder->arena);
    struct json_path *path = ARENA_NEW(binder->arena, struct json_path);
    json_path_parse(eval, value_of_string(text), false, path);
    return eval_finish(eval, binder->err) < 0 ? NULL : path;
}

static const struct expr *bind_json_column(struct binder *binder, const struct ast_json_column *ast,
                                           const struct json_level *level)
{
    if (ast->path == NULL)
        return slot_expr(&binder->planner, level->ordinal_slot);
    struct type type;
    if (column_type(ast->result->type, ast->name, binder->eval->collation, binder->arena, &type, binder->err) < 0)
        return NULL;
    return make_typed_call(binder, JSON_COLUMN_FUNCTION, slot_expr(&binder->planner, level->match_slot), ast, type);
}

static int bind_level(struct binder *binder, const struct ast_json_column *ast, struct json_table *table,
                      struct json_level *level)
{
    *level = (struct json_level){bind_path(binder, ast->path)};
    if (level->path == NULL)
        return -1;
    level->match_slot = new_slot(binder, type_of(TYPE_JSON), "match");
    level->ordinal_slot = new_slot(binder, type_integer(TYPE_BIGINT, true), "ordinality");
    VEC_PUSH(binder->arena, &table->rows->outputs, level->match_slot);
    VEC_PUSH(binder->arena, &table->rows->outputs, level->ordinal_slot);
    for (size_t i = 0; i < ast->columns.len; i++) {
        const struct ast_json_column *column = ast->columns.items[i];
        struct json_level nested;
        if (column->name == NULL) {
            if (bind_level(binder, column, table, &nested) < 0)
                return -1;
            VEC_PUSH(binder->arena, &level->nested, nested);
            continue;
        }
        if (table->fields.len == RESULT_COLUMNS_MAX)
            return bind_fail(binder, ERR_TOO_MANY_FIELDS, "Too many columns");
        const struct expr *expr = bind_json_column(binder, column, level);
        if (expr == NULL)
            return -1;
        uint32_t slot = new_slot(binder, expr->type, column->name);
        VEC_PUSH(binder->arena, &table->definitions,
                 (struct definition){slot, with_coercibility(expr, COERCE_IMPLICIT)});
        VEC_PUSH(binder->arena, &table->fields, new_field(binder, column->name, slot));
    }
    return 0;
}

int bind_json_table(struct binder *binder, const struct ast_from *ast, struct block *block, const struct scope *lateral,
                    struct relation *relation)
{
    const struct scope *outer = binder->scope;
    struct scope scope = {lateral, block, &(struct relation){0}};
    struct json_table table = {plan_new(&binder->planner, PLAN_JSON_ROWS, NULL)};
    binder->scope = &scope;
    const struct expr *document = bind_expr(binder, ast->document);
    table.rows->document = document != NULL ? make_call(binder, "JSON_TABLE", &document, 1) : NULL;
    int status = table.rows->document != NULL ? bind_level(binder, ast->json, &table, &table.rows->json_level) : -1;
    binder->scope = outer;
    if (status < 0)
        return -1;
    struct query query = {plan_compute(&binder->planner, table.rows, table.definitions), table.fields};
    return name_query(binder, query, ast->alias, &(struct ast_names){0}, relation);
}
