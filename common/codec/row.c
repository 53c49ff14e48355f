/* A row is: its version; its layout flags; the number of cells; their column ids, rising; where each cell ends; and
 * the cells. A small row, which most are, takes one byte for the count and for each id, and two for each end. Any other
 * takes four for each of those. */
#include "common/codec/row.h"

#include "common/base/mem.h"
#include "common/codec/cell.h"

#define ROW_VERSION 1
#define ROW_IS_LARGE BIT(0)

struct widths {
    size_t id;
    size_t end;
};

static const struct widths small_widths = {1, 2};
static const struct widths large_widths = {4, 4};

static void encode_ordered(struct buf *out, const uint32_t *column_ids, const struct value *values, size_t count)
{
    size_t cells_bytes = 0;
    for (size_t i = 0; i < count; i++)
        cells_bytes += cell_bytes(values[i]);
    bool is_large = cells_bytes > UINT16_MAX || count > UINT8_MAX || (count > 0 && column_ids[count - 1] > UINT8_MAX);
    struct widths widths = is_large ? large_widths : small_widths;
    buf_reserve(out, 2 + widths.id + count * (widths.id + widths.end) + cells_bytes);
    buf_put_byte(out, ROW_VERSION);
    buf_put_byte(out, is_large ? ROW_IS_LARGE : 0);
    buf_put_le(out, count, widths.id);
    for (size_t i = 0; i < count; i++)
        buf_put_le(out, column_ids[i], widths.id);
    for (size_t i = 0, end = 0; i < count; i++) {
        end += cell_bytes(values[i]);
        buf_put_le(out, end, widths.end);
    }
    for (size_t i = 0; i < count; i++)
        cell_put(out, values[i]);
}

void row_encode(struct buf *out, const uint32_t *column_ids, const struct value *values, size_t count)
{
    size_t ordered = 1;
    while (ordered < count && column_ids[ordered - 1] < column_ids[ordered])
        ordered++;
    if (ordered >= count) {
        encode_ordered(out, column_ids, values, count);
        return;
    }
    /* Only columns that ALTER TABLE moved are out of order, so an insertion sort has little to do. */
    uint32_t *sorted_ids = MEM_ARRAY(uint32_t, count);
    struct value *sorted_values = MEM_ARRAY(struct value, count);
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && sorted_ids[at - 1] > column_ids[i]; at--) {
            sorted_ids[at] = sorted_ids[at - 1];
            sorted_values[at] = sorted_values[at - 1];
        }
        sorted_ids[at] = column_ids[i];
        sorted_values[at] = values[i];
    }
    encode_ordered(out, sorted_ids, sorted_values, count);
    free(sorted_ids);
    free(sorted_values);
}

/* The index of `id`, or `count`. Ids seldom have gaps, so the first guess is seldom wrong. */
static inline size_t find_id(const uint8_t *ids, size_t count, size_t width, uint32_t id)
{
    size_t low = 0;
    size_t high = count;
    size_t guess = count == 0 ? 0 : MIN(id - load_le(ids, width), count - 1);
    while (low < high) {
        uint64_t found = load_le(ids + guess * width, width);
        if (LIKELY(found == id))
            return guess;
        if (found < id)
            low = guess + 1;
        else
            high = guess;
        guess = (low + high) / 2;
    }
    return count;
}

/* Inlined, so that each layout gets a copy with constant widths. */
static inline __attribute__((always_inline)) bool
decode(struct slice body, struct widths widths, const struct row_column *columns, size_t count, struct value *values)
{
    struct reader reader = reader_of(body);
    size_t stored = read_le(&reader, widths.id);
    const uint8_t *ids = read_bytes(&reader, stored * widths.id).data;
    const uint8_t *ends = read_bytes(&reader, stored * widths.end).data;
    if (reader.failed)
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t index = find_id(ids, stored, widths.id, columns[i].id);
        if (index == stored) {
            values[columns[i].slot] = columns[i].missing;
            continue;
        }
        size_t start = index == 0 ? 0 : load_le(ends + (index - 1) * widths.end, widths.end);
        size_t end = load_le(ends + index * widths.end, widths.end);
        if (UNLIKELY(start > end || end > reader.rest.len ||
                     !cell_get(reader.rest.data + start, end - start, &values[columns[i].slot])))
            return false;
    }
    return true;
}

int row_decode(struct slice row, const struct row_column *columns, size_t count, struct value *values,
               struct error *err)
{
    if (UNLIKELY(row.len > 0 && row.data[0] != ROW_VERSION))
        return error_set(err, ERR_UNKNOWN_FORMAT, "A stored row has format %u; this version reads %d", row.data[0],
                         ROW_VERSION);
    if (LIKELY(row.len > 2 && row.data[1] == 0 && decode(slice_after(row, 2), small_widths, columns, count, values)))
        return 0;
    if (row.len > 2 && row.data[1] == ROW_IS_LARGE && decode(slice_after(row, 2), large_widths, columns, count, values))
        return 0;
    return error_set(err, ERR_CORRUPT, "A stored row is malformed");
}
