kvnode_sources += files('groups.c', 'page.c', 'top.c')
