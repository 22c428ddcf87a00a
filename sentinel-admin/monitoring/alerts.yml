# Prometheus alert rules for apps that serve sentinel-admin. List this file under `rule_files`.
groups:
  - name: sentinel
    rules:
      - alert: SentinelBlockingMany
        expr: |
          sum by (job, resource, reason) (rate(sentinel_blocked_total[5m]))
            / ignoring (reason) group_left ()
          (
            sum by (job, resource) (rate(sentinel_passed_total[5m]))
              + sum by (job, resource) (rate(sentinel_blocked_total[5m]))
            > 1
          ) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.reason }} rules refuse {{ $value | humanizePercentage }} of calls to {{ $labels.resource }}"

      - alert: SentinelManyErrors
        expr: |
          sum by (job, resource) (rate(sentinel_errors_total[5m]))
            / (sum by (job, resource) (rate(sentinel_passed_total[5m])) > 1) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.resource }} fail"

      # By time open, because a breaker that closes for a moment would reset a test of its state.
      - alert: SentinelBreakerOpen
        expr: max by (job, resource, rule) (rate(sentinel_breaker_open_seconds_total[2m])) > 0.5
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The circuit breaker of {{ $labels.resource }} is open"

      - alert: SentinelShedding
        expr: sum by (job, instance) (rate(sentinel_blocked_total{reason="system"}[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is overloaded and refuses calls"

      - alert: SentinelSourceFailing
        expr: min by (job, source) (sentinel_source_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.source }} is down or invalid, so its last good rules stay in force"

      - alert: SentinelHotKey
        expr: sum by (job, instance, state) (sentinel_hot_keys) > 0
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} has a {{ $labels.state }} hot key; /api/snapshot names it"

      - alert: SentinelClusterFallback
        expr: sentinel_gauge{name="cluster_coordinated"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no token store and enforces its own share of cluster limits"
