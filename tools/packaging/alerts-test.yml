# Run with: promtool test rules alerts-test.yml
# Each case lists every alert that fires after 35 minutes.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: A cell with a replica to spare, and every figure just short of its limit, is quiet
    interval: 1m
    input_series:
      - series: 'up{job="pawl",instance="a"}'
        values: 1+0x40
      - series: 'pawl_is_master{job="pawl",instance="a"}'
        values: 1+0x40
      - series: 'pawl_ready{job="pawl",instance="a"}'
        values: 1+0x40
      - series: 'pawl_voters{job="pawl",instance="a"}'
        values: 5+0x40
      - series: 'pawl_live_voters{job="pawl",instance="a"}'
        values: 4+0x40
      - series: 'pawl_member_lag_slots{job="pawl",instance="a",member="2"}'
        values: 1000+0x40
      - series: 'pawl_membership_changing{job="pawl",instance="a"}'
        values: 0+0x40
      - series: 'pawl_elections_total{job="pawl",instance="a"}'
        values: 0+0x30 5+0x9
      - series: 'pawl_disk_stalled{job="pawl",instance="a"}'
        values: 0+0x40
      - series: 'pawl_fsync_duration_seconds_bucket{job="pawl",instance="a",le="0.064"}'
        values: 0+100x40
      - series: 'pawl_fsync_duration_seconds_bucket{job="pawl",instance="a",le="0.256"}'
        values: 0+100x40
      - series: 'pawl_fsync_duration_seconds_bucket{job="pawl",instance="a",le="+Inf"}'
        values: 0+100x40
      - series: 'pawl_request_duration_seconds_bucket{job="pawl",instance="a",le="0.256"}'
        values: 0+100x40
      - series: 'pawl_request_duration_seconds_bucket{job="pawl",instance="a",le="1.024"}'
        values: 0+100x40
      - series: 'pawl_request_duration_seconds_bucket{job="pawl",instance="a",le="+Inf"}'
        values: 0+100x40
      - series: 'pawl_sessions{job="pawl",instance="a"}'
        values: 1000+0x40
      - series: 'pawl_sessions_expired_total{job="pawl",instance="a"}'
        values: 0+10x40
      - series: 'pawl_quota_use_ratio{job="pawl",instance="a"}'
        values: 0.9+0x40
      - series: 'pawl_client_connections{job="pawl",instance="a"}'
        values: 90+0x40
      - series: 'pawl_max_client_connections{job="pawl",instance="a"}'
        values: 100+0x40
      - series: 'pawl_certificate_due_timestamp_seconds{job="pawl",instance="a"}'
        values: 86400+0x40
      - series: 'pawl_ca_expiry_timestamp_seconds{job="pawl",instance="a"}'
        values: 2678400+0x40
      - series: 'pawl_certificate_reload_failed{job="pawl",instance="a"}'
        values: 0+0x40
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: []

  - name: A cell of one has nothing to spare by design
    interval: 1m
    input_series:
      - series: 'pawl_voters{job="pawl",instance="a"}'
        values: 1+0x40
      - series: 'pawl_live_voters{job="pawl",instance="a"}'
        values: 1+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []

  - name: A restart is quiet
    interval: 1m
    input_series:
      - series: 'up{job="pawl",instance="a"}'
        values: 1+0x33 0 0 1
      - series: 'pawl_is_master{job="pawl",instance="b"}'
        values: 1+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []

  - name: Replicas run with no master
    interval: 1m
    input_series:
      - series: 'up{job="pawl",instance="a"}'
        values: 1+0x40
      - series: 'pawl_is_master{job="pawl",instance="a"}'
        values: 0+0x40
      - series: 'pawl_ready{job="pawl",instance="a"}'
        values: 0+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlNoMaster"}', value: 1}
          - {labels: '{alertname="PawlReplicaNotReady"}', value: 1}

  - name: Every replica is down
    interval: 1m
    input_series:
      - series: 'up{job="pawl",instance="a"}'
        values: 0+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlNoMaster"}', value: 1}
          - {labels: '{alertname="PawlReplicaDown"}', value: 1}

  - name: Two of five are gone, and one lags
    interval: 1m
    input_series:
      - series: 'pawl_voters{job="pawl",instance="a"}'
        values: 5+0x40
      - series: 'pawl_live_voters{job="pawl",instance="a"}'
        values: 3+0x40
      - series: 'pawl_member_lag_slots{job="pawl",instance="a",member="2"}'
        values: 1001+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlMemberLagging"}', value: 1}
          - {labels: '{alertname="PawlNoFailureToSpare"}', value: 1}

  - name: A newcomer never starts
    interval: 1m
    input_series:
      - series: 'pawl_membership_changing{job="pawl",instance="a"}'
        values: 1+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlMembershipChangeStuck"}', value: 1}

  - name: A slow disk slows requests and causes elections
    interval: 1m
    input_series:
      - series: 'pawl_fsync_duration_seconds_bucket{job="pawl",instance="a",le="0.064"}'
        values: 0+50x40
      - series: 'pawl_fsync_duration_seconds_bucket{job="pawl",instance="a",le="0.256"}'
        values: 0+100x40
      - series: 'pawl_fsync_duration_seconds_bucket{job="pawl",instance="a",le="+Inf"}'
        values: 0+100x40
      - series: 'pawl_request_duration_seconds_bucket{job="pawl",instance="a",le="0.256"}'
        values: 0+50x40
      - series: 'pawl_request_duration_seconds_bucket{job="pawl",instance="a",le="1.024"}'
        values: 0+100x40
      - series: 'pawl_request_duration_seconds_bucket{job="pawl",instance="a",le="+Inf"}'
        values: 0+100x40
      - series: 'pawl_elections_total{job="pawl",instance="a"}'
        values: 0+1x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlFrequentElections"}', value: 1}
          - {labels: '{alertname="PawlSlowDisk"}', value: 1}
          - {labels: '{alertname="PawlSlowRequests"}', value: 1}

  - name: A write never ends
    interval: 1m
    input_series:
      - series: 'pawl_disk_stalled{job="pawl",instance="a"}'
        values: 1+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlSlowDisk"}', value: 1}

  - name: A fifth of the sessions expire
    interval: 1m
    input_series:
      - series: 'pawl_sessions{job="pawl",instance="a"}'
        values: 1000+0x40
      - series: 'pawl_sessions_expired_total{job="pawl",instance="a"}'
        values: 0+20x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlSessionsExpiring"}', value: 1}

  - name: Limits draw near
    interval: 1m
    input_series:
      - series: 'pawl_quota_use_ratio{job="pawl",instance="a"}'
        values: 0.91+0x40
      - series: 'pawl_memory_budget_used_bytes{job="pawl",instance="a"}'
        values: 91+0x40
      - series: 'pawl_memory_budget_bytes{job="pawl",instance="a"}'
        values: 100+0x40
      - series: 'pawl_client_connections{job="pawl",instance="a"}'
        values: 91+0x40
      - series: 'pawl_max_client_connections{job="pawl",instance="a"}'
        values: 100+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlConnectionsNearlyFull"}', value: 1}
          - {labels: '{alertname="PawlMemoryNearlyFull"}', value: 1}
          - {labels: '{alertname="PawlQuotaNearlyFull"}', value: 1}

  - name: Certificates have 29 days left, and their renewal failed
    interval: 1m
    input_series:
      - series: 'pawl_certificate_due_timestamp_seconds{job="pawl",instance="a"}'
        values: 60+0x40
      - series: 'pawl_ca_expiry_timestamp_seconds{job="pawl",instance="a"}'
        values: 2505600+0x40
      - series: 'pawl_certificate_reload_failed{job="pawl",instance="a"}'
        values: 1+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlAuthorityExpiring"}', value: 1}
          - {labels: '{alertname="PawlCertificateExpiring"}', value: 1}
          - {labels: '{alertname="PawlCertificateReloadFailed"}', value: 1}

  - name: A gateway just short of its limits is quiet, and is not taken for a cell
    interval: 1m
    input_series:
      - series: 'up{job="pawl-gateway",instance="a"}'
        values: 1+0x40
      - series: 'pawl_gateway_ready{job="pawl-gateway",instance="a"}'
        values: 1+0x40
      - series: 'pawl_gateway_connections{job="pawl-gateway",instance="a"}'
        values: 90+0x40
      - series: 'pawl_gateway_max_connections{job="pawl-gateway",instance="a"}'
        values: 100+0x40
      - series: 'pawl_gateway_memory_used_bytes{job="pawl-gateway",instance="a"}'
        values: 90+0x40
      - series: 'pawl_gateway_memory_limit_bytes{job="pawl-gateway",instance="a"}'
        values: 100+0x40
      - series: 'pawl_gateway_certificate_due_timestamp_seconds{job="pawl-gateway",instance="a"}'
        values: 86400+0x40
      - series: 'pawl_gateway_certificate_reload_failed{job="pawl-gateway",instance="a"}'
        values: 0+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []

  - name: Two gateways are in trouble
    interval: 1m
    input_series:
      - series: 'up{job="pawl-gateway",instance="a"}'
        values: 0+0x40
      - series: 'pawl_gateway_ready{job="pawl-gateway",instance="b"}'
        values: 0+0x40
      - series: 'pawl_gateway_connections{job="pawl-gateway",instance="a"}'
        values: 91+0x40
      - series: 'pawl_gateway_max_connections{job="pawl-gateway",instance="a"}'
        values: 100+0x40
      - series: 'pawl_gateway_memory_used_bytes{job="pawl-gateway",instance="b"}'
        values: 91+0x40
      - series: 'pawl_gateway_memory_limit_bytes{job="pawl-gateway",instance="b"}'
        values: 100+0x40
      - series: 'pawl_gateway_certificate_due_timestamp_seconds{job="pawl-gateway",instance="a"}'
        values: 60+0x40
      - series: 'pawl_gateway_certificate_reload_failed{job="pawl-gateway",instance="b"}'
        values: 1+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlGatewayCertificateUnfit"}', value: 2}
          - {labels: '{alertname="PawlGatewayDown"}', value: 1}
          - {labels: '{alertname="PawlGatewayNearlyFull"}', value: 2}
          - {labels: '{alertname="PawlGatewayNotReady"}', value: 1}

  - name: One cell's last backup is just recent enough, and another's is not
    interval: 1m
    input_series:
      - series: 'pawl_last_backup_timestamp_seconds{job="pawl-a",instance="a"}'
        values: -87900+0x40
      - series: 'pawl_last_backup_timestamp_seconds{job="pawl-a",instance="behind"}'
        values: -200000+0x40
      - series: 'pawl_last_backup_timestamp_seconds{job="pawl-b",instance="b"}'
        values: -90001+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PawlBackupOverdue"}', value: 1}
