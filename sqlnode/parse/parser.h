/* The state of one parse, which the lexer, the grammar and the tree's builders share. */
#pragma once

#include "sqlnode/parse/parse.h"
#include "sqlnode/parse/scanner.h"

/* Offsets in the source. */
struct span {
    uint32_t start;
    uint32_t end;
};

struct parser {
    struct arena *arena;
    size_t arena_bytes_max;
    uint64_t sql_mode;
    bool allows_parameters;
    const struct charset *client;
    const struct charset *source_charset; /* the client's, or utf8mb4 where the source was converted */
    const struct collation *connection;

    /* The parser's own copy. The lexer blanks the marks of executable comments, so that any span parses alone. */
    uint8_t *source;
    size_t source_len;
    struct scanner scanner;
    int start_token;
    struct span previous; /* the token before the newest */
    struct span newest;   /* the last one that the grammar was given */
    size_t token_count;
    size_t joined_capacity; /* see parser_join_strings() */
    uint8_t *joined;

    bool has_failed;
    struct error *err;

    struct ast_statement *statement;
    struct ast_expr *expr;
    struct ast_query *query;

    /* What the rules are filling in. */
    struct ast_column *column;
    struct ast_type *type;
    const struct type_syntax *type_syntax;
    struct ast_select *into_select;
    enum ast_scope setting_scope;
};

/* Each records a failure, unless there is one already. */
void parser_fail(struct parser *p, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);
void parser_fail_at(struct parser *p, struct span span);
void parser_fail_too_deep(struct parser *p);
void parser_unsupported(struct parser *p, const char *feature);
/* For a token that cannot come next: names the feature if it is one that Shoal lacks, or else is a syntax error. */
void parser_refuse(struct parser *p, struct span span);

static inline struct slice parser_text(const struct parser *p, struct span span)
{
    return slice_of(p->source + span.start, span.end - span.start);
}

/* The position of `word` among `words`, which are in upper case with one space between; -1 if it is not there. */
int word_position(struct slice word, const char *words);
/* The same for the span's text, which is a syntax error unless it is there. */
int parser_expect(struct parser *p, struct span span, const char *words);
/* Likewise, but gives the word in upper case. */
const char *parser_choose(struct parser *p, struct span span, const char *words);

/* `quoted` has its quotes. If it needs no decoding, the value is a part of it. */
struct slice unquote(struct slice quoted, bool has_escapes, struct arena *arena);
/* A copy that is checked to be UTF-8 with no zero byte. */
const char *parser_name(struct parser *p, struct slice bytes);
char *parser_upper_case(struct parser *p, struct slice word);
/* The value of a string as the client sent it. */
struct slice parser_client_bytes(struct parser *p, struct slice value);
/* Adjacent strings are one. A run of them takes linear time. */
struct slice parser_join_strings(struct parser *p, struct slice first, struct slice second);
