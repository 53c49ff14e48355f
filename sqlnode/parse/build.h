/* The grammar's actions that are longer than a line. Each gives a usable node even when it fails the parse. */
#pragma once

#include "sqlnode/parse/parser.h"

/* ---- build_expr.c ---- */

/* The depth of a node whose deepest child is this deep. Fails the parse past AST_DEPTH_MAX. */
uint32_t depth_above(struct parser *p, uint32_t child_depth);
uint32_t exprs_depth(struct ast_exprs exprs);
uint32_t orders_depth(struct ast_orders orders);
uint32_t window_depth(const struct ast_window *window);

static inline uint32_t expr_depth(const struct ast_expr *expr)
{
    return expr != NULL ? expr->depth : 0;
}

struct ast_exprs exprs_of(struct parser *p, struct ast_expr *const *items, size_t count);
struct ast_exprs exprs_prepend(struct parser *p, struct ast_expr *first, struct ast_exprs rest);

uint64_t build_number(struct parser *p, struct span span);
int64_t build_signed_number(struct parser *p, struct span span, uint64_t magnitude, bool is_negative);
enum ast_unit build_unit(struct parser *p, struct span span);

struct ast_expr *build_expr(struct parser *p, struct span span, enum ast_expr_kind kind, struct ast_exprs args);
struct ast_expr *build_literal(struct parser *p, struct span span, enum ast_literal_kind kind, struct slice bytes);
struct ast_expr *build_integer(struct parser *p, struct span span);
struct ast_expr *build_double(struct parser *p, struct span span);
struct ast_expr *build_string(struct parser *p, struct span span, struct slice value);
struct ast_expr *build_national_string(struct parser *p, struct span span, struct slice value);
struct ast_expr *build_introduced(struct parser *p, struct span span, struct slice charset, struct slice bytes);
struct ast_expr *build_odbc_escape(struct parser *p, struct span span, struct slice word, struct ast_expr *expr);
struct ast_expr *build_parameter(struct parser *p, struct span span);
struct ast_expr *build_variable(struct parser *p, struct span span, enum ast_expr_kind kind, const char *name,
                                struct ast_exprs args);
struct ast_expr *build_system_variable(struct parser *p, struct span span, struct ast_table_name name);

struct ast_expr *build_operator(struct parser *p, struct span span, enum ast_operator op, struct ast_exprs args);
struct ast_expr *build_connective(struct parser *p, struct span span, enum ast_operator op, struct ast_expr *left,
                                  struct ast_expr *right);
struct ast_expr *build_negated(struct parser *p, bool is_negated, struct ast_expr *expr);
struct ast_expr *build_case(struct parser *p, struct span span, struct ast_expr *operand, struct ast_exprs branches,
                            struct ast_expr *otherwise);
struct ast_expr *build_cast(struct parser *p, struct span span, struct ast_expr *operand, struct ast_type *type);
struct ast_expr *build_cast_at_zone(struct parser *p, struct span span, struct ast_expr *operand, const char *zone,
                                    struct ast_type *type, struct span type_span);
struct ast_expr *build_subquery(struct parser *p, struct span span, enum ast_expr_kind kind, struct ast_query *query);
struct ast_expr *build_quantified(struct parser *p, struct span span, enum ast_expr_kind kind, enum ast_operator op,
                                  struct ast_expr *operand, struct ast_query *query);

/* Where these take a second span, that is where a syntax error would be. */
struct ast_expr *build_call(struct parser *p, struct span span, const char *name, struct ast_exprs args);
struct ast_expr *build_named_call(struct parser *p, struct span span, struct slice name, struct ast_exprs args,
                                  struct span closing);
struct ast_expr *build_count_all(struct parser *p, struct span span, struct slice name, struct span star);
struct ast_expr *build_aggregate(struct parser *p, struct span span, struct slice name, struct ast_exprs args,
                                 bool is_distinct, struct span quantifier);
struct ast_expr *build_group_concat(struct parser *p, struct span span, bool is_distinct, struct ast_exprs args,
                                    struct ast_orders order_by, struct ast_expr *separator);
struct ast_expr *build_over(struct parser *p, struct ast_expr *call, struct ast_window *window);
struct ast_expr *build_clock(struct parser *p, struct span span, struct slice word, struct ast_exprs args);
struct ast_expr *build_unit_call(struct parser *p, struct span span, const char *name, enum ast_unit unit,
                                 struct ast_exprs args);
struct ast_expr *build_days_call(struct parser *p, struct span span, const char *name, bool takes_days,
                                 struct ast_exprs args, struct span days);
struct ast_expr *build_get_format(struct parser *p, struct span span, struct span kind, struct ast_expr *standard);
struct ast_expr *build_trim(struct parser *p, struct span span, const char *name, struct ast_expr *text,
                            struct ast_expr *removed);
struct ast_expr *build_next_value(struct parser *p, struct span span, struct span name_span,
                                  struct ast_table_name sequence);

/* ---- build_query.c ---- */

struct ast_select_item build_select_item(struct parser *p, struct span span, struct ast_expr *expr, const char *alias);
struct ast_select_item build_star(struct parser *p, struct span span, const char *database, const char *table);
void build_group_by(struct ast_select *select, struct ast_exprs keys, bool has_rollup);
struct ast_query *build_select(struct parser *p, struct span span, struct ast_select *select);
struct ast_query *build_table_query(struct parser *p, struct span span, struct ast_table_name table);
struct ast_query *build_values_query(struct parser *p, struct span span, struct ast_rows rows);
struct ast_query *build_set_operation(struct parser *p, struct span span, enum ast_query_kind kind,
                                      struct ast_query *left, bool is_all, struct ast_query *right);
struct ast_query *build_query_tail(struct parser *p, struct span span, struct ast_query *query,
                                   const struct ast_query *tail);
struct ast_query *build_query_with(struct parser *p, struct span span, const struct ast_with *with,
                                   struct ast_query *query);

struct ast_from *build_table(struct parser *p, struct ast_table_name table, const char *alias);
struct ast_from *build_derived(struct parser *p, struct ast_query *query, const char *alias);
struct ast_from *build_json_table(struct parser *p, struct ast_expr *document, struct ast_json_column *json,
                                  const char *alias);
/* Adds a column to a NESTED PATH, which it returns. */
struct ast_json_column *build_json_nesting(struct parser *p, struct ast_json_column *nesting,
                                           struct ast_json_column *column);
struct ast_from *build_join(struct parser *p, enum ast_join_kind kind, struct ast_from *left, struct ast_from *right,
                            struct ast_expr *on);
struct ast_from *build_cross_join(struct parser *p, struct ast_from *left, struct ast_from *right, bool is_straight);

/* ---- build_statement.c: each fills in the parser's statement ---- */

/* `select` is the one that the clause stands in, or NULL if it follows the whole query. */
void build_into(struct parser *p, struct ast_names variables, struct ast_select *select);
void build_select_statement(struct parser *p, struct ast_query *query);
void build_explain(struct parser *p, struct span explained, bool is_analyze, const char *format);
struct ast_insert *build_insert(struct parser *p, struct ast_table_name table, struct ast_names partitions);
void build_insert_set(struct parser *p, struct ast_assignments assignments);
void build_insert_query(struct parser *p, struct ast_query *query);
void build_update(struct parser *p, const struct ast_update *update);
void build_multiple_delete(struct parser *p, struct ast_table_names targets, struct ast_from *from,
                           struct ast_expr *where);
void build_load_data(struct parser *p, struct slice file);
struct ast_show *build_show(struct parser *p, enum ast_show_kind kind);
struct ast_show *build_show_of_table(struct parser *p, enum ast_show_kind kind, struct ast_table_name table,
                                     const char *database);
struct ast_setting *build_setting(struct parser *p, enum ast_setting_kind kind, const char *name);
void build_system_setting(struct parser *p, enum ast_scope scope, const char *name, struct ast_expr *value);
void build_characteristic(struct parser *p, struct span span, const char *variable, const char *value);
void build_access_mode(struct parser *p, struct span span, enum ast_choice read_only);
void build_completion(struct parser *p, struct span release, enum ast_statement_kind kind, bool chains, bool releases);

/* ---- build_type.c: each fills in the parser's type, and returns it ---- */

void build_column_type(struct parser *p, struct slice name, struct span span);
void build_member_type(struct parser *p, enum type_id id, struct ast_strings members);
struct ast_type *build_cast_type(struct parser *p, struct span name);
void build_type_arguments(struct parser *p, struct span span, unsigned count, uint64_t first, uint64_t second);
struct ast_type *build_numeric_modifier(struct parser *p, struct span span);
struct ast_type *build_text_modifier(struct parser *p, struct span span, const char *charset);

/* ---- build_ddl.c ---- */

/* These fill in the parser's column. */
void build_serial(struct parser *p);
void build_auto_random(struct parser *p, struct span span, struct ast_numbers arguments);
struct ast_constraint *build_column_key(struct parser *p, enum ast_constraint_kind kind);
void build_column_enforcement(struct parser *p, struct span span, bool is_enforced);

struct ast_expr *build_on_update(struct parser *p, struct span span, struct ast_default value);
struct ast_key_part build_key_prefix(struct parser *p, const char *column, uint64_t length);
struct ast_constraint *build_index(struct parser *p, bool if_not_exists, const char *name,
                                   const struct ast_option *type, struct ast_key_parts parts,
                                   struct ast_options options);
struct ast_partition *build_partition(struct parser *p, enum ast_partition_values values, struct ast_exprs exprs);

struct ast_option *build_text_option(struct parser *p, enum ast_option_kind kind, const char *text);
struct ast_option *build_number_option(struct parser *p, enum ast_option_kind kind, uint64_t number);
struct ast_option *build_sequence_option(struct parser *p, enum ast_option_kind kind, const int64_t *number);
struct ast_option *build_table_option(struct parser *p, struct span name, struct slice value, struct span value_span);
struct ast_option *build_partition_option(struct parser *p, struct span name, struct slice value,
                                          struct span value_span);
struct ast_option *build_index_option(struct parser *p, struct span name, uint64_t number);
struct ast_option *build_forced_option(struct parser *p, struct span span, struct ast_option *option);

/* These fill in the parser's statement. The first two serve both CREATE TABLE and ALTER TABLE. */
void build_add_column(struct parser *p, struct ast_column *column);
void build_add_constraint(struct parser *p, struct ast_constraint *constraint);
void build_alter_table(struct parser *p, struct ast_table_name table);
struct ast_alter *build_alter(struct parser *p, enum ast_alter_kind kind, const char *name);
void build_alter_advice(struct parser *p, enum ast_alter_kind kind, struct slice value);
void build_column_change(struct parser *p, enum ast_alter_kind kind, bool is_conditional, const char *name,
                         struct ast_column *column, const struct ast_alter *position);
void build_convert_charset(struct parser *p, const char *charset, const char *collation);
void build_database(struct parser *p, enum ast_statement_kind kind, bool is_conditional, const char *name,
                    struct ast_options options);
void build_alter_database(struct parser *p, const char *name, const struct ast_option *first, struct ast_options rest);
void build_sequence(struct parser *p, enum ast_statement_kind kind, bool is_conditional, struct ast_table_name name,
                    struct ast_options options);
void build_tables_statement(struct parser *p, enum ast_statement_kind kind, bool is_conditional,
                            struct ast_table_names tables);
struct ast_admin *build_admin(struct parser *p, enum ast_admin_kind kind);

/* ---- build_account.c ---- */

struct ast_account *build_account(struct parser *p, bool is_conditional);
void build_account_of(struct parser *p, enum ast_account_action action, struct ast_login login);
/* `object` is NULL for *.* */
void build_grant(struct parser *p, enum ast_account_action action, struct ast_names privileges,
                 const struct ast_table_name *object, struct ast_logins grantees);
void build_revoke_everything(struct parser *p, struct ast_names privileges, struct ast_logins grantees);
/* In upper case, with one space between. */
const char *build_words(struct parser *p, const struct span *words, size_t count);
