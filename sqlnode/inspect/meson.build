sqlnode_sources += files(
  'absent_features.c',
  'advice.c',
  'cluster.c',
  'columns.c',
  'definitions.c',
  'hotspots.c',
  'keys.c',
  'privileges.c',
  'server.c',
  'show.c',
  'system_table.c',
)
