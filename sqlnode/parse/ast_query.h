/* Syntax trees of queries and writes. See ast.h for the conventions. */
#pragma once

#include "sqlnode/parse/ast_expr.h"

enum ast_hint_kind { AST_HINT_USE, AST_HINT_FORCE, AST_HINT_IGNORE };
enum ast_hint_scope { AST_HINT_FOR_ALL, AST_HINT_FOR_JOIN, AST_HINT_FOR_ORDER_BY, AST_HINT_FOR_GROUP_BY };

struct ast_index_hint {
    enum ast_hint_kind kind;
    enum ast_hint_scope scope;
    struct ast_names indexes; /* the primary key is "PRIMARY" */
};

struct ast_index_hints VEC_OF(struct ast_index_hint);

/* A column of JSON_TABLE. One without a name is a NESTED PATH, or the table itself, and has `columns`. */
struct ast_json_column {
    const char *name;
    struct ast_expr *path; /* a string; NULL for FOR ORDINALITY */
    struct ast_json_result *result;
    bool tests_existence;
    VEC(struct ast_json_column *) columns;
    uint32_t depth;
};

enum ast_from_kind { AST_FROM_TABLE, AST_FROM_DERIVED, AST_FROM_JSON_TABLE, AST_FROM_JOIN };
enum ast_join_kind { AST_JOIN_INNER, AST_JOIN_LEFT, AST_JOIN_RIGHT };

/* A FROM clause is one tree. A comma is an inner join with no condition. */
struct ast_from {
    enum ast_from_kind kind;
    uint32_t depth;
    bool is_parenthesized;
    const char *alias; /* never NULL for a derived table */

    /* AST_FROM_TABLE, which may also name a view or a common table expression */
    struct ast_table_name table;
    struct ast_names partitions;
    struct ast_index_hints hints;

    /* AST_FROM_DERIVED */
    struct ast_query *query;
    struct ast_names columns;
    bool is_lateral;

    /* AST_FROM_JSON_TABLE */
    struct ast_expr *document;
    struct ast_json_column *json;

    /* AST_FROM_JOIN */
    enum ast_join_kind join;
    bool is_natural;
    bool is_straight;
    struct ast_from *left;
    struct ast_from *right;
    struct ast_expr *on;
    struct ast_names using_columns;
};

struct ast_select_item {
    struct ast_expr *expr;
    const char *alias;
    /* The result column's name by MySQL's rules: the alias, a column's name, a string's value, or the source text.
     * NULL for AST_STAR. */
    const char *name;
};

struct ast_select_items VEC_OF(struct ast_select_item);
struct ast_windows VEC_OF(struct ast_window *);

struct ast_select {
    bool is_distinct;
    bool is_straight_join;
    bool calculates_found_rows;
    bool has_rollup;
    struct ast_select_items items;
    struct ast_from *from; /* NULL without FROM, and for DUAL */
    struct ast_expr *where;
    struct ast_exprs group_by;
    struct ast_expr *having;
    struct ast_windows windows;
};

/* Each is NULL, an AST_LITERAL_INTEGER or an AST_PARAMETER. */
struct ast_limit {
    struct ast_expr *count;
    struct ast_expr *offset;
};

enum ast_lock_wait { AST_LOCK_WAIT, AST_LOCK_NOWAIT, AST_LOCK_SKIP_LOCKED };

struct ast_locking {
    bool is_shared; /* FOR SHARE or LOCK IN SHARE MODE; otherwise FOR UPDATE */
    enum ast_lock_wait wait;
    struct ast_table_names tables; /* OF; empty for all */
};

struct ast_lockings VEC_OF(struct ast_locking);

struct ast_cte {
    const char *name;
    struct ast_names columns;
    struct ast_query *query;
};

struct ast_with {
    bool is_recursive;
    VEC(struct ast_cte) ctes;
};

enum ast_query_kind {
    AST_QUERY_SELECT, /* `select`; TABLE t is SELECT * FROM t */
    AST_QUERY_VALUES, /* `rows` */
    AST_QUERY_UNION,  /* two or more `operands`, combined from the left; likewise the next two */
    AST_QUERY_INTERSECT,
    AST_QUERY_EXCEPT,
    AST_QUERY_NESTED, /* one operand in parentheses, whose own clauses apply first: (... LIMIT 5) ORDER BY a */
};

struct ast_operand {
    struct ast_query *query;
    bool is_all; /* of the operator before it; false for the first */
};

struct ast_query {
    enum ast_query_kind kind;
    uint32_t depth;
    bool is_parenthesized;
    struct slice text;
    struct ast_with with;
    struct ast_select *select;
    struct ast_rows rows;
    VEC(struct ast_operand) operands;
    struct ast_orders order_by;
    struct ast_limit limit;
    struct ast_lockings locking;
};

struct ast_assignment {
    struct ast_column_name column;
    struct ast_expr *value; /* may be a bare AST_DEFAULT */
};

struct ast_assignments VEC_OF(struct ast_assignment);
struct ast_column_names VEC_OF(struct ast_column_name);

/* INSERT and REPLACE. The SET form comes as `columns` and one row. */
struct ast_insert {
    bool is_replace;
    bool is_ignore;
    struct ast_table_name table;
    struct ast_names partitions;
    struct ast_column_names columns; /* empty for all */
    struct ast_rows rows;            /* a row may be empty; a value may be a bare AST_DEFAULT */
    struct ast_query *query;         /* in place of `rows` */
    const char *row_alias;           /* VALUES (...) AS row_alias (column_aliases) */
    struct ast_names column_aliases;
    struct ast_assignments on_duplicate;
};

struct ast_update {
    bool is_ignore;
    struct ast_with with;
    struct ast_from *from;
    struct ast_assignments assignments;
    struct ast_expr *where;
    struct ast_orders order_by; /* this and `limit` only where `from` is not a join */
    struct ast_limit limit;
};

struct ast_delete {
    bool is_ignore;
    struct ast_with with;
    struct ast_table_names targets; /* of the multi-table forms; otherwise empty, and `from` is one table */
    struct ast_from *from;
    struct ast_expr *where;
    struct ast_orders order_by;
    struct ast_limit limit;
};

/* LOAD DATA LOCAL INFILE. Without LOCAL it is refused. The delimiters have their defaults filled in. */
struct ast_load_data {
    struct slice file;
    bool is_replace;
    bool is_ignore;
    struct ast_table_name table;
    struct ast_names partitions;
    const char *charset;
    struct slice field_end;
    struct slice enclosure;
    struct slice escape;
    struct slice line_start;
    struct slice line_end;
    uint64_t skipped_lines;
    struct ast_exprs targets; /* AST_COLUMN or AST_USER_VARIABLE; empty for all columns */
    struct ast_assignments assignments;
};
