/* SHOW, and the statements that act on the session. */

show
  : K_SHOW filtered_show show_filter
  | K_SHOW K_CREATE K_DATABASE if_not_exists name {
        build_show(p, AST_SHOW_CREATE_DATABASE)->table.database = $5;
        STATEMENT->is_conditional = $4;
    }
  | K_SHOW K_CREATE K_TABLE table_name { build_show(p, AST_SHOW_CREATE_TABLE)->table = $4; }
  | K_SHOW K_CREATE K_VIEW table_name { build_show(p, AST_SHOW_CREATE_VIEW)->table = $4; }
  | K_SHOW K_CREATE K_SEQUENCE table_name { build_show(p, AST_SHOW_CREATE_SEQUENCE)->table = $4; }
  | K_SHOW K_TABLE table_name K_NEXT_ROW_ID { build_show(p, AST_SHOW_NEXT_ROW_ID)->table = $3; }
  | K_SHOW K_TABLE table_name partition_names optional_index K_REGIONS optional_where {
        *build_show(p, AST_SHOW_REGIONS) = (struct ast_show){AST_SHOW_REGIONS, .table = $3, .partitions = $4,
                                                             .index = $5, .where = $7};
    }
  | K_SHOW indexes from_or_in table_name optional_database optional_where {
        build_show_of_table(p, AST_SHOW_INDEX, $4, $5)->where = $6;
    }
  | K_SHOW diagnostics optional_limit { build_show(p, $2)->limit = $3; }
  | K_SHOW K_COUNT '(' '*' ')' diagnostics { build_show(p, $6)->is_count = true; }
  | K_SHOW optional_full K_PROCESSLIST { build_show(p, AST_SHOW_PROCESSLIST)->is_full = $2; }
  ;
filtered_show
  : K_DATABASES { build_show(p, AST_SHOW_DATABASES); }
  | optional_full K_TABLES optional_database {
        build_show(p, AST_SHOW_TABLES)->table.database = $3;
        STATEMENT->show->is_full = $1;
    }
  | K_TABLE K_STATUS optional_database { build_show(p, AST_SHOW_TABLE_STATUS)->table.database = $3; }
  | optional_full columns_or_fields from_or_in table_name optional_database {
        build_show_of_table(p, AST_SHOW_COLUMNS, $4, $5)->is_full = $1;
    }
  | optional_scope K_VARIABLES { build_show(p, AST_SHOW_VARIABLES)->scope = $1; }
  | optional_scope K_STATUS { build_show(p, AST_SHOW_STATUS)->scope = $1; }
  | charset { build_show(p, AST_SHOW_CHARSETS); }
  | K_COLLATION { build_show(p, AST_SHOW_COLLATIONS); }
  | K_ENGINES { build_show(p, AST_SHOW_ENGINES); }
  | K_STORAGE K_ENGINES { build_show(p, AST_SHOW_ENGINES); }
  | K_PLUGINS { build_show(p, AST_SHOW_PLUGINS); }
  | optional_full K_TRIGGERS optional_database { build_show(p, AST_SHOW_TRIGGERS)->table.database = $3; }
  | K_EVENTS optional_database { build_show(p, AST_SHOW_EVENTS)->table.database = $2; }
  | K_PROCEDURE K_STATUS { build_show(p, AST_SHOW_ROUTINES); }
  | K_FUNCTION K_STATUS { build_show(p, AST_SHOW_ROUTINES); }
  ;
show_filter
  : %empty
  | K_LIKE text { STATEMENT->show->like = $2; }
  | K_WHERE expr { STATEMENT->show->where = $2; }
  ;
optional_full: %empty { $$ = false; } | K_FULL { $$ = true; } ;
indexes: K_INDEX | K_INDEXES | K_KEYS ;
from_or_in: K_FROM | K_IN ;
optional_database: %empty { $$ = NULL; } | from_or_in name { $$ = $2; } ;
diagnostics: K_WARNINGS { $$ = AST_SHOW_WARNINGS; } | K_ERRORS { $$ = AST_SHOW_ERRORS; } ;
scope
  : K_GLOBAL { $$ = AST_SCOPE_GLOBAL; }
  | K_PERSIST { $$ = AST_SCOPE_GLOBAL; }
  | K_SESSION { $$ = AST_SCOPE_SESSION; }
  | K_LOCAL { $$ = AST_SCOPE_SESSION; }
  ;
optional_scope: %empty { $$ = AST_SCOPE_DEFAULT; } | scope ;

session_statement
  : K_USE name { STATEMENT->kind = AST_USE; STATEMENT->name = $2; }
  | set { STATEMENT->kind = AST_SET; }
  | begin { STATEMENT->kind = AST_BEGIN; }
  | K_COMMIT optional_work optional_chain optional_release { build_completion(p, @4, AST_COMMIT, $3, $4); }
  | K_ROLLBACK optional_work completion_of_rollback
  | K_SAVEPOINT name { STATEMENT->kind = AST_SAVEPOINT; STATEMENT->name = $2; }
  | K_RELEASE K_SAVEPOINT name { STATEMENT->kind = AST_RELEASE_SAVEPOINT; STATEMENT->name = $3; }
  | K_LOCK table_or_tables table_locks { STATEMENT->kind = AST_LOCK_TABLES; }
  | K_UNLOCK table_or_tables { STATEMENT->kind = AST_UNLOCK_TABLES; }
  | kill { STATEMENT->kind = AST_KILL; }
  | K_PREPARE name K_FROM prepare_source {
        STATEMENT->kind = AST_PREPARE;
        STATEMENT->prepared = (struct ast_prepared){$2, $4};
    }
  | K_EXECUTE name { STATEMENT->kind = AST_EXECUTE; STATEMENT->prepared.name = $2; }
  | K_EXECUTE name K_USING user_variables {
        STATEMENT->kind = AST_EXECUTE;
        STATEMENT->prepared = (struct ast_prepared){$2, NULL, $4};
    }
  | deallocate K_PREPARE name { STATEMENT->kind = AST_DEALLOCATE; STATEMENT->prepared.name = $3; }
  | K_FLUSH binlog_advice flushed { STATEMENT->kind = AST_FLUSH; }
  ;

/* SET. */

set
  : K_SET settings
  | K_SET transaction_head characteristics
  ;
settings: setting | settings ',' setting ;
setting
  : user_variable equals expr { build_setting(p, AST_SET_USER_VARIABLE, $1)->value = $3; }
  | name equals setting_value { build_system_setting(p, p->setting_scope, $1, $3); }
  | scope name equals setting_value { p->setting_scope = $1; build_system_setting(p, $1, $2, $4); }
  | AT_AT table_name equals setting_value {
        struct ast_expr *variable = build_system_variable(p, @2, $2);
        build_system_setting(p, variable->variable.scope, variable->variable.name, $4);
    }
  | K_NAMES default_charset_name optional_collate { build_setting(p, AST_SET_NAMES, $2)->collation = $3; }
  | charset default_charset_name { build_setting(p, AST_SET_CHARSET, $2); }
  ;
setting_value
  : expr
  | K_DEFAULT { $$ = NULL; }
  | setting_word { $$ = build_string(p, @1, parser_text(p, @1)); }
  ;
setting_word: K_ON | K_ALL | K_BINARY | K_ROW | UNUSED_WORD ;

transaction_head
  : K_TRANSACTION { p->setting_scope = AST_SCOPE_DEFAULT; }
  | scope K_TRANSACTION { p->setting_scope = $1; }
  ;
characteristics: characteristic | characteristics ',' characteristic ;
characteristic
  : K_ISOLATION K_LEVEL isolation { build_characteristic(p, @3, "transaction_isolation", $3); }
  | K_READ K_ONLY { build_characteristic(p, @$, "transaction_read_only", "ON"); }
  | K_READ K_WRITE { build_characteristic(p, @$, "transaction_read_only", "OFF"); }
  ;
isolation
  : K_READ K_UNCOMMITTED { $$ = "READ-UNCOMMITTED"; }
  | K_READ K_COMMITTED { $$ = "READ-COMMITTED"; }
  | K_REPEATABLE K_READ { $$ = "REPEATABLE-READ"; }
  | K_SERIALIZABLE { $$ = "SERIALIZABLE"; }
  ;

/* Transactions and locks. */

begin
  : K_BEGIN optional_work
  | K_BEGIN K_OPTIMISTIC { STATEMENT->begin.optimistic = AST_YES; }
  | K_BEGIN K_PESSIMISTIC { STATEMENT->begin.optimistic = AST_NO; }
  | K_START K_TRANSACTION
  | K_START K_TRANSACTION begin_options
  ;
begin_options: begin_option | begin_options ',' begin_option ;
begin_option
  : K_WITH K_CONSISTENT K_SNAPSHOT { STATEMENT->begin.has_consistent_snapshot = true; }
  | K_READ K_ONLY { build_access_mode(p, @$, AST_YES); }
  | K_READ K_WRITE { build_access_mode(p, @$, AST_NO); }
  ;
optional_work: %empty | K_WORK ;
optional_chain: %empty { $$ = false; } | K_AND K_CHAIN { $$ = true; } | K_AND K_NO K_CHAIN { $$ = false; } ;
optional_release: %empty { $$ = false; } | K_RELEASE { $$ = true; } | K_NO K_RELEASE { $$ = false; } ;
completion_of_rollback
  : optional_chain optional_release { build_completion(p, @2, AST_ROLLBACK, $1, $2); }
  | K_TO name { STATEMENT->kind = AST_ROLLBACK_TO_SAVEPOINT; STATEMENT->name = $2; }
  | K_TO K_SAVEPOINT name { STATEMENT->kind = AST_ROLLBACK_TO_SAVEPOINT; STATEMENT->name = $3; }
  ;

table_locks: table_lock | table_locks ',' table_lock ;
table_lock: table_name table_alias lock_type { PUSH(STATEMENT->table_locks, (struct ast_table_lock){$1, $2, $3}); } ;
lock_type: K_READ { $$ = false; } | K_READ K_LOCAL { $$ = false; } | low_priority K_WRITE { $$ = true; } ;

kill
  : kill_word kill_id { STATEMENT->kill.id = $2; }
  | kill_word K_CONNECTION kill_id { STATEMENT->kill.id = $3; }
  | kill_word K_QUERY kill_id { STATEMENT->kill = (struct ast_kill){$3, true}; }
  ;
kill_word: K_KILL | K_KILL K_TIDB ;
kill_id
  : literal
  | variable
  | IDENTIFIER '(' optional_exprs ')' { $$ = build_named_call(p, @$, $1, $3, @4); }
  | '(' expr ')' { $$ = $2; }
  ;

prepare_source
  : STRING { $$ = build_string(p, @1, $1); }
  | user_variable { $$ = build_variable(p, @$, AST_USER_VARIABLE, $1, NO_EXPRS); }
  ;
deallocate: K_DEALLOCATE | K_DROP ;

flushed
  : flushed_tables
  | flushed_tables K_WITH K_READ K_LOCK { parser_unsupported(p, "FLUSH TABLES WITH READ LOCK"); }
  | IDENTIFIER { parser_expect(p, @1, "LOGS PRIVILEGES"); }
  | K_BINARY IDENTIFIER { parser_expect(p, @2, "LOGS"); }
  ;
flushed_tables: table_or_tables | table_or_tables table_names ;
