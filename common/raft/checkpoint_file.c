/* Layout: "SHCK", a u32 version, the body, and a u64 XXH3 of all before it. The body is varints:
 *
 *   node id, salt, number, mark frame, first segment
 *   a count of groups:        id, replica id, term, vote, last index; unless that is 0: base index, base term, applied
 *   a count of tombstones:    group id, replica id
 *   a count of replacements:  group id, file id, and the old and new descriptors, each a presence byte and its bytes */
#include "common/raft/checkpoint_file.h"

#include <inttypes.h>
#include <xxhash.h>

#define CHECKPOINT_MAGIC SLICE_LITERAL("SHCK")
#define CHECKPOINT_VERSION 1
#define HASH_BYTES 8

const char *checkpoint_file_path(const struct raft_host *host, struct arena *arena)
{
    return arena_printf(arena, "%s/checkpoint", host->options.folder);
}

static void write_optional(struct buf *out, struct slice bytes)
{
    buf_put_byte(out, bytes.data != NULL);
    buf_put_sized(out, bytes);
}

static struct slice read_optional(struct reader *reader)
{
    bool is_present = read_byte(reader) != 0;
    struct slice bytes = read_sized(reader);
    return is_present ? bytes : SLICE_NONE;
}

static void write_group(struct buf *out, const struct raft_group *group)
{
    uint64_t numbers[] = {group->id, group->replica_id, group->term, group->vote, entries_last(&group->log)};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        buf_put_varint(out, numbers[i]);
    if (entries_last(&group->log) == 0)
        return;
    buf_put_varint(out, group->log.base_index);
    buf_put_varint(out, group->log.base_term);
    applied_state_write(out, &group->applied);
}

static void read_group(struct raft_host *host, struct reader *reader, struct arena *arena, struct saved_log_ends *ends)
{
    uint64_t id = read_varint(reader);
    if (group_find(host, id) != NULL) {
        reader_fail(reader);
        return;
    }
    struct raft_group *group = group_new(host, id, read_varint(reader));
    group->term = read_varint(reader);
    group->vote = read_varint(reader);
    uint64_t last_index = read_varint(reader);
    if (last_index == 0)
        return;
    uint64_t base_index = read_varint(reader);
    uint64_t base_term = read_varint(reader);
    struct applied_state applied;
    applied_state_read(reader, &applied);
    if (base_index > applied.index || applied.index > last_index)
        reader_fail(reader);
    group_rebase(group, &applied);
    entries_reset(&group->log, base_index, base_term);
    VEC_PUSH(arena, ends, (struct saved_log_end){group, last_index});
}

void checkpoint_file_encode(const struct raft_host *host, const struct checkpoint_header *header, struct buf *out)
{
    buf_put(out, CHECKPOINT_MAGIC);
    buf_put_le(out, CHECKPOINT_VERSION, 4);
    uint64_t numbers[] = {host->options.node_id, host->salt, header->number, header->mark_frame, header->first_segment};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        buf_put_varint(out, numbers[i]);

    buf_put_varint(out, host->groups.len);
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link)
        write_group(out, group);

    buf_put_varint(out, host->tombstones.len);
    size_t position = 0;
    for (const struct tombstone *tombstone; (tombstone = hashmap_next(&host->tombstones, &position)) != NULL;) {
        buf_put_varint(out, tombstone->group_id);
        buf_put_varint(out, tombstone->replica_id);
    }

    buf_put_varint(out, host->replacements.len);
    LIST_FOR_EACH (replacement, &host->replacements, struct replacement, link) {
        buf_put_varint(out, replacement->group_id);
        buf_put_varint(out, replacement->file_id);
        write_optional(out, replacement->old_descriptor);
        write_optional(out, replacement->new_descriptor);
    }
    buf_put_le(out, XXH3_64bits(out->data, out->len), HASH_BYTES);
}

static void read_lists(struct raft_host *host, struct reader *reader, struct arena *arena, struct saved_log_ends *ends)
{
    for (uint64_t left = read_varint(reader); left > 0 && !reader->failed; left--)
        read_group(host, reader, arena, ends);
    for (uint64_t left = read_varint(reader); left > 0 && !reader->failed; left--) {
        uint64_t group_id = read_varint(reader);
        tombstone_set(host, group_id, read_varint(reader));
    }
    for (uint64_t left = read_varint(reader); left > 0 && !reader->failed; left--) {
        uint64_t group_id = read_varint(reader);
        uint64_t file_id = read_varint(reader);
        struct slice old_descriptor = read_optional(reader);
        replacement_new(host, group_id, old_descriptor, read_optional(reader), file_id);
    }
}

int checkpoint_file_decode(struct raft_host *host, struct slice contents, struct checkpoint_header *header,
                           struct arena *arena, struct saved_log_ends *ends, struct error *err)
{
    const char *path = checkpoint_file_path(host, arena);
    struct slice hashed = slice_of(contents.data, contents.len - MIN(contents.len, HASH_BYTES));
    struct reader reader = reader_of(hashed);
    bool has_magic = slice_equal(read_bytes(&reader, CHECKPOINT_MAGIC.len), CHECKPOINT_MAGIC);
    uint64_t version = read_le(&reader, 4);
    if (has_magic && !reader.failed && version != CHECKPOINT_VERSION)
        return error_set(err, ERR_UNKNOWN_FORMAT, "'%s' has format version %" PRIu64 "; this program reads version %d",
                         path, version, CHECKPOINT_VERSION);
    if (!has_magic || reader.failed ||
        load_le(contents.data + hashed.len, HASH_BYTES) != XXH3_64bits(hashed.data, hashed.len))
        return error_set(err, ERR_CORRUPT, "'%s' is damaged", path);

    uint64_t node_id = read_varint(&reader);
    if (node_id != host->options.node_id)
        return error_set(err, ERR_WRONG_CLUSTER, "'%s' belongs to node %" PRIu64 ", not to node %" PRIu64, path,
                         node_id, host->options.node_id);
    host->salt = read_varint(&reader);
    header->number = read_varint(&reader);
    header->mark_frame = read_varint(&reader);
    header->first_segment = read_varint(&reader);
    read_lists(host, &reader, arena, ends);
    if (reader.failed || reader.rest.len > 0)
        return error_set(err, ERR_CORRUPT, "'%s' is malformed", path);
    return 0;
}
