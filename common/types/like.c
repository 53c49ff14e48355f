/* Matching under a collation. As in MySQL it goes character by character, so 'ß' is not like 'ss'. */
#include "common/types/weights/weights.h"

static inline struct slice take_character(const struct collation *collation, struct slice *text)
{
    size_t bytes = text->data[0] < 0x80 ? 1 : charset_prefix(collation->charset, *text, 1).len;
    struct slice character = slice_of(text->data, bytes);
    *text = slice_after(*text, bytes);
    return character;
}

static inline bool characters_match(const struct collation *collation, struct slice a, struct slice b)
{
    if (a.len == 1 && b.len == 1 && a.data[0] == b.data[0])
        return true;
    if (collation->weights == NULL)
        return a.len > 1 && slice_equal(a, b);
    uint16_t left[CHARACTER_WEIGHTS_MAX];
    uint16_t right[CHARACTER_WEIGHTS_MAX];
    size_t count = weights_next(collation, &a, left);
    return count > 0 && count == weights_next(collation, &b, right) &&
           memcmp(left, right, count * sizeof(left[0])) == 0;
}

enum token { TOKEN_CHARACTER, TOKEN_ANY_ONE, TOKEN_ANY_RUN };

static inline enum token take_token(const struct collation *collation, struct slice *pattern, uint32_t escape,
                                    struct slice *character)
{
    *character = take_character(collation, pattern);
    uint32_t code = character->data[0];
    if (code >= 0x80)
        code = charset_next(collation->charset, &(struct slice){character->data, character->len});
    if (code == escape && pattern->len > 0) {
        *character = take_character(collation, pattern);
        return TOKEN_CHARACTER;
    }
    return code == '%' ? TOKEN_ANY_RUN : code == '_' ? TOKEN_ANY_ONE : TOKEN_CHARACTER;
}

/* Drops text that cannot start a match of `pattern`, which is not empty, where that is cheap to tell. */
static struct slice skip_to_candidate(const struct collation *collation, struct slice text, struct slice pattern,
                                      uint32_t escape)
{
    size_t plain = 0;
    while (plain < pattern.len && pattern.data[plain] < 0x80 && pattern.data[plain] != '%' &&
           pattern.data[plain] != '_' && pattern.data[plain] != escape)
        plain++;
    if (collation->weights != NULL || plain == 0 || text.len == 0)
        return text;
    const uint8_t *found = memmem(text.data, text.len, pattern.data, plain);
    return slice_after(text, found == NULL ? text.len : (size_t)(found - text.data));
}

/* Only the latest % is ever retried: whatever an earlier one could swallow, it can too. */
bool collation_like(const struct collation *collation, struct slice text, struct slice pattern, uint32_t escape,
                    struct effort *effort)
{
    struct slice retry_text = SLICE_NONE;
    struct slice retry_pattern = SLICE_NONE;
    for (;;) {
        if (pattern.len > 0) {
            struct slice wanted;
            enum token token = take_token(collation, &pattern, escape, &wanted);
            if (token == TOKEN_ANY_RUN) {
                if (pattern.len == 0)
                    return true;
                retry_pattern = pattern;
                retry_text = text = skip_to_candidate(collation, text, pattern, escape);
                continue;
            }
            if (text.len == 0)
                return false;
            struct slice found = take_character(collation, &text);
            if (token == TOKEN_ANY_ONE || characters_match(collation, found, wanted))
                continue;
        } else if (text.len == 0) {
            return true;
        }
        if (retry_text.len == 0 || effort_add(effort, 1 + retry_text.len - text.len))
            return false;
        take_character(collation, &retry_text);
        pattern = retry_pattern;
        retry_text = text = skip_to_candidate(collation, retry_text, pattern, escape);
    }
}

struct slice collation_like_prefix(const struct collation *collation, struct slice pattern, uint32_t escape,
                                   struct arena *arena)
{
    uint8_t *prefix = arena_alloc(arena, pattern.len + 1);
    size_t len = 0;
    struct slice character;
    while (pattern.len > 0 && take_token(collation, &pattern, escape, &character) == TOKEN_CHARACTER) {
        memcpy(prefix + len, character.data, character.len);
        len += character.len;
    }
    return slice_of(prefix, len);
}

struct slice collation_find(const struct collation *collation, struct slice text, struct slice wanted,
                            struct effort *effort)
{
    if (wanted.len == 0)
        return slice_of(text.data != NULL ? text.data : (const uint8_t *)"", 0);
    if (collation->weights == NULL)
        return slice_of(text.len == 0 ? NULL : memmem(text.data, text.len, wanted.data, wanted.len), wanted.len);
    /* As in MySQL, a match has as many bytes as what is wanted. */
    for (; text.len >= wanted.len && !effort_add(effort, wanted.len); take_character(collation, &text)) {
        if (collation_compare(collation, slice_of(text.data, wanted.len), wanted) == 0)
            return slice_of(text.data, wanted.len);
    }
    return SLICE_NONE;
}
