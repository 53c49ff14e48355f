common_sources += files(
  'aggregate.c', 'assign.c', 'call.c', 'cast.c', 'coerce.c', 'convert.c', 'eval.c', 'expr.c', 'fit.c', 'serial.c',
  'sql_mode.c', 'tree.c',
  'functions/arithmetic.c', 'functions/compare.c', 'functions/control.c', 'functions/logic.c', 'functions/session.c',
)
