sim_world_sources = files(
  'world/disk.c', 'world/files.c', 'world/image.c', 'world/jobs.c', 'world/network.c', 'world/node.c',
  'world/seeds.c', 'world/store.c', 'world/tree.c', 'world/world.c',
)

sim_world = declare_dependency(
  link_with: static_library('sim_world', sim_world_sources, dependencies: common),
  dependencies: common,
)

subdir('cluster')

# NAME: the program's sources, and what it links with beside the world. `suite` brings the main() of unit/suite.h.
sim_tests = {
  'cluster': {
    'sources': files('cluster/cluster_test.c', 'cluster/script.c', 'cluster/session.c'),
    'dependencies': [suite, sim_cluster],
  },
  'cluster_random': {
    'sources': files('cluster/history.c', 'cluster/random_test.c', 'cluster/workload.c'),
    'dependencies': [sim_cluster],
  },
  'kvnode': {
    'sources': files('kvnode/caller.c', 'kvnode/region_cases.c', 'kvnode/service_test.c'),
    'dependencies': [suite, sim_cluster],
  },
  'placement': {'sources': files('cluster/placement_test.c', 'cluster/reshape_cases.c', 'cluster/scene.c'), 'dependencies': [suite, sim_cluster]},
  'raft': {
    'sources': files(
      'raft/cluster.c', 'raft/guard_cases.c', 'raft/host_cases.c', 'raft/log_cases.c', 'raft/puppet.c',
      'raft/raft_test.c', 'raft/random_cases.c',
    ),
    'dependencies': [suite],
  },
  'rpc': {'sources': files('rpc_test.c'), 'dependencies': [suite]},
  'world': {'sources': files('world_test.c'), 'dependencies': [suite]},
}

foreach name, parts : sim_tests
  program = executable(name + '_sim', parts['sources'], dependencies: parts['dependencies'] + sim_world + allocator)
  test(name + '_sim', program, suite: 'sim', workdir: meson.project_source_root(), timeout: 600)
endforeach
