# Prometheus alert rules for Pawl. Scrape each cell as one job whose name starts with "pawl",
# and its gateways as another whose name starts with "pawl" and has "gateway" in it.
# docs/operate/monitoring.md says what to do about each alert.
groups:
  - name: pawl
    rules:
      - alert: PawlNoMaster
        expr: >
          count by (job) (up{job=~"pawl.*",job!~".*gateway.*"}) unless on (job) pawl_is_master == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} is known to be master, so no lock can be taken."

      - alert: PawlNoFailureToSpare
        expr: pawl_live_voters <= floor(pawl_voters / 2) + 1 and pawl_live_voters < pawl_voters
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} stops if one more replica fails."

      - alert: PawlReplicaDown
        expr: up{job=~"pawl.*",job!~".*gateway.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: PawlReplicaNotReady
        expr: pawl_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, but hears no master or does not vote."

      - alert: PawlMemberLagging
        expr: pawl_member_lag_slots > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.member }} of {{ $labels.job }} is far behind the master."

      - alert: PawlMembershipChangeStuck
        expr: max by (job) (pawl_membership_changing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A change of the members of {{ $labels.job }} has not finished."

      - alert: PawlFrequentElections
        expr: sum by (job) (increase(pawl_elections_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing master."

      - alert: PawlSlowDisk
        expr: >
          histogram_quantile(0.99, rate(pawl_fsync_duration_seconds_bucket[5m])) > 0.1
          or pawl_disk_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is slow to sync."

      - alert: PawlSlowRequests
        expr: histogram_quantile(0.99, rate(pawl_request_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One request in a hundred to {{ $labels.job }} takes over half a second."

      - alert: PawlSessionsExpiring
        expr: >
          sum by (job) (increase(pawl_sessions_expired_total[10m]))
          > 10 + max by (job) (pawl_sessions) / 10
        labels: {severity: warning}
        annotations:
          summary: "Many clients of {{ $labels.job }} have lost their sessions and locks."

      - alert: PawlQuotaNearlyFull
        expr: max by (job) (pawl_quota_use_ratio) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A principal of {{ $labels.job }} has used over 90% of a quota."

      - alert: PawlMemoryNearlyFull
        expr: max by (job) (pawl_memory_budget_used_bytes / (pawl_memory_budget_bytes > 0)) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The state of {{ $labels.job }} weighs over 90% of its memory budget."

      - alert: PawlConnectionsNearlyFull
        expr: pawl_client_connections / pawl_max_client_connections > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon turn clients away."

      - alert: PawlBackupOverdue
        expr: time() - max by (job) (pawl_last_backup_timestamp_seconds) > 25 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has had no backup for over a day."

      - alert: PawlCertificateExpiring
        expr: pawl_certificate_due_timestamp_seconds < time()
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires soon, and has not been renewed."

      - alert: PawlAuthorityExpiring
        expr: min by (job) (pawl_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The CA of {{ $labels.job }} expires within 30 days."

      - alert: PawlCertificateReloadFailed
        expr: pawl_certificate_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has unusable certificate files, and would not restart."

  - name: pawl-gateway
    rules:
      - alert: PawlGatewayDown
        expr: up{job=~"pawl.*gateway.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The gateway {{ $labels.instance }} does not answer."

      - alert: PawlGatewayNotReady
        expr: pawl_gateway_ready == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The gateway {{ $labels.instance }} cannot reach its cell."

      - alert: PawlGatewayNearlyFull
        expr: >
          pawl_gateway_connections / pawl_gateway_max_connections > 0.9
          or pawl_gateway_memory_used_bytes / pawl_gateway_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gateway {{ $labels.instance }} will soon refuse or drop clients."

      - alert: PawlGatewayCertificateUnfit
        expr: >
          pawl_gateway_certificate_due_timestamp_seconds < time()
          or pawl_gateway_certificate_reload_failed == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires soon, or is unusable."
