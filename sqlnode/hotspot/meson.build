sqlnode_sources += files('cure.c', 'diagnosis.c', 'hotspots.c', 'pattern.c')
