cli_sources = files(
  'cli/cert.c', 'cli/children.c', 'cli/ctl.c', 'cli/ctl_change.c', 'cli/ctl_check.c', 'cli/ctl_show.c', 'cli/ctl_wait.c',
  'cli/demo.c', 'cli/dev.c', 'cli/dev_plan.c', 'cli/listing.c', 'cli/loopback.c', 'cli/main.c', 'cli/sql_client.c',
)
