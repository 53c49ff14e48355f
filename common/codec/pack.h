/* Values and types as self-describing bytes, in no useful order: for the catalog, spill files and messages.
 * Whatever holds them carries the format version. A read of malformed bytes fails the reader. */
#pragma once

#include "common/types/value.h"

void pack_value(struct buf *out, struct value value);
/* The value borrows from the reader's bytes. */
struct value unpack_value(struct reader *reader);

void pack_type(struct buf *out, const struct type *type);
/* The type borrows only from `arena`. */
struct type unpack_type(struct reader *reader, struct arena *arena);
