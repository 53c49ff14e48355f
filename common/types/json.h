/* JSON documents, in a binary form where an element or a member is found without parsing, and is itself a document.
 *
 * A document is a `struct slice`: a tag byte and a body. docs/internals/codec.md has the bytes. An object's members
 * are unique and ordered as MySQL shows them: shorter keys first, then by bytes. All text is UTF-8. */
#pragma once

#include "common/types/value.h"

#define JSON_DEPTH_MAX 100

/* These numbers are stored. Documents of different tags sort in this order, but for the numbers and the moments. */
enum json_tag {
    JSON_NULL = 1,
    JSON_INT = 2,
    JSON_UINT = 3,
    JSON_DOUBLE = 4,
    JSON_DECIMAL = 5,
    JSON_STRING = 6,
    JSON_OBJECT = 7,
    JSON_ARRAY = 8,
    JSON_FALSE = 9,
    JSON_TRUE = 10,
    JSON_DATE = 11,
    JSON_DATETIME = 12,
    JSON_TIME = 13,
    JSON_BLOB = 14,
};

static inline struct value value_of_json(struct slice json)
{
    return (struct value){.kind = VALUE_JSON, .len = (uint32_t)json.len, .bytes = json.data};
}

static inline enum json_tag json_tag(struct slice json)
{
    return (enum json_tag)json.data[0];
}

static inline bool json_is_container(struct slice json)
{
    return json_tag(json) == JSON_ARRAY || json_tag(json) == JSON_OBJECT;
}

static inline bool json_is_number(struct slice json)
{
    return json_tag(json) >= JSON_INT && json_tag(json) <= JSON_DECIMAL;
}

/* The other functions trust a document's structure, so bytes from a disk or a peer must pass this first. */
bool json_is_well_formed(struct slice json);

/* A number, string, blob, date or time as the SQL value of that kind; true and false as 1 and 0; otherwise NULL. */
struct value json_scalar(struct slice json);

/* Of an array or an object. */
size_t json_count(struct slice json);
/* An array's element, or the value of an object's member. */
struct slice json_child(struct slice json, size_t index);
struct slice json_key(struct slice object, size_t index);
/* The member's index, or json_count() if there is none. */
size_t json_find_key(struct slice object, struct slice key);
/* 1 for a scalar or an empty container. */
size_t json_depth(struct slice json);

int json_compare(struct slice a, struct slice b);
/* Appends bytes that order as json_compare() does. */
void json_sort_key(struct slice json, struct buf *out);

/* Builds one document, from the outside in. A zeroed writer is ready. In an object, write each value after its key. */
struct json_writer {
    struct buf bytes;
    struct buf starts; /* of the children of the open containers, as uint32_t */
};

/* `value` is what json_scalar() would give. */
void json_write_scalar(struct json_writer *writer, enum json_tag tag, struct value value);
void json_write_document(struct json_writer *writer, struct slice json);
void json_write_key(struct json_writer *writer, struct slice key);
/* json_end() takes what json_begin() returned. Of members with the same key, the last one stays. */
size_t json_begin(struct json_writer *writer, enum json_tag tag);
void json_end(struct json_writer *writer, size_t container);
/* Moves the document into `arena`, and frees the writer. */
struct slice json_finish(struct json_writer *writer, struct arena *arena);

struct json_syntax_error {
    bool is_too_deep;
    const char *reason;
    size_t position;
};

bool json_parse(struct slice text, struct arena *arena, struct slice *json, struct json_syntax_error *error);
/* Appends the text as MySQL writes it; `is_pretty` gives JSON_PRETTY's layout. */
void json_format(struct slice json, bool is_pretty, struct buf *out);
void json_quote(struct slice text, struct buf *out);
