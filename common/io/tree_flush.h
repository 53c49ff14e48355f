/* Writes a tree of changes to the store beneath it. */
#pragma once

#include "common/io/change_tree.h"
#include "common/io/store.h"

/* Blocks. A delete that only undoes a put of the same tree is left out. After a failure it may be repeated. */
MUST_CHECK int tree_flush(const struct change_tree *tree, struct store *disk, struct error *err);
