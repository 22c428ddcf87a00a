//! Rules that are being tried out.

use std::time::Duration;

use sentinel_admin::EventKind;
use sentinel_admin::report::BreakerState;
use sentinel_core::rules::KeySource;

use crate::rig::Rig;

#[tokio::test]
async fn a_dry_run_says_what_it_would_block() {
    let rules = "resources: [{ match: a, limits: [
        { name: trial, rate: 2/min, key: 'arg:0', dry_run: true }] }]";
    let rig = Rig::with(rules, |builder| builder.reveal(KeySource::Arg(0)));
    assert_eq!(rig.call_with("a", "k", 7), 7);
    rig.wait(1);

    let a = rig.resource("a");
    assert_eq!((a.blocked, a.rules[0].blocked, a.rules[0].would_block), (0, 0, 5));
    let [EventKind::Block { blocked: 0, would_block: 5, key: Some(key), .. }] = &rig.events()[..]
    else {
        panic!("{:?}", rig.events());
    };
    assert_eq!(key, "k");
    let labels = r#"resource="a",reason="paramFlow",source="code",rule="trial""#;
    let page = rig.get("/metrics").await;
    assert!(page.contains(&format!("sentinel_rule_would_block_total{{{labels}}} 5\n")), "{page}");
}

#[tokio::test]
async fn a_canary_has_both_groups_errors_and_latency() {
    let rig = Rig::new(
        "resources: [{ match: a, limits: [
            { name: new, rate: 1/day, key: 'arg:0', canary: { share: 25%, key: 'arg:0' } }] }]",
    );
    // Only a user in the canary is refused a second call. Those fail, after 3 ms.
    let mut in_canary = 0;
    for user in 0..200 {
        let call = || rig.sentinel.prepare("a").args(&[&user]).try_enter();
        let (first, second) = (call().unwrap(), call());
        if second.is_err() {
            rig.clock.advance(Duration::from_millis(3));
            first.fail();
            in_canary += 1;
        }
    }
    assert!((30..70).contains(&in_canary));

    let rule = rig.resource("a").rules.remove(0);
    let groups = [rule.canary, rule.control].map(|it| (it.calls, it.failed, it.latency_us));
    assert_eq!(groups, [(in_canary, in_canary, in_canary * 3_000), (2 * (200 - in_canary), 0, 0)]);
    let page = rig.get("/metrics").await;
    let labels = r#"resource="a",reason="paramFlow",source="code",rule="new",group="canary""#;
    assert!(page.contains(&format!("sentinel_canary_errors_total{{{labels}}} {in_canary}\n")));
}

#[test]
fn a_breaker_that_recovers_in_stages_says_so() {
    let rig = Rig::new(
        "resources: [{ match: db, breaker: { error_ratio: 1, recovery: { share: 10% } } }]",
    );
    rig.fail("db", 5);
    rig.wait(6);
    rig.call("db", 1);
    let breaker = rig.resource("db").breakers.remove(0);
    assert_eq!(breaker.state, BreakerState::Recovering);
    assert!(breaker.open_since_ms.is_some());
}
