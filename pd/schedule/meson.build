pd_sources += files('leaders.c', 'moves.c', 'operator.c', 'replicas.c', 'rules.c', 'scatter.c', 'schedule.c')
