/* Integers in byte strings, and a bounds-checked reader for bytes that come from outside. */
#pragma once

#include "common/base/slice.h"

#define VARINT_BYTES_MAX 10

/* `size` is 1 to 8. With a constant size these compile to single moves. */
static inline uint64_t load_le(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline void store_le(uint8_t *bytes, uint64_t value, size_t size)
{
    memcpy(bytes, &value, size);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "load_le and store_le copy the machine's own order");

static inline uint64_t load_be(const uint8_t *bytes, size_t size)
{
    return __builtin_bswap64(load_le(bytes, size)) >> (64 - 8 * size);
}

static inline void store_be(uint8_t *bytes, uint64_t value, size_t size)
{
    store_le(bytes, __builtin_bswap64(value << (64 - 8 * size)), size);
}

/* Seven bits a byte, lowest first. Returns the number of bytes written. */
static inline size_t store_varint(uint8_t *bytes, uint64_t value)
{
    size_t len = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[len++] = (uint8_t)(value | 0x80);
    bytes[len++] = (uint8_t)value;
    return len;
}

/* A read past the end sets `failed` and gives zeros from then on, so one check after the last read is enough. */
struct reader {
    struct slice rest;
    bool failed;
};

static inline struct reader reader_of(struct slice bytes)
{
    return (struct reader){.rest = bytes};
}

static inline void reader_fail(struct reader *reader)
{
    *reader = (struct reader){.failed = true};
}

static inline struct slice read_bytes(struct reader *reader, uint64_t len)
{
    if (UNLIKELY(len > reader->rest.len)) {
        reader_fail(reader);
        return SLICE_NONE;
    }
    struct slice bytes = slice_of(reader->rest.data, len);
    reader->rest = slice_after(reader->rest, len);
    return bytes;
}

static inline uint64_t read_le(struct reader *reader, size_t size)
{
    struct slice bytes = read_bytes(reader, size);
    return bytes.data == NULL ? 0 : load_le(bytes.data, size);
}

static inline uint64_t read_be(struct reader *reader, size_t size)
{
    struct slice bytes = read_bytes(reader, size);
    return bytes.data == NULL ? 0 : load_be(bytes.data, size);
}

static inline uint8_t read_byte(struct reader *reader)
{
    return (uint8_t)read_le(reader, 1);
}

static inline uint64_t read_varint(struct reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return reader->failed ? 0 : value;
    }
    reader_fail(reader);
    return 0;
}

/* A varint length, then that many bytes. */
static inline struct slice read_sized(struct reader *reader)
{
    return read_bytes(reader, read_varint(reader));
}
