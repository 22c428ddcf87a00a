use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use sentinel_admin::report::BreakerState;
use sentinel_admin::{EventKind, HotKeys};
use sentinel_core::Request;
use sentinel_core::rules::KeySource;
use serde_json::json;

use crate::rig::{LOOPBACK, Rig, START_MS, engine, from};

fn blocks(rig: &Rig) -> Vec<(String, u64)> {
    let blocks = rig.events().into_iter().filter_map(|event| match event {
        EventKind::Block { resource, blocked, .. } => Some((resource, blocked)),
        _ => None,
    });
    blocks.collect()
}

#[test]
fn a_flood_of_blocks_is_one_event_at_once_and_then_one_in_ten_seconds() {
    let rules = "resources: [{ match: a, limits: [{ name: each, rate: 0/s, key: 'arg:0' }] }]";
    let rig = Rig::with(rules, |builder| builder.reveal(KeySource::Arg(0)));
    let mut subscriber = rig.admin.events();
    rig.call_with("a", "item-7", 1_000);
    // A scrape in between takes the sampled key from the engine.
    rig.admin.snapshot(None);
    rig.wait(1);
    let first = json!({
        "time_ms": START_MS, "kind": "block", "resource": "a", "rule": "each", "source": "code",
        "reason": "paramFlow", "key": "item-7", "blocked": 1_000, "would_block": 0,
    });
    assert_eq!(json!(subscriber.try_recv().unwrap()), first);

    for _ in 0..15 {
        rig.call_with("a", "item-7", 100);
        rig.wait(1);
    }
    rig.wait(30);
    assert_eq!(Vec::from_iter(blocks(&rig).iter().map(|it| it.1)), [1_000, 1_000, 500]);
}

#[test]
fn many_blocking_rules_take_turns_and_lose_no_count() {
    let rig = Rig::new("resources: [{ match: '*', limits: [{ rate: 0/s }] }]");
    for second in 1..=20 {
        (1..=200).for_each(|resource| _ = rig.call(&format!("r{resource}"), 1));
        rig.call("worst", 9);
        rig.wait(1);
        assert_eq!(blocks(&rig).len(), 10 * second);
    }
    rig.wait(40);
    assert_eq!(blocks(&rig)[0], ("worst".into(), 9));
    assert_eq!(blocks(&rig).iter().map(|it| it.1).sum::<u64>(), 20 * 209);
}

#[test]
fn a_flood_of_one_kind_is_cut_and_hides_no_other() {
    let rig = Rig::new("resources: [{ match: db, breaker: { name: fuse, error_ratio: 1 } }]");
    let ban = EventKind::Ban { key: "203.0.113.9".into(), reason: "scraping".into(), seconds: 60 };
    (0..5_000).for_each(|_| rig.admin.report(ban.clone()));
    rig.fail("db", 5);
    rig.sentinel.unload("code");
    rig.wait(1);

    let (from, to) = (BreakerState::Closed, BreakerState::Open);
    let rest = [
        EventKind::Breaker { resource: "db".into(), rule: "fuse".into(), from, to },
        EventKind::Reload { source: "code".into(), rules: 0 },
        EventKind::Dropped { events: 4_990 },
    ];
    assert_eq!(rig.events(), [&vec![ban; 10][..], &rest].concat());
}

#[tokio::test]
async fn reloads_and_failures_of_a_source_are_reported_once() {
    let dir = tempfile::tempdir().unwrap();
    let (file, (clock, sentinel)) = (dir.path().join("rules.yaml"), engine());
    let name = file.display().to_string();
    fs::write(&file, "resources: []").unwrap();
    let watch = sentinel_datasource::watch(&sentinel, &file).await.unwrap();
    let rig = Rig::over((clock, sentinel), |builder| builder.sources(&watch));

    let rules = "resources: [{ match: a, deny: [spy] }]";
    sentinel_datasource::publish(&file, rules).await.unwrap();
    watch.until(|sources| sources[0].version == 2).await;
    rig.wait(2);
    sentinel_datasource::publish_unchecked(&file, "resourcs: []").await.unwrap();
    watch.until(|sources| sources[0].last_error.is_some()).await;
    rig.wait(2);

    let source = rig.admin.snapshot(None).sources.remove(0);
    assert_eq!((&source.name, source.version, source.rules), (&name, 2, 1));
    let (reload, error) =
        (EventKind::Reload { source: name.clone(), rules: 1 }, source.error.unwrap());
    assert!(error.contains("resourcs"));
    assert_eq!(rig.events(), [reload, EventKind::SourceError { source: name.clone(), error }]);
    assert_eq!(
        rig.json(&format!("/api/events?since={}", START_MS + 1)).await[0]["kind"],
        "source_error"
    );
    assert!(
        rig.get("/metrics").await.contains(&format!("sentinel_source_up{{source={name:?}}} 0\n"))
    );
}

#[test]
fn a_key_is_as_secret_in_a_tier_or_a_joint_limit_as_elsewhere() {
    let cases = [
        ("rate: 9/s, key: 'arg:0', tiers: [{ origin: app, rate: 0/s }]", true),
        ("rate: 9/s, key: 'arg:1', tiers: [{ origin: app, rate: 0/s }]", false),
        ("all: [{ rate: 0/s, key: 'arg:0' }, { rate: 0/min, key: 'arg:0' }]", true),
        ("all: [{ rate: 0/s, key: 'arg:1' }, { rate: 0/min, key: 'arg:1' }]", false),
    ];
    for (limit, shown) in cases {
        let rules = format!("resources: [{{ match: a, limits: [{{ {limit} }}] }}]");
        let rig = Rig::with(&rules, |builder| builder.reveal(KeySource::Arg(0)));
        rig.sentinel.prepare("a").origin("app").args(&[&"k", &"k"]).try_enter().unwrap_err();
        let key = rig.resource("a").rules.remove(0).key.unwrap();
        assert_eq!(key.label == "k", shown, "{limit}");
    }
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Everywhere<'a>(&'a str);

impl Request for Everywhere<'_> {
    fn key(&self, _: &KeySource, found: &mut dyn FnMut(&str)) {
        found(self.0);
    }
}

#[tokio::test]
async fn a_credential_reaches_only_those_who_may_write() {
    const SECRET: &str = "sk-live-4242";
    let log = Log::default();
    let writer = log.clone();
    // Global, because a subscriber for one thread can miss lines that other tests reach first.
    tracing_subscriber::fmt().with_writer(move || writer.clone()).init();

    let keys = [
        "'header:authorization'",
        "'cookie:id'",
        "'query:key'",
        "[host, 'custom:user']",
        "'path:reset'",
    ];
    for key in keys {
        let rules =
            |key| format!("resources: [{{ match: vault, limits: [{{ rate: 5/s, key: {key} }}] }}]");
        let rig = Rig::with(&rules(key), |builder| {
            builder.conceal("path:reset".parse().unwrap()).hot_keys(HotKeys::limit())
        });
        let second = |value, calls| {
            (0..calls).for_each(|_| {
                drop(rig.sentinel.prepare("vault").admit_request(&Everywhere(value)));
            });
            rig.wait(1);
        };
        (0..60).for_each(|_| second("other", 1));
        (0..3).for_each(|_| second(SECRET, 100));
        // A rule with a harmless key takes the place of the one that refused the secret.
        (0..200)
            .for_each(|_| drop(rig.sentinel.prepare("vault").admit_request(&Everywhere(SECRET))));
        rig.sentinel.load(rules("'path:id'").parse().unwrap());
        rig.wait(10);

        let snapshot = rig.admin.snapshot(Some(0));
        let label = &snapshot.hot_keys[0].value.label;
        assert_eq!(&snapshot.resources[0].keys[0].recent.top[0].key.label, label);
        assert!(rig.get("/api/snapshot").await.contains(SECRET));

        let mut public = format!("{snapshot:?}{}", String::from_utf8_lossy(&log.0.lock()));
        assert!(
            public.contains(&format!(r#"reason="paramFlow" key="{label}" blocked=95"#)),
            "{key}"
        );
        for path in [
            "/api/snapshot?since=0",
            "/api/events",
            "/api/policies",
            "/metrics",
            "/gateway/getRules",
        ] {
            public += &rig.send(from(LOOPBACK, &format!("GET {path}")), "").await.1;
        }
        assert!(!public.contains(SECRET), "{key}");
    }
}
