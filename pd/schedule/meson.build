pd_sources += files('leaders.c')
