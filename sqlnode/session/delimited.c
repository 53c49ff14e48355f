#include "sqlnode/session/delimited.h"

#include "sqlnode/parse/parse.h"

/* With this much in hand, or the end of the file, a delimiter is never cut by the end of the buffer. */
#define DELIMITER_BYTES_MAX 255
#define LOOKAHEAD_BYTES (DELIMITER_BYTES_MAX + 2)

enum scan_result { SCAN_FIELD_END, SCAN_LINE_END, SCAN_UNCLOSED };

int delimited_check_format(const struct ast_load_data *format, struct error *err)
{
    if (format->enclosure.len > 1 || format->escape.len > 1 || format->field_end.len > DELIMITER_BYTES_MAX ||
        format->line_end.len > DELIMITER_BYTES_MAX || format->line_start.len > DELIMITER_BYTES_MAX)
        return error_set(err, ERR_WRONG_FIELD_TERMINATORS,
                         "Field separator argument is not what is expected; check the manual");
    if (format->field_end.len == 0 || format->line_end.len == 0)
        return error_set(err, ERR_NOT_SUPPORTED_YET,
                         "This version of Shoal doesn't yet support 'LOAD DATA with an empty terminator'");
    return 0;
}

static bool ends_lines_in_newline(const struct ast_load_data *format)
{
    return slice_equal(format->line_end, SLICE_LITERAL("\n")) || slice_equal(format->line_end, SLICE_LITERAL("\r\n"));
}

/* The length of the line's end that `text` starts with, or 0. */
static size_t line_end_at(const struct ast_load_data *format, struct slice text)
{
    /* What a declared end has before its newline, as in "|\n", stays the same. */
    struct slice stem = format->line_end;
    if (stem.data[stem.len - 1] != '\n')
        return slice_has_prefix(text, stem) ? stem.len : 0;
    stem.len -= stem.len > 1 && stem.data[stem.len - 2] == '\r' ? 2 : 1;
    if (!slice_has_prefix(text, stem))
        return 0;
    text = slice_after(text, stem.len);
    if (slice_has_prefix(text, SLICE_LITERAL("\n")))
        return stem.len + 1;
    return slice_has_prefix(text, SLICE_LITERAL("\r\n")) ? stem.len + 2 : 0;
}

/* If a field's or a line's end comes next, takes it. */
static bool take_delimiter(const struct ast_load_data *format, struct slice *text, enum scan_result *result)
{
    size_t len = line_end_at(format, *text);
    *result = len > 0 || text->len == 0 ? SCAN_LINE_END : SCAN_FIELD_END;
    if (*result == SCAN_FIELD_END && !slice_has_prefix(*text, format->field_end))
        return false;
    *text = slice_after(*text, *result == SCAN_FIELD_END ? format->field_end.len : len);
    return true;
}

static bool starts_with_byte(struct slice text, struct slice byte)
{
    return byte.len == 1 && text.len > 0 && text.data[0] == byte.data[0];
}

/* Where the escape is also the enclosure, it escapes only itself. */
static bool starts_escape(const struct ast_load_data *format, struct slice text, bool is_enclosed)
{
    if (text.len < 2)
        return false;
    if (starts_with_byte(text, format->enclosure))
        return text.data[1] == text.data[0] && (is_enclosed || slice_equal(format->escape, format->enclosure));
    return starts_with_byte(text, format->escape);
}

/* The length of the escape that `text` starts with. An escaped newline may have been saved as CRLF too. */
static size_t escape_len(const struct ast_load_data *format, struct slice text)
{
    return ends_lines_in_newline(format) && slice_has_prefix(slice_after(text, 1), SLICE_LITERAL("\r\n")) ? 3 : 2;
}

static struct slice unescaped(struct delimited_reader *reader, struct slice raw, bool is_enclosed)
{
    uint8_t *value = arena_alloc(&reader->arena, raw.len);
    size_t len = 0;
    while (raw.len > 0) {
        size_t taken = starts_escape(reader->format, raw, is_enclosed) ? escape_len(reader->format, raw) : 1;
        value[len++] = taken == 2 && raw.data[1] != raw.data[0] ? unescape_byte(raw.data[1]) : raw.data[taken - 1];
        raw = slice_after(raw, taken);
    }
    return slice_of(value, len);
}

static bool is_null(const struct ast_load_data *format, struct slice raw, bool is_enclosed)
{
    if (raw.len == 2 && starts_escape(format, raw, is_enclosed) && raw.data[1] == 'N')
        return true;
    return !is_enclosed && format->enclosure.len > 0 && slice_equal(raw, SLICE_LITERAL("NULL"));
}

static enum scan_result scan_field(struct delimited_reader *reader, struct slice *text, struct slice *field)
{
    const struct ast_load_data *format = reader->format;
    bool is_enclosed = starts_with_byte(*text, format->enclosure);
    bool has_escapes = false;
    *text = slice_after(*text, is_enclosed);
    struct slice raw = *text;
    enum scan_result result;
    for (;;) {
        size_t plain = 0;
        while (plain < text->len && !reader->is_special[text->data[plain]])
            plain++;
        *text = slice_after(*text, plain);
        raw.len = (size_t)(text->data - raw.data);
        if (starts_escape(format, *text, is_enclosed)) {
            has_escapes = true;
            *text = slice_after(*text, escape_len(format, *text));
        } else if (!is_enclosed) {
            if (take_delimiter(format, text, &result))
                break;
            *text = slice_after(*text, 1);
        } else if (text->len == 0) {
            return SCAN_UNCLOSED;
        } else {
            bool may_close = starts_with_byte(*text, format->enclosure);
            *text = slice_after(*text, 1);
            if (may_close && take_delimiter(format, text, &result))
                break;
        }
    }
    *field = is_null(format, raw, is_enclosed) ? SLICE_NONE : has_escapes ? unescaped(reader, raw, is_enclosed) : raw;
    return result;
}

/* Takes text up to and with the prefix of rows, or the whole line if it has none. */
static bool find_line_start(const struct ast_load_data *format, struct slice *text)
{
    for (; !slice_has_prefix(*text, format->line_start); *text = slice_after(*text, 1)) {
        size_t end_len = line_end_at(format, *text);
        if (end_len > 0 || text->len == 0) {
            *text = slice_after(*text, end_len);
            return false;
        }
    }
    *text = slice_after(*text, format->line_start.len);
    return true;
}

/* Takes one line of `*text`, as if the file ended where that does. An empty line has no fields. */
static enum scan_result scan_line(struct delimited_reader *reader, struct slice *text)
{
    arena_reset(&reader->arena);
    reader->fields = (struct fields){0};
    size_t empty_len = line_end_at(reader->format, *text);
    *text = slice_after(*text, empty_len);
    bool is_skipped = reader->lines_to_skip > 0;
    if (empty_len > 0 || (!is_skipped && !find_line_start(reader->format, text)))
        return SCAN_LINE_END;
    enum scan_result result;
    do {
        struct slice field = SLICE_NONE;
        result = scan_field(reader, text, &field);
        if (reader->fields.len < reader->field_count_max)
            VEC_PUSH(&reader->arena, &reader->fields, field);
    } while (result == SCAN_FIELD_END);
    return result;
}

static struct slice unread(const struct delimited_reader *reader)
{
    return slice_after(buf_slice(&reader->input), reader->position);
}

static int read_chunk(struct delimited_reader *reader, struct slice *chunk, struct error *err)
{
    int status = reader->read(reader->owner, chunk, err);
    reader->is_at_end = status < 0 || chunk->len == 0;
    return status;
}

static int fill(struct delimited_reader *reader, size_t wanted, struct error *err)
{
    buf_reserve(&reader->input, 0);
    buf_consume(&reader->input, reader->position);
    reader->position = 0;
    while (!reader->is_at_end && reader->input.len < wanted) {
        struct slice chunk;
        if (read_chunk(reader, &chunk, err) < 0)
            return -1;
        buf_put(&reader->input, chunk);
    }
    return 0;
}

static int begin(struct delimited_reader *reader, struct error *err)
{
    const struct ast_load_data *format = reader->format;
    const struct slice specials[] = {format->field_end, format->line_end,    format->enclosure,
                                     format->escape,    SLICE_LITERAL("\r"), SLICE_LITERAL("\n")};
    for (size_t i = 0; i < ARRAY_LEN(specials); i++)
        if (specials[i].len > 0)
            reader->is_special[specials[i].data[0]] = true;
    reader->has_begun = true;
    reader->lines_to_skip = format->skipped_lines;
    if (fill(reader, LOOKAHEAD_BYTES, err) < 0)
        return -1;
    struct slice text = unread(reader);
    struct slice mark = SLICE_LITERAL("\xef\xbb\xbf");
    if (slice_has_prefix(text, mark))
        reader->position = mark.len;
    if (reader->is_text &&
        (slice_has_prefix(text, SLICE_LITERAL("\xff\xfe")) || slice_has_prefix(text, SLICE_LITERAL("\xfe\xff"))))
        return error_set(err, ERR_INVALID_CHARACTER_STRING,
                         "The file starts with a UTF-16 byte-order mark; save it as UTF-8");
    return 0;
}

/* Scans the next line again with twice the input until it lies well within it, which takes linear time in all. */
static int take_line(struct delimited_reader *reader, struct error *err)
{
    reader->line_number = reader->newline_count + 1;
    for (;;) {
        struct slice line = unread(reader);
        struct slice rest = line;
        enum scan_result result = scan_line(reader, &rest);
        line.len -= rest.len;
        if (line.len > reader->line_bytes_max)
            return error_set(err, ERR_PACKET_TOO_LARGE, "Line %lu of the file is longer than max_allowed_packet%s",
                             reader->line_number, result == SCAN_UNCLOSED ? ": a quoted field is not closed" : "");
        if (rest.len < LOOKAHEAD_BYTES && !reader->is_at_end) {
            if (fill(reader, 2 * unread(reader).len + LOOKAHEAD_BYTES, err) < 0)
                return -1;
            continue;
        }
        if (result == SCAN_UNCLOSED)
            return error_set(err, ERR_TOO_FEW_FIELDS,
                             "A quoted field that starts at line %lu of the file is not closed", reader->line_number);
        for (size_t i = 0; i < line.len; i++)
            reader->newline_count += line.data[i] == '\n';
        reader->position += line.len;
        if (reader->newline_count == 0 && ends_lines_in_newline(reader->format) &&
            memchr(line.data, '\r', line.len) != NULL)
            return error_set(err, ERR_WRONG_FIELD_TERMINATORS,
                             "The file's lines end in CR alone; add LINES TERMINATED BY '\\r'");
        return 0;
    }
}

/* IGNORE n LINES counts empty lines, as MySQL does, but does not end on one while it has skipped nothing else. */
static void count_skipped_line(struct delimited_reader *reader)
{
    reader->has_skipped_text |= reader->fields.len > 0;
    if (reader->has_skipped_text || reader->lines_to_skip > 1)
        reader->lines_to_skip--;
}

int delimited_next(struct delimited_reader *reader, struct fields *fields, struct error *err)
{
    if (!reader->has_begun && begin(reader, err) < 0)
        return -1;
    while (unread(reader).len > 0) {
        if (take_line(reader, err) < 0)
            return -1;
        if (reader->lines_to_skip > 0) {
            count_skipped_line(reader);
        } else if (reader->fields.len > 0) {
            *fields = reader->fields;
            return 1;
        }
    }
    return 0;
}

int delimited_drain(struct delimited_reader *reader, struct error *err)
{
    struct slice chunk;
    while (!reader->is_at_end)
        if (read_chunk(reader, &chunk, err) < 0)
            return -1;
    return 0;
}

void delimited_fini(struct delimited_reader *reader)
{
    buf_fini(&reader->input);
    arena_fini(&reader->arena);
}
