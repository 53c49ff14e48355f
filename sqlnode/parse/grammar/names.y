/* Entry points, names, and the small pieces that many statements share. */

start
  : START_STATEMENT { STATEMENT->kind = AST_EMPTY; }
  | START_STATEMENT statement { STATEMENT->text = parser_text(p, @2); }
  | START_EXPRESSION expr { p->expr = $2; }
  | START_QUERY query { p->query = $2; }
  ;

statement: explainable | explain | do | load_data | ddl | show | session_statement | account ;

plain_word: IDENTIFIER | QUOTED_IDENTIFIER | name_keyword ;
word: plain_word | function_keyword ;

name: word { $$ = parser_name(p, $1); } ;
optional_name: %empty { $$ = NULL; } | name ;
text: STRING { $$ = parser_name(p, $1); } ;
name_or_string: word | STRING ;
name_or_text: name_or_string { $$ = parser_name(p, $1); } ;
user_variable: USER_VARIABLE { $$ = parser_name(p, $1); } ;
charset_name: name_or_text | K_BINARY { $$ = "binary"; } ;
default_charset_name: charset_name | K_DEFAULT { $$ = NULL; } ;
optional_collate: %empty { $$ = NULL; } | K_COLLATE default_charset_name { $$ = $2; } ;
charset: K_CHARSET | K_CHAR K_SET ;

names
  : name { FIRST($$, $1); }
  | names ',' name { $$ = $1; PUSH($$, $3); }
  ;
optional_names: %empty { CLEAR($$); } | names ;
name_list: '(' names ')' { $$ = $2; } ;
optional_name_list: %empty { CLEAR($$); } | name_list ;

user_variables
  : user_variable { FIRST($$, $1); }
  | user_variables ',' user_variable { $$ = $1; PUSH($$, $3); }
  ;

table_name
  : name { $$ = (struct ast_table_name){NULL, $1}; }
  | name '.' name { $$ = (struct ast_table_name){$1, $3}; }
  ;
table_names
  : table_name { FIRST($$, $1); }
  | table_names ',' table_name { $$ = $1; PUSH($$, $3); }
  ;

column_name
  : name { $$ = (struct ast_column_name){NULL, NULL, $1}; }
  | name '.' name { $$ = (struct ast_column_name){NULL, $1, $3}; }
  | name '.' name '.' name { $$ = (struct ast_column_name){$1, $3, $5}; }
  ;
column_names
  : column_name { FIRST($$, $1); }
  | column_names ',' column_name { $$ = $1; PUSH($$, $3); }
  ;

number: INTEGER { $$ = build_number(p, @1); } ;
signed_number
  : number { $$ = build_signed_number(p, @1, $1, false); }
  | '+' number { $$ = build_signed_number(p, @2, $2, false); }
  | '-' number { $$ = build_signed_number(p, @2, $2, true); }
  ;
numbers
  : number { FIRST($$, $1); }
  | numbers ',' number { $$ = $1; PUSH($$, $3); }
  ;

not: K_NOT { $$ = true; } | TIGHT_NOT { $$ = true; } ;
optional_not: %empty { $$ = false; } | not ;
equals: '=' | ASSIGN ;
optional_equals: %empty | equals ;
optional_as: %empty | K_AS ;
optional_ignore: %empty { $$ = false; } | K_IGNORE { $$ = true; } ;
if_exists: %empty { $$ = false; } | K_IF K_EXISTS { $$ = true; } ;
if_not_exists: %empty { $$ = false; } | K_IF not K_EXISTS { $$ = true; } ;
key_or_index: K_KEY | K_INDEX ;
table_or_tables: K_TABLE | K_TABLES ;
