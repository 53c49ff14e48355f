common_sources += files(
  'addresses.c', 'compare.c', 'config_file.c', 'data_folder.c', 'metrics.c', 'monitor.c', 'pd_client.c', 'program.c',
  'raft_metrics.c', 'text_file.c',
)
