/* The parts of a table's definition: types, columns, keys, options and partitions. */

/* Types. build_type.c knows their names, and what each may be followed by. */

type
  : type_head type_arguments
  | K_ENUM '(' members ')' { build_member_type(p, TYPE_ENUM, $3); }
  | K_SET '(' members ')' { build_member_type(p, TYPE_SET, $3); }
  | type type_modifier
  ;
type_head: type_name { build_column_type(p, $1, @1); } ;
type_name
  : TYPE_WORD
  | IDENTIFIER
  | K_BINARY
  | K_CHAR
  | K_NCHAR
  | K_DATE
  | K_TIME
  | K_TIMESTAMP
  | K_SERIAL
  | K_DOUBLE
  | K_DOUBLE K_PRECISION { $$ = $1; }
  | K_CHAR K_VARYING { $$ = SLICE_LITERAL("VARCHAR"); }
  | K_NATIONAL K_CHAR { $$ = SLICE_LITERAL("NCHAR"); }
  | K_NATIONAL K_CHAR K_VARYING { $$ = SLICE_LITERAL("NVARCHAR"); }
  | K_NCHAR K_VARYING { $$ = SLICE_LITERAL("NVARCHAR"); }
  | K_NATIONAL TYPE_WORD { parser_expect(p, @2, "VARCHAR"); $$ = SLICE_LITERAL("NVARCHAR"); }
  | K_NCHAR TYPE_WORD { parser_expect(p, @2, "VARCHAR"); $$ = SLICE_LITERAL("NVARCHAR"); }
  | K_LONG { $$ = SLICE_LITERAL("MEDIUMTEXT"); }
  | K_LONG TYPE_WORD {
        $$ = parser_expect(p, @2, "VARCHAR VARBINARY") == 0 ? SLICE_LITERAL("MEDIUMTEXT") : SLICE_LITERAL("MEDIUMBLOB");
    }
  ;
type_arguments
  : %empty { build_type_arguments(p, @$, 0, 0, 0); }
  | '(' number ')' { build_type_arguments(p, @$, 1, $2, 0); }
  | '(' number ',' number ')' { build_type_arguments(p, @$, 2, $2, $4); }
  ;
type_modifier
  : K_SIGNED { build_numeric_modifier(p, @1); }
  | K_UNSIGNED { build_numeric_modifier(p, @1)->is_unsigned = true; }
  | K_ZEROFILL { build_numeric_modifier(p, @1)->is_unsigned = true; p->type->is_zerofill = true; }
  | text_modifier
  ;
text_modifier
  : K_BINARY { build_text_modifier(p, @1, NULL)->has_binary_collation = true; }
  | K_ASCII { build_text_modifier(p, @1, "latin1"); }
  | K_BYTE { build_text_modifier(p, @1, "binary"); }
  | charset charset_name { build_text_modifier(p, @1, $2); }
  ;
members
  : bytes_literal { FIRST($$, $1); }
  | members ',' bytes_literal { $$ = $1; PUSH($$, $3); }
  ;

cast_type
  : cast_head type_arguments { $$ = p->type; }
  | cast_type text_modifier { $$ = $1; }
  ;
cast_head
  : cast_name { build_cast_type(p, @1); }
  | K_DOUBLE K_PRECISION { build_cast_type(p, @1); }
  | signedness TYPE_WORD { parser_expect(p, @2, "INT INTEGER"); build_cast_type(p, @1); }
  ;
cast_name: TYPE_WORD | IDENTIFIER | K_BINARY | K_CHAR | K_NCHAR | K_DATE | K_TIME | K_DOUBLE | signedness ;
signedness: K_SIGNED | K_UNSIGNED ;

/* Columns. */

column_definition
  : column_attributes { $$ = p->column; }
  | column_attributes reference { $$ = p->column; build_column_key(p, AST_CONSTRAINT_FOREIGN_KEY)->reference = *$2; }
  ;
column_attributes: column_start type | column_attributes column_attribute ;
column_start: name { p->column = NEW(struct ast_column); p->column->name = $1; p->type = &p->column->type; } ;
auto_random
  : K_AUTO_RANDOM { p->column->is_auto_random = true; }
  | K_AUTO_RANDOM '(' numbers ')' { build_auto_random(p, @3, $3); }
  ;
column_attribute
  : K_NULL { p->column->nullability = AST_NULL_ALLOWED; }
  | not K_NULL { p->column->nullability = AST_NULL_FORBIDDEN; }
  | K_DEFAULT default_value { p->column->default_value = $2; }
  | K_ON K_UPDATE default_value { p->column->on_update = build_on_update(p, @3, $3); }
  | K_AUTO_INCREMENT { p->column->is_auto_increment = true; }
  | K_SERIAL K_DEFAULT K_VALUE { build_serial(p); }
  | auto_random
  | primary_key { build_column_key(p, AST_CONSTRAINT_PRIMARY_KEY); }
  | primary_key clustering {
        struct ast_constraint *key = build_column_key(p, AST_CONSTRAINT_PRIMARY_KEY);
        PUSH(key->options, *$2);
    }
  | K_UNIQUE %prec SHORTER { build_column_key(p, AST_CONSTRAINT_UNIQUE); }
  | K_UNIQUE K_KEY { build_column_key(p, AST_CONSTRAINT_UNIQUE); }
  | K_COMMENT text { p->column->comment = $2; }
  | K_COLLATE charset_name { p->column->type.collation = $2; }
  | visibility { p->column->is_invisible = !$1; }
  | generated_always K_AS '(' expr ')' storage { p->column->generated = $4; }
  | check { PUSH(p->column->constraints, $1); }
  | constraint_name check { $2->name = $1; PUSH(p->column->constraints, $2); }
  | enforcement { build_column_enforcement(p, @1, $1); }
  ;
primary_key: K_KEY | K_PRIMARY K_KEY ;
generated_always: %empty | K_GENERATED K_ALWAYS ;
storage: %empty | K_VIRTUAL | K_STORED { p->column->is_stored = true; } ;
visibility: K_VISIBLE { $$ = true; } | K_INVISIBLE { $$ = false; } ;
enforcement: K_ENFORCED { $$ = true; } | not K_ENFORCED { $$ = false; } ;

default_value
  : signed_literal { $$ = (struct ast_default){$1}; }
  | clock { $$ = (struct ast_default){$1}; }
  | IDENTIFIER '(' optional_exprs ')' { $$ = (struct ast_default){build_named_call(p, @$, $1, $3, @4)}; }
  | K_NEXT K_VALUE K_FOR table_name { $$ = (struct ast_default){build_next_value(p, @$, @4, $4)}; }
  | '(' expr ')' { $$ = (struct ast_default){$2, true}; }
  ;

/* Keys and constraints. */

constraint
  : key_or_index index_head { $$ = $2; $$->kind = AST_CONSTRAINT_INDEX; }
  | named_constraint
  | constraint_name named_constraint { $$ = $2; $$->name = $1; }
  ;
constraint_name: K_CONSTRAINT optional_name { $$ = $2; } ;
named_constraint
  : K_PRIMARY K_KEY index_head { $$ = $3; $$->kind = AST_CONSTRAINT_PRIMARY_KEY; }
  | K_UNIQUE index_head { $$ = $2; $$->kind = AST_CONSTRAINT_UNIQUE; }
  | K_UNIQUE key_or_index index_head { $$ = $3; $$->kind = AST_CONSTRAINT_UNIQUE; }
  | K_FOREIGN K_KEY if_not_exists optional_name '(' key_parts ')' reference {
        $$ = NEW(struct ast_constraint);
        *$$ = (struct ast_constraint){AST_CONSTRAINT_FOREIGN_KEY, .if_not_exists = $3, .index_name = $4, .parts = $6,
                                      .reference = *$8};
    }
  | check
  | check enforcement { $$ = $1; $$->is_enforced = $2; }
  ;
check
  : K_CHECK '(' expr ')' {
        $$ = NEW(struct ast_constraint);
        *$$ = (struct ast_constraint){AST_CONSTRAINT_CHECK, .check = $3, .is_enforced = true};
    }
  ;
index_head
  : if_not_exists optional_name optional_index_type '(' key_parts ')' index_options {
        $$ = build_index(p, $1, $2, $3, $5, $7);
    }
  ;
key_parts
  : key_part descending { $1.is_descending = $2; FIRST($$, $1); }
  | key_parts ',' key_part descending { $3.is_descending = $4; $$ = $1; PUSH($$, $3); }
  ;
key_part
  : name { $$ = (struct ast_key_part){.column = $1}; }
  | name '(' number ')' { $$ = build_key_prefix(p, $1, $3); }
  | '(' expr ')' { $$ = (struct ast_key_part){.expr = $2}; }
  ;

index_options: %empty { CLEAR($$); } | index_options index_option { $$ = $1; PUSH($$, *$2); } ;
index_option
  : index_type
  | clustering
  | alter_index_option
  | K_COMMENT text { $$ = build_text_option(p, AST_OPTION_COMMENT, $2); }
  | K_GLOBAL { $$ = build_number_option(p, AST_OPTION_GLOBAL, 1); }
  | K_LOCAL { $$ = build_number_option(p, AST_OPTION_GLOBAL, 0); }
  ;
alter_index_option
  : visibility { $$ = build_number_option(p, AST_OPTION_VISIBLE, $1); }
  | IDENTIFIER optional_equals number { $$ = build_index_option(p, @1, $3); }
  ;
clustering
  : K_CLUSTERED { $$ = build_number_option(p, AST_OPTION_CLUSTERED, 1); }
  | K_NONCLUSTERED { $$ = build_number_option(p, AST_OPTION_CLUSTERED, 0); }
  ;
index_type
  : K_USING word { $$ = build_text_option(p, AST_OPTION_INDEX_TYPE, parser_choose(p, @2, "BTREE HASH")); }
  ;
optional_index_type: %empty { $$ = NULL; } | index_type ;

reference
  : K_REFERENCES table_name optional_name_list { $$ = NEW(struct ast_reference); $$->table = $2; $$->columns = $3; }
  | reference K_ON K_DELETE reference_action { $$ = $1; $$->on_delete = $4; }
  | reference K_ON K_UPDATE reference_action { $$ = $1; $$->on_update = $4; }
  ;
reference_action
  : K_RESTRICT { $$ = AST_REFERENCE_RESTRICT; }
  | K_CASCADE { $$ = AST_REFERENCE_CASCADE; }
  | K_SET K_NULL { $$ = AST_REFERENCE_SET_NULL; }
  | K_SET K_DEFAULT { $$ = AST_REFERENCE_SET_DEFAULT; }
  | K_NO K_ACTION { $$ = AST_REFERENCE_NO_ACTION; }
  ;

/* Options. build_ddl.c knows those that are not keywords. */

table_option
  : charset_option
  | K_COMMENT optional_equals text { $$ = build_text_option(p, AST_OPTION_COMMENT, $3); }
  | K_ENCRYPTION optional_equals text { $$ = build_text_option(p, AST_OPTION_ENCRYPTION, $3); }
  | K_AUTO_INCREMENT optional_equals number { $$ = build_number_option(p, AST_OPTION_AUTO_INCREMENT, $3); }
  | IDENTIFIER optional_equals option_value { $$ = build_table_option(p, @1, $3, @3); }
  ;
option_value: name_or_string | INTEGER | K_DEFAULT ;
charset_option
  : optional_default charset optional_equals default_charset_name { $$ = build_text_option(p, AST_OPTION_CHARSET, $4); }
  | optional_default K_COLLATE optional_equals default_charset_name {
        $$ = build_text_option(p, AST_OPTION_COLLATION, $4);
    }
  ;
optional_default: %empty | K_DEFAULT ;

/* Partitions. */

partitioning: K_PARTITION K_BY counted_partition_method optional_partition_list { $$ = $3; $$->partitions = $4; } ;
counted_partition_method
  : partition_method
  | partition_method K_PARTITIONS number { $$ = $1; $$->has_count = true; $$->count = $3; }
  ;
partition_method
  : range_or_list '(' expr ')' { $$ = NEW(struct ast_partitioning); $$->method = $1; $$->expr = $3; }
  | range_or_list K_COLUMNS name_list { $$ = NEW(struct ast_partitioning); $$->method = $1; $$->columns = $3; }
  | optional_linear K_HASH '(' expr ')' {
        $$ = NEW(struct ast_partitioning);
        *$$ = (struct ast_partitioning){AST_PARTITION_HASH, .is_linear = $1, .expr = $4};
    }
  | optional_linear K_KEY key_algorithm '(' optional_names ')' {
        $$ = NEW(struct ast_partitioning);
        *$$ = (struct ast_partitioning){AST_PARTITION_KEY, .is_linear = $1, .columns = $5};
    }
  ;
/* It chooses between two hashes of MySQL, neither of which Shoal uses. */
key_algorithm: %empty | K_ALGORITHM '=' INTEGER { parser_expect(p, @3, "1 2"); } ;
range_or_list: K_RANGE { $$ = AST_PARTITION_RANGE; } | K_LIST { $$ = AST_PARTITION_LIST; } ;
optional_linear: %empty { $$ = false; } | K_LINEAR { $$ = true; } ;

optional_partition_list: %empty %prec SHORTER { CLEAR($$); } | partition_list ;
partition_list: '(' partitions ')' { $$ = $2; } ;
partitions
  : partition { FIRST($$, *$1); }
  | partitions ',' partition { $$ = $1; PUSH($$, *$3); }
  ;
partition: K_PARTITION name partition_values partition_options { $$ = $3; $$->name = $2; $$->options = $4; } ;
partition_options
  : %empty { CLEAR($$); }
  | partition_options K_COMMENT optional_equals text {
        $$ = $1;
        PUSH($$, *build_text_option(p, AST_OPTION_COMMENT, $4));
    }
  | partition_options IDENTIFIER optional_equals option_value {
        $$ = $1;
        PUSH($$, *build_partition_option(p, @2, $4, @4));
    }
  ;
partition_values
  : %empty { $$ = build_partition(p, AST_VALUES_NONE, NO_EXPRS); }
  | K_VALUES K_LESS K_THAN K_MAXVALUE { $$ = build_partition(p, AST_VALUES_LESS_THAN, EXPRS(NULL)); }
  | K_VALUES K_LESS K_THAN '(' partition_bounds ')' { $$ = build_partition(p, AST_VALUES_LESS_THAN, $5); }
  | K_VALUES K_IN '(' values ')' { $$ = build_partition(p, AST_VALUES_IN, $4); }
  | K_DEFAULT { $$ = build_partition(p, AST_VALUES_IN, EXPRS(build_expr(p, @$, AST_DEFAULT, NO_EXPRS))); }
  ;
partition_bounds
  : partition_bound { FIRST($$, $1); }
  | partition_bounds ',' partition_bound { $$ = $1; PUSH($$, $3); }
  ;
partition_bound: expr | K_MAXVALUE { $$ = NULL; } ;
