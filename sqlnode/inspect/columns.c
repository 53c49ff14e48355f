/* information_schema.COLUMNS. Schema-diff tools compare its strings, so they are spelled exactly as MySQL does. */
#include "sqlnode/ddl/describe.h"
#include "sqlnode/inspect/system_table.h"

#define FLOAT_DIGITS 12
#define DOUBLE_DIGITS 22
#define MEDIUMINT_DIGITS 7 /* also if unsigned */

static const struct column columns_columns[] = {
    NAME_COLUMN("TABLE_CATALOG"),
    NAME_COLUMN("TABLE_SCHEMA"),
    NAME_COLUMN("TABLE_NAME"),
    NAME_COLUMN("COLUMN_NAME"),
    UNSIGNED_COLUMN("ORDINAL_POSITION"),
    TEXT_COLUMN("COLUMN_DEFAULT"),
    NAME_COLUMN("IS_NULLABLE"),
    TEXT_COLUMN("DATA_TYPE"),
    SIGNED_COLUMN("CHARACTER_MAXIMUM_LENGTH"),
    SIGNED_COLUMN("CHARACTER_OCTET_LENGTH"),
    UNSIGNED_COLUMN("NUMERIC_PRECISION"),
    UNSIGNED_COLUMN("NUMERIC_SCALE"),
    UNSIGNED_COLUMN("DATETIME_PRECISION"),
    NAME_COLUMN("CHARACTER_SET_NAME"),
    NAME_COLUMN("COLLATION_NAME"),
    TEXT_COLUMN("COLUMN_TYPE"),
    NAME_COLUMN("COLUMN_KEY"),
    VARCHAR_COLUMN("EXTRA", 256),
    VARCHAR_COLUMN("PRIVILEGES", 154),
    TEXT_COLUMN("COLUMN_COMMENT"),
    TEXT_COLUMN("GENERATION_EXPRESSION"),
    UNSIGNED_COLUMN("SRS_ID"),
};

static struct value column_default(struct inquiry *inquiry, const struct table *table, const struct column *column)
{
    return describe_default(inquiry->context, table, column, &inquiry->text) ? inquiry_take_text(inquiry)
                                                                             : VALUE_OF_NULL;
}

static struct value extra(struct inquiry *inquiry, const struct table *table, const struct column *column)
{
    describe_extra(table, column, &inquiry->text);
    return inquiry_take_text(inquiry);
}

static struct value numeric_precision(const struct type *type)
{
    switch (type->id) {
    case TYPE_MEDIUMINT:
        return value_of_uint(MEDIUMINT_DIGITS);
    case TYPE_BIT:
    case TYPE_DECIMAL:
        return value_of_uint(type->length);
    case TYPE_FLOAT:
        return value_of_uint(type->scale == SCALE_FLOATING ? FLOAT_DIGITS : type->length);
    case TYPE_DOUBLE:
        return value_of_uint(type->scale == SCALE_FLOATING ? DOUBLE_DIGITS : type->length);
    default:
        return type_is_integer(type) ? value_of_uint(type_precision(type)) : VALUE_OF_NULL;
    }
}

static struct value numeric_scale(const struct type *type)
{
    bool has_scale = type_is_integer(type) || type->id == TYPE_DECIMAL ||
                     (type_class(type) == CLASS_REAL && type->scale != SCALE_FLOATING);
    return number_if(has_scale, type->scale);
}

static struct value column_type(struct inquiry *inquiry, const struct type *type)
{
    type_format(type, &inquiry->text);
    return inquiry_take_text(inquiry);
}

static struct value column_privileges(struct inquiry *inquiry, const struct table *table)
{
    unsigned held = rights_privileges(&inquiry->context->rights, table->database, table->name);
    const char *list = arena_printf(&inquiry->arena, "%s%s%s%s", held & PRIV_SELECT ? ",select" : "",
                                    held & PRIV_INSERT ? ",insert" : "", held & PRIV_UPDATE ? ",update" : "",
                                    held & PRIV_REFERENCES ? ",references" : "");
    return text_value(list + (list[0] == ','));
}

static int describe_columns(struct inquiry *inquiry, const struct table *table)
{
    static const char *const keys[] = {[COLUMN_KEY_NONE] = "",
                                       [COLUMN_KEY_MULTIPLE] = "MUL",
                                       [COLUMN_KEY_UNIQUE] = "UNI",
                                       [COLUMN_KEY_PRIMARY] = "PRI"};
    struct value privileges = column_privileges(inquiry, table);
    for (size_t i = 0; i < table_named_column_count(table); i++) {
        const struct column *column = &table->columns[i];
        const struct type *type = &column->type;
        bool is_string = type_is_string(type) || type_class(type) == CLASS_MEMBER;
        const struct collation *collation = is_string && type->collation != COLLATION_BINARY ? type->collation : NULL;
        uint64_t characters = type_display_length(type);
        uint64_t character_bytes =
            collation != NULL && type->id != TYPE_TEXT ? collation->charset->character_bytes_max : 1;
        if (INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(table->name),
                         text_value(column->name), value_of_uint(i + 1), column_default(inquiry, table, column),
                         yes_or_no(type->is_nullable), text_value(type_name(type)), number_if(is_string, characters),
                         number_if(is_string, characters * character_bytes), numeric_precision(type),
                         numeric_scale(type), number_if(type_is_temporal(type) && type->id != TYPE_DATE, type->scale),
                         text_value(collation != NULL ? collation->charset->name : NULL),
                         text_value(collation != NULL ? collation->name : NULL), column_type(inquiry, type),
                         text_value(keys[table_column_key(table, i)]), extra(inquiry, table, column), privileges,
                         text_or_empty(column->comment), text_or_empty(column->generation_expression),
                         VALUE_OF_NULL) < 0)
            return -1;
    }
    return 0;
}

const struct system_table column_tables[] = {
    {SYSTEM_TABLE("COLUMNS", columns_columns), .describe = describe_columns, .schema_column = 1, .name_column = 2},
    {{0}},
};
