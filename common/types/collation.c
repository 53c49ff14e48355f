/* A sort key is the string's weights, each written as UTF-8 writes a code point, or for a _bin collation its bytes.
 *
 * Under PAD SPACE a string compares as if endless spaces followed it, so "a\t" sorts before "a". To keep that order in
 * bytes, each space is followed by a mark that tells whether the first weight after its run is below or above a space,
 * and the key ends with a space whose mark lies between those two. */
#include "common/types/collation.h"

#include <glib.h>

#include "common/types/weights/weights.h"

#define END_OF_TEXT (-1)

enum space_mark { BEFORE_LOWER = 1, BEFORE_END = 2, BEFORE_HIGHER = 3 };

#define SET(name) (&charsets[CHARSET_##name])

const struct collation collations[COLLATION_COUNT] = {
    [COLLATE_BINARY] = {63, "binary", SET(BINARY), false, NULL},
    [COLLATE_ASCII_BIN] = {65, "ascii_bin", SET(ASCII), true, NULL},
    [COLLATE_ASCII_GENERAL_CI] = {11, "ascii_general_ci", SET(ASCII), true, &ascii_general_weights},
    [COLLATE_LATIN1_BIN] = {47, "latin1_bin", SET(LATIN1), true, NULL},
    [COLLATE_LATIN1_SWEDISH_CI] = {8, "latin1_swedish_ci", SET(LATIN1), true, &latin1_swedish_weights},
    [COLLATE_UTF8MB3_BIN] = {83, "utf8mb3_bin", SET(UTF8MB3), true, NULL},
    [COLLATE_UTF8MB3_GENERAL_CI] = {33, "utf8mb3_general_ci", SET(UTF8MB3), true, &general_weights},
    [COLLATE_UTF8MB3_UNICODE_CI] = {192, "utf8mb3_unicode_ci", SET(UTF8MB3), true, &unicode_400_weights},
    [COLLATE_UTF8MB3_UNICODE_520_CI] = {214, "utf8mb3_unicode_520_ci", SET(UTF8MB3), true, &unicode_520_weights},
    [COLLATE_UTF8MB4_BIN] = {46, "utf8mb4_bin", SET(UTF8MB4), true, NULL},
    [COLLATE_UTF8MB4_GENERAL_CI] = {45, "utf8mb4_general_ci", SET(UTF8MB4), true, &general_weights},
    [COLLATE_UTF8MB4_UNICODE_CI] = {224, "utf8mb4_unicode_ci", SET(UTF8MB4), true, &unicode_400_weights},
    [COLLATE_UTF8MB4_UNICODE_520_CI] = {246, "utf8mb4_unicode_520_ci", SET(UTF8MB4), true, &unicode_520_weights},
    [COLLATE_UTF8MB4_0900_AI_CI] = {255, "utf8mb4_0900_ai_ci", SET(UTF8MB4), false, &unicode_900_weights},
    [COLLATE_UTF8MB4_0900_BIN] = {309, "utf8mb4_0900_bin", SET(UTF8MB4), false, NULL},
};

const struct collation *collation_by_name(const char *name)
{
    bool is_alias = g_ascii_strncasecmp(name, "utf8_", strlen("utf8_")) == 0;
    for (const struct collation *each = collations; each < collations + COLLATION_COUNT; each++) {
        if (g_ascii_strcasecmp(name, each->name) == 0)
            return each;
        if (is_alias && each->charset->id == CHARSET_UTF8MB3 &&
            g_ascii_strcasecmp(name + strlen("utf8"), each->name + strlen("utf8mb3")) == 0)
            return each;
    }
    return NULL;
}

const struct collation *collation_by_id(unsigned id)
{
    for (size_t i = 0; i < COLLATION_COUNT; i++) {
        if (collations[i].id == id)
            return &collations[i];
    }
    return NULL;
}

struct scanner {
    const struct collation *collation;
    struct slice rest;
    size_t next;
    size_t count;
    uint16_t weights[CHARACTER_WEIGHTS_MAX];
};

static void scanner_init(struct scanner *scanner, const struct collation *collation, struct slice text)
{
    scanner->collation = collation;
    scanner->rest = text;
    scanner->next = scanner->count = 0;
}

static inline int32_t scanner_next(struct scanner *scanner)
{
    while (scanner->next == scanner->count) {
        if (scanner->rest.len == 0)
            return END_OF_TEXT;
        const struct weight_table *table = scanner->collation->weights;
        uint8_t byte = scanner->rest.data[0];
        if (table == NULL || (byte < 0x80 && table->ascii[byte] != 0)) {
            scanner->rest = slice_after(scanner->rest, 1);
            return table == NULL ? byte : table->ascii[byte];
        }
        scanner->count = weights_next(scanner->collation, &scanner->rest, scanner->weights);
        scanner->next = 0;
    }
    return scanner->weights[scanner->next++];
}

/* What stands in for the weights past a string's end. */
static int32_t padding_weight(const struct collation *collation)
{
    if (!collation->pads_spaces)
        return END_OF_TEXT;
    return collation->weights == NULL ? ' ' : collation->weights->ascii[' '];
}

int collation_compare(const struct collation *collation, struct slice a, struct slice b)
{
    if (collation->weights == NULL) {
        size_t common = MIN(a.len, b.len);
        int order = common == 0 ? 0 : memcmp(a.data, b.data, common);
        if (order != 0 || a.len == b.len)
            return order;
        a = slice_after(a, common);
        b = slice_after(b, common);
    }
    int32_t padding = padding_weight(collation);
    struct scanner left, right;
    scanner_init(&left, collation, a);
    scanner_init(&right, collation, b);
    for (;;) {
        int32_t x = scanner_next(&left);
        int32_t y = scanner_next(&right);
        if (x == END_OF_TEXT && y == END_OF_TEXT)
            return 0;
        int order = (x == END_OF_TEXT ? padding : x) - (y == END_OF_TEXT ? padding : y);
        if (order != 0)
            return order;
    }
}

uint64_t collation_hash(const struct collation *collation, struct slice text)
{
    if (collation->weights == NULL)
        return slice_hash(collation->pads_spaces ? text_without_trailing_spaces(text) : text);
    int32_t padding = padding_weight(collation);
    uint64_t running = 0;
    uint64_t before_padding = 0;
    struct scanner scanner;
    scanner_init(&scanner, collation, text);
    for (int32_t weight; (weight = scanner_next(&scanner)) != END_OF_TEXT;) {
        running = (running ^ (uint64_t)weight) * 0x100000001b3u + 1;
        if (weight != padding)
            before_padding = running;
    }
    return slice_hash(slice_of(&before_padding, sizeof(before_padding)));
}

static inline void put_weight(const struct collation *collation, int32_t weight, struct buf *out)
{
    if (collation->weights == NULL || weight < 0x80) {
        buf_put_byte(out, (uint8_t)weight);
        return;
    }
    int bytes = g_unichar_to_utf8((gunichar)weight, (char *)buf_reserve(out, 6));
    out->len += (size_t)bytes;
}

void collation_sort_key_prefix(const struct collation *collation, struct slice prefix, struct buf *out)
{
    if (collation->weights == NULL && !collation->pads_spaces) {
        buf_put(out, prefix);
        return;
    }
    /* Up to the first space, a _bin collation's key is the text. */
    if (collation->weights == NULL) {
        struct slice word = text_take_item(&(struct slice){prefix.data, prefix.len}, ' ');
        buf_put(out, word);
        prefix = slice_after(prefix, word.len);
    }
    int32_t padding = padding_weight(collation);
    size_t spaces = 0;
    struct scanner scanner;
    scanner_init(&scanner, collation, prefix);
    for (int32_t weight; (weight = scanner_next(&scanner)) != END_OF_TEXT;) {
        if (weight == padding) {
            spaces++;
            continue;
        }
        for (; spaces > 0; spaces--) {
            put_weight(collation, padding, out);
            buf_put_byte(out, weight < padding ? BEFORE_LOWER : BEFORE_HIGHER);
        }
        put_weight(collation, weight, out);
    }
}

void collation_sort_key(const struct collation *collation, struct slice text, struct buf *out)
{
    collation_sort_key_prefix(collation, text, out);
    if (collation->pads_spaces) {
        put_weight(collation, padding_weight(collation), out);
        buf_put_byte(out, BEFORE_END);
    }
}
