/* JSON_TABLE and JSON_VALUE. */

json_table: K_JSON_TABLE '(' expr ',' json_level ')' table_alias { $$ = build_json_table(p, $3, $5, $7); } ;
json_level: STRING K_COLUMNS '(' json_columns ')' { $$ = $4; $$->path = build_string(p, @1, $1); } ;
json_columns
  : json_column { $$ = build_json_nesting(p, NEW(struct ast_json_column), $1); }
  | json_columns ',' json_column { $$ = build_json_nesting(p, $1, $3); }
  ;
json_column
  : column_start K_FOR K_ORDINALITY { $$ = NEW(struct ast_json_column); $$->name = p->column->name; }
  | column_start type optional_collate optional_exists K_PATH STRING json_fallbacks {
        $$ = NEW(struct ast_json_column);
        *$$ = (struct ast_json_column){p->column->name, build_string(p, @6, $6), $7, $4};
        $7->type = &p->column->type;
        $7->type->collation = $3;
    }
  | K_NESTED K_PATH json_level { $$ = $3; }
  | K_NESTED json_level { $$ = $2; }
  ;
optional_exists: %empty { $$ = false; } | K_EXISTS { $$ = true; } ;

json_value
  : K_JSON_VALUE '(' expr ',' expr returned_type json_fallbacks ')' {
        $$ = build_call(p, @$, "JSON_VALUE", EXPRS($3, $5));
        $$->call->json = $7;
        $7->type = $6;
    }
  ;
returned_type: %empty { $$ = NULL; } | K_RETURNING cast_type { $$ = $2; } ;

json_fallbacks
  : %empty { $$ = NEW(struct ast_json_result); }
  | json_fallback K_ON K_EMPTY { $$ = NEW(struct ast_json_result); $$->on_empty = $1; }
  | json_fallback K_ON K_ERROR { $$ = NEW(struct ast_json_result); $$->on_error = $1; }
  | json_fallback K_ON K_EMPTY json_fallback K_ON K_ERROR {
        $$ = NEW(struct ast_json_result);
        *$$ = (struct ast_json_result){.on_empty = $1, .on_error = $4};
    }
  | json_fallback K_ON K_ERROR json_fallback K_ON K_EMPTY {
        $$ = NEW(struct ast_json_result);
        *$$ = (struct ast_json_result){.on_empty = $4, .on_error = $1};
    }
  ;
json_fallback
  : K_NULL { CLEAR($$); }
  | K_ERROR { $$ = (struct ast_json_fallback){.is_error = true}; }
  | K_DEFAULT signed_literal { $$ = (struct ast_json_fallback){.value = $2}; }
  ;
