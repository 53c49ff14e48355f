/* Character sets. All of them are supersets of ASCII. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buf.h"

enum charset_id { CHARSET_BINARY, CHARSET_ASCII, CHARSET_LATIN1, CHARSET_UTF8MB3, CHARSET_UTF8MB4, CHARSET_COUNT };

struct charset {
    enum charset_id id;
    const char *name;
    const char *description;
    uint8_t character_bytes_max;
    const struct collation *default_collation; /* the _bin one; the BINARY attribute chooses it too */
};

extern const struct charset charsets[CHARSET_COUNT];

/* Ignores case, and takes "utf8" for utf8mb3. NULL if unknown. */
const struct charset *charset_by_name(const char *name);

/* The number of leading bytes that are well formed: `text.len` if all are. */
size_t charset_valid_bytes(const struct charset *charset, struct slice text);
/* These three count a malformed byte as one character. */
size_t charset_count(const struct charset *charset, struct slice text);
/* The first `characters` of `text`, or all of it. */
struct slice charset_prefix(const struct charset *charset, struct slice text, uint64_t characters);
/* Removes the first character from `*text`, which is not empty, and returns its code point. */
uint32_t charset_next(const struct charset *charset, struct slice *text);
/* Returns false, and appends '?', if the set lacks the character. */
bool charset_put(const struct charset *charset, uint32_t code_point, struct buf *out);

/* Converts `*text`, in place of which it puts the same slice or one in `arena`. A character that is malformed, or that
 * `to` lacks, becomes '?'. Returns the offset in the source of the first such one, or CHARSET_LOSSLESS.
 * To binary, the bytes stay as they are; from binary, they are read as if they were in `to`. */
#define CHARSET_LOSSLESS SIZE_MAX
size_t charset_convert(const struct charset *from, const struct charset *to, struct slice *text, struct arena *arena);

bool text_is_ascii(struct slice text);
/* Whether `text` is `word` but for the case of ASCII letters. */
bool text_is_word(struct slice text, const char *word);
struct slice text_without_trailing_spaces(struct slice text);
/* Removes and returns what precedes the first `separator`, which goes too; without one, all of `*list`. */
struct slice text_take_item(struct slice *list, char separator);
/* Removes and returns the leading bytes that are in one of GLib's classes, such as G_ASCII_DIGIT. */
struct slice text_take_while(struct slice *text, uint16_t ascii_class);
