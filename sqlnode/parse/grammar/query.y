/* Queries. A query in parentheses has a rule of its own, so that "((SELECT 1))" has one reading wherever it stands. */

query: bare_query | query_parens ;

query_parens
  : '(' bare_query ')' { $$ = $2; $$->is_parenthesized = true; }
  | '(' query_parens ')' { $$ = $2; }
  ;

bare_query
  : simple_query
  | query_term query_tail { $$ = build_query_tail(p, @$, $1, $2); }
  | with query_term { $$ = build_query_with(p, @$, $1, $2); }
  | with query_term query_tail { $$ = build_query_with(p, @$, $1, build_query_tail(p, @$, $2, $3)); }
  ;

query_term: simple_query | query_parens ;

simple_query
  : K_SELECT select_options select_items optional_into optional_from optional_where optional_group optional_rollup
    optional_having optional_windows {
        struct ast_select *select = $2;
        select->items = $3;
        select->from = $5;
        select->where = $6;
        build_group_by(select, $7, $8);
        select->having = $9;
        select->windows = $10;
        if ($8 && $7.len == 0)
            parser_fail_at(p, @8);
        if ($4.len > 0)
            build_into(p, $4, select);
        $$ = build_select(p, @$, select);
    }
  | K_TABLE table_name { $$ = build_table_query(p, @$, $2); }
  | K_VALUES table_rows { $$ = build_values_query(p, @$, $2); }
  | query_term K_UNION all_or_distinct query_term { $$ = build_set_operation(p, @$, AST_QUERY_UNION, $1, $3, $4); }
  | query_term K_EXCEPT all_or_distinct query_term { $$ = build_set_operation(p, @$, AST_QUERY_EXCEPT, $1, $3, $4); }
  | query_term K_INTERSECT all_or_distinct query_term {
        $$ = build_set_operation(p, @$, AST_QUERY_INTERSECT, $1, $3, $4);
    }
  ;
all_or_distinct: %empty { $$ = false; } | K_DISTINCT { $$ = false; } | K_ALL { $$ = true; } ;
table_rows
  : K_ROW row_values { FIRST($$, $2); }
  | table_rows ',' K_ROW row_values { $$ = $1; PUSH($$, $4); }
  ;

/* Only its clauses are filled in. */
query_tail
  : order_by optional_limit optional_lockings {
        $$ = NEW(struct ast_query);
        $$->order_by = $1;
        $$->limit = $2;
        $$->locking = $3;
    }
  | limit optional_lockings { $$ = NEW(struct ast_query); $$->limit = $1; $$->locking = $2; }
  | lockings { $$ = NEW(struct ast_query); $$->locking = $1; }
  ;

limit
  : K_LIMIT limit_value { $$ = (struct ast_limit){.count = $2}; }
  | K_LIMIT limit_value ',' limit_value { $$ = (struct ast_limit){.offset = $2, .count = $4}; }
  | K_LIMIT limit_value K_OFFSET limit_value { $$ = (struct ast_limit){.count = $2, .offset = $4}; }
  ;
optional_limit: %empty { CLEAR($$); } | limit ;
limit_value: number { $$ = build_integer(p, @$); } | parameter ;

lockings
  : locking { FIRST($$, *$1); }
  | lockings locking { $$ = $1; PUSH($$, *$2); }
  ;
optional_lockings: %empty { CLEAR($$); } | lockings ;
locking
  : K_FOR K_UPDATE optional_lock_tables lock_wait {
        $$ = NEW(struct ast_locking);
        *$$ = (struct ast_locking){false, $4, $3};
    }
  | K_FOR K_SHARE optional_lock_tables lock_wait {
        $$ = NEW(struct ast_locking);
        *$$ = (struct ast_locking){true, $4, $3};
    }
  | K_LOCK K_IN K_SHARE K_MODE { $$ = NEW(struct ast_locking); $$->is_shared = true; }
  ;
optional_lock_tables: %empty { CLEAR($$); } | K_OF table_names { $$ = $2; } ;
lock_wait
  : %empty { $$ = AST_LOCK_WAIT; }
  | K_NOWAIT { $$ = AST_LOCK_NOWAIT; }
  | K_SKIP K_LOCKED { $$ = AST_LOCK_SKIP_LOCKED; }
  ;

with
  : K_WITH ctes { $$ = $2; }
  | K_WITH K_RECURSIVE ctes { $$ = $3; $$->is_recursive = true; }
  ;
ctes
  : cte { $$ = NEW(struct ast_with); PUSH($$->ctes, *$1); }
  | ctes ',' cte { $$ = $1; PUSH($$->ctes, *$3); }
  ;
cte: name optional_name_list K_AS query_parens { $$ = NEW(struct ast_cte); *$$ = (struct ast_cte){$1, $2, $4}; } ;

select_options
  : %empty { $$ = NEW(struct ast_select); }
  | select_options K_ALL { $$ = $1; }
  | select_options K_DISTINCT { $$ = $1; $$->is_distinct = true; }
  | select_options K_STRAIGHT_JOIN { $$ = $1; $$->is_straight_join = true; }
  | select_options K_SQL_CALC_FOUND_ROWS { $$ = $1; $$->calculates_found_rows = true; }
  | select_options K_HIGH_PRIORITY { $$ = $1; }
  | select_options SELECT_ADVICE { $$ = $1; }
  ;

select_items
  : select_item { FIRST($$, $1); }
  | '*' { FIRST($$, build_star(p, @1, NULL, NULL)); }
  | select_items ',' select_item { $$ = $1; PUSH($$, $3); }
  ;
select_item
  : expr optional_alias { $$ = build_select_item(p, @1, $1, $2); }
  | name '.' '*' { $$ = build_star(p, @$, NULL, $1); }
  | name '.' name '.' '*' { $$ = build_star(p, @$, $1, $3); }
  ;
alias: name_or_text | K_AS name_or_text { $$ = $2; } ;
optional_alias: %empty { $$ = NULL; } | alias ;

optional_into: %empty %prec SHORTER { CLEAR($$); } | K_INTO user_variables { $$ = $2; } ;
optional_from: %empty { $$ = NULL; } | K_FROM K_DUAL { $$ = NULL; } | K_FROM from_list { $$ = $2; } ;
optional_where: %empty { $$ = NULL; } | K_WHERE expr { $$ = $2; } ;
optional_group: %empty { CLEAR($$); } | K_GROUP K_BY exprs { $$ = $3; } ;
optional_rollup: %empty { $$ = false; } | WITH_ROLLUP { $$ = true; } ;
optional_having: %empty { $$ = NULL; } | K_HAVING expr { $$ = $2; } ;
optional_windows: %empty { CLEAR($$); } | K_WINDOW named_windows { $$ = $2; } ;
named_windows
  : named_window { FIRST($$, $1); }
  | named_windows ',' named_window { $$ = $1; PUSH($$, $3); }
  ;
named_window: name K_AS window_spec { $$ = $3; $$->name = $1; } ;

/* FROM. */

from_list
  : from_item
  | from_list ',' from_item { $$ = build_join(p, AST_JOIN_INNER, $1, $3, NULL); }
  ;
from_item: from_factor | join ;

/* `inner_join` is true for STRAIGHT_JOIN. */
join
  : from_item inner_join from_item %prec JOIN_WITHOUT_CONDITION { $$ = build_cross_join(p, $1, $3, $2); }
  | from_item inner_join from_item K_ON expr %prec SHORTER {
        $$ = build_join(p, AST_JOIN_INNER, $1, $3, $5);
        $$->is_straight = $2;
    }
  | from_item inner_join from_item K_USING name_list {
        $$ = build_join(p, AST_JOIN_INNER, $1, $3, NULL);
        $$->is_straight = $2;
        $$->using_columns = $5;
    }
  | from_item outer_join from_item K_ON expr %prec SHORTER { $$ = build_join(p, $2, $1, $3, $5); }
  | from_item outer_join from_item K_USING name_list { $$ = build_join(p, $2, $1, $3, NULL); $$->using_columns = $5; }
  | from_item K_NATURAL optional_inner K_JOIN from_factor {
        $$ = build_join(p, AST_JOIN_INNER, $1, $5, NULL);
        $$->is_natural = true;
    }
  | from_item K_NATURAL outer_join from_factor { $$ = build_join(p, $3, $1, $4, NULL); $$->is_natural = true; }
  ;
inner_join
  : K_JOIN { $$ = false; }
  | K_INNER K_JOIN { $$ = false; }
  | K_CROSS K_JOIN { $$ = false; }
  | K_STRAIGHT_JOIN { $$ = true; }
  ;
outer_join
  : K_LEFT optional_outer K_JOIN { $$ = AST_JOIN_LEFT; }
  | K_RIGHT optional_outer K_JOIN { $$ = AST_JOIN_RIGHT; }
  ;
optional_inner: %empty | K_INNER ;
optional_outer: %empty | K_OUTER ;

from_factor
  : table_name partition_names table_alias index_hints {
        $$ = build_table(p, $1, $3);
        $$->partitions = $2;
        $$->hints = $4;
    }
  | derived
  | json_table
  | '{' word from_item '}' { parser_expect(p, @2, "OJ"); $$ = $3; $$->is_parenthesized = true; }
  | K_LATERAL derived { $$ = $2; $$->is_lateral = true; }
  | '(' from_list ')' { $$ = $2; $$->is_parenthesized = true; }
  ;
derived
  : query_parens %prec SHORTER { $$ = build_derived(p, $1, NULL); }
  | query_parens optional_as name optional_name_list { $$ = build_derived(p, $1, $3); $$->columns = $4; }
  ;
table_alias: %empty { $$ = NULL; } | name | K_AS name { $$ = $2; } ;
partition_names: %empty { CLEAR($$); } | K_PARTITION name_list { $$ = $2; } ;

index_hints
  : %empty { CLEAR($$); }
  | index_hints hint_kind key_or_index hint_scope '(' index_names ')' {
        $$ = $1;
        PUSH($$, (struct ast_index_hint){$2, $4, $6});
    }
  | index_hints hint_kind key_or_index hint_scope '(' ')' {
        if ($2 != AST_HINT_USE)
            parser_fail_at(p, @6);
        $$ = $1;
        PUSH($$, (struct ast_index_hint){$2, $4});
    }
  ;
hint_kind: K_USE { $$ = AST_HINT_USE; } | K_FORCE { $$ = AST_HINT_FORCE; } | K_IGNORE { $$ = AST_HINT_IGNORE; } ;
hint_scope
  : %empty { $$ = AST_HINT_FOR_ALL; }
  | K_FOR K_JOIN { $$ = AST_HINT_FOR_JOIN; }
  | K_FOR K_ORDER K_BY { $$ = AST_HINT_FOR_ORDER_BY; }
  | K_FOR K_GROUP K_BY { $$ = AST_HINT_FOR_GROUP_BY; }
  ;
index_name: name | K_PRIMARY { $$ = "PRIMARY"; } ;
index_names
  : index_name { FIRST($$, $1); }
  | index_names ',' index_name { $$ = $1; PUSH($$, $3); }
  ;
