kvnode_sources += files(
  'collect.c', 'pessimistic.c', 'prewrite.c', 'prune.c', 'read.c', 'records.c', 'resolve.c', 'roster.c', 'share.c',
  'stage.c', 'table.c', 'tidy.c', 'voids.c',
)
