/* Cuts SQL text into lexemes. It allocates nothing and changes nothing, so a copy of a scanner can look ahead. */
#pragma once

#include "common/base/slice.h"

struct scanner {
    const uint8_t *cursor;
    const uint8_t *limit;
    uint64_t sql_mode;
    bool is_in_executable_comment;
    /* Within "a.b", where no word is a keyword and "b" may start with a digit. */
    enum { SCAN_ANYTHING, SCAN_DOT, SCAN_NAME } next;
};

/* Returns a token of the grammar, TOKEN_END at the end, or TOKEN_SQL_UNDEF for what is not SQL. */
int scanner_next(struct scanner *scanner, struct slice *lexeme);
