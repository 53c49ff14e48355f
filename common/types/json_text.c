/* JSON to and from text. */
#include <glib.h>
#include <yajl/yajl_parse.h>

#include "common/types/json.h"
#include "common/types/number.h"
#include "common/types/temporal.h"

struct parser {
    struct json_writer writer;
    size_t open[JSON_DEPTH_MAX];
    size_t depth;
    struct json_syntax_error *error;
};

/* yajl's callbacks return 0 to stop. */

static int on_scalar(void *context, enum json_tag tag, struct value value)
{
    json_write_scalar(&((struct parser *)context)->writer, tag, value);
    return 1;
}

static int on_null(void *context)
{
    return on_scalar(context, JSON_NULL, VALUE_OF_NULL);
}

static int on_boolean(void *context, int truth)
{
    return on_scalar(context, truth ? JSON_TRUE : JSON_FALSE, VALUE_OF_NULL);
}

static int on_number(void *context, const char *text, size_t len)
{
    int128_t integer;
    if (parse_integer(slice_of(text, len), &integer) == PARSE_OK)
        return on_scalar(context, integer > UINT32_MAX ? JSON_UINT : JSON_INT, value_of_uint((uint64_t)integer));
    double real;
    if (parse_double(slice_of(text, len), &real) == PARSE_OK)
        return on_scalar(context, JSON_DOUBLE, value_of_double(real));
    ((struct parser *)context)->error->reason = "Number too big to be stored in double.";
    return 0;
}

/* Checked after yajl has undone the escapes, since one of those can spell half of a surrogate pair. */
static bool check_encoding(struct parser *parser, struct slice text)
{
    bool is_valid = charset_valid_bytes(&charsets[CHARSET_UTF8MB4], text) == text.len;
    if (!is_valid)
        parser->error->reason = "Invalid encoding in string.";
    return is_valid;
}

static int on_string(void *context, const unsigned char *text, size_t len)
{
    return check_encoding(context, slice_of(text, len)) &&
           on_scalar(context, JSON_STRING, value_of_string(slice_of(text, len)));
}

static int on_key(void *context, const unsigned char *text, size_t len)
{
    json_write_key(&((struct parser *)context)->writer, slice_of(text, len));
    return check_encoding(context, slice_of(text, len));
}

static int on_begin(struct parser *parser, enum json_tag tag)
{
    parser->error->is_too_deep = parser->depth == JSON_DEPTH_MAX;
    if (parser->error->is_too_deep)
        return 0;
    parser->open[parser->depth++] = json_begin(&parser->writer, tag);
    return 1;
}

static int on_object(void *context)
{
    return on_begin(context, JSON_OBJECT);
}

static int on_array(void *context)
{
    return on_begin(context, JSON_ARRAY);
}

static int on_end(void *context)
{
    struct parser *parser = context;
    json_end(&parser->writer, parser->open[--parser->depth]);
    return 1;
}

bool json_parse(struct slice text, struct arena *arena, struct slice *json, struct json_syntax_error *error)
{
    static const yajl_callbacks callbacks = {
        on_null, on_boolean, NULL, NULL, on_number, on_string, on_object, on_key, on_end, on_array, on_end,
    };
    *error = (struct json_syntax_error){.reason = text.len == 0 ? "The document is empty." : "Invalid value."};
    struct parser parser = {.error = error};
    yajl_handle handle = yajl_alloc(&callbacks, NULL, &parser);
    bool is_valid = text.len > 0 && yajl_parse(handle, text.data, text.len) == yajl_status_ok;
    size_t consumed = yajl_get_bytes_consumed(handle);
    error->position = is_valid || consumed == 0 ? consumed : consumed - 1;
    /* yajl overlooks a string that opens after the document and never closes. */
    is_valid = is_valid && yajl_parse(handle, (const unsigned char *)"\n", 1) == yajl_status_ok &&
               yajl_complete_parse(handle) == yajl_status_ok;
    yajl_free(handle);
    *json = json_finish(&parser.writer, arena);
    return is_valid;
}

void json_quote(struct slice text, struct buf *out)
{
    static const char short_escapes[] = {
        ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\\'] = '\\',
    };
    buf_put_byte(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        if (byte < sizeof(short_escapes) && short_escapes[byte] != 0)
            buf_printf(out, "\\%c", short_escapes[byte]);
        else if (byte < ' ')
            buf_printf(out, "\\u%04x", byte);
        else
            buf_put_byte(out, byte);
    }
    buf_put_byte(out, '"');
}

static void format_double(double number, struct buf *out)
{
    size_t start = out->len;
    double_format(number, false, SCALE_FLOATING, out);
    if (strpbrk(buf_string(out) + start, ".e") == NULL)
        buf_put_string(out, ".0");
}

static void format_scalar(struct slice json, struct buf *out)
{
    struct value scalar = json_scalar(json);
    enum json_tag tag = json_tag(json);
    if (tag == JSON_DOUBLE) {
        format_double(scalar.d, out);
    } else if (json_is_number(json)) {
        decimal_format(scalar, scalar.scale, out);
    } else if (tag == JSON_STRING) {
        json_quote(value_slice(scalar), out);
    } else if (tag == JSON_BLOB) {
        char *encoded = g_base64_encode(scalar.bytes, scalar.len);
        buf_printf(out, "\"base64:type15:%s\"", encoded); /* 15 is the protocol's number for VARCHAR */
        g_free(encoded);
    } else if (tag >= JSON_DATE) {
        buf_put_byte(out, '"');
        temporal_format(scalar,
                        tag == JSON_DATE   ? TYPE_DATE
                        : tag == JSON_TIME ? TYPE_TIME
                                           : TYPE_DATETIME,
                        SECOND_SCALE_MAX, out);
        buf_put_byte(out, '"');
    } else {
        buf_put_string(out, tag == JSON_NULL ? "null" : tag == JSON_TRUE ? "true" : "false");
    }
}

static void format_document(struct slice json, bool is_pretty, int indent, struct buf *out)
{
    if (!json_is_container(json)) {
        format_scalar(json, out);
        return;
    }
    bool is_object = json_tag(json) == JSON_OBJECT;
    size_t count = json_count(json);
    buf_put_byte(out, is_object ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_put_string(out, is_pretty ? "," : ", ");
        if (is_pretty)
            buf_printf(out, "\n%*s", indent + 2, "");
        if (is_object) {
            json_quote(json_key(json, i), out);
            buf_put_string(out, ": ");
        }
        format_document(json_child(json, i), is_pretty, indent + 2, out);
    }
    if (is_pretty && count > 0)
        buf_printf(out, "\n%*s", indent, "");
    buf_put_byte(out, is_object ? '}' : ']');
}

void json_format(struct slice json, bool is_pretty, struct buf *out)
{
    format_document(json, is_pretty, 0, out);
}
