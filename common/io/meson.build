common_sources += files(
  'address.c', 'buffered_store.c', 'certificate.c', 'change_tree.c', 'coroutine.c', 'fiber.c', 'file.c', 'io.c',
  'lookup_cache.c', 'store.c', 'stream.c', 'timer_heap.c', 'tls.c', 'tree_flush.c',
  # The production backend.
  'background.c', 'http_request.c', 'http_server.c', 'lanes.c', 'leveldb_compaction.c', 'leveldb_filter.c',
  'leveldb_store.c', 'leveldb_tuning.c', 'lookup.c', 'posix_file.c', 'process.c', 'send_batch.c', 'socket.c',
  'table_cuts.c', 'uv_io.c',
)
