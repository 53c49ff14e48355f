pd_sources = files('monitor.c', 'pd.c')
subdir('ledger')
subdir('alloc')
subdir('cluster')
subdir('schedule')
subdir('dashboard')
subdir('service')

pd = declare_dependency(
  link_with: static_library('pd', pd_sources, dependencies: common),
  dependencies: common,
)
