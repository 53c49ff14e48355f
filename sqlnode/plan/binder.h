/* The binder: from syntax tree to logical plan. It resolves names, checks MySQL's rules and types every expression.
 * This header is private to the bind_*.c files. A function that fails returns -1 or NULL, with `binder->err` filled. */
#pragma once

#include "sqlnode/plan/tree.h"

/* MySQL's limit on nested queries. */
#define QUERY_DEPTH_MAX 63
/* Views and common table expressions multiply what the text holds. These bound the expanded statement. */
#define BIND_DEPTH_MAX (AST_DEPTH_MAX + 100)
#define STATEMENT_SLOTS_MAX 1000000
#define PLAN_BYTES_MAX (256 * MIB)
#define PLAN_HEIGHT_MAX 1000
#define RESULT_COLUMNS_MAX 4096

enum clause {
    CLAUSE_FROM,
    CLAUSE_ON,
    CLAUSE_WHERE,
    CLAUSE_GROUP_BY,
    CLAUSE_SELECT,
    CLAUSE_HAVING,
    CLAUSE_ORDER_BY,
    CLAUSE_WINDOW,
    CLAUSE_ASSIGNMENT,
};

/* A table of a FROM clause, under the name by which the query knows it. */
struct named_table {
    const char *database; /* NULL for a derived table */
    const char *alias;
    struct source *source; /* NULL for a derived table or a view */
    struct fields fields;
};

struct named_tables VEC_OF(struct named_table *);

/* A FROM clause, or a part of one. */
struct relation {
    struct plan *plan;
    struct named_tables tables;
    struct fields fields; /* what `*` and unqualified names see: a USING column comes once */
};

struct select_item {
    const char *name;
    const struct ast_expr *ast; /* NULL for a column of `*` */
    const struct field *field;  /* if it is just a column of the block's FROM clause */
    const struct expr *expr;    /* NULL until it is bound */
    uint32_t slot;
    bool is_computed; /* the slot is its own, and not that of a column, a group key or an aggregate */
    bool is_being_bound;
    bool has_window;
    bool is_referenced; /* by HAVING, ORDER BY or a subquery, so it is computed before those */
};

struct select_items VEC_OF(struct select_item);

struct group_key {
    const struct expr *expr;
    const struct field *field; /* if it is just a column */
    uint32_t slot;
};

struct group_keys VEC_OF(struct group_key);

/* The window functions that share a partitioning and an order. */
struct window_group {
    struct ordered_exprs keys;
    struct window window;
};

struct window_groups VEC_OF(struct window_group);

/* A SELECT while it is being bound; also the clauses of a write, or those after a UNION. */
struct block {
    const struct ast_select *select; /* NULL for those others */
    unsigned depth;
    enum clause clause;
    struct relation from;
    uint32_t first_from_slot;
    uint32_t end_from_slot;
    struct select_items items;
    struct group_keys group_keys;
    struct definitions group_definitions;
    struct grouping grouping;
    struct window_groups windows;
    size_t window_call_count;
    bool is_aggregated; /* known once HAVING is bound */
    bool is_in_window_call;
    const char *last_round_name; /* of the recursive common table expression that its FROM clause reads */
};

/* Where names are looked up, innermost first. */
struct scope {
    const struct scope *parent;
    struct block *block;
    const struct relation *relation;
};

struct recursion;

struct cte {
    const struct ast_cte *ast;
    struct cte *earlier;       /* the next one that is visible */
    const struct scope *scope; /* around its WITH clause */
    bool may_recurse;
    struct recursion *recursion; /* while its own query is being bound */
    struct shared_query *shared;
    struct fields shared_fields;
    size_t height;
};

struct view_frame {
    const struct table *view;
    const struct view_frame *parent;
    struct rights rights;
};

struct binder {
    struct planner planner;
    struct arena *arena;
    struct eval *eval;
    struct error *err;
    const struct plan_options *options; /* NULL in an expression over one row, which may hold no subquery */

    const char *database;
    const struct scope *scope;
    struct cte *ctes;
    const struct view_frame *view;
    const struct ast_select *first_select; /* of the statement: the one place for SQL_CALC_FOUND_ROWS */
    const char *clause_name;               /* for messages; NULL takes it from the block's clause */
    size_t bytes_before;                   /* in the arena */
    size_t height;                  /* at most so many operators are stacked in any query that the current one holds */
    unsigned lone_target_privilege; /* what the next table needs in place of SELECT, if it is all that a write names */
    unsigned query_depth;
    unsigned call_depth;
    unsigned aggregate_depth;
    unsigned derived_depth;
    bool is_on_null_side;
    enum txn_view view_of_tables;
    const struct ast_locking *inherited_locking; /* from around a view or a UNION */
    struct sources direct_sources;               /* those that are not within a derived table */
    const struct insertion *insertion;           /* in ON DUPLICATE KEY UPDATE */
};

#define bind_fail(binder, code, ...) error_set((binder)->err, (code), __VA_ARGS__)
#define bind_fail_null(binder, code, ...) (error_format((binder)->err, (code), __VA_ARGS__), NULL)
#define UNSUPPORTED_FORMAT "This version of Shoal doesn't yet support '%s'"

/* ---- bind_names.c ---- */

uint32_t new_slot(struct binder *binder, struct type type, const char *name);
/* For values that come from an expression or a slot with this coercibility. */
uint32_t new_slot_like(struct binder *binder, struct type type, const char *name, enum coercibility coercibility);
/* The slot of a column of the current query; otherwise a new one, whose definition is appended. */
uint32_t define_slot(struct binder *binder, struct definitions *definitions, const struct expr *expr);
/* The same, but always a slot of its own. */
uint32_t define_new_slot(struct binder *binder, struct definitions *definitions, const struct expr *expr);
struct field *new_field(struct binder *binder, const char *name, uint32_t slot);
const struct expr *field_expr(struct binder *binder, const struct field *field);
/* Guards recursion; a success is paired with `binder->call_depth--`. */
MUST_CHECK int descend(struct binder *binder);

bool table_matches(const struct named_table *table, const char *database, const char *alias);
/* The number of matches, up to 2, with the first in `*found`. */
size_t find_field(const struct relation *relation, const struct ast_column_name *name, struct field **found);
/* As find_field() for exactly one match; otherwise the error names the current clause. */
MUST_CHECK struct field *require_field(struct binder *binder, const struct relation *relation,
                                       const struct ast_column_name *name);
MUST_CHECK const struct expr *bind_column(struct binder *binder, const struct ast_column_name *name);
/* For GROUP BY and ORDER BY: the select item that a position or a bare name means, or NULL in `*item`. */
MUST_CHECK int find_listed_item(struct binder *binder, const struct ast_expr *ast, struct select_item **item);
MUST_CHECK const struct expr *reference_item(struct binder *binder, struct select_item *item);

/* ---- bind_expr.c ---- */

MUST_CHECK const struct expr *bind_expr(struct binder *binder, const struct ast_expr *ast);
MUST_CHECK int bind_exprs(struct binder *binder, const struct ast_exprs *asts, struct exprs *exprs);
/* `ast` may be NULL. */
MUST_CHECK int bind_conditions(struct binder *binder, const struct ast_expr *ast, struct exprs *conditions);
MUST_CHECK int bind_limit(struct binder *binder, const struct ast_limit *ast, struct limit *limit);
MUST_CHECK const struct expr *make_call(struct binder *binder, const char *name, const struct expr *const *arguments,
                                        size_t count);
MUST_CHECK const struct expr *make_binary(struct binder *binder, const char *name, const struct expr *left,
                                          const struct expr *right);
/* As expr_cast() takes it. */
MUST_CHECK int bind_cast_type(struct binder *binder, const struct ast_type *ast, struct type *type);
const struct expr *make_unit(struct binder *binder, enum ast_unit unit);
const char *operator_name(enum ast_operator op);

/* ---- bind_compare.c ---- */

bool is_row_operand(const struct ast_expr *ast);
/* A comparison or an IN list that may have rows as operands. */
MUST_CHECK const struct expr *bind_row_comparison(struct binder *binder, const struct ast_expr *ast);
/* AST_SUBQUERY, AST_EXISTS, AST_ANY or AST_ALL. */
MUST_CHECK const struct expr *bind_subquery(struct binder *binder, const struct ast_expr *ast);

/* ---- bind_aggregate.c ---- */

MUST_CHECK int bind_aggregate_function(struct binder *binder, const struct ast_expr *ast, struct aggregate *function);
MUST_CHECK const struct expr *bind_aggregate(struct binder *binder, const struct ast_expr *ast);
MUST_CHECK const struct expr *bind_grouping_function(struct binder *binder, const struct ast_expr *ast);
MUST_CHECK int bind_group_by(struct binder *binder, struct block *block);
/* The slot of the group key that the expression repeats, or else the expression. */
const struct expr *match_group_key(struct binder *binder, const struct expr *expr);

/* ---- bind_window.c ---- */

bool is_window_function(const char *name);
MUST_CHECK const struct expr *bind_window_call(struct binder *binder, const struct ast_expr *ast);
MUST_CHECK int check_named_windows(struct binder *binder, struct block *block);
struct plan *add_windows(struct binder *binder, const struct block *block, struct plan *plan);

/* ---- bind_json.c ---- */

MUST_CHECK const struct expr *bind_json_value(struct binder *binder, const struct ast_expr *ast);
/* `lateral` has the tables to its left, and then what surrounds the block. */
MUST_CHECK int bind_json_table(struct binder *binder, const struct ast_from *ast, struct block *block,
                               const struct scope *lateral, struct relation *relation);

/* ---- bind_sequence.c ---- */

const struct sequence_function *find_sequence_function(const char *name);
MUST_CHECK const struct expr *bind_sequence_call(struct binder *binder, const struct sequence_function *function,
                                                 const struct ast_expr *ast);

/* ---- bind_from.c ---- */

MUST_CHECK const struct table *bind_table_name(struct binder *binder, const struct ast_table_name *name,
                                               unsigned privileges);
MUST_CHECK int bind_table(struct binder *binder, const struct table *table, const char *alias,
                          const struct ast_names *partitions, struct relation *relation);
/* Fills `block->from`. `binder->scope` is what surrounds the block. */
MUST_CHECK int bind_from(struct binder *binder, const struct ast_from *ast, struct block *block);
/* Names a query's result as a table. `columns` may be empty. */
MUST_CHECK int name_query(struct binder *binder, struct query query, const char *alias, const struct ast_names *columns,
                          struct relation *relation);

/* ---- bind_cte.c ---- */

/* Makes them visible, until the caller restores `binder->ctes`. */
MUST_CHECK int declare_ctes(struct binder *binder, const struct ast_with *with);
struct cte *find_cte(const struct binder *binder, const struct ast_table_name *name);
MUST_CHECK int bind_cte(struct binder *binder, struct cte *cte, struct block *reader, struct query *query);

/* ---- bind_select.c ---- */

MUST_CHECK int bind_select(struct binder *binder, const struct ast_query *ast, struct query *query);
/* Adds the sort of an ORDER BY clause, in the current scope. `keys` gets what it sorts by. */
MUST_CHECK int bind_order_by(struct binder *binder, const struct ast_orders *ast, struct ordered_exprs *keys);
struct plan *add_sort(struct binder *binder, struct plan *plan, const struct ordered_exprs *keys);
struct plan *add_lock(struct binder *binder, struct plan *plan, struct sources locked);
MUST_CHECK struct plan *add_limit(struct binder *binder, struct plan *plan, const struct ast_limit *ast);

/* ---- bind_query.c ---- */

MUST_CHECK int bind_query(struct binder *binder, const struct ast_query *ast, struct query *query);
/* Combines the first `count` operands of a UNION, INTERSECT or EXCEPT, which are bound as `operands`. */
MUST_CHECK int combine_queries(struct binder *binder, const struct ast_query *ast, const struct query *operands,
                               size_t count, struct query *query);
/* Combines them all, and applies the ORDER BY and LIMIT. */
MUST_CHECK int finish_compound_query(struct binder *binder, const struct ast_query *ast, const struct query *operands,
                                     struct query *query);
struct slots field_slots(struct binder *binder, const struct fields *fields);

/* ---- bind_write.c ---- */

MUST_CHECK int bind_insert(struct binder *binder, const struct ast_insert *ast);
MUST_CHECK int bind_update(struct binder *binder, const struct ast_update *ast);
MUST_CHECK int bind_delete(struct binder *binder, const struct ast_delete *ast);

/* ---- full_group_by.c ---- */

/* ONLY_FULL_GROUP_BY. `rows` is the block's FROM clause under its WHERE. `having` may be NULL. */
MUST_CHECK int check_full_group_by(struct binder *binder, const struct block *block, const struct plan *rows,
                                   const struct expr *having, const struct ordered_exprs *order);
MUST_CHECK int check_distinct_order(struct binder *binder, const struct block *block,
                                    const struct ordered_exprs *order);

/* ---- bind_rights.c ---- */

MUST_CHECK int require_privileges(struct binder *binder, unsigned needed, const char *database, const char *table);
/* For FOR UPDATE. */
MUST_CHECK int require_right_to_lock(struct binder *binder, const struct table *table);
MUST_CHECK int enter_view(struct binder *binder, const struct table *view, struct view_frame *frame);
/* A table that is written needs SELECT only if a column of it is read, which is known once all is bound. */
void note_written_source(struct binder *binder, struct source *source);
MUST_CHECK int check_reads_of_written(struct binder *binder);
