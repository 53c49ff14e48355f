kvnode_sources += files('engine.c', 'garbage.c', 'layout.c', 'measure.c', 'scanner.c', 'staging.c')
