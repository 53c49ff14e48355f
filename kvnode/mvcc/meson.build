kvnode_sources += files('collect.c', 'pessimistic.c', 'prewrite.c', 'read.c', 'records.c', 'resolve.c', 'table.c')
