grammar_parts = files(
  'grammar/keywords.txt',
  'grammar/declarations.y',
  'grammar/names.y',
  'grammar/expr.y',
  'grammar/query.y',
  'grammar/json.y',
  'grammar/dml.y',
  'grammar/table.y',
  'grammar/ddl.y',
  'grammar/session.y',
  'grammar/account.y',
)
assembled = custom_target(
  input: grammar_parts,
  output: ['grammar.y', 'keywords.inc'],
  command: [find_program('grammar/assemble'), '@OUTPUT@', '@INPUT@'],
)
grammar = custom_target(
  input: assembled[0],
  output: ['grammar.c', 'grammar.h'],
  command: [find_program('bison'), '-Wall', '-Wno-precedence', '-Werror', '--header=@OUTPUT1@', '-o', '@OUTPUT0@', '@INPUT@'],
)
scanner = custom_target(
  input: 'scanner.re',
  output: 'scanner.c',
  command: [find_program('re2c'), '-W', '-Werror', '--no-generation-date', '-o', '@OUTPUT@', '@INPUT@'],
)

sqlnode_sources += [assembled[1], grammar, scanner]
sqlnode_sources += files(
  'build_account.c',
  'build_ddl.c',
  'build_expr.c',
  'build_query.c',
  'build_statement.c',
  'build_type.c',
  'column_type.c',
  'digest.c',
  'lexer.c',
  'mask.c',
  'parse.c',
  'refusal.c',
)
