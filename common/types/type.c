#include "common/types/type.h"

#include "common/base/hashmap.h"
#include "common/types/value.h"

#define VARCHAR_BYTES_MAX 65535
#define CHAR_LENGTH_MAX 255
#define DISPLAY_WIDTH_MAX 255
#define BIT_LENGTH_MAX 64
#define SET_MEMBERS_MAX 64

static const struct {
    const char *name;
    enum type_class class;
    uint32_t default_length;
    uint8_t bytes;  /* of storage, where that is fixed */
    uint8_t digits; /* before the point, where that is fixed */
} traits[] = {
    [TYPE_NULL] = {"null", CLASS_NULL, 0, 0, 0},
    [TYPE_TINYINT] = {"tinyint", CLASS_INTEGER, 4, 1, 3},
    [TYPE_SMALLINT] = {"smallint", CLASS_INTEGER, 6, 2, 5},
    [TYPE_MEDIUMINT] = {"mediumint", CLASS_INTEGER, 9, 3, 8},
    [TYPE_INT] = {"int", CLASS_INTEGER, 11, 4, 10},
    [TYPE_BIGINT] = {"bigint", CLASS_INTEGER, 20, 8, 19},
    [TYPE_BIT] = {"bit", CLASS_INTEGER, 1, 0, 0},
    [TYPE_DECIMAL] = {"decimal", CLASS_DECIMAL, 10, 0, 0},
    [TYPE_FLOAT] = {"float", CLASS_REAL, 12, 4, 0},
    [TYPE_DOUBLE] = {"double", CLASS_REAL, 22, 8, 0},
    [TYPE_CHAR] = {"char", CLASS_STRING, 1, 0, 0},
    [TYPE_VARCHAR] = {"varchar", CLASS_STRING, 0, 0, 0},
    [TYPE_TEXT] = {"text", CLASS_STRING, TEXT_BYTES, 10, 0},
    [TYPE_ENUM] = {"enum", CLASS_MEMBER, 0, 2, 0},
    [TYPE_SET] = {"set", CLASS_MEMBER, 0, 8, 0},
    [TYPE_DATE] = {"date", CLASS_DATETIME, 10, 3, 8},
    [TYPE_TIME] = {"time", CLASS_TIME, 10, 3, 7},
    [TYPE_DATETIME] = {"datetime", CLASS_DATETIME, 19, 5, 14},
    [TYPE_TIMESTAMP] = {"timestamp", CLASS_DATETIME, 19, 4, 14},
    [TYPE_YEAR] = {"year", CLASS_INTEGER, 4, 1, 4},
    [TYPE_JSON] = {"json", CLASS_JSON, LONG_TEXT_BYTES, 12, 0},
};

static const struct text_size {
    uint32_t bytes;
    const char *name;
    const char *binary_name;
} text_sizes[] = {
    {TINY_TEXT_BYTES, "tinytext", "tinyblob"},
    {TEXT_BYTES, "text", "blob"},
    {MEDIUM_TEXT_BYTES, "mediumtext", "mediumblob"},
    {LONG_TEXT_BYTES, "longtext", "longblob"},
};

static const struct text_size *text_size_for(uint64_t bytes)
{
    size_t i = 0;
    while (i + 1 < ARRAY_LEN(text_sizes) && text_sizes[i].bytes < bytes)
        i++;
    return &text_sizes[i];
}

enum type_class type_class(const struct type *type)
{
    return traits[type->id].class;
}

bool type_has_unsigned_values(const struct type *type)
{
    if (type_is_integer(type))
        return type->is_unsigned;
    return type_class(type) == CLASS_INTEGER || type_class(type) == CLASS_MEMBER;
}

struct type type_of(enum type_id id)
{
    enum type_class class = traits[id].class;
    return (struct type){
        .id = id,
        .length = traits[id].default_length,
        .scale = class == CLASS_REAL ? SCALE_FLOATING : 0,
        .is_unsigned = id == TYPE_BIT || id == TYPE_YEAR,
        .is_nullable = true,
        .collation = class == CLASS_STRING || class == CLASS_MEMBER ? COLLATION_DEFAULT : NULL,
    };
}

struct type type_integer(enum type_id id, bool is_unsigned)
{
    struct type type = type_of(id);
    type.is_unsigned = is_unsigned;
    type.length -= is_unsigned && id != TYPE_BIGINT;
    return type;
}

struct type type_decimal(unsigned precision, unsigned scale)
{
    struct type type = type_of(TYPE_DECIMAL);
    type.length = precision;
    type.scale = (uint8_t)scale;
    return type;
}

struct type type_temporal(enum type_id id, unsigned scale)
{
    struct type type = type_of(id);
    type.scale = id == TYPE_DATE ? 0 : (uint8_t)scale;
    return type;
}

struct type type_varchar(uint64_t characters, const struct collation *collation)
{
    uint64_t bytes = MIN(characters, LONG_TEXT_BYTES) * collation->charset->character_bytes_max;
    if (bytes > VARCHAR_BYTES_MAX)
        return type_text(bytes, collation);
    return (struct type){
        .id = TYPE_VARCHAR, .length = (uint32_t)characters, .is_nullable = true, .collation = collation};
}

struct type type_text(uint64_t bytes, const struct collation *collation)
{
    return (struct type){
        .id = TYPE_TEXT, .length = text_size_for(bytes)->bytes, .is_nullable = true, .collation = collation};
}

static int check_members(const struct type *type, const char *column, struct error *err)
{
    bool is_set = type->id == TYPE_SET;
    if (is_set && type->member_count > SET_MEMBERS_MAX)
        return error_set(err, ERR_TOO_BIG_SET, "Too many strings for column %s and SET", column);
    struct arena arena = {0};
    struct hashmap seen = {0};
    struct buf key = {0};
    int status = 0;
    for (size_t i = 0; i < type->member_count && status == 0; i++) {
        struct slice member = type->members[i];
        key.len = 0;
        collation_sort_key(type->collation, member, &key);
        if (charset_count(type->collation->charset, member) > CHAR_LENGTH_MAX)
            status = error_set(err, ERR_TOO_LONG_MEMBER, "Too long enumeration/set value for column %s.", column);
        else if (is_set && member.len > 0 && memchr(member.data, ',', member.len) != NULL)
            status = error_set(err, ERR_ILLEGAL_VALUE_FOR_TYPE, "Illegal set '%.*s' value found during parsing",
                               SLICE_PRINTF(member));
        else if (hashmap_put(&seen, arena_copy(&arena, buf_slice(&key)), &seen) != NULL)
            status = error_set(err, ERR_DUPLICATED_VALUE_IN_TYPE, "Column '%s' has duplicated value '%.*s' in %s",
                               column, SLICE_PRINTF(member), is_set ? "SET" : "ENUM");
    }
    buf_fini(&key);
    hashmap_fini(&seen);
    arena_fini(&arena);
    return status;
}

static int check_precision(unsigned precision, unsigned limit, const char *column, struct error *err)
{
    if (precision <= limit)
        return 0;
    return error_set(err, ERR_TOO_BIG_PRECISION, "Too-big precision %u specified for '%s'. Maximum is %u.", precision,
                     column, limit);
}

static int check_width(const struct type *type, unsigned limit, const char *column, struct error *err)
{
    if (type->length <= limit)
        return 0;
    return error_set(err, ERR_TOO_BIG_DISPLAY_WIDTH, "Display width out of range for column '%s' (max = %u)", column,
                     limit);
}

static int check_scaled_number(const struct type *type, const char *column, struct error *err)
{
    if (type->scale > DECIMAL_SCALE_MAX)
        return error_set(err, ERR_TOO_BIG_SCALE, "Too big scale %u specified for column '%s'. Maximum is %d.",
                         type->scale, column, DECIMAL_SCALE_MAX);
    if (type->length < type->scale)
        return error_set(err, ERR_M_BIGGER_THAN_D,
                         "For float(M,D), double(M,D) or decimal(M,D), M must be >= D (column '%s').", column);
    if (type->id == TYPE_DECIMAL)
        return check_precision(type->length, DECIMAL_PRECISION_MAX, column, err);
    return check_width(type, DISPLAY_WIDTH_MAX, column, err);
}

int type_check_column(const struct type *type, const char *column, struct error *err)
{
    if (type->id == TYPE_CHAR || type->id == TYPE_VARCHAR) {
        unsigned limit =
            type->id == TYPE_CHAR ? CHAR_LENGTH_MAX : VARCHAR_BYTES_MAX / type->collation->charset->character_bytes_max;
        if (type->length > limit)
            return error_set(err, ERR_TOO_BIG_FIELD_LENGTH,
                             "Column length too big for column '%s' (max = %u); use BLOB or TEXT instead", column,
                             limit);
    }
    if (type->id == TYPE_YEAR && type->length != traits[TYPE_YEAR].default_length)
        return error_set(err, ERR_INVALID_YEAR_LENGTH, "Invalid display width. Use YEAR instead.");
    if (type->id == TYPE_BIT && type->length == 0)
        return error_set(err, ERR_INVALID_FIELD_SIZE, "Invalid size for column '%s'.", column);
    if (type_class(type) == CLASS_INTEGER)
        return check_width(type, type->id == TYPE_BIT ? BIT_LENGTH_MAX : DISPLAY_WIDTH_MAX, column, err);
    if (type->id == TYPE_DECIMAL || (type_class(type) == CLASS_REAL && type->scale != SCALE_FLOATING))
        return check_scaled_number(type, column, err);
    if (type_is_temporal(type))
        return check_precision(type->scale, SECOND_SCALE_MAX, column, err);
    return type_class(type) == CLASS_MEMBER ? check_members(type, column, err) : 0;
}

bool type_equal(const struct type *a, const struct type *b)
{
    if (a->id != b->id || a->length != b->length || a->scale != b->scale || a->is_unsigned != b->is_unsigned ||
        a->is_zerofill != b->is_zerofill || a->is_bit_literal != b->is_bit_literal || a->collation != b->collation ||
        a->member_count != b->member_count)
        return false;
    for (size_t i = 0; i < a->member_count && a->members != b->members; i++) {
        if (!slice_equal(a->members[i], b->members[i]))
            return false;
    }
    return true;
}

struct type type_copy(const struct type *type, struct arena *arena)
{
    struct type copy = *type;
    struct slice *members = type->member_count == 0 ? NULL : ARENA_ARRAY(arena, struct slice, type->member_count);
    for (size_t i = 0; i < type->member_count; i++)
        members[i] = arena_copy(arena, type->members[i]);
    copy.members = members;
    return copy;
}

const char *type_name(const struct type *type)
{
    bool is_binary = type_is_string(type) && type->collation == COLLATION_BINARY;
    if (type->id == TYPE_TEXT)
        return is_binary ? text_size_for(type->length)->binary_name : text_size_for(type->length)->name;
    if (is_binary)
        return type->id == TYPE_CHAR ? "binary" : "varbinary";
    return traits[type->id].name;
}

void type_format(const struct type *type, struct buf *out)
{
    buf_put_string(out, type_name(type));
    /* MySQL 8 shows a display width only where it means something: for ZEROFILL, and as the mark of a BOOL. */
    bool shows_width = type->is_zerofill || (type->id == TYPE_TINYINT && type->length == 1 && !type->is_unsigned);
    if (type->id == TYPE_CHAR || type->id == TYPE_VARCHAR || type->id == TYPE_BIT ||
        (type_is_integer(type) && shows_width))
        buf_printf(out, "(%u)", type->length);
    else if (type->id == TYPE_DECIMAL || (type_class(type) == CLASS_REAL && type->scale != SCALE_FLOATING))
        buf_printf(out, "(%u,%u)", type->length, type->scale);
    else if (type_is_temporal(type) && type->scale > 0)
        buf_printf(out, "(%u)", type->scale);

    for (size_t i = 0; i < type->member_count; i++) {
        struct type text = type_varchar(0, type->collation);
        buf_put_byte(out, i == 0 ? '(' : ',');
        value_format_literal(value_of_string(type->members[i]), &text, NULL, out);
    }
    if (type->member_count > 0)
        buf_put_byte(out, ')');
    if (type->id == TYPE_BIT || type->id == TYPE_YEAR)
        return;
    buf_put_string(out, type->is_unsigned ? " unsigned" : "");
    buf_put_string(out, type->is_zerofill ? " zerofill" : "");
}

static uint32_t members_display_length(const struct type *type)
{
    size_t longest = 0;
    size_t all = 0;
    for (size_t i = 0; i < type->member_count; i++) {
        size_t characters = charset_count(type->collation->charset, type->members[i]);
        longest = MAX(longest, characters);
        all += characters + (i > 0);
    }
    return (uint32_t)(type->id == TYPE_ENUM ? longest : all);
}

uint32_t type_display_length(const struct type *type)
{
    if (type->id == TYPE_DECIMAL)
        return type->length + (type->scale > 0) + !type->is_unsigned + (type->length == type->scale);
    if (type_is_temporal(type))
        return traits[type->id].default_length + (type->scale > 0 ? 1 + type->scale : 0);
    return type_class(type) == CLASS_MEMBER ? members_display_length(type) : type->length;
}

unsigned type_precision(const struct type *type)
{
    if (type_is_integer(type))
        return traits[type->id].digits + (type->id == TYPE_BIGINT && type->is_unsigned);
    if (traits[type->id].digits > 0)
        return traits[type->id].digits + type->scale;
    if (type->id == TYPE_BIT)
        return type->length * 30103 / 100000 + 1;
    return type->id == TYPE_DECIMAL || type->id == TYPE_NULL ? type->length : DECIMAL_PRECISION_MAX;
}

static uint32_t packed_digit_bytes(uint32_t digits)
{
    return digits / 9 * 4 + (digits % 9 + 1) / 2;
}

uint32_t type_storage_bytes(const struct type *type)
{
    switch (type->id) {
    case TYPE_CHAR:
    case TYPE_VARCHAR:
        return type->length * type->collation->charset->character_bytes_max;
    case TYPE_BIT:
        return (type->length + 7) / 8;
    case TYPE_DECIMAL:
        return packed_digit_bytes(type->length - type->scale) + packed_digit_bytes(type->scale);
    default:
        return traits[type->id].bytes + (type_is_temporal(type) ? (type->scale + 1u) / 2 : 0);
    }
}

int64_t type_integer_min(const struct type *type)
{
    return type_has_unsigned_values(type) ? 0 : -(int64_t)type_integer_max(type) - 1;
}

uint64_t type_integer_max(const struct type *type)
{
    unsigned bits = type->id == TYPE_BIT ? type->length : 8u * traits[type->id].bytes - !type->is_unsigned;
    return UINT64_MAX >> (64 - bits);
}

static bool is_number(const struct type *type)
{
    return type_class(type) == CLASS_INTEGER || type_class(type) == CLASS_DECIMAL || type_class(type) == CLASS_REAL;
}

static struct type merge_as_decimal(const struct type *a, const struct type *b)
{
    unsigned scale = MAX(a->scale, b->scale);
    unsigned whole_digits = MAX(type_precision(a) - a->scale, type_precision(b) - b->scale);
    return type_decimal(MIN(whole_digits + scale, DECIMAL_PRECISION_MAX), scale);
}

/* The narrowest integer type that serves in place of `type`, where the result is signed or not. */
static enum type_id integer_id_for(const struct type *type, bool is_unsigned)
{
    enum type_id id = type->id == TYPE_YEAR ? TYPE_SMALLINT : type->id == TYPE_BIT ? TYPE_BIGINT : type->id;
    return type_has_unsigned_values(type) && !is_unsigned && type->id != TYPE_YEAR ? id + 1 : id;
}

static struct type merge_numbers(const struct type *a, const struct type *b)
{
    if (type_class(a) == CLASS_REAL || type_class(b) == CLASS_REAL) {
        const struct type *other = a->id == TYPE_FLOAT ? b : a;
        /* In MySQL an INT widens a FLOAT, but a BIGINT after it, such as the 0 of IFNULL(f, 0), does not. */
        bool stays_float =
            (a->id == TYPE_FLOAT || b->id == TYPE_FLOAT) &&
            (other->id == TYPE_FLOAT || other->id == TYPE_YEAR || other->id <= TYPE_MEDIUMINT || b->id == TYPE_BIGINT);
        struct type real = type_of(stays_float ? TYPE_FLOAT : TYPE_DOUBLE);
        real.scale = MAX(a->scale, b->scale);
        return real;
    }
    if (a->id == TYPE_DECIMAL || b->id == TYPE_DECIMAL)
        return merge_as_decimal(a, b);
    if (a->id == b->id && !type_is_integer(a))
        return a->length > b->length ? *a : *b;
    bool is_unsigned = type_has_unsigned_values(a) && type_has_unsigned_values(b);
    enum type_id id = MAX(integer_id_for(a, is_unsigned), integer_id_for(b, is_unsigned));
    if (id > TYPE_BIGINT)
        return merge_as_decimal(a, b);
    return type_integer(id, is_unsigned);
}

static struct type merge_as_string(const struct type *a, const struct type *b, const struct collation *collation)
{
    if (collation == NULL)
        collation = a->id == TYPE_BIT || b->id == TYPE_BIT ? COLLATION_BINARY : COLLATION_DEFAULT;
    uint64_t length = 0;
    const struct type *both[] = {a, b};
    for (size_t i = 0; i < ARRAY_LEN(both); i++) {
        bool counts_bytes = collation == COLLATION_BINARY && both[i]->collation != NULL && both[i]->id != TYPE_TEXT;
        uint64_t own = (uint64_t)type_display_length(both[i]) *
                       (counts_bytes ? both[i]->collation->charset->character_bytes_max : 1);
        length = MAX(length, own);
    }
    return a->id == TYPE_TEXT || b->id == TYPE_TEXT ? type_text(length, collation) : type_varchar(length, collation);
}

static struct type merge_present(const struct type *a, const struct type *b, const struct collation *collation)
{
    if (is_number(a) && is_number(b))
        return merge_numbers(a, b);
    if (type_is_temporal(a) && type_is_temporal(b))
        return type_temporal(a->id == b->id ? a->id : TYPE_DATETIME, MAX(a->scale, b->scale));
    if (a->id == b->id && (a->id == TYPE_JSON || a->id == TYPE_NULL))
        return *a;
    return merge_as_string(a, b, collation);
}

struct type type_merge(const struct type *a, const struct type *b, const struct collation *collation)
{
    struct type merged = merge_present(a->id == TYPE_NULL ? b : a, b->id == TYPE_NULL ? a : b, collation);
    merged.is_nullable = a->is_nullable || b->is_nullable;
    return merged;
}
