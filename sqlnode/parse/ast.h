/* The syntax tree of a statement. It lives in the parser's arena, and nothing changes it afterwards.
 *
 * - An absent part is NULL, empty or zero.
 * - Names are in UTF-8, as written but unquoted, with no zero byte. Nothing is resolved, and their lengths are
 * unchecked.
 * - A `text` is source in UTF-8 that parses by itself, under the same sql_mode, to the same tree.
 * - No tree is deeper than AST_DEPTH_MAX, so it is safe to walk by recursion. Lists may be very long.
 * - What has a meaning is in the tree, or was refused. Only advice on speed (SQL_NO_CACHE, LOW_PRIORITY) is left out.
 */
#pragma once

#include "sqlnode/parse/ast_account.h"

#define AST_DEPTH_MAX 400

enum ast_show_kind {
    /* Of the schema. */
    AST_SHOW_DATABASES,
    AST_SHOW_TABLES,       /* `table.database` */
    AST_SHOW_TABLE_STATUS, /* likewise */
    AST_SHOW_COLUMNS,      /* `table`; also DESCRIBE, whose column is `like` */
    AST_SHOW_INDEX,
    AST_SHOW_CREATE_DATABASE, /* `table.database`, and the statement's `is_conditional` */
    AST_SHOW_CREATE_TABLE,
    AST_SHOW_CREATE_VIEW,
    AST_SHOW_CREATE_SEQUENCE,
    AST_SHOW_REGIONS, /* `table`, `partitions`, `index` */
    AST_SHOW_NEXT_ROW_ID,

    /* Of the session and the server. */
    AST_SHOW_VARIABLES, /* `scope` */
    AST_SHOW_STATUS,    /* likewise */
    AST_SHOW_WARNINGS,  /* `limit`, `is_count` */
    AST_SHOW_ERRORS,    /* likewise */
    AST_SHOW_PROCESSLIST,
    AST_SHOW_CHARSETS,
    AST_SHOW_COLLATIONS,
    AST_SHOW_ENGINES,
    AST_SHOW_PLUGINS,
    AST_SHOW_TRIGGERS,
    AST_SHOW_EVENTS,
    AST_SHOW_ROUTINES, /* PROCEDURE STATUS and FUNCTION STATUS */
};

struct ast_show {
    enum ast_show_kind kind;
    bool is_full;
    bool is_count;
    enum ast_scope scope;
    struct ast_table_name table; /* a FROM database clause is merged into it */
    struct ast_names partitions;
    const char *index;
    const char *like; /* in UTF-8 */
    struct ast_expr *where;
    struct ast_limit limit;
};

struct ast_explain {
    bool is_analyze;
    const char *format; /* as written */
    struct ast_statement *statement;
};

enum ast_setting_kind {
    AST_SET_SYSTEM_VARIABLE, /* `name`, `scope`, `value`: NULL for DEFAULT; a bare word such as ON is a string */
    AST_SET_USER_VARIABLE,   /* `name`, `value` */
    AST_SET_NAMES,           /* `name`, NULL for DEFAULT; `collation` */
    AST_SET_CHARSET,         /* `name`, likewise */
};

/* SET TRANSACTION comes as settings of transaction_isolation and transaction_read_only. With AST_SCOPE_DEFAULT, which
 * SET gives only to that statement and to @@name, those two apply to the next transaction alone. */
struct ast_setting {
    enum ast_setting_kind kind;
    enum ast_scope scope;
    const char *name;
    const char *collation;
    struct ast_expr *value;
};

struct ast_settings VEC_OF(struct ast_setting);

struct ast_begin {
    enum ast_choice read_only;
    enum ast_choice optimistic;
    bool has_consistent_snapshot;
};

struct ast_completion {
    bool chains;
    bool releases;
};

struct ast_table_lock {
    struct ast_table_name table;
    const char *alias;
    bool is_write;
};

struct ast_table_locks VEC_OF(struct ast_table_lock);

struct ast_kill {
    struct ast_expr *id;
    bool is_query_only;
};

/* PREPARE name FROM source; EXECUTE name USING variables; DEALLOCATE PREPARE name. */
struct ast_prepared {
    const char *name;
    struct ast_expr *source; /* a string or a user variable */
    struct ast_names variables;
};

/* Each names the member of the union that it uses. */
enum ast_statement_kind {
    AST_EMPTY, /* nothing but comments */

    AST_SELECT,    /* query */
    AST_INSERT,    /* insert */
    AST_UPDATE,    /* update */
    AST_DELETE,    /* delete_ */
    AST_DO,        /* exprs */
    AST_EXPLAIN,   /* explain */
    AST_LOAD_DATA, /* load_data */

    AST_CREATE_DATABASE, /* database */
    AST_ALTER_DATABASE,  /* database */
    AST_DROP_DATABASE,   /* database */
    AST_CREATE_TABLE,    /* create_table */
    AST_ALTER_TABLE,     /* alter_table */
    AST_DROP_TABLE,      /* tables */
    AST_RENAME_TABLE,    /* renames */
    AST_TRUNCATE_TABLE,  /* tables, with one */
    AST_CREATE_VIEW,     /* view */
    AST_DROP_VIEW,       /* tables */
    AST_CREATE_SEQUENCE, /* sequence */
    AST_ALTER_SEQUENCE,  /* sequence */
    AST_DROP_SEQUENCE,   /* tables */
    AST_SPLIT,           /* split */
    AST_ADMIN,           /* admin */
    AST_ANALYZE_TABLE,   /* tables; also OPTIMIZE and CHECK TABLE, by `upkeep` */

    AST_SHOW, /* show */

    AST_USE,                   /* name */
    AST_SET,                   /* settings */
    AST_BEGIN,                 /* begin */
    AST_COMMIT,                /* completion */
    AST_ROLLBACK,              /* completion */
    AST_SAVEPOINT,             /* name */
    AST_ROLLBACK_TO_SAVEPOINT, /* name */
    AST_RELEASE_SAVEPOINT,     /* name */
    AST_LOCK_TABLES,           /* table_locks */
    AST_UNLOCK_TABLES,
    AST_KILL,       /* kill */
    AST_PREPARE,    /* prepared */
    AST_EXECUTE,    /* prepared */
    AST_DEALLOCATE, /* prepared */
    AST_FLUSH,      /* of tables, logs, status or privileges, and taking no lock */
    AST_ACCOUNT,    /* account */
};

enum ast_upkeep { AST_UPKEEP_ANALYZE, AST_UPKEEP_OPTIMIZE, AST_UPKEEP_CHECK };

struct ast_statement {
    enum ast_statement_kind kind;
    struct slice text; /* without the semicolon */
    size_t parameter_count;
    bool chooses_parameter; /* one is an argument of CASE, COALESCE or the like, and so has a say in its type */
    bool is_conditional;    /* IF EXISTS or IF NOT EXISTS */
    bool is_temporary;      /* DROP TEMPORARY TABLE */
    enum ast_upkeep upkeep;
    uint64_t max_execution_ms; /* from the hint MAX_EXECUTION_TIME(n) */
    struct ast_names into;     /* SELECT ... INTO these user variables; the session takes the row */
    union {
        struct ast_query *query;
        struct ast_insert *insert;
        struct ast_update *update;
        struct ast_delete *delete_;
        struct ast_exprs exprs;
        struct ast_explain explain;
        struct ast_load_data *load_data;
        struct ast_database database;
        struct ast_create_table *create_table;
        struct ast_alter_table alter_table;
        struct ast_table_names tables;
        struct ast_renames renames;
        struct ast_view *view;
        struct ast_sequence sequence;
        struct ast_split *split;
        struct ast_admin *admin;
        struct ast_show *show;
        const char *name;
        struct ast_settings settings;
        struct ast_begin begin;
        struct ast_completion completion;
        struct ast_table_locks table_locks;
        struct ast_kill kill;
        struct ast_prepared prepared;
        struct ast_account *account;
    };
};
