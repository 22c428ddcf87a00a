use std::time::Duration;

use sentinel_admin::report::{HotKeyState, Ranking};
use sentinel_admin::{EventKind, HotKeys};
use sentinel_core::rules::KeySource;

use crate::rig::Rig;

pub(crate) const WATCHED: &str = "resources: [{ match: '*', observe: ['arg:0'] }]";

/// Draws from 1,000,000 keys, where the key `n` has a share in proportion to `n` to the `-skew`.
struct Zipf(Vec<f64>, fastrand::Rng);

impl Zipf {
    fn new(skew: f64) -> Self {
        let sums = (1..=1_000_000).scan(0.0, |sum, rank| {
            *sum += f64::from(rank).powf(-skew);
            Some(*sum)
        });
        Self(sums.collect(), fastrand::Rng::with_seed(9))
    }

    fn draw(&mut self) -> usize {
        let point = self.1.f64() * self.0[self.0.len() - 1];
        self.0.partition_point(|&sum| sum < point) + 1
    }
}

/// Makes calls at an even `rate`, with the key that `key` gives for each.
fn traffic(rig: &Rig, rate: u32, time: Duration, mut key: impl FnMut() -> usize) {
    let (resource, gap) = (rig.sentinel.resource("item"), Duration::from_secs(1) / rate);
    for _ in 0..time.div_duration_f64(gap).round() as u32 {
        drop(resource.prepare().args(&[&key()]).try_enter());
        rig.clock.advance(gap);
        if rig.clock.now().subsec_nanos() < gap.subsec_nanos() {
            rig.admin.tick();
        }
    }
}

fn labels(ranking: &Ranking) -> Vec<&str> {
    ranking.top.iter().map(|count| count.key.label.as_str()).collect()
}

fn rig(hot_keys: HotKeys) -> Rig {
    Rig::with(WATCHED, |builder| builder.reveal(KeySource::Arg(0)).hot_keys(hot_keys))
}

#[test]
fn the_true_top_ten_of_a_million_zipf_keys_are_found() {
    // Every call is seen at the lower rate, and one in five at the higher.
    for (skew, rate, seconds) in [(0.8, 4_000, 125), (1.0, 100_000, 10)] {
        let (rig, mut zipf) = (rig(HotKeys::suggest()), Zipf::new(skew));
        let mut truth = vec![0_u64; 1_000_001];
        traffic(&rig, rate, Duration::from_secs(seconds), || {
            let key = zipf.draw();
            truth[key] += 1;
            key
        });
        let mut true_top: Vec<_> = (0..truth.len()).filter(|&key| truth[key] > 100).collect();
        true_top.sort_by_key(|&key| std::cmp::Reverse(truth[key]));

        let recent = rig.resource("item").keys.remove(0).recent;
        assert_eq!((recent.seconds, recent.top.len()), (seconds, 10));
        for count in &recent.top {
            let key: usize = count.key.label.parse().unwrap();
            assert!(true_top[..10].contains(&key), "skew {skew}: {:?}", labels(&recent));
            let error = count.calls.abs_diff(truth[key]) as f64 / truth[key] as f64;
            assert!(error < 0.1, "skew {skew}: key {key} is off by {error}");
        }
        assert_eq!(rig.admin.snapshot(None).hot_keys, []);
    }
}

#[test]
fn a_key_that_suddenly_takes_most_traffic_is_reported_within_two_seconds() {
    let mut zipf = Zipf::new(1.0);
    for into_second in [0, 500, 900, 999] {
        let rig = rig(HotKeys::limit());
        traffic(&rig, 1_000, Duration::from_millis(60_000 + into_second), || zipf.draw());
        let mut events = rig.admin.events();
        traffic(&rig, 1_000, Duration::from_secs(2), || match zipf.1.f64() < 0.6 {
            true => 765_432,
            false => zipf.draw(),
        });

        let now = rig.resource("item").keys.remove(0).now;
        assert_eq!((labels(&now)[0], now.calls), ("765432", 1_000));
        assert!(now.top[0].calls.abs_diff(600) < 60);
        let EventKind::HotKey(hot) = events.try_recv().unwrap().kind else { panic!("no hot key") };
        assert_eq!((&*hot.value.label, hot.state), ("765432", HotKeyState::Rising));
    }
}

#[test]
fn distinct_keys_take_no_more_memory_as_they_keep_coming() {
    let (rig, mut next) = (rig(HotKeys::suggest()), 0..);
    let kept = allocation_counter::measure(|| {
        traffic(&rig, 2_000, Duration::from_secs(200), || next.next().unwrap());
    });
    assert!(kept.bytes_max < 400_000, "{kept:?}");
}

#[test]
fn the_ranking_forgets_after_some_minutes() {
    let rig = rig(HotKeys::suggest());
    rig.call_with("item", "old", 40);
    rig.wait(290);
    rig.call_with("item", "new", 2);
    rig.wait(1);
    let keys = rig.resource("item").keys.remove(0);
    assert_eq!([labels(&keys.now), labels(&keys.recent)], [vec!["new"], vec!["old", "new"]]);
    rig.wait(70);
    assert_eq!(labels(&rig.resource("item").keys[0].recent), ["new"]);
    rig.wait(300);
    assert_eq!(rig.resource("item").keys, []);
}
