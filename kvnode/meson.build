kvnode_sources = files('kvnode.c', 'memory.c', 'monitor.c', 'salvage.c', 'succession.c')
subdir('engine')
subdir('mvcc')
subdir('region')
subdir('pushdown')
subdir('service')

kvnode = declare_dependency(
  link_with: static_library('kvnode', kvnode_sources, dependencies: common),
  dependencies: common,
)
