protoc = find_program('protoc-c')

proto_sources = []
proto_headers = []
foreach name : [
  'catalog',
  'dashboard',
  'fragment',
  'kv',
  'meta',
  'pd',
  'pd_record',
  'raft',
  'session',
  'region',
]
  generated = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path', '@SOURCE_ROOT@', '--c_out', '@BUILD_ROOT@', '@INPUT@'],
  )
  proto_sources += generated[0]
  proto_headers += generated[1]
endforeach

proto = declare_dependency(
  link_with: static_library(
    'proto', proto_sources, proto_headers,
    include_directories: root_include,
    dependencies: libraries,
  ),
  sources: proto_headers,
  include_directories: root_include,
  dependencies: libraries,
)
