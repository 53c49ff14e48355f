/* What LevelDB 1.23 has no option for. None of it changes the format of its files. */
#pragma once

/* Call it before opening a database. */
void leveldb_tune(void);
