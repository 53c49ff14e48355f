/* Accounts and privileges. */

account
  : K_CREATE K_USER if_not_exists logins tls_requirement account_lock {
        *build_account(p, $3) = (struct ast_account){AST_CREATE_USER, $4, .requires_tls = $5, .is_locked = $6};
    }
  | K_ALTER K_USER if_exists logins tls_requirement account_lock {
        *build_account(p, $3) = (struct ast_account){AST_ALTER_USER, $4, .requires_tls = $5, .is_locked = $6};
    }
  | K_DROP K_USER if_exists grantees { *build_account(p, $3) = (struct ast_account){AST_DROP_USER, $4}; }
  | K_SET K_PASSWORD '=' password { build_account_of(p, AST_ALTER_USER, (struct ast_login){{0}, true, NULL, $4}); }
  | K_SET K_PASSWORD K_FOR user '=' password {
        build_account_of(p, AST_ALTER_USER, (struct ast_login){$4, true, NULL, $6});
    }
  | K_SHOW K_GRANTS { build_account_of(p, AST_SHOW_GRANTS, (struct ast_login){0}); }
  | K_SHOW K_GRANTS K_FOR user { build_account_of(p, AST_SHOW_GRANTS, (struct ast_login){$4}); }
  | grant
  | grant K_WITH K_GRANT K_OPTION { PUSH(STATEMENT->account->privileges, "GRANT OPTION"); }
  | K_REVOKE privileges K_ON grant_object K_FROM grantees { build_grant(p, AST_REVOKE, $2, $4, $6); }
  | K_REVOKE privileges K_FROM grantees { build_revoke_everything(p, $2, $4); }
  | K_GRANT privileges K_TO grantees { parser_unsupported(p, "roles"); }
  ;
grant: K_GRANT privileges K_ON grant_object K_TO grantees { build_grant(p, AST_GRANT, $2, $4, $6); } ;

logins: login { FIRST($$, $1); } | logins ',' login { $$ = $1; PUSH($$, $3); } ;
login
  : login_user { $$ = (struct ast_login){$1}; }
  | login_user K_IDENTIFIED K_BY password { $$ = (struct ast_login){$1, true, NULL, $4}; }
  | login_user K_IDENTIFIED K_WITH name_or_text { $$ = (struct ast_login){$1, true, $4}; }
  | login_user K_IDENTIFIED K_WITH name_or_text K_BY password { $$ = (struct ast_login){$1, true, $4, $6}; }
  | login_user K_IDENTIFIED K_WITH name_or_text K_AS bytes_literal {
        CLEAR($$);
        parser_unsupported(p, "password hashes");
    }
  ;
login_user: user | K_USER '(' ')' { CLEAR($$); } ;
password: STRING { $$ = parser_client_bytes(p, $1); } ;
grantees
  : user { FIRST($$, (struct ast_login){$1}); }
  | grantees ',' user { $$ = $1; PUSH($$, (struct ast_login){$3}); }
  ;

tls_requirement
  : %empty { $$ = AST_UNSPECIFIED; }
  | K_REQUIRE UNUSED_WORD { parser_expect(p, @2, "SSL"); $$ = AST_YES; }
  | K_REQUIRE IDENTIFIER {
        if (parser_expect(p, @2, "NONE X509 CIPHER ISSUER SUBJECT") > 0)
            parser_unsupported(p, "requirements on a client's certificate or cipher");
        $$ = AST_NO;
    }
  ;
account_lock
  : %empty { $$ = AST_UNSPECIFIED; }
  | K_ACCOUNT K_LOCK { $$ = AST_YES; }
  | K_ACCOUNT K_UNLOCK { $$ = AST_NO; }
  | K_PASSWORD IDENTIFIER { $$ = AST_UNSPECIFIED; parser_unsupported(p, "password policies"); }
  | K_WITH IDENTIFIER { $$ = AST_UNSPECIFIED; parser_unsupported(p, "resource limits of accounts"); }
  ;

privileges: privilege { FIRST($$, $1); } | privileges ',' privilege { $$ = $1; PUSH($$, $3); } ;
privilege
  : privilege_word { $$ = parser_upper_case(p, parser_text(p, @1)); }
  | privilege_word privilege_word { $$ = build_words(p, (struct span[]){@1, @2}, 2); }
  | privilege_word privilege_word privilege_word { $$ = build_words(p, (struct span[]){@1, @2, @3}, 3); }
  | privilege_word name_list { $$ = ""; parser_unsupported(p, "privileges on columns"); }
  ;
privilege_word
  : IDENTIFIER | UNUSED_WORD | K_ALL | K_ALTER | K_CREATE | K_DATABASES | K_DELETE | K_DROP | K_EXECUTE | K_GRANT | K_INDEX
  | K_INSERT | K_LOCK | K_OPTION | K_REFERENCES | K_SELECT | K_SHOW | K_TABLES | K_TEMPORARY | K_UPDATE | K_USER | K_VIEW
  ;

/* NULL for *.* */
grant_object
  : optional_table '*' '.' '*' { $$ = NULL; }
  | optional_table '*' { $$ = NEW(struct ast_table_name); }
  | optional_table name '.' '*' { $$ = NEW(struct ast_table_name); $$->database = $2; }
  | optional_table table_name { $$ = NEW(struct ast_table_name); *$$ = $2; }
  ;
