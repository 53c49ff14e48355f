kvnode_sources += files('engine.c', 'layout.c', 'measure.c', 'scanner.c')
