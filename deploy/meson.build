cli_sources = files('cli/cert.c', 'cli/children.c', 'cli/dev.c', 'cli/dev_plan.c', 'cli/main.c', 'cli/sql_probe.c')
