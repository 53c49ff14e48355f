/* What planning a whole statement gives to the executor. */
#pragma once

#include "sqlnode/plan/plan.h"
#include "sqlnode/table/writer.h"

struct slot_info {
    struct type type;
    const char *name;               /* for printing, or NULL */
    const struct source *source;    /* if it is a column of a table */
    unsigned depth;                 /* of the query that defines it, or has it in its FROM clause */
    enum coercibility coercibility; /* a computed string holds to its collation no more firmly than its expression */
};

struct slot_infos VEC_OF(struct slot_info);

/* A column of a table, of a join or of a query's result, by name. */
struct field {
    const char *name;
    const char *database;
    const char *table_alias;
    const struct table *table; /* with `column`, if the values come straight from there */
    const struct column *column;
    struct type type;
    uint32_t slot;
    bool is_hidden; /* from `*` */
};

struct fields VEC_OF(struct field *);

struct query {
    struct plan *plan;
    struct fields fields;
    const struct relation *from; /* for the binder: the tables of a SELECT that does not group, or NULL */
};

struct assignment {
    size_t column;
    const struct expr *value; /* NULL for DEFAULT */
};

struct assignments VEC_OF(struct assignment);

/* A table that an UPDATE or a DELETE changes. */
struct write_target {
    const struct source *source;
    struct assignments assignments;
};

struct write_targets VEC_OF(struct write_target);

struct insertion {
    const struct source *source; /* its slots hold the row being made, or the row in the way */
    VEC(size_t) columns;
    /* Without a query: `row_count` rows of one value for each of `columns`, where NULL is DEFAULT. */
    const struct expr **values;
    size_t row_count;
    bool values_read_row;
    bool reads_own_table;

    enum on_duplicate on_duplicate;
    struct assignments updates;
    uint32_t proposed_slot;    /* the first of the row that VALUES(c) reads */
    struct slots query_inputs; /* the slots of the query that `updates` read */
};

enum statement_kind { STATEMENT_SELECT, STATEMENT_DO, STATEMENT_INSERT, STATEMENT_UPDATE, STATEMENT_DELETE };

struct statement_plan {
    enum statement_kind kind;
    struct query query; /* the result, or the rows to insert or change; it has no plan in INSERT ... VALUES */
    struct insertion insertion;
    struct write_targets targets;
    const struct table *wrongly_read_table; /* of a write-only source whose column is read */
    bool ignores_errors;

    struct slot_infos slots;
    struct sources sources;
    VEC(struct subquery *) subqueries;
    VEC(struct shared_query *) shared_queries;
    bool has_locks;
    bool merges_indexes;
    bool needs_fresh_schema; /* it uses a view or a sequence, whose changes no fence reveals */
    bool changes_join;       /* an UPDATE or DELETE whose FROM clause may give a row more than once */
    bool calculates_found_rows;
};

struct plan_options {
    const struct type *parameter_types;
    const struct expr_callback *subquery_callback;
    expr_binder *bind_stored;
};

/* These allocate in `arena`, and may yield. */

/* A SELECT, DO, INSERT, REPLACE, UPDATE or DELETE. */
MUST_CHECK int plan_statement(struct context *context, const struct ast_statement *ast,
                              const struct plan_options *options, struct arena *arena, struct statement_plan *plan,
                              struct error *err);
/* Binds a query without optimizing it. */
MUST_CHECK int plan_query_fields(struct context *context, const struct ast_query *ast,
                                 const struct plan_options *options, struct arena *arena, struct fields *fields,
                                 struct error *err);
/* An expression over one row of `table`, whose columns are the slots from 0. */
MUST_CHECK int plan_row_expr(struct context *context, const struct table *table, const struct ast_expr *ast,
                             const char *clause, struct arena *arena, const struct expr **expr, struct error *err);
