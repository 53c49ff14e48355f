sqlnode_sources = files('activity.c', 'monitor.c', 'sqlnode.c')
subdir('txn')
subdir('autoid')
subdir('catalog')
subdir('parse')
subdir('context')
subdir('table')
subdir('plan')
subdir('exec')
subdir('ddl')
subdir('hotspot')
subdir('inspect')
subdir('account')
subdir('session')
subdir('mysql')

sqlnode = declare_dependency(
  link_with: static_library('sqlnode', sqlnode_sources, dependencies: common),
  dependencies: common,
)
