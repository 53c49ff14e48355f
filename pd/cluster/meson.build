pd_sources += files('map.c', 'safe_point.c', 'waits.c', 'writes.c')
