# Run with `promtool test rules`. Each alert fires for the ailing series and for no other.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'sentinel_passed_total{job="j", resource="busy"}', values: 0+450x15 }
      - { series: 'sentinel_blocked_total{job="j", resource="busy", reason="flow"}', values: 0+150x15 }
      - { series: 'sentinel_blocked_total{job="j", resource="busy", reason="degrade"}', values: 0x15 }
      - { series: 'sentinel_errors_total{job="j", resource="busy"}', values: 0+45x15 }
      - { series: 'sentinel_passed_total{job="j", resource="quiet"}', values: 0+1x15 }
      - { series: 'sentinel_errors_total{job="j", resource="quiet"}', values: 0+1x15 }
      - { series: 'sentinel_blocked_total{job="j", instance="a", resource="quiet", reason="system"}', values: 0+1x15 }
      - { series: 'sentinel_breaker_open_seconds_total{job="j", resource="db", rule="fuse"}', values: 0+55x15 }
      - { series: 'sentinel_breaker_open_seconds_total{job="j", resource="mail", rule="fuse"}', values: 900x15 }
      - { series: 'sentinel_source_up{job="j", source="bad.yaml"}', values: 0x15 }
      - { series: 'sentinel_source_up{job="j", source="good.yaml"}', values: 1x15 }
      - { series: 'sentinel_hot_keys{job="j", instance="a", state="limited"}', values: 1x15 }
      - { series: 'sentinel_hot_keys{job="j", instance="a", state="suggested"}', values: 0x15 }
      - { series: 'sentinel_gauge{instance="a", name="cluster_coordinated"}', values: 0x15 }
      - { series: 'sentinel_gauge{instance="b", name="cluster_coordinated"}', values: 1x15 }
    alert_rule_test:
      - eval_time: 15m
        alertname: SentinelBlockingMany
        exp_alerts:
          - exp_labels: { job: j, resource: busy, reason: flow, severity: warning }
            exp_annotations: { summary: flow rules refuse 25% of calls to busy }
      - eval_time: 15m
        alertname: SentinelManyErrors
        exp_alerts:
          - exp_labels: { job: j, resource: busy, severity: warning }
            exp_annotations: { summary: 10% of calls to busy fail }
      - eval_time: 15m
        alertname: SentinelBreakerOpen
        exp_alerts:
          - exp_labels: { job: j, resource: db, rule: fuse, severity: critical }
            exp_annotations: { summary: The circuit breaker of db is open }
      - eval_time: 15m
        alertname: SentinelShedding
        exp_alerts:
          - exp_labels: { job: j, instance: a, severity: critical }
            exp_annotations: { summary: a is overloaded and refuses calls }
      - eval_time: 15m
        alertname: SentinelSourceFailing
        exp_alerts:
          - exp_labels: { job: j, source: bad.yaml, severity: warning }
            exp_annotations: { summary: "bad.yaml is down or invalid, so its last good rules stay in force" }
      - eval_time: 15m
        alertname: SentinelHotKey
        exp_alerts:
          - exp_labels: { job: j, instance: a, state: limited, severity: info }
            exp_annotations: { summary: a has a limited hot key; /api/snapshot names it }
      - eval_time: 15m
        alertname: SentinelClusterFallback
        exp_alerts:
          - exp_labels: { instance: a, name: cluster_coordinated, severity: warning }
            exp_annotations: { summary: a has no token store and enforces its own share of cluster limits }
