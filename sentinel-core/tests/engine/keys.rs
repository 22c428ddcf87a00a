use std::net::IpAddr;

use sentinel_core::rules::{Amount, Rate};
use sentinel_core::{Key, Reason};

use crate::{limited, ms, rig};

#[test]
fn keys_compare_by_their_text() {
    let java = rig(r#"{"paramFlow": [{"resource": "a", "paramIdx": 0, "count": 1,
        "paramFlowItemList": [{"object": "42", "classType": "long", "count": 3}]}]}"#);
    let numeric = limited("{ rate: 1/s, key: 'arg:0', overrides: { 42: 3 } }");
    let quoted = limited("{ rate: 1/s, key: 'arg:0', overrides: { '42': 3/s } }");
    for rig in [java, numeric, quoted] {
        let spellings: [&dyn Key; 4] = [&42_u8, &42_i64, &"42", &String::from("42")];
        assert_eq!(spellings.map(|key| rig.passes_with(key, 1)), [1, 1, 1, 0]);
        assert_eq!(rig.passes_with(&43, 5), 1);
    }
}

#[test]
fn a_block_carries_the_key_and_its_own_limit_but_does_not_print_the_key() {
    let rig = limited("{ rate: 9/s, key: 'arg:0', overrides: { secret: 0 } }");
    let blocked = rig.sentinel.prepare("a").args(&[&"secret"]).try_enter().unwrap_err();
    assert_eq!((blocked.reason(), blocked.key()), (Reason::ParamFlow, Some("secret")));
    assert_eq!(blocked.limit(), Some(Amount::Rate(Rate { count: 0.0, period: ms(1_000) })));
    assert!(!format!("{blocked} {blocked:?}").contains("secret"));
}

#[test]
fn a_missing_key_follows_its_policy() {
    for (policy, expected) in [("", 2), (", missing_key: pass", 5), (", missing_key: block", 0)] {
        let rig = limited(&format!("{{ rate: 2/s, key: 'arg:0'{policy} }}"));
        assert_eq!(rig.passes("a", 3) + rig.passes_with(&None::<u8>, 2), expected);
        assert_eq!(rig.passes_with(&"", 5), 2);
    }
}

#[test]
fn a_collection_is_charged_whole_or_not_at_all() {
    let rig = limited("{ rate: 1/s, key: 'arg:0' }");
    assert_eq!(rig.passes_with(&[1, 2], 1), 1);
    assert_eq!(rig.passes_with(&vec![3, 2], 1), 0);
    assert_eq!([1, 3].map(|key| rig.passes_with(&key, 1)), [0, 1]);
}

#[test]
fn a_negative_index_counts_from_the_end_of_each_call() {
    let rig = rig(r#"{"paramFlow": [{"resource": "a", "paramIdx": -1, "count": 1}]}"#);
    let passes = |args: &[&dyn Key]| rig.sentinel.prepare("a").args(args).try_enter().is_ok();
    assert_eq!([passes(&[&1]), passes(&[&1, &2]), passes(&[&3, &4, &2])], [true, true, false]);
}

#[test]
fn combined_keys_cannot_be_confused_by_their_commas() {
    let rig = limited("{ rate: 1/s, key: ['arg:user', 'arg:op'], overrides: { 'vip,read': 2 } }");
    let passes = |user: &str, op: &str| {
        let call = rig.sentinel.prepare("a").arg_names(&["user", "op"]);
        (0..3).filter(|_| call.args(&[&user, &op]).try_enter().is_ok()).count()
    };
    assert_eq!([passes("a,b", "c"), passes("a", "b,c"), passes("vip", "read")], [1, 1, 2]);
}

#[test]
fn addresses_of_one_subscriber_are_one_key() {
    let rig = limited("{ rate: 1/s, key: 'arg:0' }");
    let addresses = [
        "2001:db8:0:1::1",
        "2001:db8:0:1:ffff::2",
        "2001:db8:0:2::1",
        "192.0.20.105",
        "::ffff:192.0.20.105",
    ];
    let passes = |address: &str| rig.passes_with(&address.parse::<IpAddr>().unwrap(), 1);
    assert_eq!(addresses.map(passes), [1, 0, 1, 1, 0]);
    assert_eq!(rig.passes_with(&"192.0.20.105", 1), 0);
}

#[test]
fn a_key_over_its_limit_stays_refused_through_a_million_others_in_bounded_memory() {
    let rig = limited("{ rate: 5/day, key: 'arg:0', max_keys: 1000 }");
    assert_eq!(rig.passes_with(&"greedy", 6), 5);
    let memory = allocation_counter::measure(|| {
        assert_eq!((0..1_000_000).map(|key| rig.passes_with(&key, 1)).sum::<usize>(), 1_000_000);
    });
    assert!(memory.bytes_current < 500_000, "{memory:?}");
    assert_eq!(rig.passes_with(&"greedy", 1), 0);
}

#[test]
fn a_key_that_keeps_calling_stays_refused_even_among_keys_that_are_all_over_their_limit() {
    let rig = rig(
        r#"{"paramFlow": [{"resource": "a", "paramIdx": 0, "count": 1, "durationInSec": 86400}]}"#,
    );
    let small = limited("{ rate: 1/day, key: 'arg:0', max_keys: 100 }");
    for rig in [rig, small] {
        assert_eq!(rig.passes_with(&"greedy", 1), 1);
        for key in 0..20_000 {
            assert_eq!((rig.passes_with(&key, 2), rig.passes_with(&"greedy", 1)), (1, 0));
        }
    }
}

#[test]
fn calls_in_flight_are_never_forgotten() {
    let rig = limited("{ concurrency: 1, key: 'arg:0', max_keys: 10 }");
    let enter = |key: u32| rig.sentinel.prepare("a").args(&[&key]).try_enter().ok();
    let held: Vec<_> = (0..1_000).filter_map(enter).collect();
    assert_eq!((held.len(), (0..1_000).filter_map(enter).count()), (1_000, 0));
    drop(held);
    assert_eq!((0..1_000).filter_map(enter).count(), 1_000);
}

#[test]
fn a_hot_parameter_gets_back_what_a_flow_rule_then_refuses() {
    let rig = rig(r#"{"flow": [{"resource": "a", "count": 1}],
        "paramFlow": [{"resource": "a", "paramIdx": 0, "count": 2, "durationInSec": 60}]}"#);
    assert_eq!(rig.passes_with(&7, 10), 1);
    rig.advance(1_000);
    assert_eq!(rig.passes_with(&7, 10), 1);
}
