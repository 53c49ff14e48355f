common_sources += files(
  'aggregate.c', 'assign.c', 'call.c', 'cast.c', 'coerce.c', 'convert.c', 'eval.c', 'expr.c', 'fit.c', 'fragment.c',
  'serial.c', 'sql_mode.c', 'tree.c',
  'functions/arithmetic.c', 'functions/bit.c', 'functions/calendar.c', 'functions/compare.c', 'functions/compress.c',
  'functions/control.c', 'functions/date.c', 'functions/date_format.c', 'functions/disjunction.c',
  'functions/encoding.c', 'functions/hash.c', 'functions/interval.c', 'functions/json_modify.c',
  'functions/json_path.c', 'functions/json_query.c', 'functions/json_schema.c', 'functions/json_value.c',
  'functions/logic.c', 'functions/math.c', 'functions/regexp.c', 'functions/session.c', 'functions/string.c',
)
