kvnode_sources += files(
  'apply.c', 'checksum.c', 'compaction.c', 'descriptor.c', 'heartbeat.c', 'leader.c', 'orders.c', 'peers.c',
  'region.c', 'sweep.c', 'upkeep.c',
)
