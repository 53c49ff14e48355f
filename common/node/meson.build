common_sources += files('addresses.c', 'compare.c', 'pd_client.c')
common_sources += files('config_file.c', 'data_folder.c', 'program.c', 'text_file.c')
common_sources += files('metrics.c', 'monitor.c', 'raft_metrics.c')
