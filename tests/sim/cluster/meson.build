sim_cluster = declare_dependency(
  link_with: static_library('sim_cluster', 'census.c', 'cluster.c', 'garbage.c', txn_sources, autoid_sources, dependencies: common),
  dependencies: [pd, kvnode],
)
