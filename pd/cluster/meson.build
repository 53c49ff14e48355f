pd_sources += files('map.c', 'waits.c')
