/* Expressions, from the loosest level to the tightest. The levels are MySQL's, so `a = b LIKE c` groups as it does. */

expr
  : expr K_OR expr { $$ = build_connective(p, @$, AST_OP_OR, $1, $3); }
  | expr K_XOR expr { $$ = OPERATOR(@$, AST_OP_XOR, $1, $3); }
  | expr K_AND expr { $$ = build_connective(p, @$, AST_OP_AND, $1, $3); }
  | K_NOT expr { $$ = OPERATOR(@$, AST_OP_NOT, $2); }
  | comparable K_IS optional_not K_TRUE { $$ = build_negated(p, $3, OPERATOR(@$, AST_OP_IS_TRUE, $1)); }
  | comparable K_IS optional_not K_FALSE { $$ = build_negated(p, $3, OPERATOR(@$, AST_OP_IS_FALSE, $1)); }
  | comparable K_IS optional_not K_UNKNOWN { $$ = build_negated(p, $3, OPERATOR(@$, AST_OP_IS_NULL, $1)); }
  | comparable %prec SHORTER
  ;

comparable
  : comparable K_IS optional_not K_NULL { $$ = build_negated(p, $3, OPERATOR(@$, AST_OP_IS_NULL, $1)); }
  | comparable comparison predicate { $$ = OPERATOR(@$, $2, $1, $3); }
  | comparable comparison any query_parens { $$ = build_quantified(p, @$, AST_ANY, $2, $1, $4); }
  | comparable comparison K_ALL query_parens { $$ = build_quantified(p, @$, AST_ALL, $2, $1, $4); }
  | predicate
  ;
any: K_ANY | K_SOME ;
comparison
  : '=' { $$ = AST_OP_EQ; }
  | NULL_SAFE_EQ { $$ = AST_OP_NULL_SAFE_EQ; }
  | NE { $$ = AST_OP_NE; }
  | '<' { $$ = AST_OP_LT; }
  | LE { $$ = AST_OP_LE; }
  | '>' { $$ = AST_OP_GT; }
  | GE { $$ = AST_OP_GE; }
  ;

predicate
  : operand in query_parens { $$ = build_negated(p, $2, build_quantified(p, @$, AST_ANY, AST_OP_EQ, $1, $3)); }
  | operand in '(' exprs ')' { $$ = build_negated(p, $2, build_operator(p, @$, AST_OP_IN, exprs_prepend(p, $1, $4))); }
  | operand between operand K_AND predicate { $$ = build_negated(p, $2, OPERATOR(@$, AST_OP_BETWEEN, $1, $3, $5)); }
  | operand like primary %prec SHORTER { $$ = build_negated(p, $2, OPERATOR(@$, AST_OP_LIKE, $1, $3)); }
  | operand like primary K_ESCAPE primary { $$ = build_negated(p, $2, OPERATOR(@$, AST_OP_LIKE, $1, $3, $5)); }
  | operand regexp operand %prec K_REGEXP { $$ = build_negated(p, $2, OPERATOR(@$, AST_OP_REGEXP, $1, $3)); }
  | operand MEMBER_OF '(' expr ')' { $$ = OPERATOR(@$, AST_OP_MEMBER_OF, $1, $4); }
  | operand SOUNDS_LIKE operand {
        $$ = OPERATOR(@$, AST_OP_EQ, build_call(p, @1, "SOUNDEX", EXPRS($1)), build_call(p, @3, "SOUNDEX", EXPRS($3)));
    }
  | operand %prec SHORTER
  ;
/* Each is true if negated. */
in: K_IN { $$ = false; } | not K_IN { $$ = true; } ;
between: K_BETWEEN { $$ = false; } | not K_BETWEEN { $$ = true; } ;
like: K_LIKE { $$ = false; } | not K_LIKE { $$ = true; } ;
regexp: K_REGEXP { $$ = false; } | not K_REGEXP { $$ = true; } ;

operand
  : operand '|' operand { $$ = OPERATOR(@$, AST_OP_BIT_OR, $1, $3); }
  | operand '&' operand { $$ = OPERATOR(@$, AST_OP_BIT_AND, $1, $3); }
  | operand '^' operand { $$ = OPERATOR(@$, AST_OP_BIT_XOR, $1, $3); }
  | operand SHIFT_LEFT operand { $$ = OPERATOR(@$, AST_OP_SHIFT_LEFT, $1, $3); }
  | operand SHIFT_RIGHT operand { $$ = OPERATOR(@$, AST_OP_SHIFT_RIGHT, $1, $3); }
  | operand '+' operand { $$ = OPERATOR(@$, AST_OP_ADD, $1, $3); }
  | operand '-' operand { $$ = OPERATOR(@$, AST_OP_SUBTRACT, $1, $3); }
  | operand '*' operand { $$ = OPERATOR(@$, AST_OP_MULTIPLY, $1, $3); }
  | operand '/' operand { $$ = OPERATOR(@$, AST_OP_DIVIDE, $1, $3); }
  | operand '%' operand { $$ = OPERATOR(@$, AST_OP_MODULO, $1, $3); }
  | operand K_MOD operand { $$ = OPERATOR(@$, AST_OP_MODULO, $1, $3); }
  | operand K_DIV operand { $$ = OPERATOR(@$, AST_OP_INT_DIVIDE, $1, $3); }
  | operand '+' K_INTERVAL expr unit %prec '+' { $$ = build_unit_call(p, @$, "DATE_ADD", $5, EXPRS($1, $4)); }
  | operand '-' K_INTERVAL expr unit %prec '+' { $$ = build_unit_call(p, @$, "DATE_SUB", $5, EXPRS($1, $4)); }
  | K_INTERVAL expr unit '+' operand { $$ = build_unit_call(p, @$, "DATE_ADD", $3, EXPRS($5, $2)); }
  | primary %prec SHORTER
  ;

unit: word { $$ = build_unit(p, @1); } | UNIT_WORD { $$ = build_unit(p, @1); } ;

primary
  : literal
  | parameter
  | column
  | variable
  | call
  | special_call
  | column ARROW STRING { $$ = build_call(p, @$, "JSON_EXTRACT", EXPRS($1, build_string(p, @3, $3))); }
  | column LONG_ARROW STRING {
        $$ = build_call(p, @$, "JSON_UNQUOTE", EXPRS(build_call(p, @$, "JSON_EXTRACT", EXPRS($1,
                                                                                             build_string(p, @3,
                                                                                                          $3)))));
    }
  | primary K_COLLATE charset_name { $$ = build_expr(p, @$, AST_COLLATE, EXPRS($1)); $$->name = $3; }
  | primary PIPES primary { $$ = build_call(p, @$, "CONCAT", EXPRS($1, $3)); }
  | '+' primary %prec UNARY { $$ = $2; }
  | '-' primary %prec UNARY { $$ = OPERATOR(@$, AST_OP_NEGATE, $2); }
  | '~' primary %prec UNARY { $$ = OPERATOR(@$, AST_OP_BIT_NOT, $2); }
  | '!' primary %prec UNARY { $$ = OPERATOR(@$, AST_OP_NOT, $2); }
  | TIGHT_NOT primary %prec UNARY { $$ = OPERATOR(@$, AST_OP_NOT, $2); }
  | K_BINARY primary %prec UNARY { $$ = build_cast(p, @$, $2, build_cast_type(p, @1)); }
  | '(' expr ')' { $$ = $2; }
  | '(' expr ',' exprs ')' { $$ = build_expr(p, @$, AST_ROW, exprs_prepend(p, $2, $4)); }
  | K_ROW '(' expr ',' exprs ')' { $$ = build_expr(p, @$, AST_ROW, exprs_prepend(p, $3, $5)); }
  | query_parens %prec SHORTER { $$ = build_subquery(p, @$, AST_SUBQUERY, $1); }
  | K_EXISTS query_parens { $$ = build_subquery(p, @$, AST_EXISTS, $2); }
  | '{' word expr '}' { $$ = build_odbc_escape(p, @$, $2, $3); }
  | K_CASE optional_expr when_list optional_else K_END { $$ = build_case(p, @$, $2, $3, $4); }
  | K_DEFAULT '(' column ')' { $$ = build_expr(p, @$, AST_DEFAULT, EXPRS($3)); }
  | K_VALUES '(' column ')' { $$ = build_expr(p, @$, AST_INSERTED_VALUE, EXPRS($3)); }
  | K_NEXT K_VALUE K_FOR table_name { $$ = build_next_value(p, @$, @4, $4); }
  ;

optional_expr: %empty { $$ = NULL; } | expr ;
when_list
  : K_WHEN expr K_THEN expr { $$ = EXPRS($2, $4); }
  | when_list K_WHEN expr K_THEN expr { $$ = $1; PUSH($$, $3); PUSH($$, $5); }
  ;
optional_else: %empty { $$ = NULL; } | K_ELSE expr { $$ = $2; } ;

exprs
  : expr %prec SHORTER { FIRST($$, $1); }
  | exprs ',' expr { $$ = $1; PUSH($$, $3); }
  ;
optional_exprs: %empty { CLEAR($$); } | exprs ;

column: column_name { $$ = build_expr(p, @$, AST_COLUMN, NO_EXPRS); $$->column = $1; } ;
parameter: '?' { $$ = build_parameter(p, @$); } ;

variable
  : user_variable { $$ = build_variable(p, @$, AST_USER_VARIABLE, $1, NO_EXPRS); }
  | user_variable ASSIGN expr { $$ = build_variable(p, @$, AST_ASSIGN_VARIABLE, $1, EXPRS($3)); }
  | AT_AT table_name { $$ = build_system_variable(p, @$, $2); }
  ;

literal
  : strings %prec SHORTER { $$ = build_string(p, @$, $1); }
  | INTEGER { $$ = build_integer(p, @$); }
  | DECIMAL { $$ = build_literal(p, @$, AST_LITERAL_DECIMAL, $1); }
  | DOUBLE { $$ = build_double(p, @$); }
  | HEX { $$ = build_literal(p, @$, AST_LITERAL_HEX, $1); }
  | BITS { $$ = build_literal(p, @$, AST_LITERAL_BITS, $1); }
  | K_NULL { $$ = build_literal(p, @$, AST_LITERAL_NULL, SLICE_NONE); }
  | K_FALSE { $$ = build_literal(p, @$, AST_LITERAL_BOOL, SLICE_NONE); }
  | K_TRUE { $$ = build_literal(p, @$, AST_LITERAL_BOOL, SLICE_NONE); $$->literal.number = 1; }
  | NATIONAL_STRING { $$ = build_national_string(p, @$, $1); }
  | INTRODUCER strings %prec SHORTER { $$ = build_introduced(p, @$, $1, parser_client_bytes(p, $2)); }
  | INTRODUCER HEX { $$ = build_introduced(p, @$, $1, $2); }
  | INTRODUCER BITS { $$ = build_introduced(p, @$, $1, $2); }
  | K_DATE STRING { $$ = build_literal(p, @$, AST_LITERAL_DATE, $2); }
  | K_TIME STRING { $$ = build_literal(p, @$, AST_LITERAL_TIME, $2); }
  | K_TIMESTAMP STRING { $$ = build_literal(p, @$, AST_LITERAL_TIMESTAMP, $2); }
  ;
strings: STRING | strings STRING { $$ = parser_join_strings(p, $1, $2); } ;
signed_literal
  : literal
  | '+' literal { $$ = $2; }
  | '-' literal { $$ = OPERATOR(@$, AST_OP_NEGATE, $2); }
  ;
bytes_literal: STRING | HEX | BITS ;

call
  : function_name '(' optional_exprs ')' optional_over { $$ = build_over(p, build_named_call(p, @$, $1, $3, @4), $5); }
  | function_name '(' optional_exprs ')' RESPECT_NULLS optional_over {
        parser_expect(p, @1, "LAG LEAD FIRST_VALUE LAST_VALUE NTH_VALUE");
        $$ = build_over(p, build_named_call(p, @$, $1, $3, @4), $6);
    }
  | function_name '(' '*' ')' optional_over { $$ = build_over(p, build_count_all(p, @$, $1, @3), $5); }
  | function_name '(' K_ALL '*' ')' optional_over { $$ = build_over(p, build_count_all(p, @$, $1, @3), $6); }
  | function_name '(' K_ALL expr ')' optional_over {
        $$ = build_over(p, build_aggregate(p, @$, $1, EXPRS($4), false, @3), $6);
    }
  | function_name '(' K_DISTINCT exprs ')' optional_over {
        $$ = build_over(p, build_aggregate(p, @$, $1, $4, true, @3), $6);
    }
  | name '.' name '(' optional_exprs ')' {
        parser_fail(p, ERR_DOES_NOT_EXIST, "FUNCTION %s.%s does not exist", $1, $3);
        $$ = build_call(p, @$, $3, $5);
    }
  ;
function_name: plain_word | reserved_function ;
reserved_function: FUNCTION_WORD | K_DATABASE | K_IF | K_INSERT | K_LEFT | K_RIGHT | K_REPLACE ;

clock
  : CLOCK_WORD { $$ = build_clock(p, @$, $1, NO_EXPRS); }
  | CLOCK_WORD '(' optional_exprs ')' { $$ = build_clock(p, @$, $1, $3); }
  ;

special_call
  : clock
  | K_CURRENT_USER optional_parentheses { $$ = build_call(p, @$, "CURRENT_USER", NO_EXPRS); }
  | K_MOD '(' expr ',' expr ')' { $$ = OPERATOR(@$, AST_OP_MODULO, $3, $5); }
  | K_INTERVAL '(' expr ',' expr ')' { $$ = build_call(p, @$, "INTERVAL", EXPRS($3, $5)); }
  | K_INTERVAL '(' expr ',' expr ',' exprs ')' {
        $$ = build_call(p, @$, "INTERVAL", exprs_prepend(p, $3, exprs_prepend(p, $5, $7)));
    }
  | K_CAST '(' expr K_AS cast_type ')' { $$ = build_cast(p, @$, $3, $5); }
  | K_CAST '(' expr K_AT K_TIME K_ZONE optional_interval text K_AS cast_type ')' {
        $$ = build_cast_at_zone(p, @$, $3, $8, $10, @10);
    }
  | json_value
  | K_CONVERT '(' expr ',' cast_type ')' { $$ = build_cast(p, @$, $3, $5); }
  | K_CONVERT '(' expr K_USING charset_name ')' { $$ = build_expr(p, @$, AST_CONVERT, EXPRS($3)); $$->name = $5; }
  | K_CHAR '(' exprs ')' { $$ = build_call(p, @$, "CHAR", $3); }
  | K_CHAR '(' exprs K_USING charset_name ')' {
        $$ = build_expr(p, @$, AST_CONVERT, EXPRS(build_call(p, @$, "CHAR", $3)));
        $$->name = $5;
    }
  | date_add '(' expr ',' K_INTERVAL expr unit ')' { $$ = build_unit_call(p, @$, "DATE_ADD", $7, EXPRS($3, $6)); }
  | date_sub '(' expr ',' K_INTERVAL expr unit ')' { $$ = build_unit_call(p, @$, "DATE_SUB", $7, EXPRS($3, $6)); }
  | date_add '(' expr ',' expr ')' { $$ = build_days_call(p, @$, "DATE_ADD", $1, EXPRS($3, $5), @5); }
  | date_sub '(' expr ',' expr ')' { $$ = build_days_call(p, @$, "DATE_SUB", $1, EXPRS($3, $5), @5); }
  | K_TIMESTAMPADD '(' word ',' expr ',' expr ')' {
        $$ = build_unit_call(p, @$, "DATE_ADD", build_unit(p, @3), EXPRS($7, $5));
    }
  | K_TIMESTAMPDIFF '(' word ',' expr ',' expr ')' {
        $$ = build_unit_call(p, @$, "TIMESTAMPDIFF", build_unit(p, @3), EXPRS($5, $7));
    }
  | K_EXTRACT '(' unit K_FROM expr ')' { $$ = build_unit_call(p, @$, "EXTRACT", $3, EXPRS($5)); }
  | K_GET_FORMAT '(' word ',' expr ')' { $$ = build_get_format(p, @$, @3, $5); }
  | K_POSITION '(' operand K_IN expr ')' { $$ = build_call(p, @$, "LOCATE", EXPRS($3, $5)); }
  | substring '(' expr ',' expr ')' { $$ = build_call(p, @$, "SUBSTRING", EXPRS($3, $5)); }
  | substring '(' expr ',' expr ',' expr ')' { $$ = build_call(p, @$, "SUBSTRING", EXPRS($3, $5, $7)); }
  | substring '(' expr K_FROM expr ')' { $$ = build_call(p, @$, "SUBSTRING", EXPRS($3, $5)); }
  | substring '(' expr K_FROM expr K_FOR expr ')' { $$ = build_call(p, @$, "SUBSTRING", EXPRS($3, $5, $7)); }
  | K_TRIM '(' expr ')' { $$ = build_trim(p, @$, "TRIM", $3, NULL); }
  | K_TRIM '(' expr K_FROM expr ')' { $$ = build_trim(p, @$, "TRIM", $5, $3); }
  | K_TRIM '(' K_BOTH optional_expr K_FROM expr ')' { $$ = build_trim(p, @$, "TRIM", $6, $4); }
  | K_TRIM '(' K_LEADING optional_expr K_FROM expr ')' { $$ = build_trim(p, @$, "TRIM_LEADING", $6, $4); }
  | K_TRIM '(' K_TRAILING optional_expr K_FROM expr ')' { $$ = build_trim(p, @$, "TRIM_TRAILING", $6, $4); }
  | K_WEIGHT_STRING '(' expr ')' { $$ = build_call(p, @$, "WEIGHT_STRING", EXPRS($3)); }
  | K_WEIGHT_STRING '(' expr K_AS cast_type ')' { $$ = $3; parser_unsupported(p, "WEIGHT_STRING(... AS ...)"); }
  | K_GROUP_CONCAT '(' optional_distinct exprs optional_order_by separator ')' optional_over {
        $$ = build_over(p, build_group_concat(p, @$, $3, $4, $5, $6), $8);
    }
  ;
optional_parentheses: %empty | '(' ')' ;
optional_interval: %empty | K_INTERVAL ;
/* Whether the name also takes a plain number of days. */
date_add: K_DATE_ADD { $$ = false; } | K_ADDDATE { $$ = true; } ;
date_sub: K_DATE_SUB { $$ = false; } | K_SUBDATE { $$ = true; } ;
substring: K_SUBSTRING | K_SUBSTR | K_MID ;
optional_distinct: %empty { $$ = false; } | K_DISTINCT { $$ = true; } ;
separator: %empty { $$ = NULL; } | K_SEPARATOR bytes_literal { $$ = build_string(p, @2, $2); } ;

/* Windows. */

optional_over
  : %empty { $$ = NULL; }
  | K_OVER name { $$ = NEW(struct ast_window); $$->base = $2; }
  | K_OVER window_spec { $$ = $2; }
  ;
window_spec
  : '(' window_head ')' { $$ = $2; }
  | '(' window_head frame_kind frame_start ')' {
        $$ = $2;
        $$->frame = $3;
        $$->start = $4;
        $$->end.kind = AST_BOUND_CURRENT_ROW;
    }
  | '(' window_head frame_kind K_BETWEEN bound K_AND bound ')' {
        $$ = $2;
        $$->frame = $3;
        $$->start = $5;
        $$->end = $7;
    }
  ;
window_head
  : optional_name optional_order_by { $$ = NEW(struct ast_window); $$->base = $1; $$->order_by = $2; }
  | optional_name K_PARTITION K_BY exprs optional_order_by {
        $$ = NEW(struct ast_window);
        $$->base = $1;
        $$->partition_by = $4;
        $$->order_by = $5;
    }
  ;
frame_kind: K_ROWS { $$ = AST_FRAME_ROWS; } | K_RANGE { $$ = AST_FRAME_RANGE; } ;
frame_start
  : K_UNBOUNDED K_PRECEDING { $$ = (struct ast_bound){AST_BOUND_UNBOUNDED_PRECEDING}; }
  | K_CURRENT K_ROW { $$ = (struct ast_bound){AST_BOUND_CURRENT_ROW}; }
  | frame_offset K_PRECEDING { $$ = $1; $$.kind = AST_BOUND_PRECEDING; }
  ;
bound
  : frame_start
  | K_UNBOUNDED K_FOLLOWING { $$ = (struct ast_bound){AST_BOUND_UNBOUNDED_FOLLOWING}; }
  | frame_offset K_FOLLOWING { $$ = $1; $$.kind = AST_BOUND_FOLLOWING; }
  ;
frame_offset
  : INTEGER { $$ = (struct ast_bound){.offset = build_integer(p, @$)}; }
  | DECIMAL { $$ = (struct ast_bound){.offset = build_literal(p, @$, AST_LITERAL_DECIMAL, $1)}; }
  | DOUBLE { $$ = (struct ast_bound){.offset = build_double(p, @$)}; }
  | parameter { $$ = (struct ast_bound){.offset = $1}; }
  | K_INTERVAL expr unit { $$ = (struct ast_bound){.offset = $2, .unit = $3}; }
  ;

order_by: K_ORDER K_BY orders { $$ = $3; } ;
optional_order_by: %empty { CLEAR($$); } | order_by ;
orders
  : order { FIRST($$, $1); }
  | orders ',' order { $$ = $1; PUSH($$, $3); }
  ;
order: expr descending { $$ = (struct ast_order){$1, $2}; } ;
descending: %empty { $$ = false; } | K_ASC { $$ = false; } | K_DESC { $$ = true; } ;
