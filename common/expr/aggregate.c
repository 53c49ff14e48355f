/* A state's `count` is the rows that it has taken, and `value` what it has made of them. GROUP_CONCAT keeps each row
 * behind its separator, and the JSON aggregates their documents behind their lengths, so that merging is appending. */
#include "common/expr/aggregate.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "common/codec/pack.h"
#include "common/expr/coerce.h"

/* MySQL leaves a sum room for 2^64 rows and more. */
#define SUM_EXTRA_DIGITS 22
#define BITWISE_BYTES_MAX 511

static const struct aggregate_row {
    const char *name;
    enum aggregate_kind kind;
    uint32_t arguments_min, arguments_max;
} aggregates[] = {
    {"COUNT", AGGREGATE_COUNT, 0, ARGS_MANY},
    {"SUM", AGGREGATE_SUM, 1, 1},
    {"AVG", AGGREGATE_AVG, 1, 1},
    {"MIN", AGGREGATE_MIN, 1, 1},
    {"MAX", AGGREGATE_MAX, 1, 1},
    {"FIRST ROW", AGGREGATE_FIRST, 1, 1},
    {"BIT_AND", AGGREGATE_BIT_AND, 1, 1},
    {"BIT_OR", AGGREGATE_BIT_OR, 1, 1},
    {"BIT_XOR", AGGREGATE_BIT_XOR, 1, 1},
    {"VAR_POP", AGGREGATE_VAR_POP, 1, 1},
    {"VARIANCE", AGGREGATE_VAR_POP, 1, 1},
    {"VAR_SAMP", AGGREGATE_VAR_SAMP, 1, 1},
    {"STDDEV_POP", AGGREGATE_STDDEV_POP, 1, 1},
    {"STDDEV", AGGREGATE_STDDEV_POP, 1, 1},
    {"STD", AGGREGATE_STDDEV_POP, 1, 1},
    {"STDDEV_SAMP", AGGREGATE_STDDEV_SAMP, 1, 1},
    {"GROUP_CONCAT", AGGREGATE_GROUP_CONCAT, 2, ARGS_MANY},
    {"JSON_ARRAYAGG", AGGREGATE_JSON_ARRAYAGG, 1, 1},
    {"JSON_OBJECTAGG", AGGREGATE_JSON_OBJECTAGG, 2, 2},
};

static const struct aggregate_row *find_aggregate(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(aggregates); i++) {
        if (g_ascii_strcasecmp(aggregates[i].name, name) == 0)
            return &aggregates[i];
    }
    return NULL;
}

bool aggregate_exists(const char *name)
{
    return find_aggregate(name) != NULL;
}

static bool is_bitwise(enum aggregate_kind kind)
{
    return kind >= AGGREGATE_BIT_AND && kind <= AGGREGATE_BIT_XOR;
}

static bool is_spread(enum aggregate_kind kind)
{
    return kind >= AGGREGATE_VAR_POP && kind <= AGGREGATE_STDDEV_SAMP;
}

static void bind_sum(struct eval *eval, struct aggregate *aggregate)
{
    const struct expr *argument = aggregate->arguments[0] = expr_as_number(eval, aggregate->arguments[0]);
    bool is_average = aggregate->kind == AGGREGATE_AVG;
    unsigned scale = argument->type.scale + (is_average ? eval->div_precision_increment : 0);
    if (numeric_class(&argument->type) == CLASS_REAL) {
        aggregate->type = type_of(TYPE_DOUBLE);
        aggregate->type.scale = argument->type.id == TYPE_NULL ? SCALE_FLOATING : (uint8_t)MIN(scale, SCALE_FLOATING);
        return;
    }
    unsigned whole_digits = type_precision(&argument->type) - argument->type.scale;
    aggregate->type = decimal_result(whole_digits + (is_average ? 0 : SUM_EXTRA_DIGITS), scale);
}

static int bind_group_concat(struct eval *eval, struct aggregate *aggregate, struct error *err)
{
    struct derived_collation derived;
    if (derive_collation(eval, "group_concat", aggregate->arguments, aggregate->argument_count - 1, false, &derived,
                         err) < 0)
        return -1;
    const uint64_t varchar_bytes_max = 512;
    aggregate->type = eval->group_concat_max_len <= varchar_bytes_max
                          ? type_varchar(eval->group_concat_max_len, derived.collation)
                          : type_text(eval->group_concat_max_len, derived.collation);
    for (size_t i = 0; i < aggregate->argument_count; i++)
        aggregate->arguments[i] = expr_convert(eval, aggregate->arguments[i], aggregate->type);
    return 0;
}

int aggregate_bind(struct eval *eval, const char *name, const struct expr *const *arguments, size_t count,
                   struct aggregate *aggregate, struct error *err)
{
    const struct aggregate_row *row = find_aggregate(name);
    if (row == NULL)
        return error_set(err, ERR_DOES_NOT_EXIST, "FUNCTION %s does not exist", name);
    if (count < row->arguments_min || count > row->arguments_max)
        return call_wrong_count(row->name, err);
    const struct expr **own = ARENA_ARRAY(eval->arena, const struct expr *, count + 1);
    for (size_t i = 0; i < count; i++)
        own[i] = arguments[i];
    *aggregate = (struct aggregate){row->kind, row->name, type_of(TYPE_JSON), own, count};

    if (row->kind == AGGREGATE_GROUP_CONCAT)
        return bind_group_concat(eval, aggregate, err);
    if (row->kind == AGGREGATE_SUM || row->kind == AGGREGATE_AVG) {
        bind_sum(eval, aggregate);
    } else if (row->kind == AGGREGATE_COUNT) {
        aggregate->type = type_of(TYPE_BIGINT);
    } else if (is_bitwise(row->kind) && type_is_string(&own[0]->type) && own[0]->type.collation == COLLATION_BINARY &&
               !own[0]->type.is_bit_literal) {
        if (own[0]->type.length > BITWISE_BYTES_MAX)
            return error_set(err, ERR_BITWISE_AGGREGATE_SIZE,
                             "Aggregate bitwise functions cannot accept arguments longer than %d bytes; consider using "
                             "the SUBSTRING() function",
                             BITWISE_BYTES_MAX);
        aggregate->type = type_varchar(own[0]->type.length, COLLATION_BINARY);
    } else if (is_bitwise(row->kind) || is_spread(row->kind)) {
        aggregate->type = is_spread(row->kind) ? type_of(TYPE_DOUBLE) : type_integer(TYPE_BIGINT, true);
        /* As for the bit operators, a DECIMAL stops at the ends of a signed BIGINT. */
        if (is_bitwise(row->kind) && type_class(&own[0]->type) == CLASS_DECIMAL &&
            expr_cast(eval, own[0], type_of(TYPE_BIGINT), &own[0], err) < 0)
            return -1;
        own[0] = expr_convert(eval, own[0], aggregate->type);
    } else if (row->kind <= AGGREGATE_FIRST) {
        /* MIN and MAX order an ENUM by its text. */
        if (row->kind != AGGREGATE_FIRST && type_class(&own[0]->type) == CLASS_MEMBER)
            own[0] =
                expr_convert(eval, own[0], type_varchar(type_display_length(&own[0]->type), own[0]->type.collation));
        aggregate->type = own[0]->type;
    }
    aggregate->type.is_nullable = row->kind != AGGREGATE_COUNT && !is_bitwise(row->kind);
    return 0;
}

/* Room for `bytes` in all, with the first `kept` of the old room still in place. */
static uint8_t *make_room(struct aggregate_state *state, size_t kept, size_t bytes, struct arena *arena)
{
    if (bytes > state->room_bytes || state->room == NULL) {
        state->room_bytes = (uint32_t)MIN(MAX(bytes, 2 * (size_t)state->room_bytes), UINT32_MAX);
        uint8_t *room = arena_alloc(arena, (size_t)state->room_bytes + 1);
        state->room = kept == 0 ? room : memcpy(room, state->room, kept);
    }
    return state->room;
}

static void keep(struct aggregate_state *state, struct value value, struct arena *arena)
{
    if (value.len > 0)
        value.bytes = memmove(make_room(state, 0, value.len, arena), value.bytes, value.len);
    state->value = value;
}

/* Stops once the state holds more than `limit` bytes, which is enough to tell that the result is too long. */
static void append(struct aggregate_state *state, struct slice bytes, uint64_t limit, struct arena *arena)
{
    size_t len = state->value.len;
    size_t enough = MIN(limit, INT32_MAX) + state->separator_bytes + 1;
    size_t added = MIN(bytes.len, enough - MIN(len, enough));
    uint8_t *room = make_room(state, len, len + added, arena);
    if (added > 0)
        memcpy(room + len, bytes.data, added);
    state->value = value_of_string(slice_of(room, len + added));
}

static inline void add_to_sum(struct eval *eval, struct aggregate_state *state, struct value addend,
                              struct arena *arena)
{
    struct value *sum = &state->value;
    int64_t total;
    if (addend.kind == VALUE_DOUBLE)
        *sum = value_of_double(sum->d + addend.d);
    else if (LIKELY((sum->len | addend.len) == 0 && sum->scale == addend.scale && addend.kind != VALUE_UINT &&
                    !__builtin_add_overflow(sum->i, addend.i, &total)))
        *sum = value_of_decimal(total, addend.scale);
    else
        keep(state, decimal_add(*sum, addend, eval->arena), arena);
}

/* Chan's way of combining two sets' means and sums of squared deviations. */
static void add_spread(struct aggregate_state *state, const struct aggregate_state *other)
{
    double before = (double)state->count;
    double added = (double)other->count;
    double distance = other->mean - state->mean;
    state->mean += distance * added / (before + added);
    state->squares += other->squares + distance * (other->mean - state->mean) * added;
}

static uint64_t combined_bits(enum aggregate_kind kind, uint64_t a, uint64_t b)
{
    return kind == AGGREGATE_BIT_AND ? a & b : kind == AGGREGATE_BIT_OR ? a | b : a ^ b;
}

static void add_bits(struct eval *eval, enum aggregate_kind kind, struct aggregate_state *state, struct value bits)
{
    if (bits.kind != VALUE_STRING)
        state->value.u = combined_bits(kind, state->value.u, bits.u);
    else if (bits.len != state->value.len)
        eval_fail(eval, ERR_BITWISE_OPERANDS_SIZE, "Binary operands of bitwise operators must be of equal length");
    for (size_t i = 0; i < MIN(bits.len, state->value.len); i++)
        state->room[i] = (uint8_t)combined_bits(kind, state->room[i], bits.bytes[i]);
}

/* Takes in what `other`, which has seen at least one row, has made of its rows. */
static inline void combine(struct eval *eval, const struct aggregate *aggregate, struct aggregate_state *state,
                           const struct aggregate_state *other, struct arena *arena)
{
    struct value value = other->value;
    switch (aggregate->kind) {
    case AGGREGATE_COUNT:
        break;
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
        add_to_sum(eval, state, value, arena);
        break;
    case AGGREGATE_MIN:
    case AGGREGATE_MAX: {
        int order = value_compare(value, state->value, aggregate->type.collation);
        if (state->count == 0 || (aggregate->kind == AGGREGATE_MIN ? order < 0 : order > 0))
            keep(state, value, arena);
        break;
    }
    case AGGREGATE_FIRST:
        if (state->count == 0)
            keep(state, value, arena);
        break;
    case AGGREGATE_BIT_AND:
    case AGGREGATE_BIT_OR:
    case AGGREGATE_BIT_XOR:
        if (state->count == 0)
            keep(state, value, arena);
        else
            add_bits(eval, aggregate->kind, state, value);
        break;
    case AGGREGATE_GROUP_CONCAT:
        state->separator_bytes = other->separator_bytes;
        append(state, value_slice(value), eval->group_concat_max_len, arena);
        break;
    case AGGREGATE_JSON_ARRAYAGG:
    case AGGREGATE_JSON_OBJECTAGG:
        append(state, value_slice(value), eval->max_allowed_packet, arena);
        break;
    default:
        add_spread(state, other);
    }
    state->count += other->count;
}

static bool skips_row(const struct aggregate *aggregate, const struct value *arguments)
{
    if (aggregate->kind == AGGREGATE_FIRST || aggregate->kind >= AGGREGATE_JSON_ARRAYAGG)
        return false;
    for (size_t i = 0; i < aggregate->argument_count; i++) {
        if (value_is_null(arguments[i]))
            return true;
    }
    return false;
}

/* What one row adds to GROUP_CONCAT or to a JSON aggregate. */
static struct value row_text(struct eval *eval, const struct aggregate *aggregate, const struct value *arguments)
{
    size_t last = aggregate->argument_count - 1;
    struct buf text = {0};
    if (aggregate->kind == AGGREGATE_GROUP_CONCAT) {
        buf_put(&text, value_slice(arguments[last]));
        for (size_t i = 0; i < last; i++)
            buf_put(&text, value_slice(arguments[i]));
        return string_from_buf(eval, &text);
    }
    if (aggregate->kind == AGGREGATE_JSON_OBJECTAGG)
        buf_put_sized(&text, convert_to_json_key(eval, arguments[0], &aggregate->arguments[0]->type));
    buf_put_sized(&text, value_slice(convert_to_json_value(eval, arguments[last], &aggregate->arguments[last]->type)));
    return string_from_buf(eval, &text);
}

int aggregate_step(struct eval *eval, const struct aggregate *aggregate, struct aggregate_state *state,
                   const struct value *arguments, struct arena *arena, struct error *err)
{
    if (skips_row(aggregate, arguments))
        return 0;
    if (aggregate->kind == AGGREGATE_COUNT) {
        state->count++;
        return 0;
    }
    struct aggregate_state row = {.count = 1};
    if (aggregate->kind >= AGGREGATE_GROUP_CONCAT) {
        row.value = row_text(eval, aggregate, arguments);
        row.separator_bytes = arguments[aggregate->argument_count - 1].len;
    } else if (is_spread(aggregate->kind)) {
        row.mean = arguments[0].d;
    } else {
        row.value = arguments[0];
    }
    combine(eval, aggregate, state, &row, arena);
    return eval_finish(eval, err);
}

bool aggregate_can_unstep(const struct aggregate *aggregate)
{
    bool is_sum = aggregate->kind == AGGREGATE_SUM || aggregate->kind == AGGREGATE_AVG;
    return aggregate->kind == AGGREGATE_COUNT || (is_sum && aggregate->type.id == TYPE_DECIMAL);
}

int aggregate_unstep(struct eval *eval, const struct aggregate *aggregate, struct aggregate_state *state,
                     const struct value *arguments, struct arena *arena, struct error *err)
{
    if (skips_row(aggregate, arguments))
        return 0;
    if (aggregate->kind != AGGREGATE_COUNT)
        add_to_sum(eval, state, decimal_negate(arguments[0], eval->arena), arena);
    state->count--;
    return 0;
}

struct value aggregate_partial(struct eval *eval, const struct aggregate *aggregate,
                               const struct aggregate_state *state)
{
    struct buf bytes = {0};
    buf_put_varint(&bytes, state->count);
    if (is_spread(aggregate->kind)) {
        pack_value(&bytes, value_of_double(state->mean));
        pack_value(&bytes, value_of_double(state->squares));
    } else {
        pack_value(&bytes, state->value);
        buf_put_varint(&bytes, state->separator_bytes);
    }
    return string_from_buf(eval, &bytes);
}

int aggregate_merge(struct eval *eval, const struct aggregate *aggregate, struct aggregate_state *state,
                    struct value partial, struct arena *arena, struct error *err)
{
    struct reader reader = reader_of(value_slice(partial));
    struct aggregate_state other = {.count = read_varint(&reader)};
    if (is_spread(aggregate->kind)) {
        other.mean = unpack_value(&reader).d;
        other.squares = unpack_value(&reader).d;
    } else {
        other.value = unpack_value(&reader);
        other.separator_bytes = (uint32_t)read_varint(&reader);
    }
    if (reader.failed || reader.rest.len > 0)
        return error_set(err, ERR_CORRUPT, "A partial %s is malformed", aggregate->name);
    if (other.count > 0)
        combine(eval, aggregate, state, &other, arena);
    return eval_finish(eval, err);
}

static struct value finish_sum(struct eval *eval, const struct aggregate *aggregate,
                               const struct aggregate_state *state)
{
    struct value sum = state->value;
    struct value count = value_of_uint(state->count);
    if (sum.kind == VALUE_DOUBLE) {
        if (!isfinite(sum.d))
            return eval_fail(eval, ERR_VALUE_OUT_OF_RANGE, "DOUBLE value is out of range in '%s'", aggregate->name);
        return aggregate->kind == AGGREGATE_SUM ? sum : value_of_double(sum.d / (double)count.u);
    }
    if (aggregate->kind == AGGREGATE_SUM)
        return value_copy(sum, eval->arena);
    return decimal_divide(sum, count, decimal_quotient_scale(sum, count, eval->div_precision_increment), eval->arena);
}

static struct value finish_spread(enum aggregate_kind kind, const struct aggregate_state *state)
{
    uint64_t freedom = state->count - (kind == AGGREGATE_VAR_SAMP || kind == AGGREGATE_STDDEV_SAMP);
    if (freedom == 0)
        return VALUE_OF_NULL;
    double variance = state->squares / (double)freedom;
    return value_of_double(kind == AGGREGATE_VAR_POP || kind == AGGREGATE_VAR_SAMP ? variance : sqrt(variance));
}

static struct value finish_group_concat(struct eval *eval, const struct aggregate *aggregate,
                                        const struct aggregate_state *state)
{
    struct slice text = slice_after(value_slice(state->value), MIN(state->separator_bytes, state->value.len));
    if (text.len > eval->group_concat_max_len) {
        text.len =
            charset_valid_bytes(aggregate->type.collation->charset, slice_of(text.data, eval->group_concat_max_len));
        eval_warn(eval, ERR_CUT_VALUE_GROUP_CONCAT, "Row %" PRIu64 " was cut by GROUP_CONCAT()", state->count);
    }
    return value_of_string(arena_copy(eval->arena, text));
}

static struct value finish_json(struct eval *eval, const struct aggregate *aggregate,
                                const struct aggregate_state *state)
{
    bool is_object = aggregate->kind == AGGREGATE_JSON_OBJECTAGG;
    const char *label = is_object ? "json_objectagg" : "json_arrayagg";
    if (!result_fits_packet(eval, state->value.len, label))
        return VALUE_OF_NULL;
    struct json_writer writer = {0};
    size_t container = json_begin(&writer, is_object ? JSON_OBJECT : JSON_ARRAY);
    for (struct reader reader = reader_of(value_slice(state->value)); reader.rest.len > 0;) {
        if (is_object)
            json_write_key(&writer, read_sized(&reader));
        json_write_document(&writer, read_sized(&reader));
    }
    json_end(&writer, container);
    return json_result(eval, &writer, label);
}

static struct value neutral_bits(struct eval *eval, const struct aggregate *aggregate)
{
    bool are_set = aggregate->kind == AGGREGATE_BIT_AND;
    size_t len = aggregate->type.length;
    if (aggregate->type.collation == NULL)
        return value_of_uint(are_set ? UINT64_MAX : 0);
    return value_of_string(slice_of(memset(arena_alloc(eval->arena, len + 1), are_set ? 0xff : 0, len), len));
}

static struct value finish(struct eval *eval, const struct aggregate *aggregate, const struct aggregate_state *state)
{
    enum aggregate_kind kind = aggregate->kind;
    if (kind == AGGREGATE_COUNT)
        return value_of_int((int64_t)state->count);
    if (state->count == 0)
        return is_bitwise(kind) ? neutral_bits(eval, aggregate) : VALUE_OF_NULL;
    if (kind == AGGREGATE_SUM || kind == AGGREGATE_AVG)
        return finish_sum(eval, aggregate, state);
    if (is_spread(kind))
        return finish_spread(kind, state);
    if (kind >= AGGREGATE_GROUP_CONCAT)
        return (kind == AGGREGATE_GROUP_CONCAT ? finish_group_concat : finish_json)(eval, aggregate, state);
    return value_copy(state->value, eval->arena);
}

int aggregate_finish(struct eval *eval, const struct aggregate *aggregate, const struct aggregate_state *state,
                     struct value *result, struct error *err)
{
    *result = finish(eval, aggregate, state);
    return eval_finish(eval, err);
}
