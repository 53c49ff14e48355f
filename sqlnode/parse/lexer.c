/* Turns the scanner's lexemes into the grammar's tokens: looks up keywords, and decodes what is quoted. */
#include <stdlib.h>

#include "common/expr/sql_mode.h"
#include "sqlnode/parse/grammar.h"

#define KEYWORD_BYTES_MAX 24

static const struct keyword {
    char word[KEYWORD_BYTES_MAX];
    int token;
} keywords[] = {
#include "sqlnode/parse/keywords.inc"
};

static int compare_words(const char *a, const char *b)
{
    for (size_t i = 0; i < KEYWORD_BYTES_MAX; i += 8) {
        uint64_t a_part = load_be((const uint8_t *)a + i, 8);
        uint64_t b_part = load_be((const uint8_t *)b + i, 8);
        if (a_part != b_part)
            return a_part < b_part ? -1 : 1;
    }
    return 0;
}

static int keyword_token(struct slice word)
{
    if (word.len < 2 || word.len > KEYWORD_BYTES_MAX)
        return TOKEN_IDENTIFIER;
    char upper[KEYWORD_BYTES_MAX] = {0};
    for (size_t i = 0; i < word.len; i++)
        upper[i] = (char)((uint8_t)(word.data[i] - 'a') < 26 ? word.data[i] - 'a' + 'A' : word.data[i]);
    for (size_t low = 0, high = ARRAY_LEN(keywords); low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare_words(upper, keywords[middle].word);
        if (order == 0)
            return keywords[middle].token;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return TOKEN_IDENTIFIER;
}

uint8_t unescape_byte(uint8_t letter)
{
    static const char letters[] = "0bnrtZ";
    const char *found = memchr(letters, letter, sizeof(letters) - 1);
    return found != NULL ? (uint8_t) "\0\b\n\r\t\032"[found - letters] : letter;
}

struct slice unquote(struct slice quoted, bool has_escapes, struct arena *arena)
{
    uint8_t quote = quoted.data[0];
    struct slice inner = slice_of(quoted.data + 1, quoted.len - 2);
    if (memchr(inner.data, quote, inner.len) == NULL && !(has_escapes && memchr(inner.data, '\\', inner.len) != NULL))
        return inner;
    uint8_t *value = arena_alloc(arena, inner.len);
    size_t len = 0;
    for (size_t i = 0; i < inner.len; i++) {
        uint8_t byte = inner.data[i];
        if (byte == quote) {
            i++;
        } else if (byte == '\\' && has_escapes) {
            byte = inner.data[++i];
            if (byte == '%' || byte == '_') /* kept for LIKE */
                value[len++] = '\\';
            byte = unescape_byte(byte);
        }
        value[len++] = byte;
    }
    return slice_of(value, len);
}

/* 0x1f, x'1f', 0b11 or b'11', padded on the left to whole bytes. */
static struct slice decode_digits(struct parser *p, struct slice lexeme, unsigned digit_bits)
{
    struct slice digits = slice_of(lexeme.data + 2, lexeme.len - (lexeme.data[0] == '0' ? 2 : 3));
    size_t len = (digits.len * digit_bits + 7) / 8;
    uint8_t *bytes = ARENA_ARRAY(p->arena, uint8_t, len + 1);
    size_t bit = len * 8 - digits.len * digit_bits;
    for (size_t i = 0; i < digits.len; i++, bit += digit_bits) {
        unsigned digit = digits.data[i] <= '9' ? digits.data[i] - '0' : (digits.data[i] | 0x20) - 'a' + 10;
        bytes[bit / 8] |= (uint8_t)(digit << (8 - digit_bits - bit % 8));
    }
    return slice_of(bytes, len);
}

/* Two hints change what a statement does. The others only advise the planner. */
static void read_hints(struct parser *p, struct slice comment)
{
    struct scanner scanner = {.cursor = comment.data + 3, .limit = comment.data + comment.len - 2};
    struct slice lexeme;
    for (int token = TOKEN_WORD; token != TOKEN_END && token != TOKEN_SQL_UNDEF;) {
        token = scanner_next(&scanner, &lexeme);
        if (token == TOKEN_WORD && text_is_word(lexeme, "SET_VAR"))
            parser_unsupported(p, "the SET_VAR hint");
        if (token == TOKEN_WORD && text_is_word(lexeme, "MAX_EXECUTION_TIME") &&
            scanner_next(&scanner, &lexeme) == '(' && scanner_next(&scanner, &lexeme) == TOKEN_INTEGER)
            p->statement->max_execution_ms = MIN(strtoull((const char *)lexeme.data, NULL, 10), UINT32_MAX);
    }
}

static int next_lexeme(struct parser *p, struct slice *lexeme)
{
    for (;;) {
        int token = scanner_next(&p->scanner, lexeme);
        if (token == TOKEN_COMMENT_MARK)
            memset(p->source + (lexeme->data - p->source), ' ', lexeme->len);
        else if (token != TOKEN_HINT)
            return token;
        else
            read_hints(p, *lexeme);
    }
}

/* If `word` comes next, takes it and extends `*lexeme` over it. */
static bool take_word(struct parser *p, const char *word, struct slice *lexeme)
{
    struct scanner ahead = p->scanner;
    struct slice next;
    int token;
    do
        token = scanner_next(&ahead, &next);
    while (token == TOKEN_COMMENT_MARK || token == TOKEN_HINT);
    if (token != TOKEN_WORD || !text_is_word(next, word))
        return false;
    next_lexeme(p, &next);
    lexeme->len = (size_t)(next.data + next.len - lexeme->data);
    return true;
}

static int classify_word(struct parser *p, struct slice *lexeme)
{
    if (lexeme->data[0] == '_' && charset_by_name(arena_string(p->arena, slice_after(*lexeme, 1))) != NULL)
        return TOKEN_INTRODUCER;
    int token = keyword_token(*lexeme);
    switch (token) {
    case TOKEN_K_NOT:
        return (p->sql_mode & MODE_HIGH_NOT_PRECEDENCE) ? TOKEN_TIGHT_NOT : token;
    case TOKEN_K_WITH:
        return take_word(p, "ROLLUP", lexeme) ? TOKEN_WITH_ROLLUP : token;
    case TOKEN_K_ON:
        return take_word(p, "DUPLICATE", lexeme) ? TOKEN_ON_DUPLICATE : token;
    case TOKEN_K_MEMBER:
        return take_word(p, "OF", lexeme) ? TOKEN_MEMBER_OF : token;
    case TOKEN_K_RESPECT:
        return take_word(p, "NULLS", lexeme) ? TOKEN_RESPECT_NULLS : token;
    case TOKEN_K_SOUNDS:
        return take_word(p, "LIKE", lexeme) ? TOKEN_SOUNDS_LIKE : token;
    default:
        return token;
    }
}

static struct slice token_value(struct parser *p, int token, struct slice lexeme)
{
    bool has_escapes = !(p->sql_mode & MODE_NO_BACKSLASH_ESCAPES);
    switch (token) {
    case TOKEN_STRING:
        return unquote(lexeme, has_escapes, p->arena);
    case TOKEN_QUOTED_IDENTIFIER:
        return unquote(lexeme, false, p->arena);
    case TOKEN_NATIONAL_STRING:
        return unquote(slice_after(lexeme, 1), has_escapes, p->arena);
    case TOKEN_HEX:
        return decode_digits(p, lexeme, 4);
    case TOKEN_BITS:
        return decode_digits(p, lexeme, 1);
    case TOKEN_INTRODUCER:
        return slice_after(lexeme, 1);
    case TOKEN_USER_VARIABLE: {
        struct slice name = slice_after(lexeme, 1);
        uint8_t first = name.data[0];
        bool is_name = first == '`' || (first == '"' && (p->sql_mode & MODE_ANSI_QUOTES));
        return first == '\'' || first == '"' || first == '`' ? unquote(name, has_escapes && !is_name, p->arena) : name;
    }
    default:
        return lexeme;
    }
}

/* A statement may end in semicolons. Whatever follows them is where the syntax error is. */
static int skip_semicolons(struct parser *p, struct slice *lexeme)
{
    int token = ';';
    while (token == ';')
        token = next_lexeme(p, lexeme);
    if (token != TOKEN_END) {
        uint32_t start = (uint32_t)(lexeme->data - p->source);
        parser_fail_at(p, (struct span){start, start});
    }
    return TOKEN_END;
}

int sql_lex(SQL_STYPE *value, struct span *span, struct parser *p)
{
    if (p->start_token != 0) {
        int token = p->start_token;
        p->start_token = 0;
        *span = (struct span){0, 0};
        return token;
    }
    if (UNLIKELY(p->arena->reserved_bytes > p->arena_bytes_max))
        parser_fail(p, ERR_CAPACITY_EXCEEDED, "The statement's syntax tree is larger than %zu bytes", AST_BYTES_MAX);
    if (UNLIKELY(p->has_failed))
        return TOKEN_SQL_error;

    struct slice lexeme;
    int token = next_lexeme(p, &lexeme);
    if (token == TOKEN_WORD)
        token = classify_word(p, &lexeme);
    span->start = (uint32_t)(lexeme.data - p->source);
    span->end = span->start + (uint32_t)lexeme.len;
    value->bytes = token_value(p, token, lexeme);
    p->previous = p->newest;
    p->newest = *span;
    p->token_count++;
    return token == ';' ? skip_semicolons(p, &lexeme) : token;
}
