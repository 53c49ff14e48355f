#include "sqlnode/mysql/parameters.h"

#include <math.h>
#include <stdlib.h>

#include "common/types/decimal.h"

#define PARAMETER_UNSIGNED 0x80

static int fail_argument(struct error *err)
{
    return error_set(err, ERR_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_execute");
}

void parameter_of_bytes(const struct context *context, struct parameter_type declared, struct slice bytes,
                        struct arena *arena, struct value *value, struct type *type)
{
    bool is_binary =
        (declared.wire_type >= WIRE_TINY_BLOB && declared.wire_type <= WIRE_BLOB) || declared.wire_type == WIRE_BIT;
    const struct charset *client = context_collation(context, VAR_CHARACTER_SET_CLIENT)->charset;
    *type = (struct type){.id = TYPE_VARCHAR, .collation = is_binary ? COLLATION_BINARY : context->eval.collation};
    if (client != type->collation->charset && client->id != CHARSET_BINARY)
        charset_convert(client, type->collation->charset, &bytes, arena);
    *value = value_of_string(bytes.data != NULL ? bytes : SLICE_LITERAL(""));
}

static struct value read_integer(struct reader *request, size_t size, bool is_unsigned)
{
    uint64_t bits = read_le(request, size);
    if (is_unsigned)
        return value_of_uint(bits);
    unsigned unused_bits = 64 - 8 * (unsigned)size;
    return value_of_int((int64_t)(bits << unused_bits) >> unused_bits);
}

static double read_real(struct reader *request, bool is_float)
{
    uint64_t bits = read_le(request, is_float ? sizeof(float) : sizeof(double));
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof(narrow));
    memcpy(&wide, &bits, sizeof(wide));
    return is_float ? narrow : wide;
}

/* Fields that are left off read as zero. */
static int read_temporal(enum wire_type wire_type, struct slice bytes, struct value *value, struct type *type,
                         struct error *err)
{
    struct reader fields = reader_of(bytes);
    struct datetime parts = {0};
    uint64_t days = 0;
    if (wire_type == WIRE_TIME) {
        parts.is_negative = read_byte(&fields) != 0;
        days = read_le(&fields, 4);
    } else {
        parts.year = (uint32_t)read_le(&fields, 2);
        parts.month = read_byte(&fields);
        parts.day = read_byte(&fields);
    }
    if (wire_type != WIRE_DATE) {
        parts.hour = read_byte(&fields);
        parts.minute = read_byte(&fields);
        parts.second = read_byte(&fields);
        parts.microsecond = (uint32_t)read_le(&fields, 4);
    }
    *type = (struct type){
        .id = wire_type == WIRE_TIME   ? TYPE_TIME
              : wire_type == WIRE_DATE ? TYPE_DATE
                                       : TYPE_DATETIME,
        .scale = parts.microsecond != 0 ? SECOND_SCALE_MAX : 0,
    };
    if (wire_type != WIRE_TIME) {
        if (!datetime_in_range(parts))
            return fail_argument(err);
        *value = value_of_datetime(parts);
        return 0;
    }
    parts.hour += 24 * (uint32_t)MIN(days, 1000);
    int64_t micros = datetime_time_micros(parts);
    if (parts.minute > 59 || parts.second > 59 || parts.microsecond >= MICROS_PER_SECOND ||
        llabs(micros) > TIME_MICROS_MAX)
        return fail_argument(err);
    *value = value_of_time(micros);
    return 0;
}

/* Digits with at most a sign and a point. Anything else is left to be read as a string. */
static bool read_decimal(struct slice text, struct arena *arena, struct value *value)
{
    bool is_negative = text.len > 0 && text.data[0] == '-';
    uint8_t digits[DECIMAL_PRECISION_MAX + 1];
    size_t count = 0;
    size_t point = SIZE_MAX;
    for (size_t i = is_negative; i < text.len; i++) {
        if (text.data[i] == '.' && point == SIZE_MAX)
            point = count;
        else if (text.data[i] >= '0' && text.data[i] <= '9' && count < DECIMAL_PRECISION_MAX)
            digits[count++] = text.data[i];
        else
            return false;
    }
    size_t scale = point == SIZE_MAX ? 0 : count - point;
    if (count == 0 || scale > DECIMAL_SCALE_MAX)
        return false;
    *value = decimal_of_digits(is_negative, slice_of(digits, count), (unsigned)scale, arena);
    return true;
}

int parameter_read(const struct context *context, struct parameter_type declared, struct reader *request,
                   struct arena *arena, struct value *value, struct type *type, struct error *err)
{
    enum wire_type wire_type = declared.wire_type;
    size_t integer_bytes = wire_integer_bytes(wire_type);
    if (integer_bytes > 0) {
        *value = read_integer(request, integer_bytes, declared.flags & PARAMETER_UNSIGNED);
        return 0;
    }
    switch (wire_type) {
    case WIRE_NULL:
        *value = VALUE_OF_NULL;
        return 0;
    case WIRE_FLOAT:
    case WIRE_DOUBLE:
        *value = value_of_double(read_real(request, wire_type == WIRE_FLOAT));
        return isfinite(value->d) ? 0 : fail_argument(err);
    case WIRE_DATE:
    case WIRE_TIME:
    case WIRE_DATETIME:
    case WIRE_TIMESTAMP:
        return read_temporal(wire_type, read_counted(request), value, type, err);
    case WIRE_OLD_DECIMAL:
    case WIRE_VARCHAR:
    case WIRE_BIT:
    case WIRE_JSON ... WIRE_STRING: {
        struct slice bytes = read_counted(request);
        bool is_decimal = wire_type == WIRE_DECIMAL || wire_type == WIRE_OLD_DECIMAL;
        if (!is_decimal || !read_decimal(bytes, arena, value))
            parameter_of_bytes(context, declared, bytes, arena, value, type);
        return 0;
    }
    default:
        return fail_argument(err);
    }
}
