/* LevelDB is linked statically, and the linker's --wrap in meson.build sends some of its inner calls here. */
#include "common/io/leveldb_tuning.h"

#include <fcntl.h>
#include <glib.h>
#include <isa-l/crc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/uio.h>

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

static _Thread_local enum { DISK_ALLOWED, DISK_AVOIDED, DISK_MISSED } disk_use;

void leveldb_avoid_disk(void)
{
    disk_use = DISK_AVOIDED;
}

bool leveldb_allow_disk(void)
{
    bool was_missed = disk_use == DISK_MISSED;
    disk_use = DISK_ALLOWED;
    return was_missed;
}

/* pread(). A refused read has started the disk on its block. Some file systems cannot refuse, and then it waits. */
ssize_t leveldb_read_file(int fd, void *bytes, size_t len, off_t offset) __asm__("__wrap_pread");
ssize_t leveldb_system_read(int fd, void *bytes, size_t len, off_t offset) __asm__("__real_pread");

ssize_t leveldb_read_file(int fd, void *bytes, size_t len, off_t offset)
{
    if (disk_use != DISK_AVOIDED)
        return leveldb_system_read(fd, bytes, len, offset);
    ssize_t got = preadv2(fd, &(struct iovec){bytes, len}, 1, offset, RWF_NOWAIT);
    if (got == (ssize_t)len)
        return got;
    if (got < 0 && errno != EAGAIN)
        return leveldb_system_read(fd, bytes, len, offset);
    disk_use = DISK_MISSED;
    errno = EAGAIN;
    return -1;
}

static _Thread_local bool drops_writes;

void leveldb_drop_file_writes(bool drops)
{
    drops_writes = drops;
}

/* write() */
ssize_t leveldb_write_file(int fd, const void *bytes, size_t len) __asm__("__wrap_write");
ssize_t leveldb_system_write(int fd, const void *bytes, size_t len) __asm__("__real_write");

ssize_t leveldb_write_file(int fd, const void *bytes, size_t len)
{
    return drops_writes ? (ssize_t)len : leveldb_system_write(fd, bytes, len);
}

/* open(). LevelDB has one status for a missing file and an absent key, so a lookup would take the one for the other. */
int leveldb_open_file(const char *path, int flags, ...) __asm__("__wrap_open");
int leveldb_system_open(const char *path, int flags, ...) __asm__("__real_open");

int leveldb_open_file(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    disk_use = DISK_ALLOWED; /* a table whose filter could not be read would stay open without it */
    int fd = leveldb_system_open(path, flags, mode);
    if (fd < 0 && errno == ENOENT && g_str_has_suffix(path, TABLE_SUFFIX))
        errno = MISSING_TABLE_ERRNO;
    return fd;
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
