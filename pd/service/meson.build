pd_sources += files('reign.c', 'roster.c', 'service.c')
