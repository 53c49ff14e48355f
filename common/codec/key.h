/* Keys of rows and index entries, built so that their order under memcmp is SQL's.
 *
 *   row:    't' I(table) "_r" handle      handle: I(integer), or datums
 *   index:  't' I(table) "_i" I(index) datums
 *
 * I(x) is eight bytes, big-endian, with the top bit flipped. A datum is a flag byte and a body, and none is a prefix of
 * another. No datum starts with 0x00 or 0xff. docs/internals/codec.md has the bytes. */
#pragma once

#include "common/types/value.h"

#define KEY_TABLE_PREFIX_BYTES 9
#define KEY_ROW_PREFIX_BYTES 11
#define KEY_INDEX_PREFIX_BYTES 19
#define KEY_INTEGER_HANDLE_BYTES 8

/* Every key_put_ function appends. */
void key_put_table_prefix(struct buf *key, int64_t table_id);
void key_put_row_prefix(struct buf *key, int64_t table_id);
void key_put_index_prefix(struct buf *key, int64_t table_id, int64_t index_id);

/* `handle` is a VALUE_INT or a VALUE_UINT, as its column is; the latter is stored with no bit flipped. */
void key_put_integer_handle(struct buf *key, struct value handle);
struct value key_read_integer_handle(struct reader *key, bool is_unsigned);

/* One column of an index or of a sort order. */
struct key_part {
    const struct type *type;
    uint32_t prefix_length; /* in characters; 0 for the whole value */
    bool is_descending;
};

/* `value` is NULL or of the part's type. Values that compare equal give the same bytes. */
void key_put_datum(struct buf *key, struct value value, struct key_part part);
/* Appends bytes that start the datum of every string that starts with `prefix`, for LIKE. Others may start so too. */
void key_put_string_prefix(struct buf *key, struct slice prefix, struct key_part part);
/* Makes `key` the first key after all those that start with it. It becomes empty if there is none. */
void key_advance_past_prefix(struct buf *key);

/* False where a datum holds only a sort key or a prefix, so that the value must be kept elsewhere. */
bool key_part_is_decodable(struct key_part part);
/* Both fail the reader on malformed bytes. Skipping returns the datum's bytes. */
struct value key_read_datum(struct reader *key, struct key_part part, struct arena *arena);
struct slice key_skip_datum(struct reader *key);

enum key_kind {
    KEY_OTHER, /* of no table */
    KEY_TABLE, /* in a table's range, but with no whole row or index prefix */
    KEY_ROW,
    KEY_INDEX,
};

struct key_info {
    enum key_kind kind;
    int64_t table_id;
    int64_t index_id;
    struct slice rest; /* what follows the prefix */
};

struct key_info key_parse(struct slice key);

enum handle_form { HANDLE_SIGNED, HANDLE_UNSIGNED, HANDLE_DATUMS };

/* Appends the form that SHOW TABLE ... REGIONS shows, such as t_70_r_3000. */
void key_format(struct slice key, enum handle_form form, struct buf *out);
