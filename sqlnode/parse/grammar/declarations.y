/* MySQL's SQL. The rules are in the other files of this folder; `assemble` joins them with keywords.txt.
 *
 * An action never stops the parse. It records the first failure in the parser and still gives a usable value; the
 * lexer then ends the parse at the next token. Statements, columns and types do not nest, so their rules fill in the
 * parser's current one. */

%require "3.8"
%expect 0
%define api.pure full
%define api.prefix {sql_}
%define api.token.prefix {TOKEN_}
%define api.location.type {struct span}
%locations
%param {struct parser *p}

%code requires {
#include "sqlnode/parse/parser.h"
}

%code provides {
int sql_lex(SQL_STYPE *value, struct span *span, struct parser *p);
}

%code {
#include "common/expr/sql_mode.h"
#include "sqlnode/parse/build.h"

#define YYMAXDEPTH (10 * AST_DEPTH_MAX)
#define YYLLOC_DEFAULT(whole, parts, count) \
    ((whole) = (struct span){(count) > 0 ? YYRHSLOC(parts, 1).start : YYRHSLOC(parts, 0).end, \
                             YYRHSLOC(parts, count).end})

#define NEW(type) ARENA_NEW(p->arena, type)
#define PUSH(vec, ...) VEC_PUSH(p->arena, &(vec), __VA_ARGS__)
#define CLEAR(value) memset(&(value), 0, sizeof(value))
#define FIRST(vec, ...) \
    do { \
        CLEAR(vec); \
        PUSH(vec, __VA_ARGS__); \
    } while (0)
#define EXPRS(...) exprs_of(p, (struct ast_expr *[]){__VA_ARGS__}, ARRAY_LEN(((struct ast_expr *[]){__VA_ARGS__})))
#define NO_EXPRS ((struct ast_exprs){0})
#define OPERATOR(span, op, ...) build_operator(p, span, op, EXPRS(__VA_ARGS__))
#define STATEMENT (p->statement)

static void sql_error(const struct span *span, struct parser *p, const char *message)
{
    if (strcmp(message, "memory exhausted") == 0)
        parser_fail_too_deep(p);
    else
        parser_refuse(p, *span);
}
}

%union {
    bool flag;
    int choice;
    uint64_t number;
    int64_t signed_number;
    const char *name;
    struct slice bytes;
    struct ast_names names;
    struct ast_strings strings;
    struct ast_numbers numbers;
    struct ast_table_name table_name;
    struct ast_table_names table_names;
    struct ast_column_name column_name;
    struct ast_column_names column_names;
    struct ast_expr *expr;
    struct ast_exprs exprs;
    struct ast_rows rows;
    struct ast_order order;
    struct ast_orders orders;
    struct ast_bound bound;
    struct ast_window *window;
    struct ast_windows windows;
    struct ast_type *type;
    struct ast_query *query;
    struct ast_select *select;
    struct ast_select_item item;
    struct ast_select_items items;
    struct ast_from *from;
    struct ast_json_column *json_column;
    struct ast_json_fallback json_fallback;
    struct ast_json_result *json_result;
    struct ast_index_hints hints;
    struct ast_limit limit;
    struct ast_locking *locking;
    struct ast_lockings lockings;
    struct ast_with *with;
    struct ast_cte *cte;
    struct ast_assignments assignments;
    struct ast_option *option;
    struct ast_options options;
    struct ast_key_part key_part;
    struct ast_key_parts key_parts;
    struct ast_constraint *constraint;
    struct ast_reference *reference;
    struct ast_column *column;
    struct ast_default default_value;
    struct ast_partitions partitions;
    struct ast_partition *partition;
    struct ast_partitioning *partitioning;
    struct ast_alter *alter;
    struct ast_user user;
    struct ast_login login;
    struct ast_logins logins;
    struct ast_table_name *object;
}

/* The first token says what to parse. */
%token START_STATEMENT START_EXPRESSION START_QUERY
%token END 0
/* From the scanner to the lexer only. */
%token WORD COMMENT COMMENT_MARK HINT

%token <bytes> IDENTIFIER QUOTED_IDENTIFIER STRING NATIONAL_STRING INTRODUCER HEX BITS USER_VARIABLE
%token <bytes> INTEGER DECIMAL DOUBLE
%token <bytes> TYPE_WORD UNIT_WORD CLOCK_WORD FUNCTION_WORD SELECT_ADVICE UNUSED_WORD
%token AT_AT ASSIGN NULL_SAFE_EQ NE LE GE SHIFT_LEFT SHIFT_RIGHT ARROW LONG_ARROW PIPES
/* NOT under HIGH_NOT_PRECEDENCE. */
%token TIGHT_NOT
/* Pairs of words, which one token of lookahead could not tell from a name and what follows it. */
%token WITH_ROLLUP ON_DUPLICATE MEMBER_OF SOUNDS_LIKE RESPECT_NULLS

/* A rule marked SHORTER gives way to any longer reading, as these keywords do when they are read as names. */
%precedence SHORTER K_PASSWORD K_DATE K_TIME K_TIMESTAMP K_NEXT
%precedence STRING K_VALUE K_ESCAPE K_INTO K_KEY K_QUICK '(' ')' ','
%left K_UNION K_EXCEPT
%left K_INTERSECT
%precedence JOIN_WITHOUT_CONDITION
%precedence K_JOIN K_INNER K_CROSS K_STRAIGHT_JOIN K_NATURAL K_LEFT K_RIGHT K_ON K_USING
%precedence ASSIGN
%left K_OR
%left K_XOR
%left K_AND
%precedence K_NOT
%precedence '=' NULL_SAFE_EQ NE '<' LE '>' GE K_IS K_BETWEEN K_IN K_LIKE K_REGEXP MEMBER_OF SOUNDS_LIKE TIGHT_NOT
%left '|'
%left '&'
%left SHIFT_LEFT SHIFT_RIGHT
%left '+' '-'
%left '*' '/' '%' K_DIV K_MOD
%left '^'
%left PIPES
%precedence UNARY
%precedence K_COLLATE

%type <bytes> name_keyword function_keyword plain_word word strings function_name reserved_function bytes_literal
%type <bytes> type_name option_value name_or_string
%type <name> name optional_name text name_or_text user_variable charset_name optional_collate alias optional_alias
%type <name> table_alias index_name default_charset_name constraint_name optional_database optional_index
%type <name> view_algorithm isolation
%type <names> optional_into names optional_names name_list optional_name_list partition_names index_names user_variables
%type <strings> members
%type <numbers> numbers
%type <number> number
%type <signed_number> signed_number
%type <flag> in between like regexp not optional_not descending all_or_distinct
%type <flag> optional_distinct optional_rollup optional_ignore optional_full
%type <flag> if_exists if_not_exists optional_temporary visibility enforcement optional_linear validation lock_type
%type <flag> optional_chain optional_release view_security
%type <choice> comparison unit frame_kind inner_join outer_join hint_kind hint_scope lock_wait
%type <choice> reference_action scope optional_scope check_option range_or_list index_kind date_add date_sub diagnostics
%type <table_name> table_name delete_target
%type <table_names> table_names delete_targets optional_lock_tables
%type <column_name> column_name
%type <column_names> column_names insert_columns
%type <expr> expr comparable predicate operand primary literal signed_literal parameter column call special_call
%type <expr> variable value optional_expr optional_else optional_where optional_having limit_value separator
%type <expr> clock partition_bound load_target setting_value kill_id prepare_source
%type <exprs> exprs optional_exprs when_list values row_values optional_group partition_bounds load_targets
%type <rows> insert_rows table_rows split_points
%type <order> order
%type <orders> orders order_by optional_order_by
%type <bound> bound frame_start frame_offset
%type <window> optional_over window_spec window_head named_window
%type <windows> named_windows optional_windows
%type <type> cast_type returned_type
%type <json_column> json_level json_columns json_column
%type <json_fallback> json_fallback
%type <json_result> json_fallbacks
%type <from> json_table
%type <expr> json_value
%type <flag> optional_exists
%type <query> query bare_query query_parens query_term simple_query query_tail
%type <select> select_options
%type <item> select_item
%type <items> select_items
%type <from> derived optional_from from_list from_item from_factor join
%type <hints> index_hints
%type <limit> limit optional_limit write_limit
%type <locking> locking
%type <lockings> lockings optional_lockings
%type <with> with ctes optional_with
%type <cte> cte
%type <assignments> assignments
%type <option> table_option charset_option database_option index_option index_type sequence_option alter_index_option
%type <option> clustering optional_index_type alter_option reserved_database_option
%type <options> alter_options partition_options database_options index_options sequence_options
%type <key_part> key_part
%type <key_parts> key_parts
%type <constraint> constraint named_constraint index_head check
%type <reference> reference
%type <column> column_definition
%type <default_value> default_value
%type <partitions> partitions partition_list optional_partition_list
%type <partition> partition partition_values
%type <partitioning> partitioning partition_method counted_partition_method
%type <alter> position
%type <user> user view_definer login_user
%type <login> login
%type <logins> logins grantees
%type <bytes> password
%type <choice> tls_requirement account_lock
%type <name> privilege
%type <names> privileges
%type <object> grant_object

%start start
