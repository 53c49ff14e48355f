fuzz_targets = declare_dependency(
  link_with: static_library('fuzz_targets', 'log.c', 'mysql.c', 'rpc.c', 'sql.c', 'stored.c', dependencies: common),
  dependencies: [sim_cluster, sim_world, sqlnode],
)

replay = executable('replay_test', 'replay_test.c', dependencies: [fuzz_targets, suite])
test('fuzz_replay', replay, suite: 'unit', workdir: meson.project_source_root(), timeout: 300)

if cc.get_id() == 'clang'
  executable('fuzzer', 'fuzzer.c', dependencies: fuzz_targets, link_args: '-fsanitize=fuzzer', build_by_default: false)
endif
