/* The parts of an index that a table reader must look at, worked out from the current parameters and outer rows. */
#pragma once

#include "sqlnode/exec/operator.h"

/* Encoded parts of an index, without the prefix of a partition and shard: from `low` up to but without `high`.
 * An empty `high` has no bound. */
struct interval {
    struct slice low;
    struct slice high;
    /* If it holds just one tuple of values: those. In a range_set, only for a whole unique key without NULLs. */
    const struct value *point;
};

struct intervals VEC_OF(struct interval);

/* A zeroed set is empty. */
struct range_set {
    struct arena arena;
    struct buf key;
    struct intervals ranges;
    bool is_inexact;  /* the ranges hold rows that fail the access's `range_conditions` */
    bool *partitions; /* a flag for each that may hold a row, or NULL for all */
};

/* Adds the ranges that a PLAN_TABLE has for the current values of the slots. May yield. */
MUST_CHECK int range_set_add(struct range_set *set, struct run *run, const struct plan *table, struct error *err);
/* Makes them sorted and disjoint. */
void range_set_finish(struct range_set *set);
void range_set_clear(struct range_set *set);
void range_set_fini(struct range_set *set);

/* For range_set_add(): sets the flags of the partitions that may pass the access's `partition_tests`. */
MUST_CHECK int prune_partitions(struct run *run, const struct plan *table, struct arena *arena, bool *is_needed,
                                struct error *err);

/* Evaluates one value of a test, and fits it to the test's column unless it is NULL. */
MUST_CHECK int evaluate_test_value(struct run *run, const struct source *source, const struct key_test *test,
                                   size_t index, struct arena *arena, struct value *value, enum fit *fit,
                                   struct error *err);
