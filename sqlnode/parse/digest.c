#include "sqlnode/parse/digest.h"

#include <glib.h>

#include "sqlnode/parse/grammar.h"

/* Each token is written with a space after it, so what came before is a suffix of the shape. */
#define ENDS_WITH(shape, text) ends_with((shape), SLICE_LITERAL(text))

struct shaper {
    struct buf *shape;
    size_t depth;
    /* Where the outermost open parenthesis is, and where the last such group began and ended. */
    size_t group_start;
    size_t previous_start;
    size_t previous_end;
};

static inline bool ends_with(const struct buf *shape, struct slice suffix)
{
    return shape->len >= suffix.len && memcmp(shape->data + shape->len - suffix.len, suffix.data, suffix.len) == 0;
}

static void put_token(struct buf *shape, struct slice token)
{
    uint8_t *out = buf_extend(shape, token.len + 1);
    for (size_t i = 0; i < token.len; i++)
        out[i] = (uint8_t)(token.data[i] - 'A') < 26 ? token.data[i] | 0x20 : token.data[i];
    out[token.len] = ' ';
}

/* Whether a sign or NULL that follows the first `len` bytes belongs to a value. */
static bool awaits_value(const struct buf *shape, size_t len)
{
    return len >= 2 && strchr("(,=<>", shape->data[len - 2]) != NULL;
}

static void put_value(struct buf *shape)
{
    if (ENDS_WITH(shape, " - ") && awaits_value(shape, shape->len - 2))
        shape->len -= 2;
    if (ENDS_WITH(shape, "... , ")) {
        shape->len -= 2;
    } else if (ENDS_WITH(shape, "? , ")) {
        memcpy(shape->data + shape->len - 4, "... ", 4);
    } else {
        /* So that a list of one is like any other. */
        bool starts_list = ENDS_WITH(shape, "( ") &&
                           (ENDS_WITH(shape, " in ( ") || ENDS_WITH(shape, " values ( ") || ENDS_WITH(shape, ") , ( "));
        buf_put(shape, starts_list ? SLICE_LITERAL("... ") : SLICE_LITERAL("? "));
    }
}

/* Drops a row that is like the one before it. */
static void close_group(struct shaper *shaper)
{
    struct buf *shape = shaper->shape;
    struct slice group = slice_after(buf_slice(shape), shaper->group_start);
    struct slice previous =
        slice_of(shape->data + shaper->previous_start, shaper->previous_end - shaper->previous_start);
    if (shaper->group_start == shaper->previous_end + 2 && shape->data[shaper->previous_end] == ',' &&
        slice_equal(group, previous)) {
        shape->len = shaper->previous_end;
    } else {
        shaper->previous_start = shaper->group_start;
        shaper->previous_end = shape->len;
    }
}

static struct slice without_needless_quotes(struct slice quoted)
{
    struct slice name = slice_of(quoted.data + 1, quoted.len - 2);
    for (size_t i = 0; i < name.len; i++) {
        if (!g_ascii_isalnum(name.data[i]) && name.data[i] != '_')
            return quoted;
    }
    return name;
}

static void take_token(struct shaper *shaper, int token, struct slice lexeme)
{
    struct buf *shape = shaper->shape;
    switch (token) {
    case TOKEN_HINT:
    case TOKEN_COMMENT_MARK:
    case ';':
        return;
    case TOKEN_INTEGER:
    case TOKEN_DECIMAL:
    case TOKEN_DOUBLE:
    case TOKEN_HEX:
    case TOKEN_BITS:
    case TOKEN_STRING:
    case TOKEN_NATIONAL_STRING:
    case '?':
        put_value(shape);
        return;
    case TOKEN_WORD:
        if (lexeme.len == 4 && awaits_value(shape, shape->len) &&
            g_ascii_strncasecmp((const char *)lexeme.data, "NULL", 4) == 0) {
            put_value(shape);
            return;
        }
        break;
    case TOKEN_QUOTED_IDENTIFIER:
        lexeme = without_needless_quotes(lexeme);
        break;
    case '(':
        if (shaper->depth++ == 0)
            shaper->group_start = shape->len;
        break;
    default:
        break;
    }
    put_token(shape, slice_of(lexeme.data, MIN(lexeme.len, DIGEST_BYTES_MAX)));
    if (token == ')' && shaper->depth > 0 && --shaper->depth == 0)
        close_group(shaper);
}

static bool has_just_ended_first_row(const struct shaper *shaper)
{
    struct buf before = {shaper->shape->data, shaper->previous_start};
    return shaper->previous_end == shaper->shape->len && ENDS_WITH(&before, " values ");
}

void digest_shape(const struct ast_statement *statement, uint64_t sql_mode, struct buf *shape)
{
    /* The first row then stands for all, so a bulk load is not scanned twice. */
    bool ends_in_rows =
        statement->kind == AST_INSERT && statement->insert->rows.len > 1 && statement->insert->on_duplicate.len == 0;
    struct slice text = statement->text;
    struct shaper shaper = {shape};
    struct scanner scanner = {.cursor = text.data, .limit = text.data + text.len, .sql_mode = sql_mode};
    shape->len = 0;
    while (shape->len < DIGEST_BYTES_MAX && !(ends_in_rows && has_just_ended_first_row(&shaper))) {
        struct slice lexeme;
        int token = scanner_next(&scanner, &lexeme);
        if (token == TOKEN_END || token == TOKEN_SQL_UNDEF)
            break;
        take_token(&shaper, token, lexeme);
    }
    shape->len -= shape->len > 0;
}
