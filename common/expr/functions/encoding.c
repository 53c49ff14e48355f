/* Numbers and bytes as text, and back: bases, Base64, UUIDs and network addresses. */
#include <arpa/inet.h>
#include <glib.h>
#include <inttypes.h>

#include "common/expr/coerce.h"

#define DIGITS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE64_LINE_BYTES 57
#define UUID_BYTES 16
#define IPV4_BYTES 4
#define IPV6_BYTES 16
/* From the start of the Gregorian calendar to 1970, in the 100 ns ticks of a UUID's time. */
#define UUID_TICKS_BEFORE_EPOCH UINT64_C(0x01b21dd213814000)

static struct value wrong_value(struct eval *eval, const struct expr *call, struct value text, bool is_error)
{
    return (is_error ? eval_fail : eval_warn)(eval, ERR_WRONG_VALUE_FOR_TYPE,
                                              "Incorrect string value: '%.*s' for function %s",
                                              QUOTED(value_slice(text)), call_label(eval, call));
}

static struct value in_base(struct eval *eval, uint64_t number, int64_t base)
{
    uint8_t text[65];
    size_t at = sizeof(text);
    bool is_negative = base < 0 && (int64_t)number < 0;
    number = is_negative ? -number : number;
    do {
        text[--at] = (uint8_t)DIGITS[number % (uint64_t)ABS(base)];
        number /= (uint64_t)ABS(base);
    } while (number != 0);
    if (is_negative)
        text[--at] = '-';
    return value_of_string(arena_copy(eval->arena, slice_of(text + at, sizeof(text) - at)));
}

/* A negative base reads a signed number. */
static uint64_t from_base(struct eval *eval, struct slice whole, int64_t base)
{
    struct slice text = whole;
    text_take_while(&text, G_ASCII_SPACE);
    bool is_negative = slice_has_prefix(text, SLICE_LITERAL("-"));
    text = slice_after(text, is_negative || slice_has_prefix(text, SLICE_LITERAL("+")));
    int128_t limit = base > 0 ? (int128_t)UINT64_MAX : (int128_t)INT64_MAX + is_negative;
    int128_t number = 0;
    size_t count = 0;
    for (; count < text.len && g_ascii_isalnum(text.data[count]) && number <= limit; count++) {
        int64_t digit = strchr(DIGITS, g_ascii_toupper((char)text.data[count])) - DIGITS;
        if (digit >= ABS(base))
            break;
        number = number * ABS(base) + digit;
    }
    if (count == 0 || number > limit)
        eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect DECIMAL value: '%.*s'", QUOTED(whole));
    if (number > limit && base > 0)
        return UINT64_MAX;
    return is_negative ? -(uint64_t)MIN(number, limit) : (uint64_t)MIN(number, limit);
}

/* BIN and OCT are CONV from base 10. */
static struct value conv(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct type *type = argument_type(call, 0);
    int64_t from = call->argument_count == 3 ? arguments[1].i : 10;
    int64_t to = call->argument_count == 3 ? arguments[2].i : call->builtin->variant;
    if (from < -36 || from > 36 || ABS(from) < 2 || to < -36 || to > 36 || ABS(to) < 2)
        return VALUE_OF_NULL;
    if (type->id == TYPE_BIT || type->is_bit_literal)
        return in_base(eval, (uint64_t)convert_to_integer(eval, arguments[0], type), to);
    struct slice text = convert_to_own_text(eval, arguments[0], type);
    return text.len == 0 ? VALUE_OF_NULL : in_base(eval, from_base(eval, text, from), to);
}

static struct value hex(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct type *type = argument_type(call, 0);
    if (type->id <= TYPE_DOUBLE || type->id == TYPE_YEAR)
        return in_base(eval, (uint64_t)convert_to_signed(eval, arguments[0], type), 16);
    struct slice bytes = convert_to_own_text(eval, arguments[0], type);
    if (!result_fits_packet(eval, 2 * (int128_t)bytes.len, "hex"))
        return VALUE_OF_NULL;
    uint8_t *text = arena_alloc(eval->arena, 2 * bytes.len + 1);
    for (size_t i = 0; i < 2 * bytes.len; i++)
        text[i] = (uint8_t)DIGITS[i % 2 == 0 ? bytes.data[i / 2] >> 4 : bytes.data[i / 2] & 0xf];
    return value_of_string(slice_of(text, 2 * bytes.len));
}

/* Room for two characters to each byte of the first argument, and for any 64-bit number. */
static int resolve_expanded(struct eval *eval, struct expr *call, struct error *err)
{
    const struct type *type = argument_type(call, 0);
    uint64_t bytes = (uint64_t)type_display_length(type) * text_charset(type)->character_bytes_max;
    call->type = type_varchar(MAX(2 * bytes, 16), eval->collation);
    return 0;
}

static int resolve_decoded(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(MAX(type_display_length(argument_type(call, 0)), UUID_BYTES), COLLATION_BINARY);
    return 0;
}

/* An odd digit goes in front. `bytes` is zeroed. */
static bool decode_hex(struct slice digits, uint8_t *bytes)
{
    for (size_t i = 0; i < digits.len; i++) {
        int digit = g_ascii_xdigit_value((char)digits.data[i]);
        if (digit < 0)
            return false;
        uint8_t *byte = &bytes[(i + digits.len % 2) / 2];
        *byte = (uint8_t)(*byte << 4 | digit);
    }
    return true;
}

static struct value unhex(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    size_t len = (arguments[0].len + 1) / 2;
    uint8_t *bytes = ARENA_ARRAY(eval->arena, uint8_t, len + 1);
    return decode_hex(value_slice(arguments[0]), bytes) ? value_of_string(slice_of(bytes, len))
                                                        : wrong_value(eval, call, arguments[0], false);
}

static struct value to_base64(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    size_t len = arguments[0].len;
    if (!result_fits_packet(eval, (len + 2) / 3 * 4 + len / BASE64_LINE_BYTES, "to_base64"))
        return VALUE_OF_NULL;
    struct buf out = {0};
    for (size_t at = 0; at < len; at += BASE64_LINE_BYTES) {
        char *line = g_base64_encode(arguments[0].bytes + at, MIN(len - at, BASE64_LINE_BYTES));
        buf_printf(&out, "%s%s", at > 0 ? "\n" : "", line);
        g_free(line);
    }
    return string_from_buf(eval, &out);
}

/* GLib's decoder skips what it does not know, but MySQL refuses it. */
static struct value from_base64(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    char *text = arena_alloc(eval->arena, arguments[0].len + 1);
    size_t len = 0;
    for (size_t i = 0; i < arguments[0].len; i++) {
        if (!g_ascii_isspace(arguments[0].bytes[i]))
            text[len++] = (char)arguments[0].bytes[i];
    }
    text[len] = '\0';
    size_t digits = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    if (len % 4 != 0 || len - digits > 2 || strspn(text + digits, "=") != len - digits)
        return VALUE_OF_NULL;
    gsize decoded = 0;
    if (len > 0)
        g_base64_decode_inplace(text, &decoded);
    return value_of_string(slice_of(text, decoded));
}

static struct value characters(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct buf out = {0};
    for (size_t i = 0; i < call->argument_count; i++) {
        uint32_t code = (uint32_t)arguments[i].u;
        if (!value_is_null(arguments[i]))
            buf_put_be(&out, code, 4 - (size_t)__builtin_clz(code | 1) / 8);
    }
    return string_from_buf(eval, &out);
}

static int resolve_characters(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(4 * (uint64_t)call->argument_count, COLLATION_BINARY);
    return 0;
}

static struct value format_grouped(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct type *type = argument_type(call, 0);
    unsigned scale = (unsigned)CLAMP(arguments[1].i, 0, DECIMAL_SCALE_MAX);
    if (call->argument_count == 3 && !text_is_word(value_slice(arguments[2]), "en_US"))
        return eval_fail(eval, ERR_NOT_SUPPORTED_YET, "The only locale is en_US");
    struct buf plain = {0};
    if (type_class(type) == CLASS_INTEGER || type_class(type) == CLASS_DECIMAL)
        decimal_format(arguments[0], scale, &plain);
    else
        double_format(double_round(convert_to_double(eval, arguments[0], type), scale, false), false, scale, &plain);
    struct buf out = {0};
    size_t point = plain.len - (scale > 0 ? scale + 1 : 0);
    for (size_t i = 0; i < plain.len; i++) {
        if (i > 0 && i < point && (point - i) % 3 == 0 && plain.data[i - 1] != '-')
            buf_put_byte(&out, ',');
        buf_put_byte(&out, plain.data[i]);
    }
    buf_fini(&plain);
    return string_from_buf(eval, &out);
}

/* FORMAT_BYTES and FORMAT_PICO_TIME. */
static struct value format_quantity(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    static const struct unit {
        const char *name;
        double size;
    } units[][9] = {
        {{"bytes", 1},
         {"KiB", 0x1p10},
         {"MiB", 0x1p20},
         {"GiB", 0x1p30},
         {"TiB", 0x1p40},
         {"PiB", 0x1p50},
         {"EiB", 0x1p60}},
        {{"ps", 1},
         {"ns", 1e3},
         {"us", 1e6},
         {"ms", 1e9},
         {"s", 1e12},
         {"min", 60e12},
         {"h", 3600e12},
         {"d", 86400e12}},
    };
    const struct unit *unit = units[call->builtin->variant];
    while (unit[1].name != NULL && ABS(arguments[0].d) >= unit[1].size)
        unit++;
    double amount = arguments[0].d / unit->size;
    struct buf out = {0};
    if (unit->size == 1)
        buf_printf(&out, "%*d %s", call->builtin->variant == 0 ? 4 : 3, (int)amount, unit->name);
    else
        buf_printf(&out, ABS(amount) >= 100000 ? "%.2e %s" : "%.2f %s", amount, unit->name);
    return string_from_buf(eval, &out);
}

static const uint8_t uuid_groups[] = {4, 2, 2, 2, 6};
/* Where each byte comes from when the time's parts are swapped, so that UUIDs rise with time. */
static const uint8_t uuid_swapped[UUID_BYTES] = {6, 7, 4, 5, 0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15};

static struct value uuid_text(struct eval *eval, const uint8_t *bytes)
{
    struct buf out = {0};
    for (size_t i = 0; i < ARRAY_LEN(uuid_groups); bytes += uuid_groups[i++]) {
        buf_put_string(&out, i > 0 ? "-" : "");
        buf_put_hex(&out, slice_of(bytes, uuid_groups[i]));
    }
    return string_from_buf(eval, &out);
}

/* Version 1, with a random clock sequence and node; the multicast bit marks the node as no real address. */
static struct value uuid(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    uint64_t ticks = (uint64_t)eval->now_micros * 10 + UUID_TICKS_BEFORE_EPOCH;
    uint8_t bytes[UUID_BYTES];
    store_be(bytes, ticks << 32 | (ticks >> 32 & 0xffff) << 16 | 0x1000 | ticks >> 48, 8);
    store_be(bytes + 8, rng_next(&eval->rng) >> 2 | UINT64_C(0x8000010000000000), 8);
    return uuid_text(eval, bytes);
}

static bool parse_uuid(struct slice text, uint8_t *bytes)
{
    const size_t dashed_len = 2 * UUID_BYTES + 4;
    if (text.len == dashed_len + 2 && text.data[0] == '{' && text.data[text.len - 1] == '}')
        text = slice_of(text.data + 1, dashed_len);
    if (text.len != dashed_len)
        return text.len == (size_t)2 * UUID_BYTES && decode_hex(text, bytes);
    for (size_t i = 0; i < ARRAY_LEN(uuid_groups); bytes += uuid_groups[i++]) {
        struct slice group = text_take_item(&text, '-');
        if (group.len != (size_t)2 * uuid_groups[i] || !decode_hex(group, bytes))
            return false;
    }
    return true;
}

static struct value is_uuid(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int(parse_uuid(value_slice(arguments[0]), (uint8_t[UUID_BYTES]){0}));
}

static bool wants_swap(const struct expr *call, const struct value *arguments)
{
    return call->argument_count == 2 && !value_is_null(arguments[1]) && arguments[1].i != 0;
}

static struct value uuid_to_bin(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    uint8_t parsed[UUID_BYTES] = {0};
    if (value_is_null(arguments[0]))
        return VALUE_OF_NULL;
    if (!parse_uuid(value_slice(arguments[0]), parsed))
        return wrong_value(eval, call, arguments[0], true);
    uint8_t *bytes = arena_alloc(eval->arena, UUID_BYTES);
    for (size_t i = 0; i < UUID_BYTES; i++)
        bytes[i] = parsed[wants_swap(call, arguments) ? uuid_swapped[i] : i];
    return value_of_string(slice_of(bytes, UUID_BYTES));
}

static struct value bin_to_uuid(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    uint8_t bytes[UUID_BYTES];
    if (value_is_null(arguments[0]))
        return VALUE_OF_NULL;
    if (arguments[0].len != UUID_BYTES)
        return wrong_value(eval, call, arguments[0], true);
    for (size_t i = 0; i < UUID_BYTES; i++)
        bytes[wants_swap(call, arguments) ? uuid_swapped[i] : i] = arguments[0].bytes[i];
    return uuid_text(eval, bytes);
}

/* Returns the number of parts, or 0. In a short form such as 127.1, the last part is the lowest byte. */
static size_t parse_ipv4(struct slice text, uint8_t *bytes)
{
    memset(bytes, 0, IPV4_BYTES);
    if (text.len == 0 || text.data[text.len - 1] == '.')
        return 0;
    size_t count = 0;
    while (text.len > 0) {
        struct slice part = text_take_item(&text, '.');
        unsigned number = 0;
        for (size_t i = 0; i < part.len && number <= UINT8_MAX; i++)
            number = g_ascii_isdigit(part.data[i]) ? number * 10 + (part.data[i] - '0') : UINT8_MAX + 1;
        if (number > UINT8_MAX || count == IPV4_BYTES)
            return 0;
        bytes[text.len == 0 ? IPV4_BYTES - 1 : count] = (uint8_t)number;
        count++;
    }
    return count;
}

/* Returns the number of bytes in the address, or 0. */
static size_t parse_address(struct eval *eval, struct slice text, uint8_t *bytes)
{
    const char *terminated = arena_string(eval->arena, text);
    if (parse_ipv4(text, bytes) == IPV4_BYTES && terminated[0] != '.' && strstr(terminated, "..") == NULL)
        return IPV4_BYTES;
    return strlen(terminated) == text.len && inet_pton(AF_INET6, terminated, bytes) == 1 ? IPV6_BYTES : 0;
}

static struct value address_text(struct eval *eval, struct slice bytes)
{
    char text[INET6_ADDRSTRLEN];
    inet_ntop(bytes.len == IPV4_BYTES ? AF_INET : AF_INET6, bytes.data, text, sizeof(text));
    return value_of_string(arena_copy(eval->arena, slice_of_string(text)));
}

static struct value inet_aton_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    uint8_t bytes[IPV4_BYTES];
    return parse_ipv4(value_slice(arguments[0]), bytes) > 0 ? value_of_uint(load_be(bytes, IPV4_BYTES))
                                                            : wrong_value(eval, call, arguments[0], false);
}

static struct value inet_ntoa_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    uint8_t bytes[IPV4_BYTES];
    if (arguments[0].u > UINT32_MAX)
        return eval_warn(eval, ERR_WRONG_VALUE_FOR_TYPE,
                         "Incorrect integer value: '%" PRId64 "' for function inet_ntoa", arguments[0].i);
    store_be(bytes, arguments[0].u, IPV4_BYTES);
    return address_text(eval, slice_of(bytes, IPV4_BYTES));
}

static struct value inet6_aton(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    uint8_t *bytes = arena_alloc(eval->arena, IPV6_BYTES);
    size_t len = parse_address(eval, value_slice(arguments[0]), bytes);
    return len > 0 ? value_of_string(slice_of(bytes, len)) : wrong_value(eval, call, arguments[0], false);
}

static struct value inet6_ntoa(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    bool is_address = argument_type(call, 0)->collation == COLLATION_BINARY &&
                      (arguments[0].len == IPV4_BYTES || arguments[0].len == IPV6_BYTES);
    return is_address ? address_text(eval, value_slice(arguments[0])) : wrong_value(eval, call, arguments[0], false);
}

static struct value is_address(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int(parse_address(eval, value_slice(arguments[0]), (uint8_t[IPV6_BYTES]){0}) ==
                        (size_t)call->builtin->variant);
}

/* `variant` is the two bytes between ten zeros and the IPv4 address. */
static struct value embeds_ipv4(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const uint8_t *bytes = arguments[0].bytes;
    return value_of_int(arguments[0].len == IPV6_BYTES && load_be(bytes, 8) == 0 &&
                        load_be(bytes + 8, 4) == (uint64_t)call->builtin->variant);
}

/* clang-format off */
const struct builtin encoding_builtins[] = {
    {"CONV",           3, 3, {ARG_ANY, ARG_INT},           result_short_text, conv},
    {"BIN",            1, 1, {ARG_ANY},                    result_short_text, conv,           0, 2},
    {"OCT",            1, 1, {ARG_ANY},                    result_short_text, conv,           0, 8},
    {"HEX",            1, 1, {ARG_ANY},                    resolve_expanded,  hex},
    {"UNHEX",          1, 1, {ARG_BYTES},                  resolve_decoded,   unhex},
    {"TO_BASE64",      1, 1, {ARG_BYTES},                  resolve_expanded,  to_base64},
    {"FROM_BASE64",    1, 1, {ARG_BYTES},                  resolve_decoded,   from_base64},
    {"FORMAT",         2, 3, {ARG_ANY, ARG_INT, ARG_UTF8}, result_short_text, format_grouped},
    {"FORMAT_BYTES",   1, 1, {ARG_DOUBLE},                 result_short_text, format_quantity, 0, 0},
    {"FORMAT_PICO_TIME", 1, 1, {ARG_DOUBLE},               result_short_text, format_quantity, 0, 1},
    {"UUID",           0, 0, {0},                          result_short_text, uuid,           FN_VOLATILE},
    {"IS_UUID",        1, 1, {ARG_BYTES},                  result_boolean,    is_uuid},
    {"UUID_TO_BIN",    1, 2, {ARG_BYTES, ARG_INT},         resolve_decoded,   uuid_to_bin,    FN_TAKES_NULL},
    {"BIN_TO_UUID",    1, 2, {ARG_BYTES, ARG_INT},         result_short_text, bin_to_uuid,    FN_TAKES_NULL},
    {"INET_ATON",      1, 1, {ARG_BYTES},                  result_uint,       inet_aton_body},
    {"INET_NTOA",      1, 1, {ARG_BITS},                   result_short_text, inet_ntoa_body},
    {"INET6_ATON",     1, 1, {ARG_BYTES},                  resolve_decoded,   inet6_aton},
    {"INET6_NTOA",     1, 1, {ARG_BYTES},                  result_short_text, inet6_ntoa},
    {"IS_IPV4",        1, 1, {ARG_BYTES},                  result_boolean,    is_address,     0, IPV4_BYTES},
    {"IS_IPV6",        1, 1, {ARG_BYTES},                  result_boolean,    is_address,     0, IPV6_BYTES},
    {"IS_IPV4_COMPAT", 1, 1, {ARG_BYTES},                  result_boolean,    embeds_ipv4,    0, 0},
    {"IS_IPV4_MAPPED", 1, 1, {ARG_BYTES},                  result_boolean,    embeds_ipv4,    0, 0xffff},
    {"CHAR",           1, ARGS_MANY, {ARG_BITS},           resolve_characters, characters,    FN_TAKES_NULL},
    {0},
};
/* clang-format on */
