kvnode_sources += files(
  'apply.c', 'checksum.c', 'compaction.c', 'descriptor.c', 'halving.c', 'heartbeat.c', 'leader.c', 'merge.c',
  'orders.c', 'peers.c', 'region.c', 'sampler.c', 'sweep.c', 'upkeep.c',
)
