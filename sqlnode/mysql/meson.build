sqlnode_sources += files(
  'command.c',
  'connection.c',
  'login.c',
  'parameters.c',
  'reply.c',
  'result.c',
  'statements.c',
)
