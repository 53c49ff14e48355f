# Alerts for a Shoal cluster whose nodes are all scraped as the job "shoal". See docs/monitoring.md.
groups:
  - name: shoal-nodes
    rules:
      - alert: ShoalNodeDown
        expr: up{job="shoal"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: "Look at its log, and start it again."
      - alert: ShoalNodeUnhealthy
        expr: shoal_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} at {{ $labels.instance }} cannot do its job."
          description: "Its /health gives the reason."
      - alert: ShoalNodeRestarting
        expr: changes(shoal_process_start_time_seconds[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          description: "The end of each run in its log says why."
      - alert: ShoalOutOfFiles
        expr: shoal_process_open_fds / shoal_process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors."
          description: "Raise its hard limit on open files."
  - name: shoal-replicas
    rules:
      - alert: ShoalPdHasNoLeader
        expr: sum without (instance) (shoal_pd_is_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "pd has no leader, so no transaction can begin."
          description: "Bring back a majority of its members."
      - alert: ShoalStoreDown
        expr: shoal_pd_store_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Store {{ $labels.store }} has stopped reporting to pd."
          description: "Start it again, or let pd replace its replicas."
      - alert: ShoalRegionsUnavailable
        expr: shoal_pd_regions{state="unavailable"} > 0 or shoal_pd_all_regions_reported == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Some rows can be neither read nor written."
          description: "Bring back the stores that are down."
      - alert: ShoalRegionsDegraded
        expr: shoal_pd_regions{state="degraded"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} regions lack a replica."
          description: "Repairs need a spare kvnode on another host, with room on its disk."
  - name: shoal-stores
    rules:
      - alert: ShoalDiskFull
        expr: shoal_kv_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new rows, as its disk is full."
          description: "Free some room, or add a kvnode."
      - alert: ShoalDiskFilling
        expr: shoal_kv_disk_available_bytes / shoal_kv_disk_capacity_bytes < 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} left."
          description: "Grow it, or add a kvnode."
      - alert: ShoalDiskSlow
        expr: histogram_quantile(0.99, rate(shoal_raft_sync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take up to {{ $value | humanizeDuration }}."
          description: "Every commit waits for one. See what else uses the disk."
      - alert: ShoalApplyLag
        expr: shoal_raft_apply_lag_entries > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The store of {{ $labels.instance }} is behind its log."
          description: "Its disk cannot keep up with the writes."
      - alert: ShoalStoreSaturated
        expr: rate(shoal_kv_loop_cpu_seconds_total[5m]) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at the limit of its core."
          description: "If the others are not, read information_schema.HOTSPOTS. Otherwise add a kvnode."
      - alert: ShoalWriteHotspot
        # Without the instance, so that a new pd leader does not start the wait again.
        expr: max without (instance) (max_over_time(shoal_pd_hotspots[1m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes pile up on one store: {{ $labels.cause }}."
          description: "information_schema.HOTSPOTS names the table, and gives the fix."
      - alert: ShoalGarbageIsOld
        expr: time() - (shoal_kv_gc_oldest_garbage_timestamp_seconds > 0) > 86400
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps old versions from over a day ago."
          description: "Look for a transaction that was left open, or a long tidb_gc_life_time."
  - name: shoal-sql
    rules:
      - alert: ShoalStatementsFailing
        expr: sum without (code) (rate(shoal_sql_errors_total{code=~"9001|9003|9005|9100|9102"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Statements on {{ $labels.instance }} fail through no fault of their own."
          description: "pd or a region is out of reach, or a store is busy or full."
      - alert: ShoalCommitsSlow
        expr: histogram_quantile(0.99, rate(shoal_txn_commit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} take up to {{ $value | humanizeDuration }}."
          description: "Read information_schema.HOTSPOTS and CLUSTER_SLOW_QUERY."
      - alert: ShoalTimestampsSlow
        expr: histogram_quantile(0.99, rate(shoal_txn_tso_duration_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} waits up to {{ $value | humanizeDuration }} for timestamps."
          description: "pd's leader, this node or the network between them is overloaded."
      - alert: ShoalLockContention
        expr: sum without (code) (rate(shoal_sql_errors_total{code=~"1205|1213"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Statements on {{ $labels.instance }} deadlock, or give up on locks."
          description: "Order information_schema.CLUSTER_STATEMENTS_SUMMARY by AVG_LOCK_TIME."
      - alert: ShoalConnectionsRunningOut
        expr: shoal_sql_connections / shoal_sql_max_connections > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near max_connections."
          description: "Raise it, shrink the clients' pools, or add a sqlnode."
