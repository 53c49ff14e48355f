common_sources = []
subdir('base')
subdir('io')
subdir('rpc')
subdir('raft')
subdir('node')
subdir('types')
subdir('codec')
subdir('expr')

common = declare_dependency(
  link_with: static_library('common', common_sources, dependencies: proto),
  dependencies: proto,
)
