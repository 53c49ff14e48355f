/* The names of types, and what may follow each. */
#include "common/expr/sql_mode.h"
#include "sqlnode/parse/build.h"

#define FLOAT_BITS_MAX 24
#define DOUBLE_BITS_MAX 53

enum {
    BARE = BIT(0),
    ONE_ARGUMENT = BIT(1),
    TWO_ARGUMENTS = BIT(2),
    SIGNEDNESS = BIT(3),
    CHARSET = BIT(4),

    SIZED = BARE | ONE_ARGUMENT,
    WHOLE = SIZED | SIGNEDNESS,
};

struct type_syntax {
    const char *names;
    enum type_id id;
    unsigned allows;
    uint32_t length;
    const char *charset;
};

static const struct type_syntax column_types[] = {
    {"INT INTEGER INT4", TYPE_INT, WHOLE},
    {"BIGINT INT8", TYPE_BIGINT, WHOLE},
    {"TINYINT INT1", TYPE_TINYINT, WHOLE},
    {"SMALLINT INT2", TYPE_SMALLINT, WHOLE},
    {"MEDIUMINT INT3 MIDDLEINT", TYPE_MEDIUMINT, WHOLE},
    {"BOOL BOOLEAN", TYPE_TINYINT, BARE, 1},
    {"SERIAL", TYPE_BIGINT, BARE},
    {"BIT", TYPE_BIT, SIZED},
    {"DECIMAL DEC NUMERIC FIXED", TYPE_DECIMAL, WHOLE | TWO_ARGUMENTS},
    {"FLOAT FLOAT4", TYPE_FLOAT, WHOLE | TWO_ARGUMENTS},
    {"DOUBLE FLOAT8 REAL", TYPE_DOUBLE, BARE | TWO_ARGUMENTS | SIGNEDNESS},
    {"CHAR CHARACTER", TYPE_CHAR, SIZED | CHARSET},
    {"NCHAR", TYPE_CHAR, SIZED | CHARSET, 0, "utf8mb3"},
    {"BINARY", TYPE_CHAR, SIZED, 0, "binary"},
    {"VARCHAR VARCHARACTER", TYPE_VARCHAR, ONE_ARGUMENT | CHARSET},
    {"NVARCHAR", TYPE_VARCHAR, ONE_ARGUMENT | CHARSET, 0, "utf8mb3"},
    {"VARBINARY", TYPE_VARCHAR, ONE_ARGUMENT, 0, "binary"},
    {"TINYTEXT", TYPE_TEXT, BARE | CHARSET, TINY_TEXT_BYTES},
    {"TEXT", TYPE_TEXT, SIZED | CHARSET, TEXT_BYTES},
    {"MEDIUMTEXT", TYPE_TEXT, BARE | CHARSET, MEDIUM_TEXT_BYTES},
    {"LONGTEXT", TYPE_TEXT, BARE | CHARSET, LONG_TEXT_BYTES},
    {"TINYBLOB", TYPE_TEXT, BARE, TINY_TEXT_BYTES, "binary"},
    {"BLOB", TYPE_TEXT, SIZED, TEXT_BYTES, "binary"},
    {"MEDIUMBLOB", TYPE_TEXT, BARE, MEDIUM_TEXT_BYTES, "binary"},
    {"LONGBLOB", TYPE_TEXT, BARE, LONG_TEXT_BYTES, "binary"},
    {"DATE", TYPE_DATE, BARE},
    {"TIME", TYPE_TIME, SIZED},
    {"DATETIME", TYPE_DATETIME, SIZED},
    {"TIMESTAMP", TYPE_TIMESTAMP, SIZED},
    {"YEAR", TYPE_YEAR, WHOLE},
    {"JSON", TYPE_JSON, BARE},
    {0},
};

static const struct type_syntax cast_types[] = {
    {"SIGNED UNSIGNED", TYPE_BIGINT, BARE},
    {"CHAR CHARACTER", TYPE_VARCHAR, SIZED | CHARSET},
    {"NCHAR", TYPE_VARCHAR, SIZED, 0, "utf8mb3"},
    {"BINARY", TYPE_VARCHAR, SIZED, 0, "binary"},
    {"DECIMAL DEC", TYPE_DECIMAL, SIZED | TWO_ARGUMENTS},
    {"FLOAT", TYPE_FLOAT, SIZED},
    {"DOUBLE REAL", TYPE_DOUBLE, BARE},
    {"DATE", TYPE_DATE, BARE},
    {"TIME", TYPE_TIME, SIZED},
    {"DATETIME", TYPE_DATETIME, SIZED},
    {"YEAR", TYPE_YEAR, BARE},
    {"JSON", TYPE_JSON, BARE},
    {0},
};

static const char spatial_types[] =
    "GEOMETRY POINT LINESTRING POLYGON MULTIPOINT MULTILINESTRING MULTIPOLYGON GEOMETRYCOLLECTION GEOMCOLLECTION";

static void start_type(struct parser *p, const struct type_syntax *syntax, struct slice name, struct span span)
{
    while (syntax->names != NULL && word_position(name, syntax->names) < 0)
        syntax++;
    if (word_position(name, spatial_types) >= 0)
        parser_unsupported(p, "spatial types");
    if (syntax->names == NULL)
        parser_fail_at(p, span);
    p->type_syntax = syntax;
    *p->type = (struct ast_type){
        .id = text_is_word(name, "REAL") && (p->sql_mode & MODE_REAL_AS_FLOAT) ? TYPE_FLOAT : syntax->id,
        .has_length = syntax->length > 0,
        .length = syntax->length,
        .charset = syntax->charset,
    };
}

void build_column_type(struct parser *p, struct slice name, struct span span)
{
    start_type(p, column_types, name, span);
    if (text_is_word(name, "SERIAL")) {
        p->type->is_unsigned = true;
        build_serial(p);
    }
}

void build_member_type(struct parser *p, enum type_id id, struct ast_strings members)
{
    static const struct type_syntax syntax = {.allows = CHARSET};
    p->type_syntax = &syntax;
    *p->type = (struct ast_type){.id = id, .members = members};
}

struct ast_type *build_cast_type(struct parser *p, struct span name)
{
    p->type = ARENA_NEW(p->arena, struct ast_type);
    start_type(p, cast_types, parser_text(p, name), name);
    p->type->is_unsigned = text_is_word(parser_text(p, name), "UNSIGNED");
    return p->type;
}

static void set_float_bits(struct parser *p, uint64_t bits)
{
    if (bits > DOUBLE_BITS_MAX)
        parser_fail(p, ERR_WRONG_FIELD_SPEC, "Incorrect column specifier for column '%s'",
                    p->column != NULL ? p->column->name : "CAST");
    p->type->id = bits > FLOAT_BITS_MAX ? TYPE_DOUBLE : TYPE_FLOAT;
}

void build_type_arguments(struct parser *p, struct span span, unsigned count, uint64_t first, uint64_t second)
{
    struct ast_type *type = p->type;
    if (!(p->type_syntax->allows & (BARE << count)))
        parser_fail_at(p, count > 0 ? span : p->newest);
    if (count == 0)
        return;
    if (type->id == TYPE_FLOAT && count == 1) {
        set_float_bits(p, first);
    } else if (type->id >= TYPE_TIME && type->id <= TYPE_TIMESTAMP) {
        type->has_scale = true;
        type->scale = (uint32_t)MIN(first, UINT32_MAX);
    } else if (type->id != TYPE_TEXT || first > 0) {
        type->has_length = true;
        type->length = (uint32_t)MIN(first, UINT32_MAX);
        type->is_length_in_characters = type->id == TYPE_TEXT;
        type->has_scale = count == 2;
        type->scale = (uint32_t)MIN(second, UINT32_MAX);
    }
}

struct ast_type *build_numeric_modifier(struct parser *p, struct span span)
{
    if (!(p->type_syntax->allows & SIGNEDNESS))
        parser_fail_at(p, span);
    return p->type;
}

struct ast_type *build_text_modifier(struct parser *p, struct span span, const char *charset)
{
    if (!(p->type_syntax->allows & CHARSET) || (charset != NULL && p->type->charset != NULL))
        parser_fail_at(p, span);
    if (charset != NULL)
        p->type->charset = charset;
    return p->type;
}
