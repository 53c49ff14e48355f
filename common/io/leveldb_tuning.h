/* What LevelDB 1.23 has no option for. None of it changes the format of its files. */
#pragma once

#include <errno.h>

#define TABLE_SUFFIX ".ldb"
/* What a table that has vanished fails with. */
#define MISSING_TABLE_ERRNO EUCLEAN

/* Call it before opening a database. */
void leveldb_tune(void);
