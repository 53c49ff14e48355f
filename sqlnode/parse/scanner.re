#include "sqlnode/parse/scanner.h"

#include "common/expr/sql_mode.h"
#include "common/types/charset.h"
#include "sqlnode/parse/grammar.h"
#include "sqlnode/parse/parse.h"

/* Zero at the end. No lexeme holds a zero byte outside quotes and comments, and those are not scanned through this. */
static inline uint8_t peek(const struct scanner *scanner, size_t ahead)
{
    return ahead < (size_t)(scanner->limit - scanner->cursor) ? scanner->cursor[ahead] : 0;
}

static bool is_name_byte(uint8_t byte)
{
    return byte >= 0x80 || (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '0') < 10 || byte == '_' ||
           byte == '$';
}

/* From after an opening quote to after the closing one. */
static int skip_quoted(struct scanner *scanner, int token)
{
    uint8_t quote = scanner->cursor[-1];
    bool is_name = quote == '`' || (quote == '"' && (scanner->sql_mode & MODE_ANSI_QUOTES));
    bool has_escapes = !is_name && !(scanner->sql_mode & MODE_NO_BACKSLASH_ESCAPES);
    for (;;) {
        const uint8_t *start = scanner->cursor;
        const uint8_t *found = memchr(start, quote, (size_t)(scanner->limit - start));
        if (found == NULL)
            return TOKEN_SQL_UNDEF;
        const uint8_t *backslashes = found;
        while (has_escapes && backslashes > start && backslashes[-1] == '\\')
            backslashes--;
        scanner->cursor = found + 1;
        if ((found - backslashes) % 2 == 1)
            continue;
        if (peek(scanner, 0) != quote)
            return token == TOKEN_STRING && is_name ? TOKEN_QUOTED_IDENTIFIER : token;
        scanner->cursor++;
    }
}

static bool skip_past(struct scanner *scanner, const char *end)
{
    const uint8_t *found = memmem(scanner->cursor, (size_t)(scanner->limit - scanner->cursor), end, strlen(end));
    scanner->cursor = found != NULL ? found + strlen(end) : scanner->limit;
    return found != NULL;
}

/* A comment that is for another server may hold comments of its own, one level deep. */
static bool skip_foreign_comment(struct scanner *scanner)
{
    while (scanner->cursor < scanner->limit) {
        bool opens = peek(scanner, 0) == '/' && peek(scanner, 1) == '*';
        bool closes = peek(scanner, 0) == '*' && peek(scanner, 1) == '/';
        scanner->cursor += opens || closes ? 2 : 1;
        if (closes)
            return true;
        if (opens)
            skip_past(scanner, "*/");
    }
    return false;
}

static bool is_for_this_version(const uint8_t *digits, const uint8_t *end)
{
    unsigned version = 0;
    for (; digits < end; digits++)
        version = version * 10 + (unsigned)(*digits - '0');
    return version <= MYSQL_VERSION_NUMBER;
}

/* The names between the brackets of a comment for TiDB. */
static bool has_features(struct slice list)
{
    static const char *const features[] = {
        "auto_id_cache", "auto_rand", "auto_rand_base", "clustered_index", "force_inc", "global_index", "shard_bits",
    };
    while (list.len > 0) {
        const uint8_t *comma = memchr(list.data, ',', list.len);
        struct slice name = slice_of(list.data, comma != NULL ? (size_t)(comma - list.data) : list.len);
        size_t i = 0;
        while (i < ARRAY_LEN(features) && !text_is_word(name, features[i]))
            i++;
        if (i == ARRAY_LEN(features))
            return false;
        list = slice_after(list, name.len + (comma != NULL));
    }
    return true;
}

static int open_comment(struct scanner *scanner, bool is_executable)
{
    if (!is_executable)
        return skip_foreign_comment(scanner) ? TOKEN_COMMENT : TOKEN_SQL_UNDEF;
    scanner->is_in_executable_comment = true;
    return TOKEN_COMMENT_MARK;
}

static int finish_name(struct scanner *scanner, int token)
{
    if (peek(scanner, 0) != '.' || !is_name_byte(peek(scanner, 1)))
        return token;
    scanner->next = SCAN_DOT;
    return token == TOKEN_WORD ? TOKEN_IDENTIFIER : token;
}

static int scan_qualified(struct scanner *scanner)
{
    if (scanner->next == SCAN_DOT) {
        scanner->next = SCAN_NAME;
        return *scanner->cursor++;
    }
    scanner->next = SCAN_ANYTHING;
    while (is_name_byte(peek(scanner, 0)))
        scanner->cursor++;
    return finish_name(scanner, TOKEN_IDENTIFIER);
}

static int scan(struct scanner *scanner, const uint8_t *start)
{
    const uint8_t *marker = start;
    /*!re2c
    re2c:api = custom;
    re2c:api:style = free-form;
    re2c:yyfill:enable = 0;
    re2c:define:YYCTYPE = uint8_t;
    re2c:define:YYPEEK = "peek(scanner, 0)";
    re2c:define:YYSKIP = "scanner->cursor++;";
    re2c:define:YYBACKUP = "marker = scanner->cursor;";
    re2c:define:YYRESTORE = "scanner->cursor = marker;";

    digit = [0-9];
    letter = [A-Za-z_$\x80-\xff];
    name_byte = letter | digit;
    hex = [0-9A-Fa-f];
    fraction = digit+ "." digit* | "." digit+;
    exponent = [eE] [+-]? digit+;

    "#" { skip_past(scanner, "\n"); return TOKEN_COMMENT; }
    "--" {
        if (peek(scanner, 0) > ' ') {
            scanner->cursor--;
            return '-';
        }
        skip_past(scanner, "\n");
        return TOKEN_COMMENT;
    }
    "/*" { return skip_past(scanner, "*/") ? TOKEN_COMMENT : TOKEN_SQL_UNDEF; }
    "/*+" { return skip_past(scanner, "*/") ? TOKEN_HINT : TOKEN_SQL_UNDEF; }
    "/*!" | "/*T!" { return open_comment(scanner, true); }
    "/*!" digit{5} { return open_comment(scanner, is_for_this_version(start + 3, scanner->cursor)); }
    "/*!" digit{6} [ \t\r\n] { return open_comment(scanner, is_for_this_version(start + 3, scanner->cursor - 1)); }
    "/*T![" [A-Za-z0-9_,]* "]" {
        return open_comment(scanner, has_features(slice_of(start + 5, (size_t)(scanner->cursor - start) - 6)));
    }
    "*" {
        if (!scanner->is_in_executable_comment || peek(scanner, 0) != '/')
            return '*';
        scanner->cursor++;
        scanner->is_in_executable_comment = false;
        return TOKEN_COMMENT_MARK;
    }

    digit+ { return TOKEN_INTEGER; }
    fraction { return TOKEN_DECIMAL; }
    (digit+ | fraction) exponent { return TOKEN_DOUBLE; }
    "0x" hex+ | [xX] "'" (hex hex)* "'" { return TOKEN_HEX; }
    "0b" [01]+ | [bB] "'" [01]* "'" { return TOKEN_BITS; }
    [xXbB] "'" | "$" name_byte* "$" name_byte* { return TOKEN_SQL_UNDEF; }
    [nN] "'" { return skip_quoted(scanner, TOKEN_NATIONAL_STRING); }
    ['"`] {
        int token = skip_quoted(scanner, TOKEN_STRING);
        return token == TOKEN_QUOTED_IDENTIFIER ? finish_name(scanner, token) : token;
    }
    name_byte+ { return finish_name(scanner, TOKEN_WORD); }
    "." {
        if (is_name_byte(peek(scanner, 0)))
            scanner->next = SCAN_NAME;
        return '.';
    }

    "@@" { return TOKEN_AT_AT; }
    "@" (name_byte | ".")+ { return TOKEN_USER_VARIABLE; }
    "@" ['"`] { return skip_quoted(scanner, TOKEN_USER_VARIABLE); }

    ":=" { return TOKEN_ASSIGN; }
    "<=>" { return TOKEN_NULL_SAFE_EQ; }
    "<>" | "!=" { return TOKEN_NE; }
    "<=" { return TOKEN_LE; }
    ">=" { return TOKEN_GE; }
    "<<" { return TOKEN_SHIFT_LEFT; }
    ">>" { return TOKEN_SHIFT_RIGHT; }
    "->" { return TOKEN_ARROW; }
    "->>" { return TOKEN_LONG_ARROW; }
    "&&" { return TOKEN_K_AND; }
    "||" { return (scanner->sql_mode & MODE_PIPES_AS_CONCAT) ? TOKEN_PIPES : TOKEN_K_OR; }
    [(),;=<>+/%&|^~!?{}-] { return *start; }
    * { return TOKEN_SQL_UNDEF; }
    */
}

int scanner_next(struct scanner *scanner, struct slice *lexeme)
{
    for (;;) {
        while (peek(scanner, 0) == ' ' || (uint8_t)(peek(scanner, 0) - '\t') <= '\r' - '\t')
            scanner->cursor++;
        const uint8_t *start = scanner->cursor;
        int token;
        if (start == scanner->limit)
            token = scanner->is_in_executable_comment ? TOKEN_SQL_UNDEF : TOKEN_END;
        else
            token = scanner->next == SCAN_ANYTHING ? scan(scanner, start) : scan_qualified(scanner);
        if (token != TOKEN_COMMENT) {
            *lexeme = slice_of(start, (size_t)(scanner->cursor - start));
            return token;
        }
    }
}
