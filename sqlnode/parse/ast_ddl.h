/* Syntax trees of the statements that change the schema or the layout of regions. See ast.h for the conventions. */
#pragma once

#include "sqlnode/parse/ast_query.h"

/* Options of databases, tables, partitions, indexes and sequences. The grammar admits each only where it belongs. */
enum ast_option_kind {
    /* With `text`. DEFAULT as a character set or a collation gives NULL. */
    AST_OPTION_CHARSET,
    AST_OPTION_COLLATION,
    AST_OPTION_COMMENT,
    AST_OPTION_ENGINE,
    AST_OPTION_ENCRYPTION,
    AST_OPTION_ROW_FORMAT,
    AST_OPTION_INDEX_TYPE, /* "BTREE" or "HASH" */
    AST_OPTION_ATTRIBUTES,
    /* Tunes a MySQL storage engine, and changes no result: KEY_BLOCK_SIZE, MAX_ROWS, STATS_PERSISTENT and the like.
     * `text` is its name. */
    AST_OPTION_STORAGE_TUNING,

    /* With `number`. */
    AST_OPTION_AUTO_INCREMENT,
    AST_OPTION_AUTO_ID_CACHE,
    AST_OPTION_AUTO_RANDOM_BASE,
    AST_OPTION_SHARD_ROW_ID_BITS,
    AST_OPTION_PRE_SPLIT_REGIONS,
    AST_OPTION_SHARD_BITS,
    AST_OPTION_VISIBLE,   /* 0 for INVISIBLE */
    AST_OPTION_CLUSTERED, /* 0 for NONCLUSTERED */
    AST_OPTION_GLOBAL,    /* of an index; 0 for LOCAL */

    /* Of sequences, with `signed_number`. NO MINVALUE, NO MAXVALUE, NOCACHE and a bare RESTART set `has_no_value`. */
    AST_OPTION_START,
    AST_OPTION_RESTART,
    AST_OPTION_INCREMENT,
    AST_OPTION_MINVALUE,
    AST_OPTION_MAXVALUE,
    AST_OPTION_CACHE,
    AST_OPTION_CYCLE, /* 0 for NOCYCLE */
};

struct ast_option {
    enum ast_option_kind kind;
    bool is_forced; /* FORCE AUTO_INCREMENT, FORCE AUTO_RANDOM_BASE */
    bool has_no_value;
    const char *text;
    uint64_t number;
    int64_t signed_number;
};

/* In the order written; a kind may repeat. */
struct ast_options VEC_OF(struct ast_option);

struct ast_key_part {
    const char *column; /* NULL for an expression */
    struct ast_expr *expr;
    uint32_t prefix_length; /* 0 for the whole column */
    bool is_descending;
};

struct ast_key_parts VEC_OF(struct ast_key_part);

enum ast_reference_action {
    AST_REFERENCE_UNSPECIFIED,
    AST_REFERENCE_RESTRICT,
    AST_REFERENCE_CASCADE,
    AST_REFERENCE_SET_NULL,
    AST_REFERENCE_NO_ACTION,
    AST_REFERENCE_SET_DEFAULT,
};

struct ast_reference {
    struct ast_table_name table;
    struct ast_names columns;
    enum ast_reference_action on_delete;
    enum ast_reference_action on_update;
};

enum ast_constraint_kind {
    AST_CONSTRAINT_PRIMARY_KEY,
    AST_CONSTRAINT_UNIQUE,
    AST_CONSTRAINT_INDEX,
    AST_CONSTRAINT_FOREIGN_KEY,
    AST_CONSTRAINT_CHECK,
};

struct ast_constraint {
    enum ast_constraint_kind kind;
    const char *name;       /* after CONSTRAINT */
    const char *index_name; /* after KEY */
    bool if_not_exists;
    struct ast_key_parts parts;
    struct ast_options options;
    struct ast_reference reference;
    struct ast_expr *check;
    bool is_enforced;
};

struct ast_constraints VEC_OF(struct ast_constraint *);

enum ast_nullability { AST_NULL_UNSPECIFIED, AST_NULL_ALLOWED, AST_NULL_FORBIDDEN };

struct ast_default {
    struct ast_expr *expr; /* a literal, perhaps negated; NOW(); NEXTVAL(); or, in parentheses, anything */
    bool is_parenthesized;
};

/* SERIAL is BIGINT UNSIGNED NOT NULL AUTO_INCREMENT UNIQUE. A COLLATE attribute is in `type`. */
struct ast_column {
    const char *name;
    struct ast_type type;
    enum ast_nullability nullability;
    struct ast_default default_value;
    struct ast_expr *on_update; /* NOW() */
    struct ast_expr *generated;
    bool is_stored;
    bool is_invisible;
    bool is_auto_increment;
    bool is_auto_random;
    uint8_t auto_random_argument_count;
    uint32_t auto_random_arguments[2]; /* shard bits, range bits */
    const char *comment;
    /* PRIMARY KEY, UNIQUE, CHECK and REFERENCES on the column, with `parts` naming it. */
    struct ast_constraints constraints;
};

struct ast_columns VEC_OF(struct ast_column *);

enum ast_partition_values { AST_VALUES_NONE, AST_VALUES_LESS_THAN, AST_VALUES_IN };

struct ast_partition {
    const char *name;
    enum ast_partition_values values;
    /* LESS THAN: one for each column, and NULL for MAXVALUE.
     * IN: one for each listed value, an AST_ROW for a tuple, and a bare AST_DEFAULT for DEFAULT. */
    struct ast_exprs exprs;
    struct ast_options options;
};

struct ast_partitions VEC_OF(struct ast_partition);

enum ast_partition_method { AST_PARTITION_RANGE, AST_PARTITION_LIST, AST_PARTITION_HASH, AST_PARTITION_KEY };

struct ast_partitioning {
    enum ast_partition_method method;
    bool is_linear;
    struct ast_expr *expr; /* NULL for COLUMNS and KEY */
    struct ast_names columns;
    bool has_count;
    uint64_t count;
    struct ast_partitions partitions;
};

struct ast_create_table {
    struct ast_table_name table;
    bool is_temporary;
    struct ast_table_name like; /* CREATE TABLE ... LIKE, if its `name` is not NULL */
    struct ast_columns columns;
    /* All of them in the order written, those of the columns included. */
    struct ast_constraints constraints;
    struct ast_options options;
    struct ast_partitioning *partitioning;
    struct ast_query *query; /* CREATE TABLE ... SELECT */
    bool is_ignore;          /* of that query's rows */
    bool is_replace;
};

enum ast_alter_kind {
    AST_ALTER_ADD_COLUMN,       /* `column`, position; its constraints are in `column` alone */
    AST_ALTER_CHANGE_COLUMN,    /* `name`, `column`, position; also MODIFY */
    AST_ALTER_DROP_COLUMN,      /* `name` */
    AST_ALTER_RENAME_COLUMN,    /* `name`, `new_name` */
    AST_ALTER_COLUMN_DEFAULT,   /* `name`, `default_value`, whose `expr` is NULL for DROP DEFAULT */
    AST_ALTER_COLUMN_VISIBLE,   /* `name`, `is_on` */
    AST_ALTER_COLUMN_RANDOM,    /* `name`, and a `column` with only the arguments of AUTO_RANDOM */
    AST_ALTER_ADD_CONSTRAINT,   /* `constraint`, which may be an index */
    AST_ALTER_DROP_INDEX,       /* `name`; "PRIMARY" for DROP PRIMARY KEY */
    AST_ALTER_DROP_FOREIGN_KEY, /* `name` */
    AST_ALTER_DROP_CHECK,       /* `name` */
    AST_ALTER_DROP_CONSTRAINT,  /* `name` */
    AST_ALTER_RENAME_INDEX,     /* `name`, `new_name` */
    AST_ALTER_INDEX_OPTIONS,    /* `name`, `options`: VISIBLE or SHARD_BITS */
    AST_ALTER_CHECK_ENFORCED,   /* `name`, `is_on` */
    AST_ALTER_RENAME_TABLE,     /* `table` */
    AST_ALTER_OPTIONS,          /* `options` */
    AST_ALTER_CONVERT_CHARSET,  /* `options`: CHARSET, and perhaps COLLATION */
    AST_ALTER_KEYS,             /* ENABLE KEYS or DISABLE KEYS: `is_on` */
    AST_ALTER_ALGORITHM,        /* `name`: "DEFAULT", "INSTANT", "INPLACE" or "COPY" */
    AST_ALTER_LOCK,             /* `name`: "DEFAULT", "NONE", "SHARED" or "EXCLUSIVE" */
    AST_ALTER_FORCE,

    AST_ALTER_ADD_PARTITION,        /* `partitions`, or else `count` */
    AST_ALTER_DROP_PARTITION,       /* `names` */
    AST_ALTER_TRUNCATE_PARTITION,   /* `names`; empty for ALL */
    AST_ALTER_COALESCE_PARTITION,   /* `count` */
    AST_ALTER_REORGANIZE_PARTITION, /* `names`, `partitions` */
    AST_ALTER_EXCHANGE_PARTITION,   /* `name`, `table`; `is_on` unless WITHOUT VALIDATION */
    AST_ALTER_REMOVE_PARTITIONING,
    AST_ALTER_PARTITION_BY, /* `partitioning` */
};

struct ast_alter {
    enum ast_alter_kind kind;
    bool is_conditional; /* IF EXISTS or IF NOT EXISTS */
    bool is_on;
    const char *name;
    const char *new_name;
    struct ast_column *column;
    bool is_first;     /* position: FIRST */
    const char *after; /* position: AFTER */
    struct ast_default default_value;
    struct ast_constraint *constraint;
    struct ast_options options;
    struct ast_table_name table;
    struct ast_names names;
    struct ast_partitions partitions;
    uint64_t count;
    struct ast_partitioning *partitioning;
};

struct ast_alters VEC_OF(struct ast_alter *);

/* CREATE INDEX and DROP INDEX come in this form too. ADD (a, b) is one change for each. */
struct ast_alter_table {
    struct ast_table_name table;
    struct ast_alters changes;
};

struct ast_database {
    const char *name; /* NULL in ALTER DATABASE for the current one */
    struct ast_options options;
};

struct ast_rename {
    struct ast_table_name from;
    struct ast_table_name to;
};

struct ast_renames VEC_OF(struct ast_rename);

enum ast_check_option { AST_CHECK_OPTION_NONE, AST_CHECK_OPTION_LOCAL, AST_CHECK_OPTION_CASCADED };

struct ast_user {
    const char *name; /* NULL for CURRENT_USER */
    const char *host;
};

struct ast_view {
    struct ast_table_name name;
    bool or_replace;
    bool is_alter;         /* ALTER VIEW: it must exist */
    const char *algorithm; /* NULL, "UNDEFINED", "MERGE" or "TEMPTABLE" */
    struct ast_user definer;
    bool is_invoker_security;
    struct ast_names columns;
    struct ast_query *query;
    enum ast_check_option check_option;
};

struct ast_sequence {
    struct ast_table_name name;
    struct ast_options options;
};

struct ast_split {
    struct ast_table_name table;
    struct ast_names partitions;
    const char *index;
    struct ast_rows points; /* BY; empty for BETWEEN */
    bool finds_points;      /* REGIONS alone */
    struct ast_exprs low;
    struct ast_exprs high;
    uint64_t region_count;
};

enum ast_admin_kind {
    AST_ADMIN_CHECK_TABLE,     /* `tables` */
    AST_ADMIN_CHECK_INDEX,     /* one of `tables`, `index` */
    AST_ADMIN_SHOW_DDL_JOBS,   /* `job_count`, 0 if not given; `where` */
    AST_ADMIN_CANCEL_DDL_JOBS, /* `job_ids` */
};

struct ast_numbers VEC_OF(uint64_t);

struct ast_admin {
    enum ast_admin_kind kind;
    struct ast_table_names tables;
    const char *index;
    uint64_t job_count;
    struct ast_expr *where;
    struct ast_numbers job_ids;
};
