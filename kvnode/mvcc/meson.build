kvnode_sources += files('pessimistic.c', 'prewrite.c', 'read.c', 'records.c', 'resolve.c', 'table.c')
