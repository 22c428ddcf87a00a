use std::time::Duration;

use sentinel_admin::report::HotKeyState::{self, Lifted, Limited, Rising, Suggested, Vetoed};
use sentinel_admin::{EventKind, HotKeys};
use sentinel_core::rules::KeySource;

use crate::rig::Rig;
use crate::top_keys::WATCHED;

/// After a minute in which `steady` has had 60 calls a second and `small` 10.
fn settled(hot_keys: HotKeys) -> Rig {
    let rig = Rig::with(WATCHED, |builder| builder.reveal(KeySource::Arg(0)).hot_keys(hot_keys));
    seconds(&rig, 60, &[("steady", 60), ("small", 10)]);
    rig
}

fn seconds(rig: &Rig, seconds: usize, rates: &[(&str, usize)]) {
    for _ in 0..seconds {
        rates.iter().for_each(|&(key, calls)| _ = rig.call_with("item", key, calls));
        rig.wait(1);
    }
}

fn story(rig: &Rig) -> Vec<(String, HotKeyState)> {
    let hot = rig.events().into_iter().filter_map(|event| match event {
        EventKind::HotKey(hot) => Some((hot.value.label, hot.state)),
        _ => None,
    });
    hot.collect()
}

#[test]
fn a_surging_key_is_held_to_its_rate_and_a_fifth_for_an_hour() {
    let rig = settled(HotKeys::limit());
    // The surge begins in mid-second.
    seconds(&rig, 1, &[("steady", 60), ("small", 100)]);
    seconds(&rig, 1, &[("steady", 60), ("small", 200)]);
    let hot = rig.admin.snapshot(None).hot_keys.remove(0);
    assert_eq!((hot.rate, hot.baseline, hot.limit, hot.state), (200.0, 10.0, 240, Limited));

    let passing = |resource, key| rig.call_with(resource, key, 1_000);
    assert!((235..=240).contains(&passing("item", "small")));
    assert_eq!([passing("other", "small"), passing("item", "steady")], [1_000; 2]);
    assert_eq!(rig.call("item", 1), 1);
    assert_eq!(rig.resource("item").rules[0].rule, "hot-key");

    rig.wait(3_599);
    assert!(passing("item", "small") <= 240);
    rig.wait(1);
    assert_eq!(passing("item", "small"), 1_000);
    let small = story(&rig).into_iter().filter(|(key, _)| key == "small").map(|it| it.1);
    assert_eq!(Vec::from_iter(small), [Rising, Limited, Lifted]);
    assert_eq!(rig.sentinel.rules().len(), 1);
}

#[test]
fn a_key_must_meet_every_condition() {
    let limited = |hot_keys, length, rates: &[_]| {
        let rig = settled(hot_keys);
        seconds(&rig, length, rates);
        rig.wait(1);
        Vec::from_iter(rig.admin.snapshot(None).hot_keys.into_iter().map(|hot| hot.value.label))
    };
    let (default, none) = (HotKeys::limit, [""; 0]);
    assert_eq!(limited(default(), 2, &[("small", 100)]), ["small"]);
    assert_eq!(limited(default(), 1, &[("small", 100)]), none);
    assert_eq!(limited(default(), 9, &[("small", 99), ("steady", 599)]), none);
    assert_eq!(limited(default().surge(5.0), 2, &[("steady", 300)]), ["steady"]);
    assert_eq!(limited(default(), 2, &[("new", 49)]), none);
    assert_eq!(limited(default().min_rate(20.0), 2, &[("new", 49)]), ["new"]);
    let crowd = [("a", 90), ("b", 80), ("steady", 75), ("c", 70)];
    assert_eq!(limited(default(), 2, &crowd), ["a", "b"]);
    assert_eq!(limited(default().top(1), 2, &crowd), ["a"]);
    assert_eq!(limited(default().learning(Duration::from_mins(2)), 2, &[("new", 500)]), none);
}

#[test]
fn the_first_traffic_after_a_quiet_start_is_no_surge() {
    let rig = Rig::with(WATCHED, |builder| builder.hot_keys(HotKeys::limit()));
    rig.wait(600);
    seconds(&rig, 70, &[("popular", 200)]);
    assert_eq!(story(&rig), []);
}

#[test]
fn the_hook_spares_a_key_also_by_panicking() {
    let rig = settled(HotKeys::limit().headroom(0.5).veto(|hot| match &*hot.value.label {
        "broken" => panic!("the hook is at fault"),
        label => label == "on-sale",
    }));
    seconds(&rig, 4, &[("on-sale", 300), ("broken", 200), ("scraped", 100)]);
    let outcomes =
        [("on-sale".into(), Vetoed), ("broken".into(), Vetoed), ("scraped".into(), Limited)];
    assert_eq!(story(&rig)[3..], outcomes);
    rig.wait(1);
    assert_eq!(
        ["on-sale", "broken", "scraped"].map(|key| rig.call_with("item", key, 400)),
        [400, 400, 50]
    );
}

#[tokio::test]
async fn a_suggestion_acts_only_once_it_is_accepted() {
    let rig = settled(HotKeys::suggest().duration(Duration::from_mins(10)));
    seconds(&rig, 2, &[("new", 50)]);
    let hot = rig.admin.snapshot(None).hot_keys.remove(0);
    assert_eq!((hot.state, hot.until_ms), (Suggested, rig.admin.snapshot(None).until_ms + 600_000));
    assert_eq!(rig.call_with("item", "new", 99), 99);

    let decide = async |id: u64, action| {
        rig.ask(&format!("POST /api/hot-key?id={id}&action={action}")).await.0
    };
    assert_eq!(decide(hot.id, "limit").await, 200);
    assert!(rig.call_with("item", "new", 99) <= 60);
    assert_eq!(decide(hot.id, "lift").await, 200);
    seconds(&rig, 3, &[("new", 900)]);
    assert_eq!(
        Vec::from_iter(story(&rig).iter().map(|it| it.1)),
        [Rising, Suggested, Limited, Lifted]
    );
    assert_eq!(decide(hot.id + 1, "limit").await, 404);
}

#[test]
fn odd_names_long_values_and_combined_keys_are_singled_out() {
    let long = "x".repeat(700);
    let cases = [
        ("GET /a*\\b", "'arg:0'", "1"),
        ("GET:/a", "'arg:0'", &long),
        ("a", "['arg:0', 'arg:1']", "1,2"),
    ];
    for (name, key, value) in cases {
        let rules =
            format!("resources: [{{ match: '*', limits: [{{ rate: 9999/s, key: {key} }}] }}]");
        let rig = Rig::with(&rules, |it| it.hot_keys(HotKeys::limit().headroom(0.1)));
        let passing = |name, value: &str, calls| {
            let call =
                |_: &u32| rig.sentinel.prepare(name).args(&[&value, &"z"]).try_enter().is_ok();
            (0..calls).filter(call).count()
        };
        for (value, calls) in [("calm", 1); 60].into_iter().chain([(value, 100); 2]) {
            passing(name, value, calls);
            rig.wait(1);
        }
        let after =
            [passing(name, value, 99), passing(name, "calm", 99), passing("/ab", value, 99)];
        assert_eq!(after, [10, 99, 99], "{name}");
    }
}

#[test]
fn dropping_the_admin_lifts_its_limits() {
    let rig = settled(HotKeys::limit());
    seconds(&rig, 2, &[("new", 100)]);
    assert_eq!(rig.sentinel.rules().len(), 2);
    drop(rig.admin);
    assert_eq!(rig.sentinel.rules().len(), 1);
}
