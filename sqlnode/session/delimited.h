/* Reads the lines and fields of LOAD DATA from a stream.
 *
 * Beyond MySQL: a line may end in LF or CRLF whichever of the two is declared, and empty lines and a UTF-8 byte-order
 * mark are skipped, so a file reads the same however it was saved. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"
#include "sqlnode/parse/ast_query.h"

/* A NULL field is absent. */
struct fields VEC_OF(struct slice);

struct delimited_reader {
    /* Set by the caller. `read` gives an empty chunk at the end, and is not called after that. */
    const struct ast_load_data *format;
    size_t line_bytes_max;
    size_t field_count_max; /* further fields are dropped */
    bool is_text;           /* its character set is not binary */
    int (*read)(void *owner, struct slice *chunk, struct error *err);
    void *owner;

    uint64_t line_number; /* in the file, from 1, of the start of the latest line */

    /* The rest starts zeroed. */
    struct buf input;
    size_t position;
    bool has_begun;
    bool is_at_end;
    bool is_special[256]; /* the bytes that can end a field, or escape one */
    uint64_t newline_count;
    uint64_t lines_to_skip;
    bool has_skipped_text;
    struct fields fields;
    struct arena arena;
};

/* Refuses delimiters that cannot be read. */
MUST_CHECK int delimited_check_format(const struct ast_load_data *format, struct error *err);
/* Gives 1 with fields that last until the next call, 0 at the end, or -1. Yields as `read` does. */
MUST_CHECK int delimited_next(struct delimited_reader *reader, struct fields *fields, struct error *err);
/* Reads and drops what is left of the stream. */
MUST_CHECK int delimited_drain(struct delimited_reader *reader, struct error *err);
void delimited_fini(struct delimited_reader *reader);
