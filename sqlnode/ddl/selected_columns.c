/* The columns that CREATE TABLE ... SELECT takes from its query. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/private_table.h"

/* A computed integer of no more characters than this becomes an INT. */
#define INT_CHARACTERS_MAX 9
#define CHAR_CHARACTERS_MAX 255

static struct type storable_type(struct type type, bool is_computed)
{
    bool is_nullable = type.is_nullable;
    if (type.id == TYPE_NULL)
        type = type_varchar(0, COLLATION_BINARY);
    else if (is_computed && type_is_integer(&type))
        type = type_integer(type.length > INT_CHARACTERS_MAX ? TYPE_BIGINT : TYPE_INT, type.is_unsigned);
    else if (is_computed && type_class(&type) == CLASS_REAL)
        type = type_of(type.id);
    else if (type.id == TYPE_CHAR && type.length > CHAR_CHARACTERS_MAX)
        type = type_varchar(type.length, type.collation);
    type.is_nullable = is_nullable;
    type.is_boolean = type.is_bit_literal = type.is_moment_text = false;
    return type;
}

/* As in MySQL, a column keeps its default and its comment, and is no longer generated or AUTO_INCREMENT. */
static struct column column_for(const struct result_column *selected)
{
    const struct column *origin = selected->origin;
    struct column column = {.name = selected->name, .type = storable_type(selected->type, origin == NULL)};
    if (origin != NULL) {
        column.comment = origin->comment;
        column.default_kind = origin->default_kind != DEFAULT_SEQUENCE ? origin->default_kind : DEFAULT_NONE;
        column.default_value = origin->default_value;
        column.default_expression = origin->default_expression;
        column.is_now_on_update = origin->is_now_on_update;
    }
    bool has_zero = column.type.id != TYPE_TEXT && column.type.id < TYPE_ENUM;
    if ((origin == NULL || selected->is_auto_increment) && !column.type.is_nullable && has_zero) {
        column.default_kind = DEFAULT_CONSTANT;
        column.default_value = value_zero(&column.type);
    }
    return column;
}

int add_selected_columns(struct definition *definition, const struct selection *selection, struct error *err)
{
    const struct table *table = definition->table;
    size_t unselected_count = table->column_count;
    for (size_t i = 0; i < selection->count; i++) {
        struct column column = column_for(&selection->columns[i]);
        const struct column *declared = table_find_column(table, column.name);
        if (declared != NULL && column_position(table, declared) < unselected_count) {
            unselected_count--;
            shape_place_column(&definition->shape, *declared, table->column_count - 1);
        } else if (check_name(column.name, NAME_OF_COLUMN, err) < 0 ||
                   type_check_column(&column.type, column.name, err) < 0 ||
                   place_column(definition, column, NULL, table->column_count, err) < 0) {
            return -1;
        }
    }
    return 0;
}
