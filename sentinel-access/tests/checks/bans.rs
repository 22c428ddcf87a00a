//! Automatic bans.

use std::net::Ipv4Addr;
use std::sync::mpsc;
use std::time::Duration;

use sentinel_access::{BanEvent, Cause};

use crate::rig::{Rig, START, call};

const HOUR: Duration = Duration::from_hours(1);

fn send(rig: &Rig, client: &str, good: u32, bad: u32) {
    (0..good).for_each(|_| drop(rig.check(&call("/open").from(client))));
    (0..bad).for_each(|_| drop(rig.check(&call("/shut").from(client))));
}

fn banned(rig: &Rig) -> Vec<String> {
    rig.access.bans().iter().map(|ban| ban.network.to_string()).collect()
}

#[test]
fn it_takes_over_100_requests_of_which_over_80_percent_fail() {
    for (good, bad, bans) in [(0, 100, 0), (0, 101, 1), (21, 84, 0), (21, 85, 1), (1000, 500, 0)] {
        let rig = Rig::new("public: /open");
        send(&rig, "192.0.2.1", good, bad);
        assert_eq!(rig.access.bans().len(), bans, "{good} good and {bad} bad");
    }
}

#[test]
fn a_ban_lasts_an_hour_also_across_a_reload() {
    let rig = Rig::new("public: /open");
    send(&rig, "192.0.2.1", 0, 500);
    assert_eq!(rig.access.bans()[0].until, START + HOUR);
    rig.access.load("public: [/open, /more]").unwrap();
    rig.clock.advance(HOUR / 4);
    assert_eq!(rig.refusal(&call("/open")), Some(Cause::Banned(HOUR / 4 * 3)));
    assert_eq!(rig.refusal(&call("/open").from("192.0.2.2")), None);
    rig.clock.advance(HOUR / 4 * 3);
    assert_eq!((rig.refusal(&call("/open")), banned(&rig)), (None, vec![]));
}

#[test]
fn failures_of_an_earlier_window_are_forgotten() {
    let rig = Rig::new("public: /open");
    send(&rig, "192.0.2.1", 0, 100);
    rig.clock.advance(Duration::from_mins(10));
    send(&rig, "192.0.2.1", 0, 100);
    assert_eq!(banned(&rig), [""; 0]);
}

#[test]
fn an_ipv6_subscriber_is_one_client() {
    let rig = Rig::new("public: /open");
    (0..101).for_each(|host| send(&rig, &format!("2001:db8::{host}"), 0, 1));
    send(&rig, "::ffff:192.0.2.1", 0, 101);
    assert_eq!(banned(&rig), ["2001:db8::/64", "192.0.2.1/32"]);
}

#[test]
fn no_ban_falls_on_a_trusted_proxy_or_an_exempt_address() {
    let document = "public: /open\nbans: { exempt: 192.0.2.* }";
    let rig = Rig::with(document, |it| it.trust_proxies(["2001:db8::1/128".parse().unwrap()]));
    send(&rig, "2001:db8::1", 0, 200);
    send(&rig, "192.0.2.1", 0, 200);
    assert_eq!(banned(&rig), [""; 0]);
    send(&rig, "2001:db8::2", 0, 200);
    assert_eq!(banned(&rig), ["2001:db8::/64"]);
    assert_eq!(rig.refusal(&call("/open").from("2001:db8::1")), None);
}

#[test]
fn bans_are_bounded_lifted_and_told_of() {
    let rig = Rig::new("public: /open\nbans: { requests_over: 0, max_bans: 2 }");
    let (sender, events) = mpsc::channel();
    rig.access.on_ban(move |event| sender.send(event).unwrap());
    let mut bans = Vec::new();
    for client in ["192.0.2.3", "192.0.2.2", "192.0.2.1"] {
        rig.clock.advance(Duration::from_secs(1));
        send(&rig, client, 0, 5);
        bans.extend(rig.access.bans().pop());
    }
    assert_eq!(banned(&rig), ["192.0.2.2/32", "192.0.2.1/32"]);
    assert_eq!([(); 2].map(|()| rig.access.lift_ban([192, 0, 2, 1].into())), [true, false]);
    for client in ["192.0.2.1", "192.0.2.3"] {
        assert_eq!(rig.refusal(&call("/open").from(client)), None);
    }
    use BanEvent::{Evicted, Imposed, Lifted};
    let [a, b, c] = bans[..] else { panic!("{bans:?}") };
    let expected = [Imposed(a), Imposed(b), Evicted(a), Imposed(c), Lifted(c)];
    assert_eq!(Vec::from_iter(events.try_iter()), expected);
}

#[test]
fn a_crowd_of_addresses_hides_no_offender() {
    let rig = Rig::new("public: /open");
    send(&rig, "192.0.2.1", 0, 60);
    let mut stranger = call("/shut");
    for number in 0..200_000 {
        stranger.peer = Some(Ipv4Addr::from_bits(10 << 24 | number).into());
        assert_eq!(rig.refusal(&stranger), Some(Cause::MissingKey));
    }
    send(&rig, "192.0.2.1", 0, 41);
    assert_eq!(banned(&rig), ["192.0.2.1/32"]);
}

#[test]
fn threads_impose_one_ban() {
    let rig = Rig::new("public: /open");
    let (sender, events) = mpsc::channel();
    rig.access.on_ban(move |event| sender.send(event).unwrap());
    std::thread::scope(|threads| {
        (0..4).for_each(|_| drop(threads.spawn(|| send(&rig, "192.0.2.1", 0, 500))));
    });
    assert_eq!((events.try_iter().count(), rig.access.bans().len()), (1, 1));
}
