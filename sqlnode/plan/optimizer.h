/* From logical plan to physical plan. This header is private to the files that it names. Nothing here yields or fails.
 */
#pragma once

#include <math.h>

#include "sqlnode/plan/tree.h"

/* A join group's inputs are bits of a uint64_t. */
#define JOIN_INPUTS_MAX 64

/* Costs are in units of one row read by a scan. */
#define COST_ROUND_TRIP 60.0
#define COST_INDEX_ENTRY 0.7
#define COST_ROW_FETCH 4.0
#define COST_RANGE_SEEK 3.0
#define COST_PREFETCHED_RANGE 10.0
#define COST_HASH_BUILD 0.6
#define COST_HASH_PROBE 0.2
#define COST_CONDITION 0.1

/* Fewer are not worth a thread of their own. */
#define SCAN_PART_ROWS_MIN 16384

/* What the reader of a node would like of it. */
struct demand {
    struct sort_keys order;
    bool is_for_grouping;  /* equal keys need only be adjacent, and hashing is the alternative to order */
    double rows;           /* how many it will take; INFINITY for all */
    bool is_repeated;      /* it runs the node many times */
    bool is_for_existence; /* of a whole query: only whether it has a row is asked */
};

#define DEMAND_ALL ((struct demand){.rows = INFINITY})

struct choice {
    struct plan *plan;
    bool is_ordered; /* as demanded */
};

/* ---- optimize.c ---- */

/* All the passes. `outputs` are the slots that the caller reads, and `evaluated` the expressions, if any, that it
 * evaluates for each row. */
struct plan *optimize_query(struct planner *planner, struct plan *plan, const struct slots *outputs,
                            const struct exprs *evaluated, struct demand demand);
/* Optimizes the subqueries in an expression that is evaluated about so often. */
void optimize_subqueries(struct planner *planner, const struct expr *expr, double evaluations);
/* Leaves the logical plan as it is. */
struct choice choose_plan(struct planner *planner, const struct plan *plan, struct demand demand);
struct plan *choose_filter(struct planner *planner, struct plan *input, struct exprs conditions);
/* Of meeting the demand for order afterwards. */
double disorder_cost(const struct demand *demand, double rows);

/* ---- rewrite.c ---- */

/* Flattens joins, and moves each condition as near to its tables as it can go. Consumes the plan. */
struct plan *rewrite_plan(struct planner *planner, struct plan *plan);

/* ---- decorrelate.c ---- */

/* Whether the condition is an IN or an EXISTS, perhaps negated, that decorrelate() may take. */
bool may_decorrelate(const struct expr *condition);
/* Adds a semi or anti join to the group in place of the condition, if it can. */
bool decorrelate(struct planner *planner, struct plan *group, const struct expr *condition);

/* ---- probe.c ---- */

/* May make the subquery of an IN look up its operand, given how often that will be asked. It is not optimized yet. */
void probe_subquery(struct planner *planner, const struct expr *expr, double evaluations);

/* ---- prefetch.c: these take physical plans, and give them back changed ---- */

/* Whether it is a reader of a range between outer values, which a prefetch can serve. */
bool prefetches_range(const struct plan *plan);
struct plan *add_prefetches(struct planner *planner, struct plan *plan, bool is_for_existence);
/* For the prefetches of its subqueries, which are optimized, and of its lateral inputs. */
struct plan *add_lookaheads(struct planner *planner, struct plan *plan);
/* Likewise for expressions that the caller evaluates on the rows of `input`. */
struct plan *look_ahead_for(struct planner *planner, struct plan *input, const struct exprs *exprs);

/* ---- infer.c ---- */

/* Adds conditions that follow from those of a flat join group, and that read fewer of its inputs. */
void infer_conditions(struct planner *planner, struct plan *group, const struct slot_set *input_slots);

/* ---- indexed_expressions.c ---- */

/* Rewrites conditions that are tested on the source's own rows. */
void use_indexed_expressions(struct planner *planner, const struct source *source, struct exprs *conditions);

/* ---- liveness.c ---- */

/* Drops what is computed but never read, and sets the tables' `wanted`. */
struct plan *prune_plan(struct planner *planner, struct plan *plan, const struct slots *outputs);
/* Sets `carried` throughout a physical plan. */
void assign_carried(struct planner *planner, struct plan *plan, const struct slots *outputs);

/* ---- key_test.c ---- */

/* NULL if the condition says nothing that a key range could. */
const struct key_test *key_test_of(struct planner *planner, const struct source *source, const struct expr *condition);
/* Whether every row that passes has one of a list of values in the column, or lies in a range of it. */
bool key_test_pins(const struct key_test *test, size_t column);
bool key_test_narrows(const struct key_test *test, size_t column);
/* Whether its ranges compare a column with something of another table. */
bool access_reads_outer_row(const struct access *access);

/* ---- access.c ---- */

struct choice choose_access(struct planner *planner, const struct plan *table, const struct demand *demand);
/* The table as the right input of an index join, or NULL if no index serves these equalities. Its estimates are for one
 * left row. */
struct plan *choose_lookup(struct planner *planner, const struct plan *table, const struct exprs *equalities);

/* ---- repeats.c ---- */

/* How many leading parts of the reader's index decide the values of these slots; 0 if that lets no row be skipped. */
uint32_t count_deciding_parts(const struct plan *reader, const struct slots *keys);
/* Tells a physical plan that one row is enough for each value of the keys, and corrects its estimates. */
void skip_repeats(struct planner *planner, struct plan *reader, const struct slots *keys);

/* ---- index_merge.c ---- */

/* As choose_access(), but it may read the table through several indexes. */
struct choice choose_reading(struct planner *planner, const struct plan *table, const struct demand *demand);

/* ---- join_order.c ---- */

struct choice choose_joins(struct planner *planner, const struct plan *group, const struct demand *demand);

/* ---- estimate.c ---- */

double estimate_table_rows(const struct source *source);
/* For `access.cuts`. There are none unless the index is one long run of keys, and has statistics. */
struct slices estimate_cuts(struct planner *planner, const struct source *source, const struct index *index);
/* The share of a table's rows that pass all the tests. With an `index`, tests of other columns pass every row. */
double estimate_tests(struct planner *planner, const struct source *source, const struct key_tests *tests,
                      const struct index *index);
/* Likewise for a condition on any rows. */
double estimate_condition(struct planner *planner, const struct expr *condition);
/* How many different values an expression has in so many rows. */
double estimate_distinct(struct planner *planner, uint32_t slot, double rows);
