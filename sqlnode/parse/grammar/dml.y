/* Statements that read and write rows. */

explainable: select | insert | update | delete ;

select
  : query { build_select_statement(p, $1); }
  | query K_INTO user_variables optional_lockings {
        build_into(p, $3, NULL);
        for (size_t i = 0; i < $4.len; i++)
            PUSH($1->locking, $4.items[i]);
        build_select_statement(p, $1);
    }
  ;

explain
  : describe explainable { build_explain(p, @2, false, NULL); }
  | describe K_ANALYZE explainable { build_explain(p, @3, true, NULL); }
  | describe K_FORMAT '=' name_or_text explainable { build_explain(p, @5, false, $4); }
  | describe K_ANALYZE K_FORMAT '=' name_or_text explainable { build_explain(p, @6, true, $5); }
  | describe table_name { build_show(p, AST_SHOW_COLUMNS)->table = $2; }
  | describe table_name name_or_text { build_show(p, AST_SHOW_COLUMNS)->table = $2; STATEMENT->show->like = $3; }
  ;
describe: K_DESCRIBE | K_DESC ;

do: K_DO exprs { STATEMENT->kind = AST_DO; STATEMENT->exprs = $2; } ;

/* INSERT and REPLACE. */

insert
  : insert_head insert_source
  | insert_head insert_source ON_DUPLICATE K_KEY K_UPDATE assignments {
        if (STATEMENT->insert->is_replace)
            parser_fail_at(p, @3);
        STATEMENT->insert->on_duplicate = $6;
    }
  ;
insert_head
  : K_INSERT priority optional_ignore optional_into_word table_name partition_names {
        build_insert(p, $5, $6)->is_ignore = $3;
    }
  | K_REPLACE priority optional_into_word table_name partition_names { build_insert(p, $4, $5)->is_replace = true; }
  ;
priority: %empty | K_LOW_PRIORITY | K_HIGH_PRIORITY | K_DELAYED ;
optional_into_word: %empty | K_INTO ;

insert_source
  : insert_data
  | insert_columns insert_data { STATEMENT->insert->columns = $1; }
  | K_SET assignments row_alias { build_insert_set(p, $2); }
  ;
insert_columns: '(' ')' { CLEAR($$); } | '(' column_names ')' { $$ = $2; } ;
insert_data
  : K_VALUES insert_rows row_alias { STATEMENT->insert->rows = $2; }
  | K_VALUE insert_rows row_alias { STATEMENT->insert->rows = $2; }
  | query { build_insert_query(p, $1); }
  ;
insert_rows
  : row_values { FIRST($$, $1); }
  | insert_rows ',' row_values { $$ = $1; PUSH($$, $3); }
  ;
row_values: '(' ')' { CLEAR($$); } | '(' values ')' { $$ = $2; } ;
values
  : value { FIRST($$, $1); }
  | values ',' value { $$ = $1; PUSH($$, $3); }
  ;
value: expr | K_DEFAULT { $$ = build_expr(p, @$, AST_DEFAULT, NO_EXPRS); } ;
row_alias
  : %empty
  | K_AS name optional_name_list { STATEMENT->insert->row_alias = $2; STATEMENT->insert->column_aliases = $3; }
  ;
assignments
  : column_name equals value { FIRST($$, (struct ast_assignment){$1, $3}); }
  | assignments ',' column_name equals value { $$ = $1; PUSH($$, (struct ast_assignment){$3, $5}); }
  ;

/* UPDATE and DELETE. */

optional_with: %empty { $$ = NEW(struct ast_with); } | with ;
write_limit: %empty { CLEAR($$); } | K_LIMIT limit_value { $$ = (struct ast_limit){.count = $2}; } ;

update
  : optional_with K_UPDATE low_priority optional_ignore from_list K_SET assignments optional_where optional_order_by
    write_limit {
        build_update(p, &(struct ast_update){.with = *$1, .is_ignore = $4, .from = $5, .assignments = $7, .where = $8,
                                             .order_by = $9, .limit = $10});
    }
  ;
low_priority: %empty | K_LOW_PRIORITY ;

delete
  : delete_head K_FROM table_name table_alias partition_names optional_where optional_order_by write_limit {
        struct ast_delete *delete_ = STATEMENT->delete_;
        delete_->from = build_table(p, $3, $4);
        delete_->from->partitions = $5;
        delete_->where = $6;
        delete_->order_by = $7;
        delete_->limit = $8;
    }
  | delete_head delete_targets K_FROM from_list optional_where { build_multiple_delete(p, $2, $4, $5); }
  | delete_head K_FROM delete_targets K_USING from_list optional_where { build_multiple_delete(p, $3, $5, $6); }
  ;
delete_head
  : optional_with K_DELETE low_priority quick optional_ignore {
        STATEMENT->kind = AST_DELETE;
        STATEMENT->delete_ = NEW(struct ast_delete);
        STATEMENT->delete_->with = *$1;
        STATEMENT->delete_->is_ignore = $5;
    }
  ;
quick: %empty %prec SHORTER | K_QUICK ;
delete_targets
  : delete_target { FIRST($$, $1); }
  | delete_targets ',' delete_target { $$ = $1; PUSH($$, $3); }
  ;
delete_target
  : table_name
  | name '.' '*' { $$ = (struct ast_table_name){NULL, $1}; }
  | name '.' name '.' '*' { $$ = (struct ast_table_name){$1, $3}; }
  ;

/* LOAD DATA. */

load_data: load_head load_charset load_fields load_lines load_skip load_columns load_assignments ;
load_head
  : K_LOAD K_DATA load_priority load_file load_duplicates K_INTO K_TABLE table_name partition_names {
        STATEMENT->load_data->table = $8;
        STATEMENT->load_data->partitions = $9;
    }
  ;
load_priority: low_priority | K_CONCURRENT ;
load_file
  : K_LOCAL K_INFILE STRING { build_load_data(p, parser_client_bytes(p, $3)); }
  | K_INFILE STRING { build_load_data(p, $2); parser_unsupported(p, "LOAD DATA without LOCAL"); }
  ;
load_duplicates
  : %empty
  | K_REPLACE { STATEMENT->load_data->is_replace = true; }
  | K_IGNORE { STATEMENT->load_data->is_ignore = true; }
  ;
load_charset: %empty | charset charset_name { STATEMENT->load_data->charset = $2; } ;
load_fields: %empty | columns_or_fields field_formats ;
columns_or_fields: K_COLUMNS | K_FIELDS ;
field_formats: field_format | field_formats field_format ;
field_format
  : K_TERMINATED K_BY bytes_literal { STATEMENT->load_data->field_end = $3; }
  | K_ENCLOSED K_BY bytes_literal { STATEMENT->load_data->enclosure = $3; }
  | K_OPTIONALLY K_ENCLOSED K_BY bytes_literal { STATEMENT->load_data->enclosure = $4; }
  | K_ESCAPED K_BY bytes_literal { STATEMENT->load_data->escape = $3; }
  ;
load_lines: %empty | K_LINES line_formats ;
line_formats: line_format | line_formats line_format ;
line_format
  : K_TERMINATED K_BY bytes_literal { STATEMENT->load_data->line_end = $3; }
  | K_STARTING K_BY bytes_literal { STATEMENT->load_data->line_start = $3; }
  ;
load_skip: %empty | K_IGNORE number lines_or_rows { STATEMENT->load_data->skipped_lines = $2; } ;
lines_or_rows: K_LINES | K_ROWS ;
load_columns: %empty | '(' ')' | '(' load_targets ')' { STATEMENT->load_data->targets = $2; } ;
load_targets
  : load_target { FIRST($$, $1); }
  | load_targets ',' load_target { $$ = $1; PUSH($$, $3); }
  ;
load_target: column | user_variable { $$ = build_variable(p, @$, AST_USER_VARIABLE, $1, NO_EXPRS); } ;
load_assignments: %empty | K_SET assignments { STATEMENT->load_data->assignments = $2; } ;
