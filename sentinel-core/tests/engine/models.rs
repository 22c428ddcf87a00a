//! Each limiter against a naive model that keeps its whole history.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Rig, limited, rig, started};

/// Milliseconds from the start, and how many permits.
type Call = (u64, u64);

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let gap = prop_oneof![30 => Just(0), 8 => 0..40_u64, 1 => 0..1_500_u64];
    let count = prop_oneof![5 => Just(1), 1 => 1..6_u64];
    prop::collection::vec((gap, count), 1..700).prop_map(|gaps| {
        let times = gaps.into_iter().scan(0, |now, (gap, count)| {
            *now += gap;
            Some((*now, count))
        });
        times.collect()
    })
}

/// Each call's wait in nanoseconds, if it is admitted.
fn waits(rig: &Rig, calls: &[Call]) -> Vec<Option<u64>> {
    let decide = |&(at, count): &Call| {
        rig.clock.set(crate::START + crate::ms(at));
        let admission = rig.sentinel.prepare("a").batch(count as u32).args(&[&"key"]).admit();
        admission.ok().map(|admission| started(admission).as_nanos() as u64)
    };
    calls.iter().map(decide).collect()
}

/// Runs a model that sees the calls admitted so far and never queues.
fn model(calls: &[Call], mut admits: impl FnMut(&[Call], Call) -> bool) -> Vec<Option<u64>> {
    let mut admitted = Vec::new();
    calls
        .iter()
        .map(|&call| admits(&admitted, call).then(|| admitted.push(call)).map(|()| 0))
        .collect()
}

fn sum(admitted: &[Call], counts: impl Fn(u64) -> bool) -> u64 {
    admitted.iter().filter(|(at, _)| counts(*at)).map(|(_, count)| count).sum()
}

fn maybe_keyed(limit: &str, keyed: bool) -> Rig {
    limited(&format!("{{ {limit}{} }}", if keyed { ", key: 'arg:0'" } else { "" }))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_small_sliding_window_is_exact(calls in calls(), limit in 0..=50_u64, period in 1..2_000_u64, keyed: bool) {
        let rig = maybe_keyed(&format!("rate: {limit}/{period}ms"), keyed);
        let expected = model(&calls, |past, (now, count)| sum(past, |at| at + period > now) + count <= limit);
        prop_assert_eq!(waits(&rig, &calls), expected);
    }

    #[test]
    fn a_large_sliding_window_errs_only_towards_refusing_and_by_one_step(
        calls in calls(), limit in 51..400_u64, period in 50..5_000_u64,
    ) {
        let limit_text = format!("rate: {limit}/{period}ms");
        let decisions = waits(&maybe_keyed(&limit_text, false), &calls);
        // A key's window has no leases, so this also shows that they change no decision.
        prop_assert_eq!(&decisions, &waits(&maybe_keyed(&limit_text, true), &calls));
        let mut past = Vec::new();
        for (&(now, count), decision) in calls.iter().zip(decisions) {
            if decision.is_some() {
                prop_assert!(sum(&past, |at| at + period > now) + count <= limit);
                past.push((now, count));
            } else {
                prop_assert!(sum(&past, |at| at + period + period / 50 >= now) + count > limit);
            }
        }
    }

    #[test]
    fn a_token_bucket_refills_evenly(calls in calls(), per_token in 1..60_u64, burst in 0..300_u64, keyed: bool) {
        let rig = maybe_keyed(&format!("rate: 4/{}ms, burst: {burst}", 4 * per_token), keyed);
        let capacity = (4 + burst) * per_token;
        let (mut level, mut last) = (capacity, 0);
        let expected = model(&calls, |_, (now, count)| {
            (level, last) = (capacity.min(level + now - last), now);
            level.checked_sub(count * per_token).map(|left| level = left).is_some()
        });
        prop_assert_eq!(waits(&rig, &calls), expected);
    }

    #[test]
    fn javas_window_sums_two_half_seconds(calls in calls(), limit in 0..300_u64) {
        let rig = rig(&format!(r#"{{"flow": [{{"resource": "a", "count": {limit}.5}}]}}"#));
        let expected = model(&calls, |past, (now, count)| sum(past, |at| at / 500 + 1 >= now / 500) + count <= limit);
        prop_assert_eq!(waits(&rig, &calls), expected);
    }

    #[test]
    fn javas_bucket_refills_in_lumps(calls in calls(), limit in 1..40_u64, burst in 0..60_u64, keyed: bool) {
        let rig = maybe_keyed(&format!("rate: {limit}/s, burst: {burst}, algorithm: java_param_bucket"), keyed);
        let mut bucket = None;
        let expected = model(&calls, |_, (now, count)| {
            let (tokens, last) = match bucket {
                None => (limit + burst, now),
                Some((tokens, last)) if now - last > 1_000 => ((limit + burst).min(tokens + (now - last) * limit / 1_000), now),
                Some(unchanged) => unchanged,
            };
            tokens.checked_sub(count).map(|left| bucket = Some((left, last))).is_some()
        });
        prop_assert_eq!(waits(&rig, &calls), expected);
    }

    #[test]
    fn pacing_puts_each_call_its_cost_after_the_last(
        calls in calls(), rate in 1..2_000_u64, max_wait in 1..900_u64, variant in 0..3_usize,
    ) {
        let algorithm = ["pacing", "java_pacing", "java_param_pacing"][variant];
        let rig = limited(&format!("{{ rate: {rate}/s, max_wait: {max_wait}ms, algorithm: {algorithm} }}"));
        let unit = if variant == 2 || (variant == 1 && 1_000 % rate == 0) { 1_000_000 } else { 1 };
        let longest = max_wait * 1_000_000 - u64::from(variant == 2);
        let mut last = None;
        let expected = calls.iter().map(|&(at, count)| {
            let now = at * 1_000_000;
            let cost = (1e9 * count as f64 / rate as f64 / unit as f64).round() as u64 * unit;
            let slot = last.map_or(now, |last| now.max(last + cost));
            (slot - now <= longest).then(|| *last.insert(slot) - now)
        });
        prop_assert_eq!(waits(&rig, &calls), expected.collect::<Vec<_>>());
    }

    #[test]
    fn warm_up_follows_javas_curve(calls in calls(), limit in 3..90_u64, seconds in 1..5_u64) {
        let rule = format!(r#""count": {limit}, "controlBehavior": 1, "warmUpPeriodSec": {seconds}"#);
        let rig = rig(&format!(r#"{{"flow": [{{"resource": "a", {rule}}}]}}"#));
        let warning = seconds * limit / 2;
        let (max, full) = (2 * warning, limit as f64);
        let (mut stored, mut updated) = (0, None);
        let expected = model(&calls, |past, (now, count)| {
            let second = now / 1_000;
            if updated != Some(second) {
                let before = sum(past, |at| at / 1_000 + 1 == second);
                if stored < warning || (stored > warning && before < limit / 3) {
                    stored = updated.map_or(max, |then| stored + (second - then) * limit);
                }
                (stored, updated) = (stored.min(max).saturating_sub(before), Some(second));
            }
            let slope = 2.0 / full / (max - warning) as f64;
            let rate = stored.checked_sub(warning).map_or(full, |above| (1.0 / (above as f64 * slope + 1.0 / full)).next_up());
            (sum(past, |at| at / 500 + 1 >= now / 500) + count) as f64 <= rate
        });
        prop_assert_eq!(waits(&rig, &calls), expected);
    }

    #[test]
    fn concurrency_counts_calls_in_flight(steps in prop::collection::vec((any::<bool>(), 0..3_u8), 1..300), limit in 0..6_usize) {
        let rig = limited(&format!("{{ concurrency: {limit}, key: 'arg:0' }}, {{ concurrency: 7 }}"));
        let mut held = Vec::new();
        for (enters, key) in steps {
            if enters {
                let room = held.len() < 7 && held.iter().filter(|(own, _)| *own == key).count() < limit;
                let entry = rig.sentinel.prepare("a").args(&[&key]).try_enter();
                prop_assert_eq!(entry.is_ok(), room);
                held.extend(entry.map(|entry| (key, entry)));
            } else if let Some(index) = held.iter().position(|(own, _)| *own == key) {
                drop(held.remove(index));
            }
        }
    }

    #[test]
    fn a_breaker_opens_when_its_window_says_so(calls in calls(), min_calls in 1..30_u64, percent in 5..40_u64) {
        let breaker = format!("error_ratio: 0.{percent:02}, min_calls: {min_calls}, window: 1s, step: 250ms, open_for: 1h");
        let rig = rig(&format!("resources: [{{ match: a, breaker: {{ {breaker} }} }}]"));
        let (mut past, mut open) = (Vec::new(), false);
        for (now, count) in calls {
            rig.clock.set(crate::START + crate::ms(now));
            let entry = rig.sentinel.prepare("a").try_enter();
            prop_assert_eq!(entry.is_err(), open);
            let failed = count > 1;
            entry.into_iter().filter(|_| failed).for_each(sentinel_core::Entry::fail);
            past.push((now, failed));
            past.retain(|(at, _)| at / 250 + 4 > now / 250);
            let failures = past.iter().filter(|(_, failed)| *failed).count();
            open |= past.len() as u64 >= min_calls && failures as f64 / past.len() as f64 > percent as f64 / 100.0;
        }
    }
}
