//! Dry runs, canaries and observed keys.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sentinel_core::RuleStats;

use crate::{Rig, limited, ms, policy, rig};

fn stats(rig: &Rig) -> RuleStats {
    rig.sentinel.resource("a").rule_stats().remove(0)
}

#[test]
fn a_dry_run_counts_exactly_what_the_rule_would_refuse() {
    for limit in [
        "rate: 5/s",
        "rate: 5/s, key: 'arg:0', burst: 2",
        "rate: 5/s, max_wait: 1s",
        "rate: 9/s, warm_up: 5s",
        "concurrency: 4",
        "all: [{ rate: 5/s }, { concurrency: 2 }]",
    ] {
        let offer = |rig: &Rig| {
            let mut held = std::collections::VecDeque::new();
            for call in 0..200 {
                rig.advance(20);
                let admission = rig.sentinel.prepare("a").args(&[&(call % 2)]).admit();
                held.push_back(admission.ok().map(|admission| match admission {
                    sentinel_core::Admission::Now(entry) => entry,
                    sentinel_core::Admission::Queued(queued) => queued.start(),
                }));
                held.pop_front_if(|_| call > 8);
            }
            stats(rig)
        };
        let (real, dry) =
            (limited(&format!("{{ {limit} }}")), limited(&format!("{{ {limit}, dry_run: true }}")));
        let (real, tried) = (offer(&real), offer(&dry));
        assert!(real.blocked > 0);
        assert_eq!((tried.blocked, tried.would_block), (0, real.blocked), "{limit}");
        assert_eq!(dry.wait(), Some(Duration::ZERO));
        assert_eq!(dry.sentinel.prepare("a").quotas(None).len(), 0);
    }
}

#[test]
fn a_dry_run_of_a_breaker_refuses_nothing_and_cuts_nothing_short() {
    let rig = rig(
        "resources: [{ match: a, breaker: { error_count: 0, min_calls: 1, timeout: 1s, dry_run: true } }]",
    );
    assert_eq!(rig.enter("a").timeout(), None);
    rig.enter("a").fail();
    assert_eq!((rig.passes("a", 5), stats(&rig).would_block), (5, 5));
}

#[test]
fn a_rule_on_trial_lifts_no_other() {
    for trial in ["dry_run: true", "canary: { share: 10%, key: 'arg:0' }"] {
        let rig = rig(&format!(
            "default_breaker: {{ error_count: 0, min_calls: 1 }}
resources:
  - {{ match: '*', limits: [{{ rate: 3/s }}] }}
  - {{ match: a, limits: [{{ rate: 9/s, {trial} }}], breaker: {{ error_count: 9, {trial} }} }}"
        ));
        assert_eq!(rig.passes("a", 20), 3);
        rig.advance(1_000);
        rig.enter("a").fail();
        assert_eq!(rig.passes("a", 1), 0);
    }
}

#[test]
fn ending_a_dry_run_keeps_its_count() {
    let rig = limited("{ rate: 5/s, dry_run: true }");
    assert_eq!(rig.passes("a", 3), 3);
    rig.load(&policy("{ rate: 5/s }"));
    assert_eq!(rig.passes("a", 9), 2);
}

fn canary_users(share: &str) -> Vec<u32> {
    let rig = limited(&format!("{{ rate: 0/s, canary: {{ share: {share}, key: 'arg:0' }} }}"));
    (0..5_000).filter(|user| rig.passes_with(user, 1) == 0).collect()
}

#[test]
fn a_canary_is_the_same_share_of_users_on_every_node_and_grows_around_them() {
    let (tenth, half) = (canary_users("10%"), canary_users("50%"));
    assert!((450..550).contains(&tenth.len()), "{}", tenth.len());
    assert!(tenth.iter().all(|user| half.contains(user)));
    assert_eq!(tenth[..5], [30, 35, 63, 75, 92], "the hash is a contract between versions");
    assert_eq!([canary_users("0"), canary_users("100%")].map(|users| users.len()), [0, 5_000]);
}

#[test]
fn both_sides_of_a_canary_keep_their_errors_and_latency() {
    let (inside, rig) =
        (canary_users("10%"), limited("{ concurrency: 9, canary: { share: 10%, key: 'arg:0' } }"));
    for user in 0..5_000 {
        let entry = rig.sentinel.prepare("a").args(&[&user]).try_enter().unwrap();
        rig.advance(if inside.contains(&user) { 7 } else { 2 });
        if inside.contains(&user) {
            entry.fail();
        }
    }
    let (RuleStats { canary, control, .. }, count) = (stats(&rig), inside.len() as u64);
    assert_eq!((canary.calls, canary.failed, canary.total_latency), (count, count, ms(7 * count)));
    assert_eq!(
        (control.calls, control.failed, control.total_latency),
        (5_000 - count, 0, ms(2 * (5_000 - count)))
    );
}

#[test]
fn an_observed_key_is_reported_without_a_limit() {
    let rig = rig("resources: [{ match: '*', observe: 'arg:0' }]");
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    rig.sentinel.on_key(move |sample| {
        log.lock().unwrap().push(format!("{} {}", sample.resource, sample.value));
    });
    assert_eq!(rig.passes_with(&"alice", 2), 2);
    assert_eq!(*seen.lock().unwrap(), ["a alice"; 2]);
}
