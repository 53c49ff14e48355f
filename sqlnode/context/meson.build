sqlnode_sources += files('context.c', 'user_variables.c', 'variables.c')
