/* Aggregate functions. The executor groups, and applies DISTINCT and ORDER BY to the arguments before each step. */
#pragma once

#include "common/expr/expr.h"

enum aggregate_kind {
    AGGREGATE_COUNT, /* with no argument, COUNT(*) */
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_FIRST, /* "FIRST ROW": the first value, even NULL, for a column that is not grouped */
    AGGREGATE_BIT_AND,
    AGGREGATE_BIT_OR,
    AGGREGATE_BIT_XOR,
    AGGREGATE_VAR_POP,
    AGGREGATE_VAR_SAMP,
    AGGREGATE_STDDEV_POP,
    AGGREGATE_STDDEV_SAMP,
    AGGREGATE_GROUP_CONCAT, /* its last argument is the separator, which the caller always gives */
    AGGREGATE_JSON_ARRAYAGG,
    AGGREGATE_JSON_OBJECTAGG,
};

struct aggregate {
    enum aggregate_kind kind;
    const char *name;
    struct type type;
    /* Already cast. The owner may replace them with rewritten ones. */
    const struct expr **arguments;
    size_t argument_count;
};

/* A zeroed state has seen no rows. Its fields are private. It holds only memory of the arena given to its steps. */
struct aggregate_state {
    uint64_t count;
    struct value value;
    union {
        struct {
            uint8_t *room;
            uint32_t room_bytes;
            uint32_t separator_bytes;
        };
        struct {
            double mean;
            double squares;
        };
    };
};

bool aggregate_exists(const char *name);
MUST_CHECK int aggregate_bind(struct eval *eval, const char *name, const struct expr *const *arguments, size_t count,
                              struct aggregate *aggregate, struct error *err);

/* Adds a row, given the values of `aggregate->arguments`. What the state keeps is copied to `arena`. */
MUST_CHECK int aggregate_step(struct eval *eval, const struct aggregate *aggregate, struct aggregate_state *state,
                              const struct value *arguments, struct arena *arena, struct error *err);
/* Leaves the state as it is, so a window may go on stepping. The result lives in `eval->arena`. */
MUST_CHECK int aggregate_finish(struct eval *eval, const struct aggregate *aggregate,
                                const struct aggregate_state *state, struct value *result, struct error *err);

/* Whether aggregate_unstep() can take a row out again, exactly, as a sliding window wants. */
bool aggregate_can_unstep(const struct aggregate *aggregate);
MUST_CHECK int aggregate_unstep(struct eval *eval, const struct aggregate *aggregate, struct aggregate_state *state,
                                const struct value *arguments, struct arena *arena, struct error *err);

/* The state as one binary string in `eval->arena`, to send or to spill. */
struct value aggregate_partial(struct eval *eval, const struct aggregate *aggregate,
                               const struct aggregate_state *state);
/* Adds the rows that a partial state has seen, as if they came after this state's own. */
MUST_CHECK int aggregate_merge(struct eval *eval, const struct aggregate *aggregate, struct aggregate_state *state,
                               struct value partial, struct arena *arena, struct error *err);
