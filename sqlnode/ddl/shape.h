/* A table whose lists can be changed. It borrows from the table that it starts as, and otherwise lives in an arena. */
#pragma once

#include "sqlnode/catalog/schema.h"

struct shape {
    struct arena *arena;
    struct table table; /* change its lists only through the vectors below, and then call shape_sync() */
    VEC(struct column) columns;
    VEC(struct index) indexes;
    VEC(struct check_constraint) checks;
    VEC(struct foreign_key) foreign_keys;
};

#define VEC_REMOVE_AT(vec, position) \
    (memmove((vec)->items + (position), (vec)->items + (position) + 1, \
             ((vec)->len - (position)-1) * sizeof(*(vec)->items)), \
     (vec)->len--)

void shape_init(struct shape *shape, const struct table *table, struct arena *arena);
/* Brings `shape->table` up to date, and returns it. */
const struct table *shape_sync(struct shape *shape);

/* These two keep every reference to a column pointing at that column, and sync. A position counts columns as they are
 * once the column is taken out. Nothing may refer to one that is removed. */
void shape_place_column(struct shape *shape, struct column column, size_t position);
void shape_remove_column(struct shape *shape, size_t position);

/* Copies of parts of `from`, which refer to the columns of the shape that have the same ids. */
struct index shape_adopt_index(const struct shape *shape, const struct table *from, const struct index *index);
struct foreign_key shape_adopt_foreign_key(const struct shape *shape, const struct table *from,
                                           const struct foreign_key *key);
struct partitioning shape_adopt_partitioning(const struct shape *shape, const struct table *from,
                                             const struct partitioning *partitioning);
