/* A Bloom filter for LevelDB's tables. Its own takes a division for each bit, which is a tenth of a compaction. */
#pragma once

#include <leveldb/c.h>

leveldb_filterpolicy_t *leveldb_filter_new(void);
