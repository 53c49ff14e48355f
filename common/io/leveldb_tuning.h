/* What LevelDB 1.23 has no option for. None of it changes the format of its files. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#define TABLE_SUFFIX ".ldb"
/* What a table that has vanished fails with. */
#define MISSING_TABLE_ERRNO EUCLEAN

/* Call it before opening a database. */
void leveldb_tune(void);

/* Between these, a read of this thread fails if the page cache lacks its block. The second returns whether one did.
 * Only for lookups: an iterator would go on to the next block. */
void leveldb_avoid_disk(void);
bool leveldb_allow_disk(void);

/* For the length of a leveldb_write(), which writes no file but LevelDB's log. */
void leveldb_drop_file_writes(bool drops);
