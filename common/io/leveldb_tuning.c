/* LevelDB is linked statically, and the linker's --wrap in meson.build sends some of its inner calls here. */
#include "common/io/leveldb_tuning.h"

#include <isa-l/crc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/io/table_cuts.h"

#define SEQUENCE_BYTES 8 /* at the end of an internal key */

/* crc32c::Extend(). Debian builds LevelDB without the processor's CRC instructions. */
uint32_t leveldb_extend_crc(uint32_t crc, char *bytes, size_t len) __asm__("__wrap__ZN7leveldb6crc32c6ExtendEjPKcm");

uint32_t leveldb_extend_crc(uint32_t crc, char *bytes, size_t len)
{
    return ~crc32_iscsi((unsigned char *)bytes, (int)len, ~crc);
}

/* Version::UpdateStats(), as Get() calls it. It compacts a table once a few thousand lookups have passed it, even if
 * its Bloom filter answered them all. Under load that merges each flush with the whole store at once. Scans, which do
 * pay for every table, still set off compactions. */
bool leveldb_lookup_wants_compaction(void) __asm__("__wrap__ZN7leveldb7Version11UpdateStatsERKNS0_8GetStatsE");

bool leveldb_lookup_wants_compaction(void)
{
    return false;
}

/* Version::PickLevelForMemTableOutput(). It would put a flush into an empty level 1, which is far too small for it, so
 * that each flush alone would be merged with the whole of level 2. In level 0 four of them gather first. */
int leveldb_level_for_flush(void) __asm__("__wrap__ZN7leveldb7Version26PickLevelForMemTableOutputERKNS_5SliceES3_");

int leveldb_level_for_flush(void)
{
    return 0;
}

/* Compaction::ShouldStopBefore(), which sees each key of a compaction. A leveldb::Slice is laid out as ours is. */
#define SHOULD_STOP "_ZN7leveldb10Compaction16ShouldStopBeforeERKNS_5SliceE"
bool leveldb_ends_table(void *compaction, const struct slice *key) __asm__("__wrap_" SHOULD_STOP);
bool leveldb_would_end_table(void *compaction, const struct slice *key) __asm__("__real_" SHOULD_STOP);

bool leveldb_ends_table(void *compaction, const struct slice *key)
{
    static _Thread_local struct table_cuts cuts;
    bool is_cut =
        key->len >= SEQUENCE_BYTES && table_cuts_before(&cuts, slice_of(key->data, key->len - SEQUENCE_BYTES));
    return leveldb_would_end_table(compaction, key) || is_cut;
}

void leveldb_limit_mapped_tables(int count) __asm__("_ZN7leveldb18EnvPosixTestHelper20SetReadOnlyMMapLimitEi");

/* Mapped tables would bypass the block cache and its budget, and turn a read error into SIGBUS. */
static void map_no_tables(void)
{
    leveldb_limit_mapped_tables(0);
}

void leveldb_tune(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_no_tables);
}
