sqlnode_sources += files(
  'change.c',
  'grant.c',
  'guard.c',
  'password.c',
)
