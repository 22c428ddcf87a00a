use std::time::Duration;

use sentinel_core::Sentinel;

use crate::{Rig, limited, rig, rig_from};

impl Rig {
    fn set(&self, time: &str) {
        self.clock.set(
            humantime::parse_rfc3339(time).unwrap().duration_since(std::time::UNIX_EPOCH).unwrap(),
        );
    }

    /// How many calls pass at this time.
    fn allowance_at(&self, time: &str) -> usize {
        self.set(time);
        self.passes("a", 200)
    }
}

fn scheduled(zone: &str, periods: &str) -> Rig {
    rig(&format!(
        "time_zone: {zone}
templates: {{ flash-sale: {{ rate: 50/s }}, night: {{ from: '00:00', to: '02:00', scale: 50% }}, maintenance: {{ scale: 0 }}, normal: {{}} }}
resources: [{{ match: a, limits: [{{ rate: 10/s, schedule: [{periods}] }}] }}]"
    ))
}

#[test]
fn periods_follow_the_clock_of_their_zone() {
    let rig = scheduled(
        "Asia/Shanghai",
        "{ template: flash-sale, from: '0 10 * * *', to: '30 10 * * *' }, { template: night }",
    );
    for (time, expected) in [
        ("2027-03-01T01:59:58Z", 10),
        ("2027-03-01T02:00:00Z", 50),
        ("2027-03-01T02:29:59Z", 50),
        ("2027-03-01T02:30:00Z", 10),
        ("2027-03-01T16:00:00Z", 5),
        ("2027-03-01T18:00:00Z", 10),
        ("2028-07-09T02:15:00Z", 50),
    ] {
        assert_eq!(rig.allowance_at(time), expected, "{time}");
    }
}

#[test]
fn periods_are_right_across_daylight_saving() {
    let rig = scheduled(
        "America/New_York",
        "{ template: night }, { from: '10:00', to: '10:30', rate: 50/s }",
    );
    for (time, expected) in [
        ("2027-03-13T15:00:00Z", 50),
        // 02:00 never comes on this day: the clock jumps to 03:00.
        ("2027-03-14T06:59:59Z", 5),
        ("2027-03-14T07:00:00Z", 10),
        ("2027-03-14T14:00:00Z", 50),
        ("2027-03-14T15:00:00Z", 10),
        // Here 01:30 comes twice, and the night is an hour longer.
        ("2027-11-07T05:30:00Z", 5),
        ("2027-11-07T06:30:00Z", 5),
        ("2027-11-07T07:00:00Z", 10),
        ("2027-11-07T14:00:00Z", 10),
        ("2027-11-07T15:00:00Z", 50),
    ] {
        assert_eq!(rig.allowance_at(time), expected, "{time}");
    }
}

#[test]
fn a_period_can_span_midnight_a_weekend_or_one_date() {
    for (period, on, off) in [
        ("from: '22:00', to: '06:00'", "2027-03-02T01:00:00Z", "2027-03-02T06:00:00Z"),
        ("from: '0 18 * * FRI', to: '0 8 * * MON'", "2027-03-07T12:00:00Z", "2027-03-09T19:00:00Z"),
        (
            "from: '2027-11-11 00:00', to: '2027-11-12 00:00'",
            "2027-11-11T09:00:00Z",
            "2028-11-11T09:00:00Z",
        ),
    ] {
        let rig = scheduled("UTC", &format!("{{ {period}, exempt: true }}"));
        let times = ["2027-03-01T12:00:00Z", on, off];
        assert_eq!(times.map(|time| rig.allowance_at(time)), [10, 200, 10], "{period}");
    }
}

#[test]
fn a_template_without_times_applies_until_it_is_taken_away() {
    assert_eq!(scheduled("UTC", "{ template: maintenance }").passes("a", 50), 0);
    assert_eq!(scheduled("UTC", "{ template: normal }").passes("a", 50), 10);
}

#[test]
fn a_switch_grants_no_fresh_burst() {
    for (algorithm, after_raise) in [("sliding_window", 40), ("token_bucket", 0)] {
        let period = "{ from: '10:00', to: '10:30', time_zone: UTC, rate: 50/min }";
        let rig =
            limited(&format!("{{ rate: 10/min, algorithm: {algorithm}, schedule: {period} }}"));
        let times = ["09:59:59", "10:00:00", "10:29:59", "10:30:00"];
        let passes = times.map(|time| rig.allowance_at(&format!("2027-03-01T{time}Z")));
        assert_eq!(passes, [10, after_raise, 50, 0], "{algorithm}");
    }
}

#[test]
fn a_scale_applies_to_tiers_too_and_a_tier_scales_the_scheduled_rate() {
    for (period, expected) in [("scale: 50%", [5, 50, 3]), ("rate: 20/s", [20, 100, 14])] {
        let tiers = "[{ origin: partner, rate: 100/s }, { origin: east, scale: 70% }]";
        let rig = limited(&format!("{{ rate: 10/s, tiers: {tiers}, schedule: {{ {period} }} }}"));
        let passes = |origin| {
            (0..200).flat_map(|_| rig.sentinel.prepare("a").origin(origin).try_enter()).count()
        };
        assert_eq!(["", "partner", "east"].map(passes), expected);
    }
}

#[test]
fn an_expired_rule_gives_way_to_the_wider_one() {
    let rig = rig_from(
        Sentinel::builder(),
        "resources:
  - { match: '*', limits: [{ rate: 3/s }] }
  - { match: a, limits: [{ rate: 9/s, expires: '2027-03-01T18:00+08:00' }] }
  - { match: b, breaker: { error_count: 0, force: open, expires: 2027-03-01T10:00:00Z } }",
    );
    assert_eq!((rig.allowance_at("2027-03-01T09:59:59Z"), rig.passes("b", 9)), (9, 0));
    rig.clock.advance(Duration::from_secs(1));
    assert_eq!((rig.passes("a", 9), rig.passes("b", 9)), (3, 3));
}

#[test]
fn a_scale_below_one_call_a_period_slows_the_pace() {
    let rig = limited("{ rate: 1/s, schedule: { scale: 10% } }");
    let second = |_| {
        rig.advance(1_000);
        rig.passes("a", 5)
    };
    assert_eq!((0..20).map(second).sum::<usize>(), 2);
}
