/* Decides where a compaction ends its tables, in LevelDB's place. The linker's --wrap in meson.build sends the calls
 * here.
 *
 * No table may end between two records of one key. LevelDB 1.23 would later merge the first table without the second,
 * drop a delete, and so bring back the value under it. It ends tables in two places, so the second is folded into the
 * first. For each record it calls:
 *
 *   ShouldStopBefore(key)                     true ends the table
 *   NumEntries(), Add(key), FileSize()        unless it drops the record; a large size ends the table
 *
 * To end a table it calls NumEntries(), Finish() and FileSize(), whose result goes into the manifest. */
#include "common/io/leveldb_compaction.h"

#include <stdatomic.h>

#include "common/io/table_cuts.h"

#define SEQUENCE_BYTES 8 /* at the end of an internal key */

#define SHOULD_STOP "_ZN7leveldb10Compaction16ShouldStopBeforeERKNS_5SliceE"
#define NUM_ENTRIES "_ZNK7leveldb12TableBuilder10NumEntriesEv"
#define FILE_SIZE "_ZNK7leveldb12TableBuilder8FileSizeEv"

/* A leveldb::Slice is laid out as ours is. */
bool wrapped_should_stop(void *compaction, const struct slice *key) __asm__("__wrap_" SHOULD_STOP);
bool real_should_stop(void *compaction, const struct slice *key) __asm__("__real_" SHOULD_STOP);
uint64_t wrapped_num_entries(const void *builder) __asm__("__wrap_" NUM_ENTRIES);
uint64_t real_num_entries(const void *builder) __asm__("__real_" NUM_ENTRIES);
uint64_t wrapped_file_size(const void *builder) __asm__("__wrap_" FILE_SIZE);
uint64_t real_file_size(const void *builder) __asm__("__real_" FILE_SIZE);

static _Atomic uint64_t table_bytes_max;

static _Thread_local struct {
    struct table_cuts cuts;
    uint64_t last_key_hash;
    bool is_due;
    const void *counted_builder; /* from NumEntries() until the next FileSize() */
    uint64_t counted;
} output;

void leveldb_set_table_size(leveldb_options_t *options, size_t bytes)
{
    leveldb_options_set_max_file_size(options, bytes);
    table_bytes_max = bytes;
}

bool wrapped_should_stop(void *compaction, const struct slice *key)
{
    struct slice user_key = slice_of(key->data, key->len - MIN(key->len, SEQUENCE_BYTES));
    output.is_due |= real_should_stop(compaction, key);
    uint64_t hash = slice_hash(user_key);
    if (hash == output.last_key_hash)
        return false;
    output.last_key_hash = hash;
    bool ends = table_cuts_before(&output.cuts, user_key) || output.is_due;
    output.is_due = false;
    return ends;
}

uint64_t wrapped_num_entries(const void *builder)
{
    output.counted_builder = builder;
    return output.counted = real_num_entries(builder);
}

uint64_t wrapped_file_size(const void *builder)
{
    uint64_t bytes = real_file_size(builder);
    bool follows_add = builder == output.counted_builder && real_num_entries(builder) > output.counted;
    output.counted_builder = NULL;
    if (!follows_add)
        return bytes;
    output.is_due |= bytes >= table_bytes_max;
    return 0;
}
