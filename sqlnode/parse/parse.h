/* SQL text to syntax tree. Nothing here yields or recurses. The tree lives in `arena`, and borrows nothing else.
 * Failures are ERR_PARSE in MySQL's form, ERR_NOT_SUPPORTED_YET naming a feature that Shoal lacks, ERR_STACK_OVERRUN
 * past AST_DEPTH_MAX, or the number that MySQL's parser gives. */
#pragma once

#include "common/base/error.h"
#include "sqlnode/parse/ast.h"

/* The version of MySQL that Shoal answers as, in text and as executable comments write it. */
#define MYSQL_VERSION_TEXT "8.4.0"
#define MYSQL_VERSION_NUMBER 80400

/* A larger tree is refused with ERR_CAPACITY_EXCEEDED. */
#define AST_BYTES_MAX (1024 * MIB)

/* Zeroed options suit text that Shoal stored under no lexical sql_mode. */
struct parse_options {
    uint64_t sql_mode;
    const struct collation *client;     /* the text is in its character set; NULL for utf8mb4 */
    const struct collation *connection; /* of string literals; NULL for the server's default */
    bool allows_parameters;
};

/* With `rest` NULL the text is one statement, with or without semicolons after it. Otherwise `*rest` becomes the part
 * of `text` that holds further statements, which is empty if there are none. */
MUST_CHECK int parse_statement(struct slice text, const struct parse_options *options, struct arena *arena,
                               struct ast_statement **statement, struct slice *rest, struct error *err);

/* For the stored text of defaults, checks, generated columns and partition functions. */
MUST_CHECK int parse_expression(struct slice text, const struct parse_options *options, struct arena *arena,
                                struct ast_expr **expr, struct error *err);

/* For the stored text of views. */
MUST_CHECK int parse_query(struct slice text, const struct parse_options *options, struct arena *arena,
                           struct ast_query **query, struct error *err);

/* SELECT expr LIMIT 1, where the limit overrides sql_select_limit. It borrows `expr`. */
struct ast_statement *ast_select_of(const struct ast_expr *expr, struct arena *arena);

/* What a letter stands for after a backslash, in a string or in a file for LOAD DATA. */
uint8_t unescape_byte(uint8_t letter);

/* How much of the text may be shown in a message or to another connection. The rest may hold a password. */
size_t parse_public_bytes(struct slice text);
#define HIDDEN_TEXT "<hidden>"

/* UTF-8 text that parses, with backticks in place of the double quotes that ANSI_QUOTES allows around names. */
const char *parse_requote_names(struct slice text, uint64_t sql_mode, struct arena *arena);
