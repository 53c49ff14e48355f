/* Scalar expressions. */
#include "sqlnode/plan/binder.h"

static const char *const operator_names[] = {
    [AST_OP_OR] = "OR",
    [AST_OP_AND] = "AND",
    [AST_OP_XOR] = "XOR",
    [AST_OP_NOT] = "NOT",
    [AST_OP_EQ] = "=",
    [AST_OP_NULL_SAFE_EQ] = "<=>",
    [AST_OP_NE] = "<>",
    [AST_OP_LT] = "<",
    [AST_OP_LE] = "<=",
    [AST_OP_GT] = ">",
    [AST_OP_GE] = ">=",
    [AST_OP_IS_NULL] = "IS NULL",
    [AST_OP_IS_TRUE] = "IS TRUE",
    [AST_OP_IS_FALSE] = "IS FALSE",
    [AST_OP_BETWEEN] = "BETWEEN",
    [AST_OP_IN] = "IN",
    [AST_OP_LIKE] = "LIKE",
    [AST_OP_REGEXP] = "REGEXP",
    [AST_OP_MEMBER_OF] = "MEMBER OF",
    [AST_OP_BIT_OR] = "|",
    [AST_OP_BIT_AND] = "&",
    [AST_OP_BIT_XOR] = "^",
    [AST_OP_BIT_NOT] = "~",
    [AST_OP_SHIFT_LEFT] = "<<",
    [AST_OP_SHIFT_RIGHT] = ">>",
    [AST_OP_ADD] = "+",
    [AST_OP_SUBTRACT] = "-",
    [AST_OP_MULTIPLY] = "*",
    [AST_OP_DIVIDE] = "/",
    [AST_OP_INT_DIVIDE] = "DIV",
    [AST_OP_MODULO] = "%",
    [AST_OP_NEGATE] = "-",
};

static const char *const unit_names[] = {
    [AST_UNIT_MICROSECOND] = "MICROSECOND",
    [AST_UNIT_SECOND] = "SECOND",
    [AST_UNIT_MINUTE] = "MINUTE",
    [AST_UNIT_HOUR] = "HOUR",
    [AST_UNIT_DAY] = "DAY",
    [AST_UNIT_WEEK] = "WEEK",
    [AST_UNIT_MONTH] = "MONTH",
    [AST_UNIT_QUARTER] = "QUARTER",
    [AST_UNIT_YEAR] = "YEAR",
    [AST_UNIT_SECOND_MICROSECOND] = "SECOND_MICROSECOND",
    [AST_UNIT_MINUTE_MICROSECOND] = "MINUTE_MICROSECOND",
    [AST_UNIT_MINUTE_SECOND] = "MINUTE_SECOND",
    [AST_UNIT_HOUR_MICROSECOND] = "HOUR_MICROSECOND",
    [AST_UNIT_HOUR_SECOND] = "HOUR_SECOND",
    [AST_UNIT_HOUR_MINUTE] = "HOUR_MINUTE",
    [AST_UNIT_DAY_MICROSECOND] = "DAY_MICROSECOND",
    [AST_UNIT_DAY_SECOND] = "DAY_SECOND",
    [AST_UNIT_DAY_MINUTE] = "DAY_MINUTE",
    [AST_UNIT_DAY_HOUR] = "DAY_HOUR",
    [AST_UNIT_YEAR_MONTH] = "YEAR_MONTH",
};

const char *operator_name(enum ast_operator op)
{
    return operator_names[op];
}

const struct expr *make_call(struct binder *binder, const char *name, const struct expr *const *arguments, size_t count)
{
    const struct expr *result;
    return expr_call(binder->eval, name, arguments, count, &result, binder->err) < 0 ? NULL : result;
}

const struct expr *make_binary(struct binder *binder, const char *name, const struct expr *left,
                               const struct expr *right)
{
    if (left == NULL || right == NULL)
        return NULL;
    return make_call(binder, name, (const struct expr *[]){left, right}, 2);
}

const struct expr *make_unit(struct binder *binder, enum ast_unit unit)
{
    return expr_literal(binder->eval, value_of_string(slice_of_string(unit_names[unit])));
}

static const struct expr *bind_literal(struct binder *binder, const struct ast_literal *literal)
{
    struct eval *eval = binder->eval;
    const struct expr *result;
    struct value value;
    struct type type;
    switch (literal->kind) {
    case AST_LITERAL_NULL:
        return expr_literal(eval, VALUE_OF_NULL);
    case AST_LITERAL_BOOL:
        return expr_boolean(eval, literal->number != 0);
    case AST_LITERAL_INTEGER:
        return expr_literal(eval, literal->number > INT64_MAX ? value_of_uint(literal->number)
                                                              : value_of_int((int64_t)literal->number));
    case AST_LITERAL_DECIMAL:
    case AST_LITERAL_DOUBLE:
        if (value_parse_number(literal->bytes, binder->arena, &value, &type, binder->err) < 0)
            return NULL;
        return expr_constant(eval, value, type);
    case AST_LITERAL_STRING:
        value = value_of_string(literal->bytes);
        return expr_constant(eval, value, value_type(value, literal->collation));
    case AST_LITERAL_HEX:
    case AST_LITERAL_BITS:
        return expr_bit_literal(eval, literal->bytes);
    case AST_LITERAL_DATE:
    case AST_LITERAL_TIME:
    case AST_LITERAL_TIMESTAMP:
        break;
    }
    enum type_id id = literal->kind == AST_LITERAL_DATE   ? TYPE_DATE
                      : literal->kind == AST_LITERAL_TIME ? TYPE_TIME
                                                          : TYPE_DATETIME;
    return expr_temporal_literal(eval, id, literal->bytes, &result, binder->err) < 0 ? NULL : result;
}

int bind_exprs(struct binder *binder, const struct ast_exprs *asts, struct exprs *exprs)
{
    for (size_t i = 0; i < asts->len; i++) {
        const struct expr *expr = bind_expr(binder, asts->items[i]);
        if (expr == NULL)
            return -1;
        VEC_PUSH(binder->arena, exprs, expr);
    }
    return 0;
}

static const struct expr *bind_named_call(struct binder *binder, const char *name, const struct ast_exprs *asts)
{
    struct exprs arguments = {0};
    return bind_exprs(binder, asts, &arguments) < 0 ? NULL : make_call(binder, name, arguments.items, arguments.len);
}

static const struct expr *bind_operator(struct binder *binder, const struct ast_expr *ast)
{
    bool is_comparison = (ast->op >= AST_OP_EQ && ast->op <= AST_OP_GE) || ast->op == AST_OP_IN;
    if (is_comparison && is_row_operand(ast->args.items[0]))
        return bind_row_comparison(binder, ast);
    return bind_named_call(binder, operator_name(ast->op), &ast->args);
}

static const struct expr *bind_scalar_call(struct binder *binder, const struct ast_expr *ast)
{
    const struct ast_call *call = ast->call;
    const char *name = strcmp(call->name, "TRIM_LEADING") == 0    ? "LTRIM"
                       : strcmp(call->name, "TRIM_TRAILING") == 0 ? "RTRIM"
                                                                  : call->name;
    if (!expr_function_exists(name)) {
        if (binder->database == NULL)
            return bind_fail_null(binder, ERR_NO_DB, "No database selected");
        return bind_fail_null(binder, ERR_DOES_NOT_EXIST, "FUNCTION %s.%.*s does not exist", binder->database,
                              (int)MIN(strlen(call->name), ast->text.len), (const char *)ast->text.data);
    }
    if (call->over != NULL || call->is_distinct || call->order_by.len > 0 || call->separator != NULL)
        return bind_fail_null(binder, ERR_PARSE,
                              "You have an error in your SQL syntax; %s is not an aggregate function", call->name);
    struct exprs arguments = {0};
    bool is_unit_first = strcmp(call->name, "EXTRACT") == 0 || strcmp(call->name, "TIMESTAMPDIFF") == 0;
    if (call->unit != AST_UNIT_NONE && is_unit_first)
        VEC_PUSH(binder->arena, &arguments, make_unit(binder, call->unit));
    if (bind_exprs(binder, &ast->args, &arguments) < 0)
        return NULL;
    if (call->unit != AST_UNIT_NONE && !is_unit_first)
        VEC_PUSH(binder->arena, &arguments, make_unit(binder, call->unit));
    return make_call(binder, name, arguments.items, arguments.len);
}

static const struct expr *bind_call(struct binder *binder, const struct ast_expr *ast)
{
    const char *name = ast->call->name;
    bool is_aggregate = aggregate_exists(name);
    if (is_window_function(name) || (is_aggregate && ast->call->over != NULL))
        return bind_window_call(binder, ast);
    if (is_aggregate)
        return bind_aggregate(binder, ast);
    if (ast->call->json != NULL)
        return bind_json_value(binder, ast);
    if (strcmp(name, "GROUPING") == 0)
        return bind_grouping_function(binder, ast);
    const struct sequence_function *of_sequence = find_sequence_function(name);
    return of_sequence != NULL ? bind_sequence_call(binder, of_sequence, ast) : bind_scalar_call(binder, ast);
}

static const struct collation *require_collation(struct binder *binder, const char *name)
{
    const struct collation *collation = collation_by_name(name);
    return collation != NULL ? collation
                             : bind_fail_null(binder, ERR_UNKNOWN_COLLATION, "Unknown collation: '%s'", name);
}

static const struct collation *require_charset(struct binder *binder, const char *name)
{
    const struct charset *charset = charset_by_name(name);
    if (charset == NULL)
        return bind_fail_null(binder, ERR_UNKNOWN_CHARACTER_SET, "Unknown character set: '%s'", name);
    return charset->default_collation;
}

int bind_cast_type(struct binder *binder, const struct ast_type *ast, struct type *type)
{
    *type = type_of(ast->id);
    if (ast->id == TYPE_BIGINT)
        *type = type_integer(TYPE_BIGINT, ast->is_unsigned);
    if (ast->has_length)
        type->length = ast->length;
    if (ast->has_scale)
        type->scale = (uint8_t)MIN(ast->scale, UINT8_MAX);
    if (ast->id != TYPE_VARCHAR)
        return 0;

    type->length = ast->has_length ? ast->length : CAST_ANY_LENGTH;
    type->collation = NULL;
    if (ast->charset != NULL && (type->collation = require_charset(binder, ast->charset)) == NULL)
        return -1;
    if (ast->has_binary_collation)
        type->collation =
            (type->collation != NULL ? type->collation : binder->eval->collation)->charset->default_collation;
    if (ast->collation != NULL && (type->collation = require_collation(binder, ast->collation)) == NULL)
        return -1;
    return 0;
}

/* The forms that have one operand and something besides it. */
static const struct expr *bind_conversion(struct binder *binder, const struct ast_expr *ast)
{
    const struct expr *operand = bind_expr(binder, ast->args.items[0]), *result;
    if (operand == NULL)
        return NULL;
    struct eval *eval = binder->eval;
    if (ast->kind == AST_ASSIGN_VARIABLE)
        return expr_set_user_variable(eval, ast->variable.name, operand, &result, binder->err) < 0 ? NULL : result;
    if (ast->kind == AST_COLLATE) {
        const struct collation *collation = require_collation(binder, ast->name);
        return collation == NULL || expr_collate(eval, operand, collation, &result, binder->err) < 0 ? NULL : result;
    }
    struct type type;
    const struct ast_type converted = {.id = TYPE_VARCHAR, .charset = ast->kind == AST_CONVERT ? ast->name : NULL};
    if (bind_cast_type(binder, ast->kind == AST_CAST ? ast->type : &converted, &type) < 0)
        return NULL;
    return expr_cast(eval, operand, type, &result, binder->err) < 0 ? NULL : result;
}

static const struct expr *bind_variable(struct binder *binder, const struct ast_expr *ast)
{
    static const enum variable_scope scopes[] = {
        [AST_SCOPE_DEFAULT] = SCOPE_DEFAULT, [AST_SCOPE_SESSION] = SCOPE_SESSION, [AST_SCOPE_GLOBAL] = SCOPE_GLOBAL};
    enum variable_scope scope = ast->kind == AST_USER_VARIABLE ? SCOPE_USER : scopes[ast->variable.scope];
    const struct expr *result;
    return expr_variable(binder->eval, scope, ast->variable.name, &result, binder->err) < 0 ? NULL : result;
}

static const struct expr *bind_default(struct binder *binder, const struct ast_expr *ast)
{
    if (ast->args.len == 0)
        return bind_fail_null(
            binder, ERR_DEFAULT_IN_ROW_CONSTRUCTOR,
            "A VALUES clause cannot use DEFAULT values, unless used as a source in an INSERT statement.");
    const struct ast_column_name *name = &ast->args.items[0]->column;
    const struct field *field = require_field(binder, binder->scope->relation, name);
    if (field == NULL)
        return NULL;
    if (field->column == NULL)
        return bind_fail_null(binder, ERR_NO_DEFAULT_FOR_FIELD, "Field '%s' doesn't have a default value", name->name);
    /* A plan may run again, so it cannot hold these two as constants. */
    if (field->column->default_kind == DEFAULT_SEQUENCE)
        return bind_fail_null(binder, ERR_DEFAULT_OF_EXPRESSION,
                              "DEFAULT function cannot be used with default value expressions");
    if (field->column->default_kind == DEFAULT_NOW) {
        const struct expr *scale = expr_literal(binder->eval, value_of_int(field->column->type.scale));
        return make_call(binder, "NOW", &scale, 1);
    }
    struct value value;
    if (column_default(binder->planner.context, field->column, &value, binder->err) < 0)
        return NULL;
    return expr_constant(binder->eval, value_copy(value, binder->arena), field->column->type);
}

/* Outside ON DUPLICATE KEY UPDATE, VALUES(c) is NULL. */
static const struct expr *bind_inserted_value(struct binder *binder, const struct ast_expr *ast)
{
    const struct ast_column_name *name = &ast->args.items[0]->column;
    const struct insertion *insertion = binder->insertion;
    const struct column *column = insertion != NULL ? table_find_column(insertion->source->table, name->name) : NULL;
    if (column != NULL)
        return slot_expr(&binder->planner,
                         insertion->proposed_slot + (uint32_t)column_position(insertion->source->table, column));
    if (insertion != NULL)
        return bind_fail_null(binder, ERR_BAD_FIELD, "Unknown column '%s' in 'field list'", name->name);
    return bind_column(binder, name) == NULL ? NULL : expr_literal(binder->eval, VALUE_OF_NULL);
}

static const struct expr *bind_compound(struct binder *binder, const struct ast_expr *ast)
{
    switch (ast->kind) {
    case AST_DEFAULT:
        return bind_default(binder, ast);
    case AST_INSERTED_VALUE:
        return bind_inserted_value(binder, ast);
    case AST_USER_VARIABLE:
    case AST_SYSTEM_VARIABLE:
        return bind_variable(binder, ast);
    case AST_OPERATOR:
        return bind_operator(binder, ast);
    case AST_CALL:
        return bind_call(binder, ast);
    case AST_CASE:
        return bind_named_call(binder, ast->has_operand ? "CASE OF" : "CASE", &ast->args);
    case AST_ASSIGN_VARIABLE:
    case AST_CAST:
    case AST_CONVERT:
    case AST_COLLATE:
        return bind_conversion(binder, ast);
    case AST_SUBQUERY:
    case AST_EXISTS:
    case AST_ANY:
    case AST_ALL:
        return bind_subquery(binder, ast);
    case AST_ROW:
        return bind_fail_null(binder, ERR_OPERAND_COLUMNS, "Operand should contain 1 column(s)");
    default:
        UNREACHABLE();
    }
}

const struct expr *bind_expr(struct binder *binder, const struct ast_expr *ast)
{
    if (ast->kind == AST_LITERAL)
        return bind_literal(binder, &ast->literal);
    if (ast->kind == AST_PARAMETER) {
        if (binder->options == NULL || binder->options->parameter_types == NULL)
            return bind_fail_null(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT, "a parameter in this place");
        return expr_parameter(binder->eval, (uint32_t)ast->parameter, binder->options->parameter_types[ast->parameter]);
    }
    if (descend(binder) < 0)
        return NULL;
    const struct expr *expr = ast->kind == AST_COLUMN ? bind_column(binder, &ast->column) : bind_compound(binder, ast);
    binder->call_depth--;
    return expr != NULL ? match_group_key(binder, expr) : NULL;
}

int bind_conditions(struct binder *binder, const struct ast_expr *ast, struct exprs *conditions)
{
    if (ast == NULL)
        return 0;
    const struct expr *condition = bind_expr(binder, ast);
    if (condition == NULL)
        return -1;
    conditions_add(&binder->planner, conditions, condition);
    return 0;
}

int bind_limit(struct binder *binder, const struct ast_limit *ast, struct limit *limit)
{
    if (ast->count != NULL && (limit->count = bind_expr(binder, ast->count)) == NULL)
        return -1;
    if (ast->offset != NULL && (limit->offset = bind_expr(binder, ast->offset)) == NULL)
        return -1;
    return 0;
}
