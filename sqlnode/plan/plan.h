/* Plans: trees of relational operators. The binder makes a logical tree, rewrites reshape it, and the optimizer makes a
 * physical tree of the same node type, which never changes afterwards. docs/internals/queries.md has the whole picture.
 *
 * A running statement has one array of values. Each column of each use of a table, and each computed value, has its own
 * index in it, called a slot. An operator yields a row by filling the slots that it defines, and an EXPR_COLUMN reads
 * a slot. So joins copy nothing, reordering renumbers nothing, and a correlated reference is a column like any other.
 *
 * P1. A slot is defined by one node, or by several readers of one source that run one after another.
 * P2. A node that holds rows back saves and restores exactly its input's slots that are read above it: `carried`. */
#pragma once

#include "common/expr/aggregate.h"
#include "sqlnode/parse/ast.h"
#include "sqlnode/table/bound.h"

#define JOIN_TABLES_MAX 61
#define NO_SLOT UINT32_MAX

struct plan;

struct slots VEC_OF(uint32_t);
struct slices VEC_OF(struct slice);
struct exprs VEC_OF(const struct expr *);
struct plans VEC_OF(struct plan *);

struct definition {
    uint32_t slot;
    const struct expr *expr;
};

struct definitions VEC_OF(struct definition);

struct sort_key {
    uint32_t slot;
    bool is_descending;
};

struct sort_keys VEC_OF(struct sort_key);

/* Each is NULL, a constant or a parameter. */
struct limit {
    const struct expr *count;
    const struct expr *offset;
};

/* ---- Tables ---- */

/* What index hints leave: a bit for each position in the table's indexes. */
struct index_hints {
    uint64_t for_search;
    uint64_t for_order;
    uint64_t for_grouping;
    bool is_forced;
};

/* One use of a table. Its columns have consecutive slots, and one more holds the row's key, for locking. */
struct source {
    const struct table *table;
    const char *alias;
    uint32_t first_slot;
    const bool *selected_partitions;           /* from a PARTITION clause, or NULL for all */
    const struct bound_table *bound;           /* if it is partitioned or written, or indexes an expression */
    const struct table_statistics *statistics; /* NULL if it has none; valid only while planning */
    struct index_hints hints;
    enum txn_view view;
    bool is_write_only; /* the account lacks SELECT on it */
    bool is_locked;
    bool is_shared;
    enum txn_wait wait;
};

struct sources VEC_OF(struct source *);

static inline uint32_t source_key_slot(const struct source *source)
{
    return source->first_slot + (uint32_t)source->table->column_count;
}

enum key_test_kind {
    TEST_AND,
    TEST_OR,
    TEST_COMPARE, /* `column` `op` values[0] */
    TEST_IN,
    TEST_NOT_IN,
    TEST_NULL,
    TEST_NOT_NULL,
    TEST_LIKE,
    TEST_GATE, /* values[0] reads nothing of the table, so it lets all rows through or none */
};

struct key_tests VEC_OF(const struct key_test *);

/* A condition in the form from which key ranges are computed at run time. Its values read nothing of the table. */
struct key_test {
    enum key_test_kind kind;
    enum expr_op op;
    bool is_partial; /* it may also accept rows that its condition refuses */
    uint32_t escape; /* of LIKE */
    size_t column;
    const struct expr *const *values;
    size_t value_count;
    struct key_tests children;
};

/* How a PLAN_TABLE is read. */
struct access {
    const struct index *index;
    struct key_tests range_tests;     /* all must hold; with none, the whole index is read */
    struct key_tests partition_tests; /* likewise, for pruning */
    /* Those of the node's conditions that the ranges enforce, unless a value has no exact place in the key. */
    struct exprs range_conditions;
    struct exprs entry_conditions; /* those that an entry decides before its row is fetched */
    struct exprs row_conditions;   /* the rest */
    bool fetches_rows;             /* the index does not cover the query */
    bool is_point;                 /* the ranges are whole keys of a unique index */
    bool is_single_point;
    bool is_ordered;
    bool is_reversed;
    bool locks_points;       /* where the ranges turn out to be such keys, it locks them as it reads them */
    uint32_t distinct_parts; /* unless 0, one row is enough for each value of so many leading parts */
    double scanned_rows;
    struct slices cuts; /* keys at which a long scan may be divided into parts of about one size */
};

/* ---- Joins ---- */

enum join_kind { JOIN_INNER, JOIN_LEFT, JOIN_SEMI, JOIN_ANTI };

/* How one input of a PLAN_JOIN_GROUP joins the inputs before it. */
struct member {
    enum join_kind kind;
    struct exprs conditions; /* unless it is JOIN_INNER, whose conditions are the group's */
    bool is_straight;        /* it may not come before an input that is written before it */
};

struct members VEC_OF(struct member);

enum join_method {
    JOIN_HASH,  /* with no keys, a loop over stored rows */
    JOIN_INDEX, /* the right input is a table, read by the keys of a batch of left rows; keeps the left order */
    JOIN_APPLY, /* the right input runs again for each left row; keeps the left order */
};

struct join {
    enum join_kind kind;
    enum join_method method;
    bool builds_left;
    struct exprs keys[2];    /* of the left and the right input: equal in pairs, and comparable */
    struct slots carried[2]; /* likewise */
};

/* ---- Aggregates and windows ---- */

struct ordered_expr {
    const struct expr *expr;
    bool is_descending;
};

struct ordered_exprs VEC_OF(struct ordered_expr);

struct aggregate_call {
    struct aggregate function;
    bool is_distinct;
    struct ordered_exprs order; /* of GROUP_CONCAT */
    uint32_t slot;
};

struct aggregate_calls VEC_OF(struct aggregate_call);

/* The node's `keys` are what it groups by. A column that is not among them keeps its value of the group's first row. */
struct grouping {
    struct aggregate_calls calls;
    uint32_t rollup_slot;     /* NO_SLOT, or for ROLLUP the number of leading keys that the row is grouped by */
    struct slots input_slots; /* all that it reads or carries of its input */
    bool is_streamed;         /* the rows of a group arrive together */
};

enum window_function {
    WINDOW_AGGREGATE,
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE,
    WINDOW_LAG,
    WINDOW_LEAD,
    WINDOW_FIRST_VALUE,
    WINDOW_LAST_VALUE,
    WINDOW_NTH_VALUE,
};

struct frame_bound {
    enum ast_bound_kind kind;
    const struct expr *offset; /* a constant or a parameter, or NULL */
    /* For a RANGE with an offset, comparable with each other: the order key, and that key moved by the offset. */
    const struct expr *key;
    const struct expr *edge;
};

struct window_call {
    enum window_function function;
    const char *name;
    struct aggregate aggregate;
    const struct expr *value;    /* of LAG, LEAD and the _VALUE functions */
    const struct expr *number;   /* the n of NTILE, LAG, LEAD and NTH_VALUE; it is fixed */
    const struct expr *fallback; /* of LAG and LEAD */
    bool counts_rows;            /* ROWS rather than RANGE */
    struct frame_bound start;
    struct frame_bound end;
    uint32_t slot;
};

struct window_calls VEC_OF(struct window_call);

/* The node's input is sorted by its `keys`, of which the first `partition_key_count` make the partitions. */
struct window {
    size_t partition_key_count;
    struct window_calls calls;
};

/* ---- Queries within queries ---- */

/* A common table expression that is computed once, however often it is read. */
struct shared_query {
    const char *name;
    struct plan *plan;
    struct slots outputs;
    size_t reader_count;
    size_t id; /* from 0, among the statement's shared queries */
    bool is_optimized;
};

#define SUBQUERY_CALLBACK_NAME "subquery"

enum subquery_kind { SUBQUERY_SCALAR, SUBQUERY_EXISTS, SUBQUERY_ANY };

/* The arguments of a subquery's expression are `operand_count` left operands, then the outer columns that it reads.
 * x op ALL (q) is NOT (x inverse-op ANY (q)). */
struct subquery {
    enum subquery_kind kind;
    enum expr_op op; /* of ANY */
    struct plan *plan;
    struct exprs outputs; /* for ANY, comparable with the operands */
    size_t operand_count;
    size_t id; /* from 0, among the statement's subqueries */
    bool is_correlated;
    bool is_volatile;
    bool is_optimized;
};

/* The `state` of a subquery's expression. A subquery that gives a row has one expression for each column. */
struct subquery_column {
    struct subquery *subquery;
    size_t column;
};

/* The path of a JSON_TABLE, or a NESTED PATH. Its slots are NULL in a row that has no match of it. */
struct json_level {
    const struct json_path *path;
    uint32_t match_slot;
    uint32_t ordinal_slot;
    VEC(struct json_level) nested;
};

/* Past this, a lookup is long enough to pay for its own round trip. */
#define PREFETCHED_ROWS_PER_KEY 64

struct prefetch {
    const struct plan *lookup;    /* the PLAN_TABLE at the end of its chain of first inputs */
    const struct plan *lookahead; /* where its outer rows come from, or NULL */
    struct slots outer_slots;     /* all that the lookup reads of those */
    struct exprs outer_keys;      /* equal in pairs to `own_keys` */
    struct exprs own_keys;
    const struct key_test *low; /* these two are NULL, or bound one column by the outer row */
    const struct key_test *high;
};

/* ---- Nodes ---- */

/* Each names the fields that it uses. */
enum plan_kind {
    PLAN_VALUES,     /* `rows` of expressions for `outputs`; with no outputs, the one row of a query without FROM */
    PLAN_TABLE,      /* `source`, `conditions`; once physical, `wanted` and `access` */
    PLAN_VIRTUAL,    /* `source`; once physical, `wanted` */
    PLAN_SHARED,     /* the rows of `shared`, in `outputs` */
    PLAN_LAST_ROUND, /* in `outputs`, the rows that the PLAN_RECURSIVE which defines `round_slot` made last */
    PLAN_JSON_ROWS,  /* in `outputs`, what `json_level` matches in `document` */
    PLAN_FILTER,     /* `conditions` */
    PLAN_COMPUTE,    /* `definitions`, in order */
    PLAN_JOIN_GROUP, /* logical only: `members`, one for each input, and `conditions` on the result */
    PLAN_JOIN,       /* physical only: `join`, and `conditions` besides its keys */
    PLAN_AGGREGATE,  /* `keys`, `grouping`; with no calls it is DISTINCT */
    PLAN_WINDOW,     /* `keys`, `window` */
    PLAN_SORT,       /* `keys`; once physical, a `limit` past which no row is wanted */
    PLAN_LIMIT,      /* `limit`, `counts_found_rows` */
    PLAN_LOCK,       /* locks the rows of `locked` */
    PLAN_CACHE,      /* physical only: stores its input for reruns, and gives the rows that match the keys of `join` */
    PLAN_PREFETCH,   /* physical only: `prefetch` */
    PLAN_LOOKAHEAD,  /* physical only: reads its input a batch ahead, for the prefetches above it */
    /* These four copy each input's `combination.columns` to `outputs`. */
    PLAN_APPEND,
    PLAN_INTERSECT,
    PLAN_EXCEPT,
    PLAN_RECURSIVE, /* the first input runs once, and the others in rounds until they add nothing */
};

struct combination {
    struct slots *columns;  /* for each input */
    bool *keeps_duplicates; /* for each input: ALL on the operator before it */
    uint32_t round_slot;    /* of PLAN_RECURSIVE */
    bool merges_indexes;    /* a PLAN_APPEND with no outputs, whose inputs all read one source */
};

struct plan {
    enum plan_kind kind;
    struct plans inputs;
    struct exprs conditions;
    struct sort_keys keys;
    struct slots outputs;
    struct slots carried;
    const struct pushdown *pushdown; /* if the kvnodes do its work, or part of it */
    union {
        VEC(struct exprs) rows;
        struct {
            struct source *source;
            bool *wanted; /* for each column */
            struct access *access;
        };
        struct {
            const struct expr *document;
            struct json_level json_level;
        };
        struct shared_query *shared;
        uint32_t round_slot;
        struct definitions definitions;
        struct members members;
        struct join *join;
        struct prefetch *prefetch;
        struct grouping grouping;
        struct window window;
        struct {
            struct limit limit;
            bool counts_found_rows;
        };
        struct sources locked;
        struct combination combination;
    };
    double estimated_rows;
    double cost;
};

static inline struct plan *plan_input(const struct plan *plan)
{
    return plan->inputs.items[0];
}
