pd_sources += files('counters.c', 'timestamps.c')
