pd_sources += files('ids.c', 'leaders.c', 'load.c', 'merges.c', 'moves.c', 'operator.c', 'replicas.c', 'rules.c', 'scatter.c', 'schedule.c')
