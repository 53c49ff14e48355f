#include "sqlnode/parse/parse.h"

#include <ctype.h>

#include "common/base/assert.h"
#include "sqlnode/parse/grammar.h"

int word_position(struct slice word, const char *words)
{
    for (int position = 0; *words != '\0'; position++) {
        size_t len = strcspn(words, " ");
        if (len == word.len && strncasecmp(words, (const char *)word.data, len) == 0)
            return position;
        words += len + (words[len] == ' ');
    }
    return -1;
}

int parser_expect(struct parser *p, struct span span, const char *words)
{
    int position = word_position(parser_text(p, span), words);
    if (position < 0)
        parser_fail_at(p, span);
    return MAX(position, 0);
}

const char *parser_choose(struct parser *p, struct span span, const char *words)
{
    parser_expect(p, span, words);
    return parser_upper_case(p, parser_text(p, span));
}

const char *parser_name(struct parser *p, struct slice bytes)
{
    size_t valid = charset_valid_bytes(&charsets[CHARSET_UTF8MB4], bytes);
    const uint8_t *zero = memchr(bytes.data, 0, valid);
    if (zero != NULL)
        valid = (size_t)(zero - bytes.data);
    if (valid < bytes.len)
        parser_fail(p, ERR_INVALID_CHARACTER_STRING, "Invalid utf8mb4 character string: '%.*s\\x%02X'",
                    (int)MIN(valid, 64), (const char *)bytes.data, bytes.data[valid]);
    return arena_string(p->arena, bytes);
}

char *parser_upper_case(struct parser *p, struct slice word)
{
    char *upper = (char *)parser_name(p, word);
    for (char *letter = upper; *letter != '\0'; letter++)
        if (*letter >= 'a' && *letter <= 'z')
            *letter += 'A' - 'a';
    return upper;
}

struct slice parser_client_bytes(struct parser *p, struct slice value)
{
    if (p->source_charset != p->client)
        charset_convert(p->source_charset, p->client, &value, p->arena);
    return value;
}

struct slice parser_join_strings(struct parser *p, struct slice first, struct slice second)
{
    size_t len = first.len + second.len;
    if (first.data != p->joined || len > p->joined_capacity) {
        p->joined_capacity = 2 * len + 1;
        p->joined = memcpy(arena_alloc(p->arena, p->joined_capacity), first.data, first.len);
    }
    memcpy(p->joined + first.len, second.data, second.len);
    return slice_of(p->joined, len);
}

static struct scanner scanner_of(struct slice text, uint64_t sql_mode)
{
    return (struct scanner){.cursor = text.data, .limit = text.data + text.len, .sql_mode = sql_mode};
}

const char *parse_requote_names(struct slice text, uint64_t sql_mode, struct arena *arena)
{
    struct scanner scanner = scanner_of(text, sql_mode);
    struct buf out = {0};
    struct slice lexeme;
    for (int token; (token = scanner_next(&scanner, &lexeme)) != TOKEN_END && token != TOKEN_SQL_UNDEF;) {
        if (token != TOKEN_QUOTED_IDENTIFIER || lexeme.data[0] != '"')
            continue;
        buf_put(&out, slice_of(text.data, (size_t)(lexeme.data - text.data)));
        text = slice_after(text, (size_t)(lexeme.data - text.data) + lexeme.len);
        buf_put_byte(&out, '`');
        for (size_t i = 1; i < lexeme.len - 1; i += 1 + (lexeme.data[i] == '"')) {
            buf_put_byte(&out, lexeme.data[i]);
            if (lexeme.data[i] == '`')
                buf_put_byte(&out, '`');
        }
        buf_put_byte(&out, '`');
    }
    buf_put(&out, text);
    const char *requoted = arena_string(arena, buf_slice(&out));
    buf_fini(&out);
    return requoted;
}

static struct slice without_terminators(struct slice text)
{
    while (text.len > 0 && (isspace(text.data[text.len - 1]) || text.data[text.len - 1] == ';'))
        text.len--;
    return text;
}

/* Cuts `*text` after its first statement, so that a long script is not copied once for each of its statements. */
static struct slice split_statements(struct slice *text, uint64_t sql_mode)
{
    if (text->len < 2 || memchr(text->data, ';', text->len - 1) == NULL)
        return SLICE_NONE;
    struct scanner scanner = scanner_of(*text, sql_mode);
    struct slice lexeme;
    int token;
    do
        token = scanner_next(&scanner, &lexeme);
    while (token != ';' && token != TOKEN_END && token != TOKEN_SQL_UNDEF);
    if (token != ';')
        return SLICE_NONE;
    struct slice rest = slice_after(*text, (size_t)(scanner.cursor - text->data));
    text->len -= rest.len;
    while (rest.len > 0 && isspace(rest.data[0]))
        rest = slice_after(rest, 1);
    return without_terminators(rest);
}

static int parse(struct parser *p, int start_token, struct slice text, const struct parse_options *options,
                 struct arena *arena, struct error *err)
{
    const struct charset *client = (options->client != NULL ? options->client : COLLATION_DEFAULT)->charset;
    const struct charset *source_charset = client->id == CHARSET_LATIN1 ? &charsets[CHARSET_UTF8MB4] : client;
    if (source_charset != client)
        charset_convert(client, source_charset, &text, arena);
    ASSERT(text.len < UINT32_MAX);
    text = arena_copy(arena, text);
    *p = (struct parser){
        .arena = arena,
        .arena_bytes_max = arena->reserved_bytes + AST_BYTES_MAX,
        .sql_mode = options->sql_mode,
        .allows_parameters = options->allows_parameters,
        .client = client,
        .source_charset = source_charset,
        .connection = options->connection != NULL ? options->connection : COLLATION_DEFAULT,
        .source = (uint8_t *)text.data,
        .source_len = text.len,
        .scanner = scanner_of(text, options->sql_mode),
        .start_token = start_token,
        .err = err,
        .statement = ARENA_NEW(arena, struct ast_statement),
        .setting_scope = AST_SCOPE_SESSION,
    };
    int status = sql_parse(p);
    ASSERT(status == 0 || p->has_failed);
    if (p->into_select != NULL)
        parser_fail(p, ERR_MISPLACED_INTO,
                    "Misplaced INTO clause, INTO is not allowed inside subqueries, and must be placed at end of UNION "
                    "clauses.");
    return p->has_failed ? -1 : 0;
}

int parse_statement(struct slice text, const struct parse_options *options, struct arena *arena,
                    struct ast_statement **statement, struct slice *rest, struct error *err)
{
    if (without_terminators(text).len == 0)
        return error_set(err, ERR_EMPTY_QUERY, "Query was empty");
    if (rest != NULL)
        *rest = split_statements(&text, options->sql_mode);
    struct parser parser;
    if (parse(&parser, TOKEN_START_STATEMENT, text, options, arena, err) < 0)
        return -1;
    *statement = parser.statement;
    return 0;
}

int parse_expression(struct slice text, const struct parse_options *options, struct arena *arena,
                     struct ast_expr **expr, struct error *err)
{
    struct parser parser;
    if (parse(&parser, TOKEN_START_EXPRESSION, text, options, arena, err) < 0)
        return -1;
    *expr = parser.expr;
    return 0;
}

int parse_query(struct slice text, const struct parse_options *options, struct arena *arena, struct ast_query **query,
                struct error *err)
{
    struct parser parser;
    if (parse(&parser, TOKEN_START_QUERY, text, options, arena, err) < 0)
        return -1;
    *query = parser.query;
    return 0;
}
