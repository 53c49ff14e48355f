/* Statements that change the schema or the layout of regions. */

ddl: database_ddl | table_ddl | alter_table | view_ddl | sequence_ddl | split | admin ;

/* Databases. */

database_ddl
  : K_CREATE K_DATABASE if_not_exists name database_options { build_database(p, AST_CREATE_DATABASE, $3, $4, $5); }
  | K_ALTER K_DATABASE name database_option database_options { build_alter_database(p, $3, $4, $5); }
  | K_ALTER K_DATABASE reserved_database_option database_options { build_alter_database(p, NULL, $3, $4); }
  | K_DROP K_DATABASE if_exists name { build_database(p, AST_DROP_DATABASE, $3, $4, (struct ast_options){0}); }
  ;
database_options: %empty { CLEAR($$); } | database_options database_option { $$ = $1; PUSH($$, *$2); } ;
database_option
  : charset_option
  | optional_default K_ENCRYPTION optional_equals text { $$ = build_text_option(p, AST_OPTION_ENCRYPTION, $4); }
  ;
/* What cannot be mistaken for the database's name. */
reserved_database_option
  : K_DEFAULT database_option { $$ = $2; }
  | K_CHAR K_SET optional_equals default_charset_name { $$ = build_text_option(p, AST_OPTION_CHARSET, $4); }
  | K_COLLATE optional_equals default_charset_name { $$ = build_text_option(p, AST_OPTION_COLLATION, $3); }
  ;

/* Tables. */

table_ddl
  : create_head '(' table_elements ')' create_options
  | create_head create_options
  | create_head K_LIKE table_name { STATEMENT->create_table->like = $3; }
  | create_head '(' K_LIKE table_name ')' { STATEMENT->create_table->like = $4; }
  | K_DROP optional_temporary table_or_tables if_exists table_names drop_behaviour {
        build_tables_statement(p, AST_DROP_TABLE, $4, $5);
        STATEMENT->is_temporary = $2;
    }
  | K_TRUNCATE optional_table table_name { STATEMENT->kind = AST_TRUNCATE_TABLE; PUSH(STATEMENT->tables, $3); }
  | K_RENAME table_or_tables renames { STATEMENT->kind = AST_RENAME_TABLE; }
  | K_ANALYZE binlog_advice table_or_tables table_names histogram_request {
        build_tables_statement(p, AST_ANALYZE_TABLE, false, $4);
    }
  | K_OPTIMIZE binlog_advice table_or_tables table_names {
        build_tables_statement(p, AST_ANALYZE_TABLE, false, $4);
        STATEMENT->upkeep = AST_UPKEEP_OPTIMIZE;
    }
  | K_CHECK table_or_tables table_names check_depths {
        build_tables_statement(p, AST_ANALYZE_TABLE, false, $3);
        STATEMENT->upkeep = AST_UPKEEP_CHECK;
    }
  ;
/* Every check is a full one. */
check_depths: %empty | check_depths word { parser_expect(p, @2, "QUICK FAST MEDIUM EXTENDED CHANGED"); } ;
/* mysqldump writes it. Every column gets a histogram anyway. */
histogram_request
  : %empty
  | histogram_columns
  | histogram_columns K_WITH number IDENTIFIER { parser_expect(p, @4, "BUCKETS"); }
  ;
histogram_columns: K_UPDATE IDENTIFIER K_ON names { parser_expect(p, @2, "HISTOGRAM"); } ;
optional_temporary: %empty { $$ = false; } | K_TEMPORARY { $$ = true; } ;
optional_table: %empty | K_TABLE ;
/* MySQL gives these no meaning either. */
drop_behaviour: %empty | K_RESTRICT | K_CASCADE ;
binlog_advice: %empty | K_LOCAL | K_NO_WRITE_TO_BINLOG ;
renames: rename | renames ',' rename ;
rename: table_name K_TO table_name { PUSH(STATEMENT->renames, (struct ast_rename){$1, $3}); } ;

create_head
  : K_CREATE optional_temporary K_TABLE if_not_exists table_name {
        STATEMENT->kind = AST_CREATE_TABLE;
        STATEMENT->is_conditional = $4;
        STATEMENT->create_table = NEW(struct ast_create_table);
        STATEMENT->create_table->table = $5;
        STATEMENT->create_table->is_temporary = $2;
    }
  ;
table_elements: table_element | table_elements ',' table_element ;
table_element
  : column_definition { build_add_column(p, $1); }
  | constraint { build_add_constraint(p, $1); }
  ;
create_options: create_partitioning | create_option_list create_partitioning ;
create_option_list: create_option | create_option_list create_option | create_option_list ',' create_option ;
create_option: table_option { PUSH(STATEMENT->create_table->options, *$1); } ;
create_partitioning: create_query | partitioning create_query { STATEMENT->create_table->partitioning = $1; } ;
create_query
  : %empty
  | query { STATEMENT->create_table->query = $1; }
  | K_AS query { STATEMENT->create_table->query = $2; }
  | K_IGNORE optional_as query { STATEMENT->create_table->query = $3; STATEMENT->create_table->is_ignore = true; }
  | K_REPLACE optional_as query { STATEMENT->create_table->query = $3; STATEMENT->create_table->is_replace = true; }
  ;

/* ALTER TABLE. Each change adds itself to the statement. */

alter_table
  : alter_head
  | alter_head alter_changes
  | alter_head repartition
  | alter_head alter_changes repartition
  | alter_head partition_change
  | alter_head alter_changes ',' partition_change
  | create_index index_advice_list
  | drop_index index_advice_list
  ;
alter_head: K_ALTER K_TABLE table_name { build_alter_table(p, $3); } ;
create_index
  : K_CREATE index_kind if_not_exists name optional_index_type K_ON table_name '(' key_parts ')' index_options {
        struct ast_constraint *index = build_index(p, $3, $4, $5, $9, $11);
        index->kind = $2;
        build_alter_table(p, $7);
        build_add_constraint(p, index);
    }
  ;
index_kind: K_INDEX { $$ = AST_CONSTRAINT_INDEX; } | K_UNIQUE K_INDEX { $$ = AST_CONSTRAINT_UNIQUE; } ;
drop_index
  : K_DROP K_INDEX if_exists name K_ON table_name {
        build_alter_table(p, $6);
        build_alter(p, AST_ALTER_DROP_INDEX, $4)->is_conditional = $3;
    }
  ;
index_advice_list: %empty | index_advice_list alter_advice ;
alter_advice
  : K_ALGORITHM optional_equals option_value { build_alter_advice(p, AST_ALTER_ALGORITHM, $3); }
  | K_LOCK optional_equals option_value { build_alter_advice(p, AST_ALTER_LOCK, $3); }
  ;

alter_changes: alter_change | alter_changes ',' alter_change ;
alter_change
  : K_ADD optional_column if_not_exists column_definition position {
        build_column_change(p, AST_ALTER_ADD_COLUMN, $3, NULL, $4, $5);
    }
  | K_ADD optional_column '(' table_elements ')'
  | K_ADD constraint { build_add_constraint(p, $2); }
  | K_CHANGE optional_column if_exists name column_definition position {
        build_column_change(p, AST_ALTER_CHANGE_COLUMN, $3, $4, $5, $6);
    }
  | K_MODIFY optional_column if_exists column_definition position {
        build_column_change(p, AST_ALTER_CHANGE_COLUMN, $3, $4->name, $4, $5);
    }
  | K_DROP optional_column if_exists name drop_behaviour {
        build_alter(p, AST_ALTER_DROP_COLUMN, $4)->is_conditional = $3;
    }
  | K_DROP key_or_index if_exists name { build_alter(p, AST_ALTER_DROP_INDEX, $4)->is_conditional = $3; }
  | K_DROP K_PRIMARY K_KEY { build_alter(p, AST_ALTER_DROP_INDEX, "PRIMARY"); }
  | K_DROP K_FOREIGN K_KEY if_exists name { build_alter(p, AST_ALTER_DROP_FOREIGN_KEY, $5)->is_conditional = $4; }
  | K_DROP K_CHECK name { build_alter(p, AST_ALTER_DROP_CHECK, $3); }
  | K_DROP K_CONSTRAINT name { build_alter(p, AST_ALTER_DROP_CONSTRAINT, $3); }
  | K_ALTER optional_column name K_SET K_DEFAULT default_value {
        build_alter(p, AST_ALTER_COLUMN_DEFAULT, $3)->default_value = $6;
    }
  | K_ALTER optional_column name K_DROP K_DEFAULT { build_alter(p, AST_ALTER_COLUMN_DEFAULT, $3); }
  | K_ALTER optional_column name K_SET visibility { build_alter(p, AST_ALTER_COLUMN_VISIBLE, $3)->is_on = $5; }
  | K_ALTER optional_column name K_SET { p->column = NEW(struct ast_column); } auto_random {
        build_alter(p, AST_ALTER_COLUMN_RANDOM, $3)->column = p->column;
    }
  | K_ALTER K_INDEX name alter_index_option {
        struct ast_alter *change = build_alter(p, AST_ALTER_INDEX_OPTIONS, $3);
        PUSH(change->options, *$4);
    }
  | K_ALTER check_or_constraint name enforcement { build_alter(p, AST_ALTER_CHECK_ENFORCED, $3)->is_on = $4; }
  | K_RENAME rename_to table_name { build_alter(p, AST_ALTER_RENAME_TABLE, NULL)->table = $3; }
  | K_RENAME K_COLUMN name K_TO name { build_alter(p, AST_ALTER_RENAME_COLUMN, $3)->new_name = $5; }
  | K_RENAME key_or_index name K_TO name { build_alter(p, AST_ALTER_RENAME_INDEX, $3)->new_name = $5; }
  | K_CONVERT K_TO charset default_charset_name optional_collate { build_convert_charset(p, $4, $5); }
  | K_DISABLE K_KEYS { build_alter(p, AST_ALTER_KEYS, NULL); }
  | K_ENABLE K_KEYS { build_alter(p, AST_ALTER_KEYS, NULL)->is_on = true; }
  | K_FORCE { build_alter(p, AST_ALTER_FORCE, NULL); }
  | K_ORDER K_BY { parser_unsupported(p, "ALTER TABLE ... ORDER BY"); }
  | alter_options { build_alter(p, AST_ALTER_OPTIONS, NULL)->options = $1; }
  | alter_advice
  ;
optional_column: %empty | K_COLUMN ;
check_or_constraint: K_CHECK | K_CONSTRAINT ;
rename_to: %empty | K_TO | K_AS ;
/* Only its position is filled in. */
position
  : %empty { $$ = NEW(struct ast_alter); }
  | K_FIRST { $$ = NEW(struct ast_alter); $$->is_first = true; }
  | K_AFTER name { $$ = NEW(struct ast_alter); $$->after = $2; }
  ;
alter_options
  : alter_option { FIRST($$, *$1); }
  | alter_options alter_option { $$ = $1; PUSH($$, *$2); }
  ;
alter_option: table_option | K_FORCE table_option { $$ = build_forced_option(p, @2, $2); } ;

repartition
  : partitioning { build_alter(p, AST_ALTER_PARTITION_BY, NULL)->partitioning = $1; }
  | K_REMOVE K_PARTITIONING { build_alter(p, AST_ALTER_REMOVE_PARTITIONING, NULL); }
  ;
partition_change
  : K_ADD K_PARTITION if_not_exists partition_list {
        struct ast_alter *change = build_alter(p, AST_ALTER_ADD_PARTITION, NULL);
        change->is_conditional = $3;
        change->partitions = $4;
    }
  | K_ADD K_PARTITION K_PARTITIONS number { build_alter(p, AST_ALTER_ADD_PARTITION, NULL)->count = $4; }
  | K_DROP K_PARTITION if_exists names {
        struct ast_alter *change = build_alter(p, AST_ALTER_DROP_PARTITION, NULL);
        change->is_conditional = $3;
        change->names = $4;
    }
  | K_TRUNCATE K_PARTITION names { build_alter(p, AST_ALTER_TRUNCATE_PARTITION, NULL)->names = $3; }
  | K_TRUNCATE K_PARTITION K_ALL { build_alter(p, AST_ALTER_TRUNCATE_PARTITION, NULL); }
  | K_COALESCE K_PARTITION number { build_alter(p, AST_ALTER_COALESCE_PARTITION, NULL)->count = $3; }
  | K_REORGANIZE K_PARTITION names K_INTO partition_list {
        struct ast_alter *change = build_alter(p, AST_ALTER_REORGANIZE_PARTITION, NULL);
        change->names = $3;
        change->partitions = $5;
    }
  | K_EXCHANGE K_PARTITION name K_WITH K_TABLE table_name validation {
        struct ast_alter *change = build_alter(p, AST_ALTER_EXCHANGE_PARTITION, $3);
        change->table = $6;
        change->is_on = $7;
    }
  ;
validation: %empty { $$ = true; } | K_WITH K_VALIDATION { $$ = true; } | K_WITHOUT K_VALIDATION { $$ = false; } ;

/* Views. */

view_ddl
  : K_CREATE view
  | K_CREATE K_OR K_REPLACE view { STATEMENT->view->or_replace = true; }
  | K_ALTER view { STATEMENT->view->or_replace = STATEMENT->view->is_alter = true; }
  | K_DROP K_VIEW if_exists table_names drop_behaviour { build_tables_statement(p, AST_DROP_VIEW, $3, $4); }
  ;
view
  : view_algorithm view_definer view_security K_VIEW table_name optional_name_list K_AS query check_option {
        STATEMENT->kind = AST_CREATE_VIEW;
        STATEMENT->view = NEW(struct ast_view);
        *STATEMENT->view = (struct ast_view){.algorithm = $1, .definer = $2, .is_invoker_security = $3, .name = $5,
                                             .columns = $6, .query = $8, .check_option = $9};
    }
  ;
view_algorithm
  : %empty { $$ = NULL; }
  | K_ALGORITHM '=' word { $$ = parser_choose(p, @3, "UNDEFINED MERGE TEMPTABLE"); }
  ;
view_definer: %empty { CLEAR($$); } | K_DEFINER '=' user { $$ = $3; } ;
view_security
  : %empty { $$ = false; }
  | K_SQL K_SECURITY K_DEFINER { $$ = false; }
  | K_SQL K_SECURITY K_INVOKER { $$ = true; }
  ;
user
  : name_or_text { $$ = (struct ast_user){$1, "%"}; }
  | name_or_text user_variable { $$ = (struct ast_user){$1, $2}; }
  | K_CURRENT_USER optional_parentheses { CLEAR($$); }
  ;
check_option
  : %empty { $$ = AST_CHECK_OPTION_NONE; }
  | K_WITH K_CHECK K_OPTION { $$ = AST_CHECK_OPTION_CASCADED; }
  | K_WITH K_CASCADED K_CHECK K_OPTION { $$ = AST_CHECK_OPTION_CASCADED; }
  | K_WITH K_LOCAL K_CHECK K_OPTION { $$ = AST_CHECK_OPTION_LOCAL; }
  ;

/* Sequences. */

sequence_ddl
  : K_CREATE K_SEQUENCE if_not_exists table_name sequence_options {
        build_sequence(p, AST_CREATE_SEQUENCE, $3, $4, $5);
    }
  | K_ALTER K_SEQUENCE if_exists table_name sequence_options { build_sequence(p, AST_ALTER_SEQUENCE, $3, $4, $5); }
  | K_DROP K_SEQUENCE if_exists table_names { build_tables_statement(p, AST_DROP_SEQUENCE, $3, $4); }
  ;
sequence_options: %empty { CLEAR($$); } | sequence_options sequence_option { $$ = $1; PUSH($$, *$2); } ;
sequence_option
  : K_START with_or_equals signed_number { $$ = build_sequence_option(p, AST_OPTION_START, &$3); }
  | K_RESTART with_or_equals signed_number { $$ = build_sequence_option(p, AST_OPTION_RESTART, &$3); }
  | K_RESTART { $$ = build_sequence_option(p, AST_OPTION_RESTART, NULL); }
  | K_INCREMENT by_or_equals signed_number { $$ = build_sequence_option(p, AST_OPTION_INCREMENT, &$3); }
  | K_MINVALUE optional_equals signed_number { $$ = build_sequence_option(p, AST_OPTION_MINVALUE, &$3); }
  | K_MAXVALUE optional_equals signed_number { $$ = build_sequence_option(p, AST_OPTION_MAXVALUE, &$3); }
  | K_CACHE optional_equals signed_number { $$ = build_sequence_option(p, AST_OPTION_CACHE, &$3); }
  | no_minvalue { $$ = build_sequence_option(p, AST_OPTION_MINVALUE, NULL); }
  | no_maxvalue { $$ = build_sequence_option(p, AST_OPTION_MAXVALUE, NULL); }
  | no_cache { $$ = build_sequence_option(p, AST_OPTION_CACHE, NULL); }
  | K_CYCLE { $$ = build_sequence_option(p, AST_OPTION_CYCLE, &(int64_t){1}); }
  | no_cycle { $$ = build_sequence_option(p, AST_OPTION_CYCLE, &(int64_t){0}); }
  | K_COMMENT optional_equals text { $$ = build_text_option(p, AST_OPTION_COMMENT, $3); }
  | IDENTIFIER optional_equals name_or_text {
        parser_expect(p, @1, "ENGINE");
        $$ = build_text_option(p, AST_OPTION_ENGINE, $3);
    }
  ;
with_or_equals: K_WITH | optional_equals ;
by_or_equals: K_BY | optional_equals ;
no_minvalue: K_NOMINVALUE | K_NO K_MINVALUE ;
no_maxvalue: K_NOMAXVALUE | K_NO K_MAXVALUE ;
no_cache: K_NOCACHE | K_NO K_CACHE ;
no_cycle: K_NOCYCLE | K_NO K_CYCLE ;

/* Regions and jobs. */

split
  : split_head K_BY split_points { STATEMENT->split->points = $3; }
  | split_head K_REGIONS number {
        STATEMENT->split->finds_points = true;
        STATEMENT->split->region_count = $3;
    }
  | split_head K_BETWEEN '(' optional_exprs ')' K_AND '(' optional_exprs ')' K_REGIONS number {
        STATEMENT->split->low = $4;
        STATEMENT->split->high = $8;
        STATEMENT->split->region_count = $11;
    }
  ;
split_head
  : K_SPLIT region_for optional_partition K_TABLE table_name partition_names optional_index {
        STATEMENT->kind = AST_SPLIT;
        STATEMENT->split = NEW(struct ast_split);
        *STATEMENT->split = (struct ast_split){.table = $5, .partitions = $6, .index = $7};
    }
  ;
region_for: %empty | K_REGION K_FOR ;
optional_partition: %empty | K_PARTITION ;
optional_index: %empty { $$ = NULL; } | K_INDEX index_name { $$ = $2; } ;
split_points
  : '(' exprs ')' { FIRST($$, $2); }
  | split_points ',' '(' exprs ')' { $$ = $1; PUSH($$, $4); }
  ;

admin
  : K_ADMIN K_CHECK K_TABLE table_names { build_admin(p, AST_ADMIN_CHECK_TABLE)->tables = $4; }
  | K_ADMIN K_CHECK K_INDEX table_name index_name {
        build_admin(p, AST_ADMIN_CHECK_INDEX)->index = $5;
        PUSH(STATEMENT->admin->tables, $4);
    }
  | K_ADMIN K_SHOW K_DDL K_JOBS optional_where { build_admin(p, AST_ADMIN_SHOW_DDL_JOBS)->where = $5; }
  | K_ADMIN K_SHOW K_DDL K_JOBS number optional_where {
        build_admin(p, AST_ADMIN_SHOW_DDL_JOBS)->where = $6;
        STATEMENT->admin->job_count = $5;
    }
  | K_ADMIN K_CANCEL K_DDL K_JOBS numbers { build_admin(p, AST_ADMIN_CANCEL_DDL_JOBS)->job_ids = $5; }
  ;
