sqlnode_sources += files(
  'authenticate.c',
  'command.c',
  'connection.c',
  'login.c',
  'parameters.c',
  'reply.c',
  'result.c',
  'statements.c',
)
