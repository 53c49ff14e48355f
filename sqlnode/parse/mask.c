#include "sqlnode/parse/mask.h"

#include "common/expr/sql_mode.h"
#include "sqlnode/parse/grammar.h"

#define TEXT_BYTES_MAX (64 * KIB)
#define UNMASKED_BYTES_MAX (4 * KIB)

enum { MARK_STRING, MARK_INTEGER, MARK_DECIMAL /* plus its scale */ };

static struct slice between(const uint8_t *start, const uint8_t *end)
{
    return slice_of(start, (size_t)(end - start));
}

/* -1 for a token that stays in the mask. */
static int mark_of(int token, struct slice lexeme)
{
    if (token == TOKEN_STRING)
        return lexeme.len <= MASKED_STRING_BYTES_MAX ? MARK_STRING : -1;
    if ((token != TOKEN_INTEGER && token != TOKEN_DECIMAL) || lexeme.len > MASKED_NUMBER_BYTES_MAX)
        return -1;
    const uint8_t *point = memchr(lexeme.data, '.', lexeme.len);
    return point == NULL ? MARK_INTEGER : MARK_DECIMAL + (int)between(point + 1, lexeme.data + lexeme.len).len;
}

bool mask_literals(struct slice text, uint64_t sql_mode, struct masked_text *masked, struct buf *mask)
{
    if (text.len > TEXT_BYTES_MAX)
        return false;
    struct scanner scanner = {.cursor = text.data, .limit = text.data + text.len, .sql_mode = sql_mode};
    struct slice lexeme;
    int token = scanner_next(&scanner, &lexeme);
    const uint8_t *start = lexeme.data, *copied = start, *end = start;
    size_t mask_len_max = mask->len + UNMASKED_BYTES_MAX;
    masked->literal_count = 0;
    for (; token != TOKEN_END && token != ';'; token = scanner_next(&scanner, &lexeme)) {
        end = lexeme.data + lexeme.len;
        if (token == TOKEN_SQL_UNDEF || mask->len + between(copied, lexeme.data).len > mask_len_max)
            return false;
        int mark = mark_of(token, lexeme);
        if (mark < 0)
            continue;
        if (masked->literal_count == MASKED_LITERALS_MAX)
            return false;
        masked->literals[masked->literal_count++] = lexeme;
        buf_put_sized(mask, between(copied, lexeme.data));
        buf_put_byte(mask, (uint8_t)mark);
        copied = end;
    }
    buf_put_sized(mask, between(copied, end));
    masked->statement = between(start, end);
    /* A comment after a semicolon is a statement of its own. */
    return mask->len <= mask_len_max && (token == TOKEN_END || scanner.cursor == scanner.limit);
}

int masked_value(struct slice literal, uint64_t sql_mode, struct arena *arena, struct value *value, struct error *err)
{
    struct type type;
    if (literal.data[0] != '\'' && literal.data[0] != '"')
        return value_parse_number(literal, arena, value, &type, err);
    *value = value_of_string(unquote(literal, !(sql_mode & MODE_NO_BACKSLASH_ESCAPES), arena));
    return 0;
}
