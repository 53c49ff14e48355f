sim_world_sources = files(
  'world/disk.c', 'world/files.c', 'world/image.c', 'world/jobs.c', 'world/network.c', 'world/node.c',
  'world/seeds.c', 'world/store.c', 'world/tree.c', 'world/world.c',
)

sim_world = declare_dependency(
  link_with: static_library('sim_world', sim_world_sources, dependencies: common),
  dependencies: common,
)

# NAME: the program's sources, and what it links with beside the world. `suite` brings the main() of unit/suite.h.
sim_tests = {
  'rpc': {'sources': files('rpc_test.c'), 'dependencies': [suite]},
}

foreach name, parts : sim_tests
  program = executable(name + '_sim', parts['sources'], dependencies: parts['dependencies'] + sim_world)
  test(name + '_sim', program, suite: 'sim', workdir: meson.project_source_root(), timeout: 600)
endforeach
