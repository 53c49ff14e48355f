#include "common/types/json.h"
#include "common/types/number.h"
#include "common/types/temporal.h"
#include "tests/unit/types/cases.h"

#define PICK(rng, array) (array)[rng_below((rng), ARRAY_LEN(array))]

struct type sample_type(int index)
{
    if (index < COLLATION_COUNT)
        return type_varchar(20, &collations[index]);
    const struct type others[SAMPLE_TYPE_COUNT - COLLATION_COUNT] = {
        type_integer(TYPE_BIGINT, false),
        type_integer(TYPE_BIGINT, true),
        type_decimal(65, 30),
        type_decimal(10, 2),
        type_of(TYPE_DOUBLE),
        type_of(TYPE_DATE),
        type_temporal(TYPE_DATETIME, 6),
        type_temporal(TYPE_TIME, 6),
        type_of(TYPE_JSON),
    };
    return others[index - COLLATION_COUNT];
}

static struct value sample_string(struct rng *rng, const struct charset *charset, struct arena *arena)
{
    static const uint32_t codes[] = {0, '\t', ' ', ' ', 'a', 'A', 's', 0xdf, 0xe1, 0xff, 0xa0, 0x301, 0x4e2d, 0x1f600};
    struct buf text = {0};
    for (uint64_t count = rng_below(rng, 5); count > 0; count--)
        charset_put(charset, PICK(rng, codes), &text);
    struct value string = value_of_string(arena_copy(arena, buf_slice(&text)));
    buf_fini(&text);
    return string;
}

static struct value sample_decimal(struct rng *rng, const struct type *type, struct arena *arena)
{
    char digits[DECIMAL_PRECISION_MAX];
    size_t count = rng_below(rng, type->length + 1);
    for (size_t i = 0; i < count; i++)
        digits[i] = "00019"[rng_below(rng, 5)];
    return decimal_of_digits(rng_below(rng, 2) == 0, slice_of(digits, count), type->scale, arena);
}

struct value sample_value(struct rng *rng, const struct type *type, struct arena *arena)
{
    static const uint64_t words[] = {
        0, 1, 127, 128, 255, 256, UINT64_MAX, UINT64_MAX - 128, INT64_MAX, (uint64_t)INT64_MIN};
    static const double reals[] = {0, -0.0, 1, -1, 0.1, 5e-324, -5e-324, 1.7e308, -1.7e308};
    static const char *const documents[] = {
        "null",
        "0",
        "-0.0",
        "1",
        "1.0",
        "-1.5",
        "18446744073709551615",
        "1e300",
        "\"\"",
        "\"a\"",
        "\"a\\u0000\"",
        "true",
        "false",
        "[]",
        "[1]",
        "[1.0, 2]",
        "[[]]",
        "{}",
        "{\"a\": 1}",
        "{\"a\": 1.0, \"bb\": []}",
    };
    if (rng_below(rng, 12) == 0)
        return VALUE_OF_NULL;
    struct slice json;
    switch (type_class(type)) {
    case CLASS_INTEGER:
        return (struct value){.kind = type->is_unsigned ? VALUE_UINT : VALUE_INT, .u = PICK(rng, words)};
    case CLASS_DECIMAL:
        return sample_decimal(rng, type, arena);
    case CLASS_REAL:
        return value_of_double(PICK(rng, reals));
    case CLASS_STRING:
        return sample_string(rng, type->collation->charset, arena);
    case CLASS_DATETIME: {
        struct value moment = datetime_from_micros((int64_t)rng_below(rng, DAY_NUMBER_MAX * MICROS_PER_DAY));
        return type->id == TYPE_DATE ? datetime_date(moment) : moment;
    }
    case CLASS_TIME:
        return value_of_time((int64_t)rng_below(rng, 2 * TIME_MICROS_MAX) - TIME_MICROS_MAX);
    default:
        ck_assert(json_parse(slice_of_string(PICK(rng, documents)), arena, &json, &(struct json_syntax_error){0}));
        return value_of_json(json);
    }
}
