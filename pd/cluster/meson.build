pd_sources += files('horizon.c', 'map.c', 'safe_point.c', 'waits.c', 'writes.c')
