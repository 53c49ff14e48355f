/* The states of the aggregate calls of one PLAN_AGGREGATE, for any number of groups. */
#pragma once

#include "sqlnode/exec/spool.h"
#include "sqlnode/exec/value_table.h"

struct call_state {
    struct aggregate_state state;
    struct row_list *unsorted; /* of a call with ORDER BY: its arguments and then its sort keys */
};

/* The caller gives a group zeroed room of group_bytes(). */
struct group {
    struct value *carried;
    struct call_state calls[];
};

struct accumulator {
    struct op *op;
    struct arena arena;
    struct value_table *seen; /* for each call: the group and the arguments that DISTINCT has met */
    struct value *arguments;  /* room for those of any call, after one value for the group */
    size_t seen_bytes;        /* which it charges itself */

    /* Once `seen` may not grow, what it lacks waits in parts until the first group is yielded. */
    struct spill_stack waiting;
    struct spill_part *overflow;
    struct buf record;
};

static inline size_t group_bytes(const struct plan *plan)
{
    return sizeof(struct group) + plan->grouping.calls.len * sizeof(struct call_state);
}

void accumulator_init(struct accumulator *accumulator, struct op *op);
/* Ends all its groups. */
void accumulator_reset(struct accumulator *accumulator);
/* A zeroed one needs none. */
void accumulator_fini(struct accumulator *accumulator);

/* For the holder to charge. */
static inline size_t accumulator_bytes(const struct accumulator *accumulator)
{
    return accumulator->arena.reserved_bytes;
}

/* Adds the current row. */
MUST_CHECK int accumulator_add(struct accumulator *accumulator, struct group *group, struct error *err);
/* After the last row of all its groups. Fills the calls' slots, and the carried ones. The values live in the operator's
 * scratch and the accumulator. */
MUST_CHECK int accumulator_yield(struct accumulator *accumulator, struct group *group, struct error *err);
