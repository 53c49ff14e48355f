#include "common/types/charset.h"

#include <glib.h>

#include "common/types/collation.h"

/* What decode() gives for a byte that starts no character. */
#define MALFORMED UINT32_MAX
#define REPLACEMENT_CHARACTER 0xfffd

const struct charset charsets[CHARSET_COUNT] = {
    {CHARSET_BINARY, "binary", "Binary pseudo charset", 1, &collations[COLLATE_BINARY]},
    {CHARSET_ASCII, "ascii", "US ASCII", 1, &collations[COLLATE_ASCII_BIN]},
    {CHARSET_LATIN1, "latin1", "cp1252 West European", 1, &collations[COLLATE_LATIN1_BIN]},
    {CHARSET_UTF8MB3, "utf8mb3", "UTF-8 Unicode", 3, &collations[COLLATE_UTF8MB3_BIN]},
    {CHARSET_UTF8MB4, "utf8mb4", "UTF-8 Unicode", 4, &collations[COLLATE_UTF8MB4_BIN]},
};

/* MySQL's latin1 is Windows-1252 with its five gaps kept as control codes, which iconv has no name for. */
static const uint16_t latin1_from_0x80[32] = {
    0x20ac, 0x0081, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008d, 0x017d, 0x008f, 0x0090, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
    0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0x009d, 0x017e, 0x0178,
};

const struct charset *charset_by_name(const char *name)
{
    if (g_ascii_strcasecmp(name, "utf8") == 0)
        return &charsets[CHARSET_UTF8MB3];
    for (size_t i = 0; i < CHARSET_COUNT; i++) {
        if (g_ascii_strcasecmp(name, charsets[i].name) == 0)
            return &charsets[i];
    }
    return NULL;
}

static size_t ascii_prefix_bytes(struct slice text)
{
    size_t at = 0;
    while (at + 8 <= text.len && (load_le(text.data + at, 8) & 0x8080808080808080u) == 0)
        at += 8;
    while (at < text.len && text.data[at] < 0x80)
        at++;
    return at;
}

bool text_is_ascii(struct slice text)
{
    return ascii_prefix_bytes(text) == text.len;
}

bool text_is_word(struct slice text, const char *word)
{
    return text.len == strlen(word) &&
           (text.len == 0 || g_ascii_strncasecmp((const char *)text.data, word, text.len) == 0);
}

struct slice text_without_trailing_spaces(struct slice text)
{
    while (text.len > 0 && text.data[text.len - 1] == ' ')
        text.len--;
    return text;
}

static uint32_t decode(const struct charset *charset, struct slice *text)
{
    uint32_t code = text->data[0];
    size_t bytes = 1;
    if (code >= 0x80 && charset->character_bytes_max > 1) {
        size_t available = MIN(text->len, charset->character_bytes_max);
        code = g_utf8_get_char_validated((const char *)text->data, (gssize)available);
        if (g_unichar_validate(code))
            bytes = (size_t)g_unichar_to_utf8(code, NULL);
        else
            code = MALFORMED;
    } else if (code >= 0x80 && charset->id == CHARSET_ASCII) {
        code = MALFORMED;
    } else if (code >= 0x80 && code < 0xa0 && charset->id == CHARSET_LATIN1) {
        code = latin1_from_0x80[code - 0x80];
    }
    *text = slice_after(*text, bytes);
    return code;
}

uint32_t charset_next(const struct charset *charset, struct slice *text)
{
    uint32_t code = decode(charset, text);
    return code == MALFORMED ? REPLACEMENT_CHARACTER : code;
}

size_t charset_valid_bytes(const struct charset *charset, struct slice text)
{
    if (charset->id == CHARSET_BINARY || charset->id == CHARSET_LATIN1)
        return text.len;
    struct slice rest = slice_after(text, ascii_prefix_bytes(text));
    while (rest.len > 0) {
        size_t valid = text.len - rest.len;
        if (decode(charset, &rest) == MALFORMED)
            return valid;
    }
    return text.len;
}

size_t charset_count(const struct charset *charset, struct slice text)
{
    if (charset->character_bytes_max == 1)
        return text.len;
    size_t count = ascii_prefix_bytes(text);
    for (text = slice_after(text, count); text.len > 0; count++)
        decode(charset, &text);
    return count;
}

struct slice charset_prefix(const struct charset *charset, struct slice text, uint64_t characters)
{
    struct slice bytes = slice_of(text.data, MIN(text.len, characters));
    if (charset->character_bytes_max == 1 || characters >= text.len)
        return bytes;
    size_t count = ascii_prefix_bytes(bytes);
    struct slice rest = slice_after(text, count);
    for (; count < characters && rest.len > 0; count++)
        decode(charset, &rest);
    return slice_of(text.data, text.len - rest.len);
}

/* -1 if there is none. */
static int single_byte_of(const struct charset *charset, uint32_t code_point)
{
    if (code_point < 0x80 || (charset->id == CHARSET_BINARY && code_point <= 0xff))
        return (int)code_point;
    if (charset->id != CHARSET_LATIN1)
        return -1;
    if (code_point >= 0xa0 && code_point <= 0xff)
        return (int)code_point;
    for (size_t i = 0; i < ARRAY_LEN(latin1_from_0x80); i++) {
        if (latin1_from_0x80[i] == code_point)
            return (int)(0x80 + i);
    }
    return -1;
}

bool charset_put(const struct charset *charset, uint32_t code_point, struct buf *out)
{
    int byte = single_byte_of(charset, code_point);
    if (byte < 0 && g_unichar_validate(code_point) &&
        g_unichar_to_utf8(code_point, NULL) <= charset->character_bytes_max) {
        int bytes = g_unichar_to_utf8(code_point, (char *)buf_reserve(out, 6));
        out->len += (size_t)bytes;
        return true;
    }
    buf_put_byte(out, byte < 0 ? '?' : (uint8_t)byte);
    return byte >= 0;
}

size_t charset_convert(const struct charset *from, const struct charset *to, struct slice *text, struct arena *arena)
{
    if (from->id == CHARSET_BINARY)
        from = to;
    if (to->id == CHARSET_BINARY || text_is_ascii(*text))
        return CHARSET_LOSSLESS;
    bool is_same_encoding = from == to || (from->character_bytes_max > 1 && to->character_bytes_max > 1);
    if (is_same_encoding && charset_valid_bytes(to, *text) == text->len)
        return CHARSET_LOSSLESS;

    size_t first_loss = CHARSET_LOSSLESS;
    struct buf converted = {0};
    for (struct slice rest = *text; rest.len > 0;) {
        size_t offset = text->len - rest.len;
        if (!charset_put(to, decode(from, &rest), &converted))
            first_loss = MIN(first_loss, offset);
    }
    *text = arena_copy(arena, buf_slice(&converted));
    buf_fini(&converted);
    return first_loss;
}

struct slice text_take_item(struct slice *list, char separator)
{
    const uint8_t *end = list->len == 0 ? NULL : memchr(list->data, separator, list->len);
    struct slice item = slice_of(list->data, end == NULL ? list->len : (size_t)(end - list->data));
    *list = slice_after(*list, item.len + (end != NULL));
    return item;
}

struct slice text_take_while(struct slice *text, uint16_t ascii_class)
{
    size_t len = 0;
    while (len < text->len && (g_ascii_table[text->data[len]] & ascii_class) != 0)
        len++;
    struct slice taken = slice_of(text->data, len);
    *text = slice_after(*text, len);
    return taken;
}
