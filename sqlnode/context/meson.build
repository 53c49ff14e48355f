sqlnode_sources += files(
  'context.c',
  'duration.c',
  'rights.c',
  'user_variables.c',
  'variables.c',
)
