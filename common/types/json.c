#include "common/types/json.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/types/number.h"
#include "common/types/ordered.h"

/* A container is its tag, its children, where each of those starts, and how many they are. An object's children are
 * keys and values by turns. With the table last, an array is written in one pass. */
#define OFFSET_BYTES 4

static size_t slot_count(struct slice json)
{
    return load_le(json.data + json.len - OFFSET_BYTES, OFFSET_BYTES);
}

static struct slice slot(struct slice json, size_t index)
{
    size_t count = slot_count(json);
    size_t table = json.len - (count + 1) * OFFSET_BYTES;
    size_t start = load_le(json.data + table + index * OFFSET_BYTES, OFFSET_BYTES);
    size_t end = index + 1 == count ? table : load_le(json.data + table + (index + 1) * OFFSET_BYTES, OFFSET_BYTES);
    return slice_of(json.data + start, end - start);
}

size_t json_count(struct slice json)
{
    return slot_count(json) / (json_tag(json) == JSON_OBJECT ? 2 : 1);
}

struct slice json_child(struct slice json, size_t index)
{
    return slot(json, json_tag(json) == JSON_OBJECT ? 2 * index + 1 : index);
}

struct slice json_key(struct slice object, size_t index)
{
    return slot(object, 2 * index);
}

static int compare_keys(struct slice a, struct slice b)
{
    return a.len != b.len ? (a.len > b.len) - (a.len < b.len) : slice_compare(a, b);
}

size_t json_find_key(struct slice object, struct slice key)
{
    size_t low = 0;
    size_t high = json_count(object);
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare_keys(json_key(object, middle), key);
        if (order == 0)
            return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return json_count(object);
}

size_t json_depth(struct slice json)
{
    size_t below = 0;
    for (size_t i = 0; json_is_container(json) && i < json_count(json); i++) {
        size_t depth = json_depth(json_child(json, i));
        below = MAX(below, depth);
    }
    return below + 1;
}

/* Which kind of value a tag holds in eight bytes; VALUE_NULL for the others. */
static enum value_kind word_kind(enum json_tag tag)
{
    static const uint8_t kinds[JSON_BLOB + 1] = {
        [JSON_INT] = VALUE_INT,       [JSON_UINT] = VALUE_UINT,         [JSON_DOUBLE] = VALUE_DOUBLE,
        [JSON_DATE] = VALUE_DATETIME, [JSON_DATETIME] = VALUE_DATETIME, [JSON_TIME] = VALUE_TIME,
    };
    return (enum value_kind)kinds[tag];
}

struct value json_scalar(struct slice json)
{
    struct slice body = slice_after(json, 1);
    if (word_kind(json_tag(json)) != VALUE_NULL)
        return (struct value){.kind = word_kind(json_tag(json)), .u = load_le(body.data, 8)};
    switch (json_tag(json)) {
    case JSON_DECIMAL:
        /* A wide coefficient takes at least nine bytes. */
        if (body.len == 1 + 8)
            return value_of_decimal((int64_t)load_le(body.data + 1, 8), body.data[0]);
        return (struct value){
            .kind = VALUE_DECIMAL, .scale = body.data[0], .len = (uint32_t)body.len - 1, .bytes = body.data + 1};
    case JSON_STRING:
    case JSON_BLOB:
        return value_of_string(body);
    case JSON_FALSE:
    case JSON_TRUE:
        return value_of_int(json_tag(json) == JSON_TRUE);
    default:
        return VALUE_OF_NULL;
    }
}

static bool is_scalar_well_formed(struct slice json)
{
    enum json_tag tag = json_tag(json);
    struct slice body = slice_after(json, 1);
    if (word_kind(tag) != VALUE_NULL)
        return body.len == 8 && (tag != JSON_DOUBLE || isfinite(json_scalar(json).d));
    if (tag == JSON_DECIMAL)
        return body.len >= 1 + 8 && body.len <= 1 + DECIMAL_WIDE_BYTES_MAX && body.data[0] <= DECIMAL_DIGITS_MAX;
    return tag == JSON_STRING || tag == JSON_BLOB || body.len == 0;
}

/* Whether the table fits, and cuts the bytes between the tag and itself into slots. */
static bool is_table_well_formed(struct slice json)
{
    if (json.len < 1 + OFFSET_BYTES || slot_count(json) >= (json.len - 1) / OFFSET_BYTES)
        return false;
    size_t count = slot_count(json);
    size_t table = json.len - (count + 1) * OFFSET_BYTES;
    size_t end = table;
    for (size_t i = count; i-- > 0;) {
        size_t start = load_le(json.data + table + i * OFFSET_BYTES, OFFSET_BYTES);
        if (start > end)
            return false;
        end = start;
    }
    return end == 1 && (json_tag(json) == JSON_ARRAY || count % 2 == 0);
}

static bool is_well_formed(struct slice json, size_t containers_around)
{
    if (json.len == 0 || json.data[0] < JSON_NULL || json.data[0] > JSON_BLOB || containers_around > JSON_DEPTH_MAX)
        return false;
    if (!json_is_container(json))
        return is_scalar_well_formed(json);
    if (!is_table_well_formed(json))
        return false;
    for (size_t i = 0; i < json_count(json); i++) {
        bool is_in_order =
            json_tag(json) == JSON_ARRAY || i == 0 || compare_keys(json_key(json, i - 1), json_key(json, i)) < 0;
        if (!is_in_order || !is_well_formed(json_child(json, i), containers_around + 1))
            return false;
    }
    return true;
}

bool json_is_well_formed(struct slice json)
{
    return is_well_formed(json, 0);
}

static uint8_t sort_rank(struct slice json)
{
    if (json_is_number(json))
        return JSON_INT;
    return json_tag(json) == JSON_DATE ? JSON_DATETIME : json_tag(json);
}

void json_sort_key(struct slice json, struct buf *out)
{
    buf_put_byte(out, sort_rank(json));
    struct value scalar = json_scalar(json);
    if (json_is_number(json)) {
        struct decimal_digits digits;
        if (scalar.kind == VALUE_DOUBLE)
            double_get_digits(scalar.d, &digits);
        else
            decimal_get_digits(scalar, &digits);
        ordered_put_digits(out, &digits);
    } else if (scalar.kind == VALUE_STRING) {
        ordered_put_bytes(out, value_slice(scalar));
    } else if (json_is_container(json)) {
        if (json_tag(json) == JSON_OBJECT)
            ordered_put_int(out, (int64_t)json_count(json));
        for (size_t i = 0; i < json_count(json); i++) {
            if (json_tag(json) == JSON_OBJECT) {
                ordered_put_int(out, (int64_t)json_key(json, i).len);
                buf_put(out, json_key(json, i));
            }
            json_sort_key(json_child(json, i), out);
        }
        buf_put_byte(out, 0);
    } else if (word_kind(json_tag(json)) != VALUE_NULL) {
        ordered_put_int(out, scalar.i);
    }
}

int json_compare(struct slice a, struct slice b)
{
    if (sort_rank(a) != sort_rank(b))
        return sort_rank(a) - sort_rank(b);
    if (json_tag(a) == json_tag(b) && !json_is_container(a))
        return value_compare(json_scalar(a), json_scalar(b), COLLATION_BINARY);
    struct buf keys = {0};
    json_sort_key(a, &keys);
    size_t split = keys.len;
    json_sort_key(b, &keys);
    int order = slice_compare(slice_of(keys.data, split), slice_after(buf_slice(&keys), split));
    buf_fini(&keys);
    return order;
}

void json_write_key(struct json_writer *writer, struct slice key)
{
    buf_put_le(&writer->starts, writer->bytes.len, OFFSET_BYTES);
    buf_put(&writer->bytes, key);
}

void json_write_document(struct json_writer *writer, struct slice json)
{
    json_write_key(writer, json);
}

size_t json_begin(struct json_writer *writer, enum json_tag tag)
{
    json_write_key(writer, slice_of(&(uint8_t){(uint8_t)tag}, 1));
    return writer->starts.len / OFFSET_BYTES - 1;
}

void json_write_scalar(struct json_writer *writer, enum json_tag tag, struct value value)
{
    json_begin(writer, tag);
    if (tag == JSON_DECIMAL)
        buf_put_byte(&writer->bytes, value.scale);
    if (value.len > 0)
        buf_put(&writer->bytes, value_slice(value));
    else if (tag == JSON_DECIMAL || word_kind(tag) != VALUE_NULL)
        buf_put_le(&writer->bytes, value.u, 8);
}

/* Past the last child, the end of the bytes. */
static size_t child_start(const struct json_writer *writer, size_t index)
{
    size_t at = index * OFFSET_BYTES;
    return at == writer->starts.len ? writer->bytes.len : load_le(writer->starts.data + at, OFFSET_BYTES);
}

struct member {
    struct slice key;
    struct slice value;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    int order = compare_keys(a->key, b->key);
    return order != 0 ? order : (a->value.data > b->value.data) - (a->value.data < b->value.data);
}

/* Writes the members from child `first` on again, in order and without repeats. */
static void order_members(struct json_writer *writer, size_t first)
{
    size_t count = (writer->starts.len / OFFSET_BYTES - first) / 2;
    if (count < 2)
        return;
    size_t base = child_start(writer, first);
    struct slice copy = slice_clone(slice_after(buf_slice(&writer->bytes), base));
    struct member *members = MEM_ARRAY(struct member, count);
    for (size_t i = 0; i < count; i++) {
        size_t key = child_start(writer, first + 2 * i) - base;
        size_t value = child_start(writer, first + 2 * i + 1) - base;
        size_t end = child_start(writer, first + 2 * i + 2) - base;
        members[i] = (struct member){slice_of(copy.data + key, value - key), slice_of(copy.data + value, end - value)};
    }
    qsort(members, count, sizeof(members[0]), compare_members);
    writer->bytes.len = base;
    writer->starts.len = first * OFFSET_BYTES;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && slice_equal(members[i].key, members[i + 1].key))
            continue;
        json_write_key(writer, members[i].key);
        json_write_document(writer, members[i].value);
    }
    free(members);
    slice_free(copy);
}

void json_end(struct json_writer *writer, size_t container)
{
    size_t base = child_start(writer, container);
    size_t first = container + 1;
    if (writer->bytes.data[base] == JSON_OBJECT)
        order_members(writer, first);
    size_t end = writer->starts.len / OFFSET_BYTES;
    for (size_t i = first; i < end; i++)
        buf_put_le(&writer->bytes, child_start(writer, i) - base, OFFSET_BYTES);
    buf_put_le(&writer->bytes, end - first, OFFSET_BYTES);
    writer->starts.len = first * OFFSET_BYTES;
}

struct slice json_finish(struct json_writer *writer, struct arena *arena)
{
    struct slice json = arena_copy(arena, buf_slice(&writer->bytes));
    buf_fini(&writer->bytes);
    buf_fini(&writer->starts);
    return json;
}
