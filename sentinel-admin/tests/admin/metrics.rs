use crate::rig::Rig;

#[tokio::test]
async fn the_page_has_the_totals_as_of_the_scrape() {
    let rules = "resources: [{ match: db, limits: [{ name: cap, rate: 4/min }],
                               breaker: { name: fuse, error_count: 1, min_calls: 1, open_for: 1m } }]";
    let rig = Rig::with(rules, |builder| builder.gauge("pool idle", || 2.5));
    rig.take("db", 3);
    rig.take("db", 700);
    rig.fail("db", 2);
    rig.wait(3);
    rig.call("db", 6);
    rig.call("a \"b\"\\\n", 1);

    let page = rig.get("/metrics").await;
    let expected = r#"
# TYPE sentinel_passed_total counter
sentinel_passed_total{resource="db"} 4
sentinel_passed_total{resource="a \"b\"\\\n"} 1
sentinel_blocked_total{resource="db",reason="flow"} 6
sentinel_blocked_total{resource="db",reason="system"} 0
sentinel_errors_total{resource="db"} 2
sentinel_in_flight{resource="db"} 0
sentinel_latency_seconds_bucket{resource="db",le="0.001"} 2
sentinel_latency_seconds_bucket{resource="db",le="0.005"} 3
sentinel_latency_seconds_bucket{resource="db",le="0.5"} 3
sentinel_latency_seconds_bucket{resource="db",le="+Inf"} 4
sentinel_latency_seconds_sum{resource="db"} 0.703
sentinel_rule_blocked_total{resource="db",reason="flow",source="code",rule="cap"} 6
sentinel_breaker_state{resource="db",rule="fuse"} 1
sentinel_breaker_open_seconds_total{resource="db",rule="fuse"} 2
sentinel_source_rules{source="code"} 2
sentinel_gauge{name="pool idle"} 2.5"#;
    for line in expected.trim().lines() {
        assert!(page.lines().any(|found| found == line), "{line} is not in\n{page}");
    }
}

#[tokio::test]
async fn new_resources_and_keys_stop_adding_series() {
    let rules = "resources: [{ match: '*', limits: [{ rate: 1/day, key: 'arg:0' }] }]";
    let rig = Rig::with(rules, |builder| builder.max_resources(5));
    let series_after = async |names: std::ops::Range<u32>| {
        names.for_each(|name| _ = rig.call_with(&format!("r{name}"), &name.to_string(), 2));
        rig.get("/metrics").await.lines().count()
    };
    assert_eq!(series_after(0..6).await, series_after(6..500).await);
}
