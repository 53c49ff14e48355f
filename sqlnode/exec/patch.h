/* A transaction that writes a row on top of a version newer than its snapshot leaves the secondary indexes, as that
 * snapshot sees them, with the entries of an older row. A patch hides every entry of such rows from a cursor, and puts
 * in the entries that they have now. It does the same for a row whose unique value the transaction has taken over,
 * after another had freed it: the snapshot then has two rows with that value. */
#pragma once

#include "sqlnode/exec/cursor.h"

/* It lives in the arena of the cursor's ranges. */
struct patch;

/* `*patch` is NULL if the cursor needs none, as is usual. May yield. */
MUST_CHECK int patch_new(struct cursor *cursor, struct patch **patch, struct error *err);
/* In place of cursor_next(). `scratch` is reset. */
MUST_CHECK int patch_next(struct patch *patch, struct arena *scratch, struct entry *entry, struct error *err);
