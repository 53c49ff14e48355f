/* Collations. There is one object for each, so compare them by address. */
#pragma once

#include "common/base/effort.h"
#include "common/types/charset.h"

enum collation_index {
    COLLATE_BINARY,
    COLLATE_ASCII_BIN,
    COLLATE_ASCII_GENERAL_CI,
    COLLATE_LATIN1_BIN,
    COLLATE_LATIN1_SWEDISH_CI,
    COLLATE_UTF8MB3_BIN,
    COLLATE_UTF8MB3_GENERAL_CI,
    COLLATE_UTF8MB3_UNICODE_CI,
    COLLATE_UTF8MB3_UNICODE_520_CI,
    COLLATE_UTF8MB4_BIN,
    COLLATE_UTF8MB4_GENERAL_CI,
    COLLATE_UTF8MB4_UNICODE_CI,
    COLLATE_UTF8MB4_UNICODE_520_CI,
    COLLATE_UTF8MB4_0900_AI_CI,
    COLLATE_UTF8MB4_0900_BIN,
    COLLATION_COUNT,
};

struct collation {
    uint16_t id; /* MySQL's; this is what the catalog and the wire hold */
    const char *name;
    const struct charset *charset;
    bool pads_spaces;                   /* trailing spaces do not count */
    const struct weight_table *weights; /* NULL: by bytes */
};

extern const struct collation collations[COLLATION_COUNT];

#define COLLATION_BINARY (&collations[COLLATE_BINARY])
#define COLLATION_DEFAULT (&collations[COLLATE_UTF8MB4_BIN])
/* Of names and other metadata. */
#define COLLATION_SYSTEM (&collations[COLLATE_UTF8MB3_GENERAL_CI])

/* NULL if unknown. Names ignore case, and "utf8_" stands for "utf8mb3_". */
const struct collation *collation_by_name(const char *name);
const struct collation *collation_by_id(unsigned id);

int collation_compare(const struct collation *collation, struct slice a, struct slice b);
/* Equal for strings that compare equal. Never store it: hash the sort key instead. */
uint64_t collation_hash(const struct collation *collation, struct slice text);
/* Appends bytes that order under slice_compare() as the strings do. They are stored in keys, so they never change. */
void collation_sort_key(const struct collation *collation, struct slice text, struct buf *out);
/* Appends bytes that start the sort key of every string that starts with `prefix`. */
void collation_sort_key_prefix(const struct collation *collation, struct slice prefix, struct buf *out);

/* LIKE. `escape` is a code point, or LIKE_NO_ESCAPE. False also if `effort` gives up. */
#define LIKE_NO_ESCAPE UINT32_MAX
bool collation_like(const struct collation *collation, struct slice text, struct slice pattern, uint32_t escape,
                    struct effort *effort);
/* The text that every match of the pattern starts with, in `arena`. */
struct slice collation_like_prefix(const struct collation *collation, struct slice pattern, uint32_t escape,
                                   struct arena *arena);
/* The first part of `text` that equals `wanted`; its `data` is NULL if there is none, or if `effort` gives up. */
struct slice collation_find(const struct collation *collation, struct slice text, struct slice wanted,
                            struct effort *effort);
