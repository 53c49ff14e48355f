#include "sqlnode/parse/column_type.h"

int choose_collation(const char *charset_name, const char *collation_name, const struct collation **collation,
                     struct error *err)
{
    const struct charset *charset = charset_name != NULL ? charset_by_name(charset_name) : NULL;
    if (charset_name != NULL && charset == NULL)
        return error_set(err, ERR_UNKNOWN_CHARACTER_SET, "Unknown character set: '%s'", charset_name);
    if (collation_name == NULL) {
        *collation = charset != NULL ? charset->default_collation : *collation;
        return 0;
    }
    const struct collation *named = collation_by_name(collation_name);
    if (named == NULL)
        return error_set(err, ERR_UNKNOWN_COLLATION, "Unknown collation: '%s'", collation_name);
    if (charset != NULL && named->charset != charset)
        return error_set(err, ERR_COLLATION_CHARSET_MISMATCH, "COLLATION '%s' is not valid for CHARACTER SET '%s'",
                         named->name, charset->name);
    *collation = named;
    return 0;
}

static void set_members(struct type *type, const struct slice *members, size_t count, const struct charset *from,
                        struct arena *arena)
{
    struct slice *converted = ARENA_ARRAY(arena, struct slice, count);
    for (size_t i = 0; i < count; i++) {
        converted[i] = type->collation == COLLATION_BINARY ? members[i] : text_without_trailing_spaces(members[i]);
        charset_convert(from, type->collation->charset, &converted[i], arena);
    }
    type->members = converted;
    type->member_count = (uint16_t)count;
}

void change_type_collation(struct type *type, const struct collation *collation, struct arena *arena)
{
    const struct charset *from = type->collation->charset;
    type->collation = collation;
    if (type_class(type) == CLASS_MEMBER)
        set_members(type, type->members, type->member_count, from, arena);
    if (type->id == TYPE_TEXT) {
        uint64_t bytes = (uint64_t)(type->length / from->character_bytes_max) * collation->charset->character_bytes_max;
        type->length = MAX(type->length, type_text(bytes, collation).length);
    }
}

int column_type(const struct ast_type *ast, const char *name, const struct collation *inherited, struct arena *arena,
                struct type *type, struct error *err)
{
    *type = type_of(ast->id);
    if (type_is_integer(type))
        *type = type_integer(ast->id, ast->is_unsigned);
    type->is_unsigned |= ast->is_unsigned;
    type->is_zerofill |= ast->is_zerofill;
    if (ast->has_length && !(ast->id == TYPE_DECIMAL && ast->length == 0 && ast->scale == 0))
        type->length = ast->length;
    if (ast->has_scale)
        type->scale = (uint8_t)MIN(ast->scale, UINT8_MAX);

    if (type_is_string(type) || type_class(type) == CLASS_MEMBER) {
        type->collation = inherited;
        if (choose_collation(ast->charset, ast->collation, &type->collation, err) < 0)
            return -1;
        if (ast->has_binary_collation && ast->collation == NULL)
            type->collation = type->collation->charset->default_collation;
    }
    if (ast->is_length_in_characters)
        *type = type_text((uint64_t)ast->length * type->collation->charset->character_bytes_max, type->collation);
    if (ast->members.len > UINT16_MAX)
        return error_set(err, ERR_TOO_BIG_FIELD_LENGTH, "Too many members for column '%s'", name);
    if (type_class(type) == CLASS_MEMBER)
        set_members(type, ast->members.items, ast->members.len, &charsets[CHARSET_UTF8MB4], arena);
    return type_check_column(type, name, err);
}
