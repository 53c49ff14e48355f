common_sources += files('key.c', 'pack.c', 'row.c')
