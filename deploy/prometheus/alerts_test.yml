# For `promtool test rules`. Each case has a node in trouble and one that is well, and lists all that fires.
rule_files: [alerts.yml]
tests:
  - name: a node that stays down, and not one that restarts once
    interval: 1m
    input_series:
      - {series: 'up{job="shoal", instance="a"}', values: 1 0x9}
      - {series: 'up{job="shoal", instance="b"}', values: 1 1 1 1 0 1x5}
      - {series: 'shoal_healthy{instance="c", role="kvnode"}', values: 1 0x9}
      - {series: 'shoal_healthy{instance="d", role="kvnode"}', values: 1x10}
      - {series: 'shoal_process_start_time_seconds{instance="b"}', values: 1x3 2x6}
      - {series: 'shoal_process_start_time_seconds{instance="e"}', values: 1+1x10}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="ShoalNodeDown", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalNodeUnhealthy", instance="c"}', value: 1}
          - {labels: '{alertname="ShoalNodeRestarting", instance="e"}', value: 1}

  - name: pd without a leader, but not a change of leader
    interval: 1m
    input_series:
      - {series: 'shoal_pd_is_leader{instance="a"}', values: 1 1 0x8}
      - {series: 'shoal_pd_is_leader{instance="b"}', values: 0 0 1 1 1 0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="ShoalPdHasNoLeader"}', value: 1}]}

  - name: one store down, then two
    interval: 1m
    input_series:
      - {series: 'shoal_pd_store_up{store="1"}', values: 0x30}
      - {series: 'shoal_pd_store_up{store="2"}', values: 1x19 0x10}
      - {series: 'shoal_pd_regions{state="degraded"}', values: 5x19 0x10}
      - {series: 'shoal_pd_regions{state="unavailable"}', values: 0x19 5x10}
      - {series: shoal_pd_all_regions_reported, values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="ShoalStoreDown"}', value: 1}
          - {labels: '{alertname="ShoalRegionsDegraded"}', value: 1}
      - expr: *firing
        eval_time: 23m
        exp_samples:
          - {labels: '{alertname="ShoalStoreDown"}', value: 2}
          - {labels: '{alertname="ShoalRegionsUnavailable"}', value: 1}

  - name: a disk that is filling and slow, under a busy store
    interval: 1m
    input_series:
      - {series: 'shoal_kv_disk_capacity_bytes{instance="a"}', values: 100x20}
      - {series: 'shoal_kv_disk_available_bytes{instance="a"}', values: 15x20}
      - {series: 'shoal_kv_disk_capacity_bytes{instance="b"}', values: 100x20}
      - {series: 'shoal_kv_disk_available_bytes{instance="b"}', values: 50x20}
      - {series: 'shoal_raft_sync_duration_seconds_bucket{instance="a", le="0.065536"}', values: 0+50x20}
      - {series: 'shoal_raft_sync_duration_seconds_bucket{instance="a", le="0.262144"}', values: 0+100x20}
      - {series: 'shoal_raft_sync_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x20}
      - {series: 'shoal_raft_sync_duration_seconds_bucket{instance="b", le="0.065536"}', values: 0+100x20}
      - {series: 'shoal_raft_sync_duration_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x20}
      - {series: 'shoal_kv_loop_cpu_seconds_total{instance="a"}', values: 0+58x20}
      - {series: 'shoal_kv_loop_cpu_seconds_total{instance="b"}', values: 0+20x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ShoalDiskFilling", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalDiskSlow", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalStoreSaturated", instance="a"}', value: 1}

  - name: the cluster's errors and lock timeouts, but not clients' mistakes
    interval: 1m
    input_series:
      - {series: 'shoal_sql_errors_total{instance="a", code="9005"}', values: 0+1x20}
      - {series: 'shoal_sql_errors_total{instance="b", code="1062"}', values: 0+900x20}
      - {series: 'shoal_sql_errors_total{instance="b", code="9005"}', values: 3x20}
      - {series: 'shoal_sql_errors_total{instance="c", code="1205"}', values: 0+60x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ShoalStatementsFailing", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalLockContention", instance="c"}', value: 1}

  - name: old garbage, but not a store that has none
    interval: 1m
    input_series:
      - {series: 'shoal_kv_gc_oldest_garbage_timestamp_seconds{instance="a"}', values: 1x1500}
      - {series: 'shoal_kv_gc_oldest_garbage_timestamp_seconds{instance="b"}', values: 0x1500}
    promql_expr_test:
      - {expr: *firing, eval_time: 25h, exp_samples: [{labels: '{alertname="ShoalGarbageIsOld", instance="a"}', value: 1}]}

  - name: a hotspot that outlasts a pd leader, but not a short one
    interval: 1m
    input_series:
      - {series: 'shoal_pd_hotspots{instance="a", cause="RISING_INDEX"}', values: 1x6 stale}
      - {series: 'shoal_pd_hotspots{instance="b", cause="RISING_INDEX"}', values: _x7 0 1x5}
      - {series: 'shoal_pd_hotspots{instance="b", cause="HOT_ROW"}', values: _x7 1x5}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{alertname="ShoalWriteHotspot", cause="RISING_INDEX"}', value: 1}]

  - name: nodes at their limits, and slow commits
    interval: 1m
    input_series:
      - {series: 'shoal_process_max_fds{instance="a"}', values: 100x20}
      - {series: 'shoal_process_open_fds{instance="a"}', values: 90x20}
      - {series: 'shoal_process_max_fds{instance="b"}', values: 100x20}
      - {series: 'shoal_process_open_fds{instance="b"}', values: 70x20}
      - {series: 'shoal_sql_max_connections{instance="a"}', values: 100x20}
      - {series: 'shoal_sql_connections{instance="a"}', values: 90x20}
      - {series: 'shoal_sql_max_connections{instance="b"}', values: 100x20}
      - {series: 'shoal_sql_connections{instance="b"}', values: 70x20}
      - {series: 'shoal_kv_disk_full{instance="a"}', values: 1x20}
      - {series: 'shoal_kv_disk_full{instance="b"}', values: 0x20}
      - {series: 'shoal_raft_apply_lag_entries{instance="a"}', values: 20000x20}
      - {series: 'shoal_raft_apply_lag_entries{instance="b"}', values: 50x20}
      - {series: 'shoal_txn_commit_duration_seconds_bucket{instance="a", le="1.048576"}', values: 0+100x20}
      - {series: 'shoal_txn_commit_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x20}
      - {series: 'shoal_txn_commit_duration_seconds_bucket{instance="b", le="0.262144"}', values: 0+100x20}
      - {series: 'shoal_txn_commit_duration_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x20}
      - {series: 'shoal_txn_tso_duration_seconds_bucket{instance="a", le="0.065536"}', values: 0+100x20}
      - {series: 'shoal_txn_tso_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x20}
      - {series: 'shoal_txn_tso_duration_seconds_bucket{instance="b", le="0.032768"}', values: 0+100x20}
      - {series: 'shoal_txn_tso_duration_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ShoalOutOfFiles", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalConnectionsRunningOut", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalDiskFull", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalApplyLag", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalCommitsSlow", instance="a"}', value: 1}
          - {labels: '{alertname="ShoalTimestampsSlow", instance="a"}', value: 1}
