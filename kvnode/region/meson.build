kvnode_sources += files('apply.c', 'descriptor.c', 'heartbeat.c', 'leader.c', 'region.c', 'upkeep.c')
