/* Where LevelDB's compactions end their tables. */
#pragma once

#include <leveldb/c.h>

/* In place of leveldb_options_set_max_file_size(). The last size set holds for all databases of the process. */
void leveldb_set_table_size(leveldb_options_t *options, size_t bytes);
