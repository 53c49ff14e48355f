/* Layout: "SHSN" and a u32 version; then chunks, each a u32 length, a u64 XXH3 seeded with the chunk's offset, and a
 * store batch. An empty chunk ends the file. */
#include "common/raft/snapshot_file.h"

#include <inttypes.h>
#include <xxhash.h>

#define SNAPSHOT_PREFIX "snapshot-"
#define SNAPSHOT_HEADER SLICE_LITERAL("SHSN\1\0\0\0")
#define CHUNK_HEADER_BYTES 12

static const char *name_of(uint64_t id, struct arena *arena)
{
    return arena_printf(arena, SNAPSHOT_PREFIX "%016" PRIx64, id);
}

static const char *path_of(const struct raft_host *host, const char *name, struct arena *arena)
{
    return arena_printf(arena, "%s/%s", host->options.folder, name);
}

static int open_staged(struct snapshot_file *staged, enum file_mode mode, struct error *err)
{
    struct arena arena = {0};
    const char *path = path_of(staged->host, name_of(staged->id, &arena), &arena);
    int result = file_open(staged->host->io, path, mode, &staged->file, err);
    arena_fini(&arena);
    staged->offset = SNAPSHOT_HEADER.len;
    return result;
}

static int write_chunk(struct snapshot_file *staged, struct slice batch, struct error *err)
{
    uint8_t header[CHUNK_HEADER_BYTES];
    store_le(header, batch.len, 4);
    store_le(header + 4, XXH3_64bits_withSeed(batch.data, batch.len, staged->offset), 8);
    if (file_write(staged->file, staged->offset, slice_of(header, sizeof(header)), err) < 0 ||
        (batch.len > 0 && file_write(staged->file, staged->offset + sizeof(header), batch, err) < 0))
        return -1;
    staged->offset += sizeof(header) + batch.len;
    return 0;
}

int snapshot_file_append(struct snapshot_file *staged, struct slice batch, bool is_last, struct error *err)
{
    if (staged->file == NULL &&
        (open_staged(staged, FILE_CREATE, err) < 0 || file_write(staged->file, 0, SNAPSHOT_HEADER, err) < 0))
        return -1;
    if (batch.len > 0 && write_chunk(staged, batch, err) < 0)
        return -1;
    if (!is_last)
        return 0;
    if (write_chunk(staged, SLICE_LITERAL(""), err) < 0 || file_sync(staged->file, err) < 0)
        return -1;
    return folder_sync(staged->host->io, staged->host->options.folder, err);
}

static int unreadable(const struct snapshot_file *staged, enum error_code code, const char *why, struct error *err)
{
    return error_set(err, code, "The staged snapshot %016" PRIx64 " in '%s' %s", staged->id,
                     staged->host->options.folder, why);
}

static int read_exactly(struct snapshot_file *staged, uint64_t offset, size_t len, struct buf *out, struct error *err)
{
    out->len = 0;
    if (len <= RPC_MESSAGE_BYTES_MAX && file_read(staged->file, offset, len, out, err) < 0)
        return -1;
    return out->len == len ? 0 : unreadable(staged, ERR_CORRUPT, "is cut short", err);
}

int snapshot_file_read(struct snapshot_file *staged, struct buf *batch, struct error *err)
{
    if (staged->file == NULL) {
        if (open_staged(staged, FILE_READ, err) < 0 || read_exactly(staged, 0, SNAPSHOT_HEADER.len, batch, err) < 0)
            return -1;
        if (!slice_equal(buf_slice(batch), SNAPSHOT_HEADER))
            return unreadable(staged, ERR_UNKNOWN_FORMAT, "has an unknown format", err);
    }
    if (read_exactly(staged, staged->offset, CHUNK_HEADER_BYTES, batch, err) < 0)
        return -1;
    uint64_t len = load_le(batch->data, 4), hash = load_le(batch->data + 4, 8);
    if (read_exactly(staged, staged->offset + CHUNK_HEADER_BYTES, len, batch, err) < 0)
        return -1;
    if (XXH3_64bits_withSeed(batch->data, len, staged->offset) != hash)
        return unreadable(staged, ERR_CORRUPT, "is damaged", err);
    staged->offset += CHUNK_HEADER_BYTES + len;
    return 0;
}

void snapshot_file_close(struct snapshot_file *staged)
{
    if (staged->file != NULL)
        file_close(staged->file);
    staged->file = NULL;
}

void snapshot_file_discard(struct snapshot_file *staged)
{
    snapshot_file_close(staged);
    struct arena arena = {0};
    struct error ignored;
    int result = file_remove(staged->host->io, path_of(staged->host, name_of(staged->id, &arena), &arena), &ignored);
    (void)result;
    arena_fini(&arena);
}

static bool is_needed(const struct raft_host *host, const char *name, struct arena *arena)
{
    LIST_FOR_EACH (replacement, &host->replacements, struct replacement, link) {
        if (strcmp(name, name_of(replacement->file_id, arena)) == 0)
            return true;
    }
    return false;
}

int snapshot_files_tidy(struct raft_host *host, struct error *err)
{
    struct arena arena = {0};
    struct folder_names names = {0};
    /* The checkpoint that we read must be the one that survives, before files that an older one needs are deleted. */
    int result = folder_sync(host->io, host->options.folder, err);
    if (result == 0)
        result = folder_list(host->io, host->options.folder, &arena, &names, err);
    for (size_t i = 0; i < names.len && result == 0; i++) {
        const char *name = names.items[i];
        if (slice_has_prefix(slice_of_string(name), SLICE_LITERAL(SNAPSHOT_PREFIX)) && !is_needed(host, name, &arena))
            result = file_remove(host->io, path_of(host, name, &arena), err);
    }
    arena_fini(&arena);
    return result;
}
