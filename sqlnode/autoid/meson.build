autoid_sources = files('autoid.c')
sqlnode_sources += autoid_sources
