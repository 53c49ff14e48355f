/* A DDL statement while it works out its first edit of the catalog. It holds the catalog's lock, and
 * `context->schema` is the edit's draft. If it fails with ERR_IN_USE, it is run again once the job in its way has gone
 * on. Whatever takes a statement may yield. */
#pragma once

#include "sqlnode/ddl/revision.h"
#include "sqlnode/parse/column_type.h"

struct counter_floor {
    uint64_t counter_id;
    uint64_t floor;
};

struct ddl_statement {
    struct context *context;
    const struct ast_statement *ast;
    struct arena *arena;
    struct revision revision;
    struct edit *edit;
    VEC(struct counter_floor) floors;  /* set in pd just before the commit */
    uint64_t owner;                    /* of the table that CREATE TEMPORARY TABLE makes */
    const struct selection *selection; /* of CREATE TABLE ... SELECT */
};

typedef int ddl_planner(struct ddl_statement *statement, struct error *err);

/* Plans the statement, commits it as a job of this type, and drives that to its end. */
MUST_CHECK int ddl_statement_run(struct context *context, const struct ast_statement *ast, const char *type,
                                 ddl_planner *plan, struct error *err);

ddl_planner plan_create_database, plan_alter_database, plan_drop_database;
ddl_planner plan_create_table, plan_alter_table, plan_drop_tables, plan_rename_tables, plan_truncate_table;
ddl_planner plan_create_view, plan_create_sequence, plan_alter_sequence;

/* Fills in the current database. Fails with ERR_NO_DB. */
MUST_CHECK int qualify(const struct context *context, struct ast_table_name name, struct table_name *full,
                       struct error *err);
/* These two give NULL with an error, and the second also for anything but a stored table. */
MUST_CHECK const struct table *require_table(const struct context *context, struct ast_table_name name,
                                             struct error *err);
MUST_CHECK const struct table *require_stored_table(const struct context *context, struct ast_table_name name,
                                                    struct error *err);

enum name_kind { NAME_OF_DATABASE, NAME_OF_TABLE, NAME_OF_COLUMN, NAME_OF_INDEX, NAME_OF_PARTITION };

MUST_CHECK int check_name(const char *name, enum name_kind kind, struct error *err);
/* Fails with ERR_UNSUPPORTED_DDL. */
MUST_CHECK int refuse_unsupported(const char *what, struct error *err);
/* With IF EXISTS or IF NOT EXISTS, makes a note of the error and succeeds. Otherwise it fails with it. */
MUST_CHECK int excuse_if(bool is_conditional, struct context *context, const struct error *err);

/* Starts a table, view or sequence under a name that is free, with an id and its database's collation. */
MUST_CHECK int start_table(struct ddl_statement *statement, struct ast_table_name name, enum table_kind kind,
                           struct table *table, struct error *err);
/* Names the job's table, unless that is done. */
void name_job(struct ddl_statement *statement, const struct table *table);
/* A counter that has never been used. */
MUST_CHECK int new_counter(struct ddl_statement *statement, struct counter *counter, struct error *err);
/* The one partition of a table that has none. */
struct partitioning whole_table_partitioning(uint64_t id, struct arena *arena);

/* As choose_collation(), from a list of options. Their value DEFAULT stands for `inherited`. */
MUST_CHECK int collation_of_options(struct ast_options options, const struct collation *inherited,
                                    const struct collation **collation, struct error *err);
MUST_CHECK int check_encryption(const struct ast_option *option, struct error *err);
