/* A table that CREATE TABLE or ALTER TABLE is putting together from a syntax tree. Each step checks what it can by
 * itself and leaves the shape synced; definition_finish() checks the whole. */
#pragma once

#include "sqlnode/ddl/shape.h"
#include "sqlnode/ddl/statement.h"

struct definition {
    struct ddl_statement *statement;
    struct context *context;
    struct arena *arena;
    struct shape shape;
    struct table *table;          /* the shape's */
    const struct table *original; /* NULL in CREATE TABLE */
    struct id_list declared_null; /* the ids of columns that this statement says NULL of */
};

void definition_init(struct definition *definition, struct ddl_statement *statement, const struct table *table,
                     bool is_new);
MUST_CHECK int definition_finish(struct definition *definition, struct error *err);

/* ---- define_column.c ---- */

/* A column without an id, and its AUTO_INCREMENT or AUTO_RANDOM attribute without a position or a counter. */
MUST_CHECK int make_column(struct definition *definition, const struct ast_column *ast, struct column *column,
                           struct auto_id *auto_id, struct error *err);
MUST_CHECK int make_auto_random(const struct ast_column *ast, const struct type *type, struct auto_id *auto_id,
                                struct error *err);
MUST_CHECK int set_default(struct definition *definition, struct column *column, struct ast_default ast,
                           struct error *err);
/* Whoever inserts into the table then advances the default's sequence. */
MUST_CHECK int require_right_to_default(const struct definition *definition, const struct column *column,
                                        struct error *err);
/* Puts the column at `position`, with a new id if it has none. `ast` is what it was made from, or NULL. */
MUST_CHECK int place_column(struct definition *definition, struct column column, const struct ast_column *ast,
                            size_t position, struct error *err);
MUST_CHECK int refuse_auto_key(struct error *err);
MUST_CHECK int refuse_auto_random(const char *reason, struct error *err);
MUST_CHECK int check_columns(struct definition *definition, struct error *err);
/* Fails with `code` if the comment has more than `chars_max` characters. */
MUST_CHECK int check_comment(const char *comment, size_t chars_max, enum error_code code, const char *noun,
                             const char *name, struct error *err);

/* ---- selected_columns.c ---- */

/* After the declared columns. One that is both declared and selected takes its place among the selected. */
MUST_CHECK int add_selected_columns(struct definition *definition, const struct selection *selection,
                                    struct error *err);

/* ---- define_index.c ---- */

/* PRIMARY KEY, UNIQUE or KEY. */
MUST_CHECK int define_index(struct definition *definition, const struct ast_constraint *ast, struct error *err);
/* Sets the index's parts. */
MUST_CHECK int find_key_columns(struct definition *definition, struct ast_key_parts ast, struct index *index,
                                struct error *err);
MUST_CHECK int apply_index_options(struct index *index, struct ast_options options, struct error *err);
/* Gives the index an id, and a name if it has none. */
MUST_CHECK int add_index(struct definition *definition, struct index index, struct error *err);
MUST_CHECK int check_key_size(const struct table *table, const struct index *index, struct error *err);
/* Also puts them in MySQL's order. */
MUST_CHECK int check_indexes(struct definition *definition, struct error *err);

/* ---- define_expression_part.c ---- */

/* Adds the column that stands for it. */
MUST_CHECK int add_expression_part(struct definition *definition, const struct ast_expr *ast, size_t *position,
                                   struct error *err);
void drop_unused_expression_parts(struct definition *definition);
/* Makes them follow the changes of the columns that they read. */
MUST_CHECK int retype_expression_parts(struct definition *definition, struct error *err);

/* ---- define_constraint.c ---- */

/* Any kind. `column` is the one that it is written on, or NULL. */
MUST_CHECK int define_constraint(struct definition *definition, const struct ast_constraint *ast, const char *column,
                                 struct error *err);
/* Before check_indexes(): drops the indexes that were made for foreign keys and are no longer needed. */
void drop_superseded_indexes(struct definition *definition);
/* Also checks the foreign keys of other tables that refer to this one. */
MUST_CHECK int check_constraints(struct definition *definition, struct error *err);
/* The shape's own references to itself, and the constraints that were named after it, follow the new name. */
void rename_shape(struct shape *shape, struct table_name name);

#define CHECK_INFIX "_chk_"
#define FOREIGN_KEY_INFIX "_ibfk_"

/* The table's name, the infix, and the next number. */
const char *next_constraint_name(const struct table *table, const char *infix, struct arena *arena);

/* ---- define_options.c ---- */

/* All but the character set and the collation. */
MUST_CHECK int apply_table_options(struct definition *definition, struct ast_options options, struct error *err);
/* For a new table: the first before its options, the second after them. */
MUST_CHECK int start_counters(struct definition *definition, struct error *err);
void apply_session_defaults(struct definition *definition, struct ast_options options);
MUST_CHECK int check_table_options(struct definition *definition, struct error *err);
/* Whether any sqlnode has reserved an id above `max`. */
MUST_CHECK int counter_exceeds(struct definition *definition, struct counter counter, uint64_t max, bool *exceeds,
                               struct error *err);
/* For a column that becomes AUTO_INCREMENT: a counter that starts above its values. */
MUST_CHECK int start_counter_above(struct definition *definition, const struct column *column, struct counter *counter,
                                   struct error *err);

/* ---- define_partition.c ---- */

struct partition_list VEC_OF(struct partition);

MUST_CHECK int define_partitioning(struct definition *definition, const struct ast_partitioning *ast,
                                   struct error *err);
/* Appends partitions of the table's method, with new ids. */
MUST_CHECK int make_partitions(struct definition *definition, struct ast_partitions ast, struct partition_list *list,
                               struct error *err);
/* Appends p<n> and so on until there are `count`. */
MUST_CHECK int fill_partitions(struct definition *definition, uint64_t count, struct partition_list *list,
                               struct error *err);
void set_partitions(struct definition *definition, struct partition_list list);
MUST_CHECK int check_partitioning(struct definition *definition, struct error *err);

/* ---- alter_table.c, alter_column.c, alter_partition.c ---- */

/* Puts the finished definition into the edit: at once, or as the target of the job. */
MUST_CHECK int put_altered_table(struct definition *definition, struct error *err);
MUST_CHECK int refuse_drop(const char *name, struct error *err);
/* After definition_finish(): what old rows hold in new columns, and what the changes ask of each other. */
MUST_CHECK int finish_column_changes(struct definition *definition, struct error *err);
MUST_CHECK int alter_column(struct definition *definition, const struct ast_alter *change, struct error *err);
/* Whether every stored value and key of the first type is, as it stands, the same value of the second. */
bool type_keeps_values(const struct type *from, const struct type *to);
/* Gives the column at `position`, its successor `column`, and every index on it, a new id. */
MUST_CHECK int rebuild_column(struct definition *definition, size_t position, struct column *column, struct error *err);
/* Gives every text column the table's collation. */
MUST_CHECK int convert_charset(struct definition *definition, struct error *err);
/* The whole of a statement that has just this change. */
MUST_CHECK int alter_partitions(struct definition *definition, const struct ast_alter *change, struct error *err);

/* ---- drop.c ---- */

MUST_CHECK int drop_tables(struct ddl_statement *statement, struct table_list tables, struct error *err);
/* Gives the flagged partitions, or all if that is NULL, new ids and the boundaries that users asked for. */
MUST_CHECK int empty_partitions(struct definition *definition, const bool *is_chosen, struct error *err);
MUST_CHECK int rename_definition(struct definition *definition, struct ast_table_name to, struct error *err);
