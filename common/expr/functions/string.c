/* Functions that measure, cut, search and join strings. Positions count characters, from 1. */
#include <glib.h>

#include "common/expr/coerce.h"

enum { FROM_LEFT = BIT(0), FROM_RIGHT = BIT(1) };

static const struct charset *charset_of(const struct expr *call)
{
    return call->collation->charset;
}

static struct slice skip_characters(const struct expr *call, struct slice text, uint64_t count)
{
    return slice_after(text, charset_prefix(charset_of(call), text, count).len);
}

/* False, with a warning, once the result outgrows max_allowed_packet. */
static bool append(struct eval *eval, const struct expr *call, struct buf *out, struct slice text)
{
    if (out->len + text.len > eval->max_allowed_packet)
        return result_fits_packet(eval, out->len + text.len, call_label(eval, call));
    buf_put(out, text);
    return true;
}

static struct value finish(struct eval *eval, struct buf *out, bool fits)
{
    if (fits)
        return string_from_buf(eval, out);
    buf_fini(out);
    return VALUE_OF_NULL;
}

static struct value byte_length(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int((int64_t)arguments[0].len * call->builtin->variant);
}

static struct value char_length(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int((int64_t)charset_count(charset_of(call), value_slice(arguments[0])));
}

static struct value first_code(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice first = charset_prefix(call->builtin->variant ? charset_of(call) : &charsets[CHARSET_BINARY],
                                        value_slice(arguments[0]), 1);
    return value_of_int(first.len == 0 ? 0 : (int64_t)load_be(first.data, first.len));
}

static uint64_t text_length(const struct expr *call, size_t index)
{
    const struct type *type = argument_type(call, index);
    bool counts_bytes = call->collation == COLLATION_BINARY && type->collation != NULL && type->id != TYPE_TEXT;
    return (uint64_t)type_display_length(type) * (counts_bytes ? type->collation->charset->character_bytes_max : 1);
}

/* Room for every argument, and for the first one between each two. */
static int resolve_joined(struct eval *eval, struct expr *call, struct error *err)
{
    uint64_t length = 0;
    for (size_t i = 0; i < call->argument_count; i++)
        length += text_length(call, i) + (call->builtin->variant && i > 2 ? text_length(call, 0) : 0);
    call->type = type_varchar(length, call->collation);
    return 0;
}

/* Joins the values that are not NULL, and of the first 64 only those that `chosen` has a bit for. */
static struct value join(struct eval *eval, const struct expr *call, const struct value *values, size_t count,
                         struct slice separator, uint64_t chosen)
{
    struct buf out = {0};
    bool fits = true;
    for (size_t i = 0, joined = 0; i < count && fits; i++) {
        if (!value_is_null(values[i]) && (i >= 64 || (chosen >> i & 1) != 0))
            fits = (joined++ == 0 || append(eval, call, &out, separator)) &&
                   append(eval, call, &out, value_slice(values[i]));
    }
    return finish(eval, &out, fits);
}

static struct value concat(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return join(eval, call, arguments, call->argument_count, SLICE_NONE, UINT64_MAX);
}

static struct value concat_ws(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (value_is_null(arguments[0]))
        return VALUE_OF_NULL;
    return join(eval, call, arguments + 1, call->argument_count - 1, value_slice(arguments[0]), UINT64_MAX);
}

static struct value make_set(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (value_is_null(arguments[0]))
        return VALUE_OF_NULL;
    return join(eval, call, arguments + 1, MIN(call->argument_count - 1, 64), SLICE_LITERAL(","), arguments[0].u);
}

static struct value export_set(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct value bits[64];
    size_t count = call->argument_count > 4 ? MIN(arguments[4].u, ARRAY_LEN(bits)) : ARRAY_LEN(bits);
    for (size_t i = 0; i < count; i++)
        bits[i] = arguments[(arguments[0].u >> i & 1) != 0 ? 1 : 2];
    return join(eval, call, bits, count, call->argument_count > 3 ? value_slice(arguments[3]) : SLICE_LITERAL(","),
                UINT64_MAX);
}

static struct value elt(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return arguments[0].i >= 1 && arguments[0].i < call->argument_count ? arguments[arguments[0].i] : VALUE_OF_NULL;
}

static struct value left(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_string(
        charset_prefix(charset_of(call), value_slice(arguments[0]), (uint64_t)MAX(arguments[1].i, 0)));
}

static struct value right(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice text = value_slice(arguments[0]);
    int64_t count = (int64_t)charset_count(charset_of(call), text);
    return value_of_string(skip_characters(call, text, (uint64_t)(count - CLAMP(arguments[1].i, 0, count))));
}

static struct value substring(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice text = value_slice(arguments[0]);
    int64_t position = arguments[1].i;
    int64_t skipped = position < 0 ? (int64_t)charset_count(charset_of(call), text) + position : position - 1;
    int64_t length = call->argument_count > 2 ? arguments[2].i : INT64_MAX;
    if (skipped < 0 || length <= 0)
        return value_of_string(SLICE_LITERAL(""));
    return value_of_string(
        charset_prefix(charset_of(call), skip_characters(call, text, (uint64_t)skipped), (uint64_t)length));
}

/* Removes and returns what precedes the first exact `delimiter`, which goes too. NULL `data` if there is none. */
static struct slice take_until(struct slice *text, struct slice delimiter)
{
    struct slice found = collation_find(COLLATION_BINARY, *text, delimiter, NULL);
    if (found.data == NULL)
        return SLICE_NONE;
    struct slice before = slice_of(text->data, (size_t)(found.data - text->data));
    *text = slice_after(*text, before.len + delimiter.len);
    return before;
}

static struct value substring_index(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice text = value_slice(arguments[0]);
    struct slice delimiter = value_slice(arguments[1]);
    int64_t count = arguments[2].i;
    if (count == 0 || delimiter.len == 0)
        return value_of_string(SLICE_LITERAL(""));
    int64_t total = 0;
    for (struct slice rest = text; take_until(&rest, delimiter).data != NULL;)
        total++;
    if (count > total || count < -total)
        return arguments[0];
    struct slice rest = text;
    for (int64_t passed = count > 0 ? count : total + count + 1; passed > 0; passed--)
        take_until(&rest, delimiter);
    return value_of_string(count > 0 ? slice_of(text.data, text.len - rest.len - delimiter.len) : rest);
}

static struct value replace(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice text = value_slice(arguments[0]);
    if (arguments[1].len == 0)
        return arguments[0];
    struct buf out = {0};
    bool fits = true;
    for (struct slice before; fits && (before = take_until(&text, value_slice(arguments[1]))).data != NULL;)
        fits = append(eval, call, &out, before) && append(eval, call, &out, value_slice(arguments[2]));
    return finish(eval, &out, fits && append(eval, call, &out, text));
}

/* Each character may become the whole replacement. */
static int resolve_replace(struct eval *eval, struct expr *call, struct error *err)
{
    uint64_t growth = text_length(call, 2);
    call->type = type_varchar(text_length(call, 0) * MAX(growth, 1), call->collation);
    return 0;
}

static struct value insert(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice text = value_slice(arguments[0]);
    /* MySQL takes the position just past the end only if the text has more bytes than characters. */
    if (arguments[1].i < 1 || arguments[1].u > text.len || arguments[1].u > charset_count(charset_of(call), text) + 1)
        return arguments[0];
    struct slice head = charset_prefix(charset_of(call), text, arguments[1].u - 1);
    struct slice tail = skip_characters(call, slice_after(text, head.len), arguments[2].u);
    return join(eval, call, (struct value[]){value_of_string(head), arguments[3], value_of_string(tail)}, 3, SLICE_NONE,
                UINT64_MAX);
}

static struct value locate(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    size_t subject = (size_t)call->builtin->variant;
    struct slice text = value_slice(arguments[subject]);
    int64_t start = call->argument_count > 2 ? arguments[2].i : 1;
    if (start < 1 || (uint64_t)start - 1 > charset_count(charset_of(call), text))
        return value_of_int(0);
    text = skip_characters(call, text, (uint64_t)start - 1);
    struct slice found = collation_find(call->collation, text, value_slice(arguments[1 - subject]), &eval->effort);
    if (found.data == NULL)
        return value_of_int(0);
    return value_of_int(start + (text.len == 0
                                     ? 0
                                     : (int64_t)charset_count(charset_of(call),
                                                              slice_of(text.data, (size_t)(found.data - text.data)))));
}

static struct value find_in_set(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice list = value_slice(arguments[1]);
    struct slice wanted = value_slice(arguments[0]);
    bool has_more = list.len > 0 && list.len >= wanted.len; /* MySQL gives up on the bytes alone */
    for (int64_t position = 1; has_more; position++) {
        size_t before = list.len;
        struct slice item = text_take_item(&list, ',');
        has_more = item.len < before;
        bool same_padding =
            item.len - text_without_trailing_spaces(item).len == wanted.len - text_without_trailing_spaces(wanted).len;
        if (same_padding && collation_compare(call->collation, item, wanted) == 0)
            return value_of_int(position);
    }
    return value_of_int(0);
}

static struct value trim(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice text = value_slice(arguments[0]);
    struct slice removed = call->argument_count > 1 ? value_slice(arguments[1]) : SLICE_LITERAL(" ");
    int sides = removed.len == 0 ? 0 : call->builtin->variant;
    while ((sides & FROM_LEFT) != 0 && slice_has_prefix(text, removed))
        text = slice_after(text, removed.len);
    while ((sides & FROM_RIGHT) != 0 && text.len >= removed.len &&
           slice_equal(slice_after(text, text.len - removed.len), removed))
        text.len -= removed.len;
    return value_of_string(text);
}

/* `head`, then `unit` so many times, then `tail`. */
static struct value repeated(struct eval *eval, const struct expr *call, struct slice head, struct slice unit,
                             int64_t count, struct slice tail)
{
    count = unit.len == 0 ? 0 : MAX(count, 0);
    if (!result_fits_packet(eval, (int128_t)unit.len * count + head.len + tail.len, call_label(eval, call)))
        return VALUE_OF_NULL;
    size_t middle = unit.len * (size_t)count;
    uint8_t *bytes = arena_alloc(eval->arena, head.len + middle + tail.len + 1);
    if (head.len > 0)
        memcpy(bytes, head.data, head.len);
    for (size_t done = 0, step; done < middle; done += step) {
        step = done == 0 ? unit.len : MIN(done, middle - done);
        memcpy(bytes + head.len + done, done == 0 ? unit.data : bytes + head.len, step);
    }
    if (tail.len > 0)
        memcpy(bytes + head.len + middle, tail.data, tail.len);
    return value_of_string(slice_of(bytes, head.len + middle + tail.len));
}

static struct value repeat(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice unit = call->argument_count == 2 ? value_slice(arguments[0]) : SLICE_LITERAL(" ");
    return repeated(eval, call, SLICE_NONE, unit, arguments[call->argument_count - 1].i, SLICE_NONE);
}

static struct value pad(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct slice text = value_slice(arguments[0]);
    struct slice padding = value_slice(arguments[2]);
    if (arguments[1].i < 0)
        return VALUE_OF_NULL;
    int64_t missing = arguments[1].i - (int64_t)charset_count(charset_of(call), text);
    int64_t unit = (int64_t)charset_count(charset_of(call), padding);
    if (missing <= 0)
        return left(eval, call, arguments);
    if (unit == 0)
        return value_of_string(SLICE_LITERAL(""));
    struct slice part = charset_prefix(charset_of(call), padding, (uint64_t)(missing % unit));
    if (call->builtin->variant == FROM_RIGHT)
        return repeated(eval, call, text, padding, missing / unit, part);
    return repeated(eval, call, SLICE_NONE, padding, missing / unit,
                    value_slice(repeated(eval, call, part, SLICE_NONE, 0, text)));
}

/* For REPEAT, SPACE, LPAD and RPAD, whose count tells the length if it is constant. */
static int resolve_counted(struct eval *eval, struct expr *call, struct error *err)
{
    int64_t count;
    if (!constant_integer(eval, call->arguments[call->argument_count > 1], &count))
        return result_text(eval, call, err);
    uint64_t unit = call->argument_count == 2 ? MIN(text_length(call, 0), LONG_TEXT_BYTES) : 1;
    call->type = type_varchar(unit * (uint64_t)CLAMP(count, 0, INT32_MAX), call->collation);
    return 0;
}

static struct value reverse(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    uint8_t *reversed = arena_alloc(eval->arena, arguments[0].len + 1);
    for (struct slice rest = value_slice(arguments[0]); rest.len > 0;) {
        struct slice character = charset_prefix(charset_of(call), rest, 1);
        rest = slice_after(rest, character.len);
        memcpy(reversed + rest.len, character.data, character.len);
    }
    return value_of_string(slice_of(reversed, arguments[0].len));
}

/* A letter whose other case is not in the character set stays as it is. */
static struct value change_case(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct charset *charset = charset_of(call);
    bool is_upper = call->builtin->variant;
    if (charset->id == CHARSET_BINARY)
        return arguments[0];
    struct buf out = {0};
    for (struct slice rest = value_slice(arguments[0]); rest.len > 0;) {
        struct slice start = rest;
        uint32_t code = charset_next(charset, &rest);
        uint32_t changed = is_upper ? g_unichar_toupper(code) : g_unichar_tolower(code);
        size_t before = out.len;
        if (changed == code || !charset_put(charset, changed, &out)) {
            out.len = before;
            buf_put(&out, slice_of(start.data, start.len - rest.len));
        }
    }
    return string_from_buf(eval, &out);
}

static struct value quote(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (value_is_null(arguments[0]))
        return value_of_string(SLICE_LITERAL("NULL"));
    struct buf out = {0};
    buf_put_byte(&out, '\'');
    for (size_t i = 0; i < arguments[0].len; i++) {
        uint8_t byte = arguments[0].bytes[i];
        if (byte == '\\' || byte == '\'' || byte == '\0' || byte == '\032')
            buf_put_byte(&out, '\\');
        buf_put_byte(&out, byte == '\0' ? '0' : byte == '\032' ? 'Z' : byte);
    }
    return finish(eval, &out, append(eval, call, &out, SLICE_LITERAL("'")));
}

static int resolve_quote(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(2 * text_length(call, 0) + strlen("NULL"),
                              call->collation == COLLATION_BINARY ? eval->collation : call->collation);
    call->collation = call->type.collation;
    return 0;
}

static struct value soundex(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    static const char digits[] = "01230120022455012623010202";
    struct buf out = {0};
    size_t count = 0;
    char last = 0;
    for (struct slice rest = value_slice(arguments[0]); rest.len > 0;) {
        uint32_t code = charset_next(charset_of(call), &rest);
        bool is_latin = code < 0x80 && g_ascii_isalpha(code);
        if (!is_latin && (code < 0xc0 || charset_of(call)->id == CHARSET_BINARY))
            continue;
        code = is_latin ? (uint32_t)g_ascii_toupper((char)code) : code;
        char digit = is_latin ? digits[code - 'A'] : '0';
        if (count > 0 && (digit == '0' || digit == last))
            continue;
        charset_put(charset_of(call), count++ == 0 ? code : (uint32_t)digit, &out);
        last = digit;
    }
    for (; count > 0 && count < 4; count++)
        buf_put_byte(&out, '0');
    return string_from_buf(eval, &out);
}

static int resolve_soundex(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_varchar(text_length(call, 0) + 3, call->collation);
    return 0;
}

static struct value as_it_is(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return arguments[0];
}

static int resolve_binary(struct eval *eval, struct expr *call, struct error *err)
{
    call->collation = COLLATION_BINARY;
    call->coercibility = COERCE_IMPLICIT;
    return resolve_joined(eval, call, err);
}

/* clang-format off */
const struct builtin string_builtins[] = {
    {"LENGTH",           1, 1,         {ARG_BYTES},          result_small_int,  byte_length, FN_TOTAL, 1},
    {"OCTET_LENGTH",     1, 1,         {ARG_BYTES},          result_small_int,  byte_length, FN_TOTAL, 1},
    {"BIT_LENGTH",       1, 1,         {ARG_BYTES},          result_int,        byte_length, FN_TOTAL, 8},
    {"CHAR_LENGTH",      1, 1,         {ARG_TEXT},           result_small_int,  char_length, FN_TOTAL},
    {"CHARACTER_LENGTH", 1, 1,         {ARG_TEXT},           result_small_int,  char_length, FN_TOTAL},
    {"ASCII",            1, 1,         {ARG_TEXT},           result_small_int,  first_code,  FN_TOTAL, false},
    {"ORD",              1, 1,         {ARG_TEXT},           result_small_int,  first_code,  FN_TOTAL, true},
    {"CONCAT",           1, ARGS_MANY, {ARG_TEXT},           resolve_joined,    concat},
    {"CONCAT_WS",        2, ARGS_MANY, {ARG_TEXT},           resolve_joined,    concat_ws,   FN_TAKES_NULL, true},
    {"MAKE_SET",         2, ARGS_MANY, {ARG_BITS, ARG_TEXT}, resolve_joined,    make_set,    FN_TAKES_NULL, true},
    {"ELT",              2, ARGS_MANY, {ARG_INT, ARG_TEXT},  resolve_joined,    elt,         FN_TAKES_NULL},
    {"LEFT",             2, 2,         {ARG_TEXT, ARG_INT},  result_first_text, left},
    {"RIGHT",            2, 2,         {ARG_TEXT, ARG_INT},  result_first_text, right},
    {"SUBSTRING",        2, 3,         {ARG_TEXT, ARG_INT},  result_first_text, substring},
    {"SUBSTR",           2, 3,         {ARG_TEXT, ARG_INT},  result_first_text, substring},
    {"MID",              2, 3,         {ARG_TEXT, ARG_INT},  result_first_text, substring},
    {"FIND_IN_SET",      2, 2,         {ARG_TEXT},           result_small_int,  find_in_set, FN_COMPARES},
    {"REPEAT",           2, 2,         {ARG_TEXT, ARG_INT},  resolve_counted,   repeat},
    {"SPACE",            1, 1,         {ARG_INT},            resolve_counted,   repeat},
    {"REVERSE",          1, 1,         {ARG_TEXT},           result_first_text, reverse},
    {"LOWER",            1, 1,         {ARG_TEXT},           result_first_text, change_case, 0, false},
    {"LCASE",            1, 1,         {ARG_TEXT},           result_first_text, change_case, 0, false},
    {"UPPER",            1, 1,         {ARG_TEXT},           result_first_text, change_case, 0, true},
    {"UCASE",            1, 1,         {ARG_TEXT},           result_first_text, change_case, 0, true},
    {"QUOTE",            1, 1,         {ARG_TEXT},           resolve_quote,     quote,       FN_TAKES_NULL},
    {"SOUNDEX",          1, 1,         {ARG_TEXT},           resolve_soundex,   soundex},
    {"BINARY",           1, 1,         {ARG_BYTES},          resolve_binary,    as_it_is},

    {"TRIM",            1, 2, {ARG_TEXT, ARG_MORE_TEXT},          result_first_text, trim, 0, FROM_LEFT | FROM_RIGHT},
    {"LTRIM",           1, 2, {ARG_TEXT, ARG_MORE_TEXT},          result_first_text, trim, 0, FROM_LEFT},
    {"RTRIM",           1, 2, {ARG_TEXT, ARG_MORE_TEXT},          result_first_text, trim, 0, FROM_RIGHT},
    {"LPAD",            3, 3, {ARG_TEXT, ARG_INT, ARG_MORE_TEXT}, resolve_counted,   pad,  0, FROM_LEFT},
    {"RPAD",            3, 3, {ARG_TEXT, ARG_INT, ARG_MORE_TEXT}, resolve_counted,   pad,  0, FROM_RIGHT},
    {"INSTR",           2, 2, {ARG_TEXT, ARG_MORE_TEXT},          result_small_int,  locate, 0, 0},
    {"LOCATE",          2, 3, {ARG_MORE_TEXT, ARG_TEXT, ARG_INT}, result_small_int,  locate, 0, 1},
    {"POSITION",        2, 2, {ARG_MORE_TEXT, ARG_TEXT},          result_small_int,  locate, 0, 1},
    {"SUBSTRING_INDEX", 3, 3, {ARG_TEXT, ARG_MORE_TEXT, ARG_INT}, result_first_text, substring_index},
    {"REPLACE",         3, 3, {ARG_TEXT, ARG_MORE_TEXT},          resolve_replace,   replace},
    {"INSERT",          4, 4, {ARG_TEXT, ARG_INT, ARG_INT, ARG_MORE_TEXT},       resolve_joined, insert},
    {"EXPORT_SET",      3, 5, {ARG_BITS, ARG_TEXT, ARG_TEXT, ARG_TEXT, ARG_INT}, result_text,    export_set},
    {0},
};
/* clang-format on */
