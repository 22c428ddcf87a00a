//! No document makes reading, converting or enforcing it panic, and what is written reads back.

#![no_main]

use std::time::Duration;

use sentinel_core::rules::{Format, Rules, Syntax};
use sentinel_core::{Admission, ManualClock, Sentinel};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for format in [None, Some(Format::Toml)] {
        if let Ok(rules) = Rules::parse(text, Syntax { format, kind: None }) {
            convert(&rules);
            enforce(rules);
        }
    }
});

fn convert(rules: &Rules) {
    rules.lint();
    assert_eq!(&rules.to_yaml().parse::<Rules>().unwrap(), rules);
    if let Ok(java) = rules.to_java() {
        java.json().parse::<Rules>().unwrap();
    }
}

fn enforce(rules: Rules) {
    let names =
        rules.policy().resources.iter().take(3).map(|entry| entry.target.as_str().to_owned());
    let names = Vec::from_iter(names);
    let clock = ManualClock::at(Duration::from_secs(1_800_000_000));
    let sentinel = Sentinel::builder().clock(clock.clone()).build();
    sentinel.load(rules);
    for (name, round) in names.iter().flat_map(|name| (0..12).map(move |round| (name, round))) {
        let (args, batch) = ([&"7" as _], [1, 1, 0, u32::MAX][round % 4]);
        let call = sentinel.prepare(name).route(name).origin("partner").args(&args).batch(batch);
        let admission = call.admit();
        clock.advance(Duration::from_millis(3_u64.pow(round as u32)));
        call.quotas(None);
        match admission {
            Ok(Admission::Now(entry)) => entry.fail(),
            queued_or_refused => drop(queued_or_refused),
        }
        assert_eq!(sentinel.resource(name).stats().in_flight, 0);
    }
}
