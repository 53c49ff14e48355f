common_sources += files('entry.c', 'key.c', 'pack.c', 'row.c')
