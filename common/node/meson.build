common_sources += files('addresses.c', 'compare.c', 'pd_client.c')
common_sources += files('data_folder.c', 'program.c')
common_sources += files('metrics.c', 'monitor.c', 'raft_metrics.c')
