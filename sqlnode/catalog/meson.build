sqlnode_sources += files('catalog.c', 'edit.c', 'format.c', 'record.c', 'schema.c', 'store.c', 'table.c', 'tree.c')
