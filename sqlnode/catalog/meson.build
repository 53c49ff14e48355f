sqlnode_sources += files(
  'account.c',
  'catalog.c',
  'edit.c',
  'format.c',
  'record.c',
  'schema.c',
  'store.c',
  'table.c',
  'tree.c',
)
