kvnode_sources += files('admin.c', 'checksum.c', 'command.c', 'deadlock.c', 'garbage.c', 'reads.c', 'scan.c', 'service.c', 'streams.c', 'writes.c')
