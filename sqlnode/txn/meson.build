txn_sources = files(
  'claim.c',
  'client.c',
  'collector.c',
  'commit.c',
  'dispatch.c',
  'get.c',
  'lock.c',
  'pager.c',
  'resolve.c',
  'route.c',
  'scan.c',
  'stream.c',
  'txn.c',
  'write_buffer.c',
)
sqlnode_sources += txn_sources
