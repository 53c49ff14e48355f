#include "kvnode/engine/layout.h"

#include "common/base/assert.h"

#define GROUP_BYTES ((size_t)8)
#define MORE_GROUPS (GROUP_BYTES + 1)
#define VERSION_STAGED 0x80

static const enum space spaces[SPACE_COUNT] = {SPACE_GUARD, SPACE_HISTORY, SPACE_LOCK, SPACE_NEWEST, SPACE_OUTCOME};

enum space layout_space_at(size_t index)
{
    return spaces[index];
}

size_t layout_space_index(enum space space)
{
    for (size_t i = 0; i < SPACE_COUNT; i++) {
        if (spaces[i] == space)
            return i;
    }
    PANIC("%d is no space", space);
}

static void put_sealed(struct buf *out, struct slice key)
{
    for (; key.len > GROUP_BYTES; key = slice_after(key, GROUP_BYTES)) {
        uint8_t *group = buf_extend(out, GROUP_BYTES + 1);
        memcpy(group, key.data, GROUP_BYTES);
        group[GROUP_BYTES] = MORE_GROUPS;
    }
    buf_put(out, key);
    memset(buf_extend(out, GROUP_BYTES - key.len), 0, GROUP_BYTES - key.len);
    buf_put_byte(out, (uint8_t)key.len);
}

struct slice layout_key(enum space space, struct slice key, struct buf *out)
{
    out->len = 0;
    buf_put_byte(out, space);
    if (space == SPACE_NEWEST || space == SPACE_GUARD)
        buf_put(out, key);
    else
        put_sealed(out, key);
    return buf_slice(out);
}

struct slice layout_history_key(struct slice key, uint64_t commit_ts, struct buf *out)
{
    layout_key(SPACE_HISTORY, key, out);
    buf_put_be(out, ~commit_ts, sizeof(commit_ts));
    return buf_slice(out);
}

struct slice layout_outcome_key(struct slice key, uint64_t start_ts, struct buf *out)
{
    layout_key(SPACE_OUTCOME, key, out);
    buf_put_be(out, start_ts, sizeof(start_ts));
    return buf_slice(out);
}

struct slice layout_stop_key(struct slice region_start, struct buf *out)
{
    layout_key(SPACE_LOCK, region_start, out);
    buf_put_byte(out, 0);
    return buf_slice(out);
}

void layout_unseal(struct reader *store_key, struct buf *key)
{
    key->len = 0;
    read_byte(store_key);
    size_t count;
    do {
        struct slice group = read_bytes(store_key, GROUP_BYTES);
        count = read_byte(store_key);
        if (count > MORE_GROUPS)
            reader_fail(store_key);
        if (store_key->failed)
            return;
        buf_put(key, slice_of(group.data, MIN(count, GROUP_BYTES)));
    } while (count == MORE_GROUPS);
}

struct key_range layout_range(enum space space, struct key_range range, struct arena *arena)
{
    struct buf key = {0};
    uint8_t next_space = space + 1;
    struct key_range stored;
    stored.start = arena_copy(arena, layout_key(space, range.start, &key));
    stored.end = arena_copy(arena, range.end.len > 0 ? layout_key(space, range.end, &key) : slice_of(&next_space, 1));
    buf_fini(&key);
    return stored;
}

void layout_all_ranges(struct key_range range, struct arena *arena, struct key_range ranges[SPACE_COUNT])
{
    for (size_t i = 0; i < SPACE_COUNT; i++)
        ranges[i] = layout_range(spaces[i], range, arena);
}

void version_encode(const struct version *version, struct buf *out)
{
    uint8_t kind = version->value.data != NULL ? MUTATION_PUT : MUTATION_DELETE;
    buf_put_byte(out, version_is_staged(version) ? kind | VERSION_STAGED : kind);
    buf_put_varint(out, version->commit_ts);
    buf_put_varint(out, version->commit_ts - version->start_ts);
    if (version_is_staged(version))
        buf_put_sized(out, version->staging);
    buf_put(out, version->value);
}

/* A varint that, for any timestamp from a clock, has nine bytes. Scans read one for each row, so those come at once. */
static inline uint64_t read_timestamp(struct reader *reader)
{
    const uint64_t marks = UINT64_C(0x8080808080808080);
    const uint8_t *bytes = reader->rest.data;
    if (reader->rest.len < 9 || (load_le(bytes, 8) & marks) != marks || bytes[8] >= 0x80)
        return read_varint(reader);
    uint64_t bits = load_le(bytes, 8) & ~marks;
    bits = (bits & UINT64_C(0x007f007f007f007f)) | (bits & UINT64_C(0x7f007f007f007f00)) >> 1;
    bits = (bits & UINT64_C(0x00003fff00003fff)) | (bits & UINT64_C(0x3fff00003fff0000)) >> 2;
    bits = (bits & UINT64_C(0x000000000fffffff)) | (bits & UINT64_C(0x0fffffff00000000)) >> 4;
    reader->rest = slice_after(reader->rest, 9);
    return bits | (uint64_t)bytes[8] << 56;
}

bool version_decode(struct slice bytes, struct version *version)
{
    struct reader reader = reader_of(bytes);
    uint8_t kind = read_byte(&reader);
    version->commit_ts = read_timestamp(&reader);
    uint64_t duration = read_varint(&reader);
    version->start_ts = version->commit_ts - duration;
    version->staging = kind & VERSION_STAGED ? read_sized(&reader) : SLICE_NONE;
    kind &= ~VERSION_STAGED;
    version->value = kind == MUTATION_PUT ? reader.rest : SLICE_NONE;
    return !reader.failed && kind <= MUTATION_DELETE && duration < version->commit_ts;
}

void stored_lock_encode(const struct stored_lock *lock, struct buf *out)
{
    buf_put_byte(out, lock->kind);
    buf_put_varint(out, lock->start_ts);
    buf_put_varint(out, lock->min_commit_ts);
    buf_put_varint(out, lock->ttl_ms);
    buf_put_sized(out, lock->primary);
    buf_put_sized(out, lock->secondaries);
    buf_put(out, lock->value);
}

bool stored_lock_decode(struct slice bytes, struct stored_lock *lock)
{
    struct reader reader = reader_of(bytes);
    lock->kind = read_byte(&reader);
    lock->start_ts = read_varint(&reader);
    lock->min_commit_ts = read_varint(&reader);
    lock->ttl_ms = (uint32_t)read_varint(&reader);
    lock->primary = read_sized(&reader);
    lock->secondaries = read_sized(&reader);
    lock->value = lock->kind == MUTATION_PUT ? reader.rest : SLICE_NONE;
    return !reader.failed && lock->kind <= MUTATION_SHARE;
}
