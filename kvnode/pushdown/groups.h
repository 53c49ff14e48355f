/* The groups of a FRAGMENT_GROUPS, with their partial states. */
#pragma once

#include "common/expr/fragment.h"
#include "common/types/value_table.h"

struct group {
    struct slice key; /* these two are of its first row's result */
    struct slice result;
    struct aggregate_state states[];
};

struct groups {
    const struct fragment *fragment;
    struct value_table table;
    struct value *keys;
    struct buf value;
};

/* Allocates in `arena` what lasts as long as the fragment. */
void groups_init(struct groups *groups, const struct fragment *fragment, struct arena *arena);
/* A zeroed one needs none. */
void groups_fini(struct groups *groups);

/* The row's group. The caller fills in the key and the result of a new one, from `groups->table.arena`. */
struct group *groups_find(struct groups *groups, const struct value *row, bool *is_new);
/* `arguments` are those of all the aggregates, one after another. */
MUST_CHECK int groups_step(struct groups *groups, struct group *group, struct eval *eval, const struct value *arguments,
                           struct error *err);
/* Appends a record for each group, and forgets them. Resets `eval->arena`. */
void groups_flush(struct groups *groups, struct eval *eval, struct buf *records);
