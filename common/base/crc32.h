/* The CRC-32 of zlib and of MySQL's CRC32(). For results that users see; checksums of our own use xxHash. */
#pragma once

#include "common/base/slice.h"

static inline uint32_t crc32_of(struct slice bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.len; i++) {
        crc ^= bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (0xedb88320u & -(crc & 1));
    }
    return ~crc;
}
