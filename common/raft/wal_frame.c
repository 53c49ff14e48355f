/* A frame of the shared log. Integers are little-endian.
 *
 *    0  "SHL", then the format version
 *    4  u32 length, header included
 *    8  u64 the frame's own position
 *   16  u64 the position at which the frame before it ends
 *   24  u64 XXH3 of the records
 *   32  u64 XXH3 of the 32 bytes above, seeded with the log's salt
 *   40  records */
#include <xxhash.h>

#include "common/base/mem.h"
#include "common/raft/wal_private.h"

#define FRAME_MAGIC "SHL"
#define FRAME_MAGIC_BYTES 3
#define FRAME_VERSION 1
#define HASHED_HEADER_BYTES 32

struct wal_frame *wal_frame_new(uint64_t position, struct slice bytes)
{
    struct wal_frame *frame = MEM_NEW(struct wal_frame);
    frame->position = position;
    buf_put(&frame->bytes, bytes);
    return frame;
}

void wal_frame_free(struct wal_frame *frame)
{
    if (frame != NULL)
        buf_fini(&frame->bytes);
    free(frame);
}

static uint64_t hash_body(const uint8_t *frame, size_t frame_bytes)
{
    return XXH3_64bits(frame + FRAME_HEADER_BYTES, frame_bytes - FRAME_HEADER_BYTES);
}

void wal_frame_seal(struct wal_frame *frame, uint64_t salt)
{
    uint8_t *header = frame->bytes.data;
    store_le(header, load_le((const uint8_t *)FRAME_MAGIC, FRAME_MAGIC_BYTES), FRAME_MAGIC_BYTES);
    header[FRAME_MAGIC_BYTES] = FRAME_VERSION;
    store_le(header + 4, frame->bytes.len, 4);
    store_le(header + 8, frame->position, 8);
    store_le(header + 16, frame->previous_end, 8);
    store_le(header + 24, hash_body(header, frame->bytes.len), 8);
    store_le(header + HASHED_HEADER_BYTES, XXH3_64bits_withSeed(header, HASHED_HEADER_BYTES, salt), 8);
}

bool wal_header_parse(struct slice bytes, uint64_t position, uint64_t salt, struct frame_header *header)
{
    if (bytes.len < FRAME_HEADER_BYTES || load_le(bytes.data + 8, 8) != position ||
        load_le(bytes.data + HASHED_HEADER_BYTES, 8) != XXH3_64bits_withSeed(bytes.data, HASHED_HEADER_BYTES, salt))
        return false;
    *header = (struct frame_header){
        .version = bytes.data[FRAME_MAGIC_BYTES],
        .frame_bytes = load_le(bytes.data + 4, 4),
        .previous_end = load_le(bytes.data + 16, 8),
        .body_hash = load_le(bytes.data + 24, 8),
    };
    return header->frame_bytes >= FRAME_HEADER_BYTES;
}

int wal_header_check_version(const struct frame_header *header, struct error *err)
{
    if (header->version != FRAME_VERSION)
        return error_set(err, ERR_UNKNOWN_FORMAT, "The Raft log has format version %u; this program reads version %u",
                         header->version, FRAME_VERSION);
    return 0;
}

bool wal_frame_is_whole(struct slice bytes, const struct frame_header *header)
{
    return header->frame_bytes <= bytes.len && hash_body(bytes.data, header->frame_bytes) == header->body_hash;
}

bool wal_header_follows(struct slice bytes, uint64_t position, uint64_t salt)
{
    for (size_t offset = 1; offset < bytes.len; offset++) {
        const uint8_t *found = memchr(bytes.data + offset, FRAME_MAGIC[0], bytes.len - offset);
        if (found == NULL)
            break;
        offset = (size_t)(found - bytes.data);
        struct frame_header header;
        if (wal_header_parse(slice_after(bytes, offset), position + offset, salt, &header))
            return true;
    }
    return false;
}
