# NAME: what NAME_test.c links with. Tests run in the source root, where they find their scripts.
unit_tests = {
  'base': [common],
  'catalog': [sqlnode],
  'dashboard': [kvnode, pd],
  'hotspot': [sqlnode],
  'io': [sim_world, declare_dependency(
    sources: files('io/buffer_cases.c', 'io/loop_cases.c', 'io/storage_cases.c', 'io/stream_cases.c', 'io/table_cases.c'),
  )],
  'kvnode': [kvnode, sim_world, declare_dependency(
    sources: files(
      'kvnode/boundary_cases.c', 'kvnode/descriptor_cases.c', 'kvnode/engine_cases.c', 'kvnode/memory_cases.c',
      'kvnode/mvcc_driver.c', 'kvnode/void_cases.c',
    ),
  )],
  'parse': [sqlnode, declare_dependency(sources: files('parse/print_query.c', 'parse/print_statement.c'))],
  'variables': [sqlnode],
  'pushdown': [kvnode],
  'pd': [pd, declare_dependency(sources: files('pd/model.c', 'pd/schedule_cases.c'))],
  'types': [common, declare_dependency(
    sources: files('types/codec_cases.c', 'types/expr_cases.c', 'types/samples.c'),
  )],
}

foreach name, dependencies : unit_tests
  program = executable(name + '_test', name + '_test.c', dependencies: dependencies + suite)
  test(name, program, suite: 'unit', workdir: meson.project_source_root(), timeout: 300)
endforeach
