/* PARTITION BY, and lists of partitions. */
#include <stdlib.h>

#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/sql_text.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/partition.h"

#define PARTITION_COMMENT_CHARS_MAX 1024

/* ---- The expression or the columns ---- */

enum argument_kind { TAKES_NUMBER, TAKES_DATE, TAKES_TIME, TAKES_DATE_OR_TIME, TAKES_TIMESTAMP };

static const struct {
    const char *name;
    enum argument_kind takes;
} partition_functions[] = {
    {"ABS", TAKES_NUMBER},
    {"CEIL", TAKES_NUMBER},
    {"CEILING", TAKES_NUMBER},
    {"FLOOR", TAKES_NUMBER},
    {"DATEDIFF", TAKES_DATE},
    {"DAY", TAKES_DATE},
    {"DAYOFMONTH", TAKES_DATE},
    {"DAYOFWEEK", TAKES_DATE},
    {"DAYOFYEAR", TAKES_DATE},
    {"MONTH", TAKES_DATE},
    {"QUARTER", TAKES_DATE},
    {"YEAR", TAKES_DATE},
    {"YEARWEEK", TAKES_DATE},
    {"WEEKDAY", TAKES_DATE},
    {"TO_DAYS", TAKES_DATE},
    {"TO_SECONDS", TAKES_DATE},
    {"HOUR", TAKES_TIME},
    {"MINUTE", TAKES_TIME},
    {"SECOND", TAKES_TIME},
    {"MICROSECOND", TAKES_TIME},
    {"TIME_TO_SEC", TAKES_TIME},
    {"EXTRACT", TAKES_DATE_OR_TIME},
    {"UNIX_TIMESTAMP", TAKES_TIMESTAMP},
};

static bool takes_type(enum argument_kind takes, enum type_id id)
{
    switch (takes) {
    case TAKES_NUMBER:
        return id != TYPE_TIMESTAMP;
    case TAKES_TIMESTAMP:
        return id == TYPE_TIMESTAMP;
    default:
        return id == TYPE_DATETIME || (id == TYPE_DATE && takes != TAKES_TIME) ||
               (id == TYPE_TIME && takes != TAKES_DATE);
    }
}

static int refuse_unfixed(struct error *err)
{
    return error_set(
        err, ERR_PARTITION_EXPRESSION_NOT_FIXED,
        "Constant, random or timezone-dependent expressions in (sub)partitioning function are not allowed");
}

static int refuse_field_type(const struct column *column, struct error *err)
{
    return error_set(err, ERR_PARTITION_FIELD_TYPE, "Field '%s' is of a not allowed type for this type of partitioning",
                     column->name);
}

/* `takes` is what the function or operator above the node wants. */
static int check_expression(const struct table *table, const struct ast_expr *ast, enum argument_kind takes,
                            struct error *err)
{
    static const uint64_t operators = UINT64_C(1) << AST_OP_ADD | UINT64_C(1) << AST_OP_SUBTRACT |
                                      UINT64_C(1) << AST_OP_MULTIPLY | UINT64_C(1) << AST_OP_INT_DIVIDE |
                                      UINT64_C(1) << AST_OP_MODULO | UINT64_C(1) << AST_OP_NEGATE;
    if (ast->kind == AST_COLUMN) {
        const struct column *column = table_find_column(table, ast->column.name);
        if (column == NULL || column->id == ROW_ID_COLUMN_ID)
            return error_set(err, ERR_BAD_FIELD, "Unknown column '%s' in 'partition function'", ast->column.name);
        return takes_type(takes, column->type.id) ? 0 : refuse_unfixed(err);
    }
    if (ast->kind == AST_LITERAL)
        return takes == TAKES_TIMESTAMP ? refuse_unfixed(err) : 0;
    bool is_allowed = ast->kind == AST_OPERATOR && (operators >> ast->op & 1);
    takes = TAKES_NUMBER;
    for (size_t i = 0; ast->kind == AST_CALL && i < ARRAY_LEN(partition_functions); i++) {
        if (strcmp(ast->call->name, partition_functions[i].name) == 0) {
            is_allowed = true;
            takes = partition_functions[i].takes;
        }
    }
    if (ast->kind == AST_CALL && ast->args.len == 0)
        return refuse_unfixed(err);
    if (!is_allowed)
        return error_set(err, ERR_PARTITION_FUNCTION_NOT_ALLOWED, "This partition function is not allowed");
    for (size_t i = 0; i < ast->args.len; i++) {
        if (check_expression(table, ast->args.items[i], takes, err) < 0)
            return -1;
    }
    return 0;
}

static int find_columns(struct definition *definition, struct ast_names names, struct partitioning *partitioning,
                        struct error *err)
{
    const struct table *table = definition->table;
    size_t *columns = ARENA_ARRAY(definition->arena, size_t, names.len);
    partitioning->columns = columns;
    for (size_t i = 0; i < names.len; i++) {
        const struct column *column = table_find_column(table, names.items[i]);
        if (column == NULL || column->id == ROW_ID_COLUMN_ID)
            return error_set(err, ERR_PARTITION_FIELD_NOT_FOUND,
                             "Field in list of fields for partition function not found in table");
        bool is_repeated = partitioning_has_column(partitioning, column_position(table, column));
        if (is_repeated && partitioning->expression == NULL)
            return error_set(err, ERR_SAME_PARTITION_FIELD, "Duplicate partition field name '%s'", column->name);
        if (!is_repeated)
            columns[partitioning->column_count++] = column_position(table, column);
    }
    if (partitioning->column_count > INDEX_PARTS_MAX)
        return error_set(err, ERR_TOO_MANY_KEY_PARTS, "Too many fields in 'list of partition fields'");
    partitioning->width = partitioning->expression != NULL ? 1 : partitioning->column_count;
    return 0;
}

static int bind_expression(struct definition *definition, const struct expr **expr, struct error *err)
{
    return statement_bind_stored(definition->context, definition->table, definition->table->partitioning.expression,
                                 definition->arena, expr, err);
}

static int define_expression(struct definition *definition, const struct ast_expr *ast, struct error *err)
{
    const struct table *table = definition->table;
    struct partitioning *partitioning = &definition->table->partitioning;
    const struct column *bare = ast->kind == AST_COLUMN ? table_find_column(table, ast->column.name) : NULL;
    if (bare != NULL && type_class(&bare->type) != CLASS_INTEGER)
        return refuse_field_type(bare, err);
    const struct expr *expr;
    if (check_expression(table, ast, TAKES_NUMBER, err) < 0 ||
        expression_text(definition->context, ast, ERR_PARTITION_FUNCTION_NOT_ALLOWED, definition->arena,
                        &partitioning->expression, err) < 0 ||
        find_columns(definition, columns_read_by(partitioning->expression, definition->arena), partitioning, err) < 0 ||
        bind_expression(definition, &expr, err) < 0)
        return -1;
    if (partitioning->column_count == 0)
        return refuse_unfixed(err);
    if (type_class(&expr->type) != CLASS_INTEGER)
        return error_set(err, ERR_PARTITION_FUNCTION_TYPE, "The PARTITION function returns the wrong type");
    return 0;
}

/* KEY () takes the primary key, or else the unique key that could be one. */
static struct ast_names default_key_columns(const struct definition *definition)
{
    const struct table *table = definition->table;
    struct ast_names names = {0};
    for (size_t i = 0; table->index_count > 0 && i < table->indexes[0].part_count; i++) {
        size_t column = table->indexes[0].parts[i].column;
        if (table_column_key(table, column) == COLUMN_KEY_PRIMARY)
            VEC_PUSH(definition->arena, &names, table->columns[column].name);
    }
    if (names.len == 0)
        VEC_PUSH(definition->arena, &names, "");
    return names;
}

static int define_columns(struct definition *definition, struct ast_names names, struct error *err)
{
    struct partitioning *partitioning = &definition->table->partitioning;
    if (find_columns(definition, names.len > 0 ? names : default_key_columns(definition), partitioning, err) < 0)
        return -1;
    for (size_t i = 0; i < partitioning->column_count; i++) {
        const struct column *column = &definition->table->columns[partitioning->columns[i]];
        enum type_id id = column->type.id;
        if (partitioning->method == PARTITION_KEY && (id == TYPE_TEXT || id == TYPE_JSON))
            return error_set(err, ERR_BLOB_IN_PARTITION_KEY, "A BLOB field is not allowed in partition function");
        bool is_ordered = type_is_integer(&column->type) || id == TYPE_CHAR || id == TYPE_VARCHAR || id == TYPE_DATE ||
                          id == TYPE_DATETIME || id == TYPE_TIME;
        if (partitioning->method != PARTITION_KEY && !is_ordered)
            return refuse_field_type(column, err);
    }
    return 0;
}

/* ---- Partitions ---- */

struct value_list VEC_OF(struct partition_value);

static int fit_to_column(struct definition *definition, const struct column *column, const struct type *type,
                         struct value *value, struct error *err)
{
    struct eval *eval = &definition->context->eval;
    bool is_number = type_class(type) == CLASS_INTEGER;
    bool fits = type_is_integer(&column->type) ? is_number : type_is_string(type) || type_is_temporal(type);
    bool was_strict = eval->is_strict;
    eval->is_strict = true;
    fits = fits && eval_assign(eval, value, type, &column->type, column->name, 1, err) == 0;
    eval->is_strict = was_strict;
    return fits ? 0 : error_set(err, ERR_PARTITION_VALUE_TYPE, "Partition column values of incorrect type");
}

static int make_value(struct definition *definition, const char *partition, const struct ast_expr *ast, size_t field,
                      struct value *value, struct error *err)
{
    const struct partitioning *partitioning = &definition->table->partitioning;
    struct type type;
    if (statement_evaluate(definition->context, ast, value, &type, err) < 0)
        return -1;
    if (value_is_null(*value) && partitioning->method == PARTITION_RANGE)
        return error_set(err, ERR_NULL_IN_VALUES_LESS_THAN, "Not allowed to use NULL value in VALUES LESS THAN");
    if (value_is_null(*value))
        return 0;
    const struct column *column = &definition->table->columns[partitioning->columns[field]];
    if (partitioning->expression == NULL)
        return fit_to_column(definition, column, &type, value, err);
    if (value->kind != VALUE_INT && value->kind != VALUE_UINT)
        return error_set(err, ERR_PARTITION_VALUE_NOT_INTEGER, "VALUES value for partition '%s' must have type INT",
                         partition);
    const struct expr *expr;
    if (value->kind == VALUE_INT && value->i < 0) {
        if (bind_expression(definition, &expr, err) < 0)
            return -1;
        if (expr->type.is_unsigned)
            return error_set(err, ERR_PARTITION_VALUE_DOMAIN, "Partition constant is out of partition function domain");
    }
    if (value->kind == VALUE_UINT && value->u <= INT64_MAX)
        *value = value_of_int(value->i);
    return 0;
}

static int add_tuple(struct definition *definition, const char *partition, struct ast_exprs tuple,
                     struct value_list *values, struct error *err)
{
    if (tuple.len != definition->table->partitioning.width)
        return error_set(err, ERR_PARTITION_COLUMN_LIST, "Inconsistency in usage of column lists for partitioning");
    for (size_t i = 0; i < tuple.len; i++) {
        struct partition_value value = {.is_max = tuple.items[i] == NULL};
        if (!value.is_max && make_value(definition, partition, tuple.items[i], i, &value.value, err) < 0)
            return -1;
        VEC_PUSH(definition->arena, values, value);
    }
    return 0;
}

static int make_values(struct definition *definition, const struct ast_partition *ast, struct partition *partition,
                       struct error *err)
{
    enum partition_method method = definition->table->partitioning.method;
    enum ast_partition_values wanted = method == PARTITION_RANGE  ? AST_VALUES_LESS_THAN
                                       : method == PARTITION_LIST ? AST_VALUES_IN
                                                                  : AST_VALUES_NONE;
    if (ast->values != wanted) {
        bool is_range = (ast->values != AST_VALUES_NONE ? ast->values : wanted) == AST_VALUES_LESS_THAN;
        const char *kind = is_range ? "RANGE" : "LIST", *form = is_range ? "LESS THAN" : "IN";
        if (ast->values == AST_VALUES_NONE)
            return error_set(err, ERR_PARTITION_REQUIRES_VALUES,
                             "Syntax error: %s PARTITIONING requires definition of VALUES %s for each partition", kind,
                             form);
        return error_set(err, ERR_PARTITION_WRONG_VALUES,
                         "Only %s PARTITIONING can use VALUES %s in partition definition", kind, form);
    }
    struct value_list values = {0};
    if (method == PARTITION_RANGE && add_tuple(definition, ast->name, ast->exprs, &values, err) < 0)
        return -1;
    for (size_t i = 0; method == PARTITION_LIST && i < ast->exprs.len; i++) {
        const struct ast_expr *member = ast->exprs.items[i];
        struct ast_exprs tuple = member->kind == AST_ROW ? member->args : (struct ast_exprs){&ast->exprs.items[i], 1};
        if (member->kind == AST_DEFAULT && member->args.len == 0)
            partition->is_default = true;
        else if (add_tuple(definition, ast->name, tuple, &values, err) < 0)
            return -1;
    }
    partition->values = values.items;
    partition->value_count = values.len;
    return 0;
}

static int require_room(uint64_t count, struct error *err)
{
    if (count > TABLE_PARTITIONS_MAX)
        return error_set(err, ERR_TOO_MANY_PARTITIONS, "Too many partitions (including subpartitions) were defined");
    return 0;
}

int make_partitions(struct definition *definition, struct ast_partitions ast, struct partition_list *list,
                    struct error *err)
{
    if (require_room(list->len + ast.len, err) < 0)
        return -1;
    for (const struct ast_partition *given = ast.items; given != ast.items + ast.len; given++) {
        struct partition partition = {.name = given->name, .id = edit_new_id(definition->statement->edit)};
        if (check_name(given->name, NAME_OF_PARTITION, err) < 0 || make_values(definition, given, &partition, err) < 0)
            return -1;
        for (size_t i = 0; i < given->options.len; i++) {
            const struct ast_option *option = &given->options.items[i];
            if (option->kind == AST_OPTION_COMMENT)
                partition.comment = option->text;
            else if (option->kind != AST_OPTION_STORAGE_TUNING &&
                     (option->kind != AST_OPTION_ENGINE || !name_equal(option->text, "InnoDB")))
                return refuse_unsupported("partition option", err);
        }
        if (check_comment(partition.comment, PARTITION_COMMENT_CHARS_MAX, ERR_TABLE_COMMENT_TOO_LONG, "table partition",
                          partition.name, err) < 0)
            return -1;
        VEC_PUSH(definition->arena, list, partition);
    }
    return 0;
}

int fill_partitions(struct definition *definition, uint64_t count, struct partition_list *list, struct error *err)
{
    if (require_room(count, err) < 0)
        return -1;
    while (list->len < count) {
        struct partition partition = {.name = arena_printf(definition->arena, "p%zu", list->len)};
        partition.id = edit_new_id(definition->statement->edit);
        VEC_PUSH(definition->arena, list, partition);
    }
    return 0;
}

void set_partitions(struct definition *definition, struct partition_list list)
{
    definition->table->partitioning.partitions = list.items;
    definition->table->partitioning.partition_count = list.len;
}

int define_partitioning(struct definition *definition, const struct ast_partitioning *ast, struct error *err)
{
    static const enum partition_method methods[] = {
        [AST_PARTITION_RANGE] = PARTITION_RANGE,
        [AST_PARTITION_LIST] = PARTITION_LIST,
        [AST_PARTITION_HASH] = PARTITION_HASH,
        [AST_PARTITION_KEY] = PARTITION_KEY,
    };
    enum partition_method method = methods[ast->method];
    definition->table->partitioning = (struct partitioning){.method = method};
    if (ast->has_count && ast->count == 0)
        return error_set(err, ERR_NO_PARTITIONS, "Number of partitions = 0 is not an allowed value");
    if (ast->has_count && ast->partitions.len > 0 && ast->count != ast->partitions.len)
        return error_set(err, ERR_PARTITION_WRONG_COUNT,
                         "Wrong number of partitions defined, mismatch with previous setting");
    if (ast->partitions.len == 0 && (method == PARTITION_RANGE || method == PARTITION_LIST))
        return error_set(err, ERR_PARTITIONS_MUST_BE_DEFINED, "For %s partitions each partition must be defined",
                         method == PARTITION_RANGE ? "RANGE" : "LIST");
    if (ast->is_linear)
        warnings_add(&definition->context->eval.warnings, LEVEL_WARNING, ERR_UNSUPPORTED_DDL,
                     "LINEAR is not supported; rows are placed as without it");
    struct partition_list list = {0};
    if ((ast->expr != NULL ? define_expression(definition, ast->expr, err)
                           : define_columns(definition, ast->columns, err)) < 0 ||
        make_partitions(definition, ast->partitions, &list, err) < 0 ||
        fill_partitions(definition, ast->has_count ? ast->count : 1, &list, err) < 0)
        return -1;
    set_partitions(definition, list);
    return 0;
}

/* ---- Checks of the whole table ---- */

static int check_ranges(const struct table *table, struct error *err)
{
    const struct partitioning *partitioning = &table->partitioning;
    for (size_t i = 1; i < partitioning->partition_count; i++) {
        const struct partition_value *below = partitioning->partitions[i - 1].values;
        if (partitioning->expression != NULL && below->is_max)
            return error_set(err, ERR_PARTITION_MAXVALUE, "MAXVALUE can only be used in last partition definition");
        if (partition_compare(table, partitioning, below, partitioning->partitions[i].values) >= 0)
            return error_set(err, ERR_RANGE_NOT_INCREASING,
                             "VALUES LESS THAN value must be strictly increasing for each partition");
    }
    return 0;
}

struct tuple_order {
    const struct table *table;
};

static int compare_tuples(const void *a, const void *b, void *order)
{
    const struct table *table = ((struct tuple_order *)order)->table;
    return partition_compare(table, &table->partitioning, *(const struct partition_value *const *)a,
                             *(const struct partition_value *const *)b);
}

static int check_lists(const struct table *table, struct arena *arena, struct error *err)
{
    const struct partitioning *partitioning = &table->partitioning;
    VEC(const struct partition_value *) tuples = {0};
    size_t default_count = 0;
    for (size_t i = 0; i < partitioning->partition_count; i++) {
        default_count += partitioning->partitions[i].is_default;
        for (size_t at = 0; at < partitioning->partitions[i].value_count; at += partitioning->width)
            VEC_PUSH(arena, &tuples, &partitioning->partitions[i].values[at]);
    }
    struct tuple_order order = {table};
    if (tuples.len > 1)
        qsort_r(tuples.items, tuples.len, sizeof(*tuples.items), compare_tuples, &order);
    bool has_repeat = default_count > 1;
    for (size_t i = 1; i < tuples.len && !has_repeat; i++)
        has_repeat = compare_tuples(&tuples.items[i - 1], &tuples.items[i], &order) == 0;
    return has_repeat
               ? error_set(err, ERR_LIST_VALUE_REPEATED, "Multiple definition of same constant in list partitioning")
               : 0;
}

static int compare_names(const void *a, const void *b)
{
    return name_compare(*(const char *const *)a, *(const char *const *)b);
}

static int check_names(const struct partitioning *partitioning, struct arena *arena, struct error *err)
{
    const char **names = ARENA_ARRAY(arena, const char *, partitioning->partition_count);
    for (size_t i = 0; i < partitioning->partition_count; i++)
        names[i] = partitioning->partitions[i].name;
    qsort(names, partitioning->partition_count, sizeof(*names), compare_names);
    for (size_t i = 1; i < partitioning->partition_count; i++) {
        if (name_equal(names[i - 1], names[i]))
            return error_set(err, ERR_SAME_PARTITION_NAME, "Duplicate partition name %s", names[i]);
    }
    return 0;
}

int check_partitioning(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table;
    const struct partitioning *partitioning = &table->partitioning;
    if (partitioning->method == PARTITION_NONE)
        return 0;
    if (table->owner != 0)
        return error_set(err, ERR_PARTITIONED_TEMPORARY, "Cannot create temporary table with partitions");
    for (const struct index *index = table->indexes; index != table->indexes + table->index_count; index++) {
        for (size_t i = 0; index->is_unique && i < partitioning->column_count; i++) {
            if (!index_has_whole_column(index, partitioning->columns[i]))
                return error_set(err, ERR_UNIQUE_KEY_LACKS_PARTITION_COLUMNS,
                                 "A %s must include all columns in the table's partitioning function (prefixed columns "
                                 "are not considered).",
                                 index->is_primary ? "PRIMARY KEY" : "UNIQUE INDEX");
        }
    }
    if (check_names(partitioning, definition->arena, err) < 0)
        return -1;
    if (partitioning->method == PARTITION_RANGE)
        return check_ranges(table, err);
    return partitioning->method == PARTITION_LIST ? check_lists(table, definition->arena, err) : 0;
}
