pd_sources += files('reign.c', 'service.c')
