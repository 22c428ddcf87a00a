use std::pin::pin;
use std::task::{Context, Waker};

use allocation_counter::measure;

use crate::{limited, policy, rig};

#[test]
fn an_admitted_call_allocates_nothing() {
    let rules = [
        "resources: []".to_owned(),
        policy("{ rate: 1000000/s }"),
        policy("{ rate: 1000000/s, algorithm: java_window, warm_up: 1s }"),
        policy("{ rate: 1000000/s, max_wait: 0s }"),
        policy("{ concurrency: 9 }"),
        policy("{ rate: 1000000/s, key: 'arg:0' }"),
        policy("{ rate: 1000000/s, key: [origin, 'arg:0'], algorithm: token_bucket }"),
        "system: { concurrency: 9, latency: 1s }
resources: [{ match: a, deny: [bot], limits: [{ rate: 9999/s }, { concurrency: 9 }, { concurrency: 9, key: origin }],
              breaker: [{ error_ratio: 0.5 }, { slow_ratio: 0.5, slow_after: 1s }] }]"
            .to_owned(),
    ];
    for rules in rules {
        let rig = rig(&rules);
        let traffic = || {
            for key in (0..10).cycle().take(12_000) {
                rig.advance(1);
                let args = [&key as _];
                let call = rig.sentinel.prepare("a").inbound().origin("web").args(&args);
                let call = pin!(call.call(async { Ok::<_, ()>(()) }));
                assert!(
                    call.poll(&mut Context::from_waker(Waker::noop()))
                        .map(|it| it.unwrap())
                        .is_ready()
                );
            }
        };
        // Windows and tables grow to their size first.
        traffic();
        assert_eq!(measure(traffic).count_total, 0, "{rules}");
    }
}

#[test]
fn a_token_bucket_key_takes_at_most_64_bytes() {
    for algorithm in ["token_bucket", "java_param_bucket"] {
        let rig = limited(&format!("{{ rate: 5/h, key: 'arg:0', algorithm: {algorithm} }}"));
        let keys = 60_000;
        let memory = measure(|| (0..keys).for_each(|key| assert_eq!(rig.passes_with(&key, 1), 1)));
        assert!(memory.bytes_current <= 64 * keys, "{algorithm}: {}", memory.bytes_current / keys);
    }
}
