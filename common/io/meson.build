common_sources += files(
  'address.c', 'background.c', 'buffered_store.c', 'certificate.c', 'change_tree.c', 'coroutine.c', 'fiber.c', 'file.c', 'io.c', 'lookup_cache.c', 'store.c', 'stream.c', 'timer_heap.c',
  'tls.c',
  # The production backend.
  'lanes.c', 'leveldb_store.c', 'leveldb_tuning.c', 'posix_file.c', 'send_batch.c', 'socket.c', 'tree_flush.c', 'uv_io.c',
  'lanes.c', 'leveldb_store.c', 'lookup.c', 'posix_file.c', 'socket.c', 'uv_io.c',
)
common_sources += files('http_request.c', 'http_server.c', 'process.c')
