check = dependency('check')

suite = declare_dependency(
  link_with: static_library('suite', 'unit/main.c', 'unit/scripts.c', dependencies: [common, check]),
  dependencies: check,
)

subdir('sim')
subdir('unit')
subdir('fuzz')

executable('pd_load', 'bench/pd_load.c', 'unit/pd/model.c', dependencies: [pd] + allocator)
