sqlnode_sources += files('context.c', 'duration.c', 'user_variables.c', 'variables.c')
