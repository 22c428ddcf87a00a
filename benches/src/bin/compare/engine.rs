//! Cases that call the engine directly. Ours always include entry, exit and statistics.

use std::hint::black_box;
use std::sync::{Arc, LazyLock, Mutex};

use governor::RateLimiter;
use sentinel_benches::{Contestant, per_thread, pick, sentinel, shared};
use sentinel_core::{Blocked, Resource, sentinel_resource};
use tokio::sync::Semaphore;

use crate::Case;
use crate::peers::{self, PLENTY};

pub(crate) static KEYS: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..10_000).map(|user| format!("user-{user}")).collect());

pub(crate) fn case(
    ours: Contestant<'static>,
    peers: Vec<(&'static str, Contestant<'static>)>,
) -> Case {
    Case { threads: &[1, 2], ours, peers, bare: None }
}

pub(crate) fn resource(rules: &str) -> Resource {
    sentinel(&format!("resources: [{{ match: a, {rules} }}]")).resource("a")
}

pub(crate) fn limited(limit: &str) -> Resource {
    resource(&format!("limits: [{{ {limit} }}]"))
}

pub(crate) fn entering(resource: Resource) -> Contestant<'static> {
    shared(move |_| black_box(&resource).try_enter().is_ok())
}

pub(crate) fn entering_with_keys(resource: Resource) -> Contestant<'static> {
    shared(move |random| {
        resource.prepare().args(&[pick::<String>(&KEYS, random)]).try_enter().is_ok()
    })
}

pub(crate) fn rate() -> Case {
    let ours = entering(limited(&format!("rate: {PLENTY}/s")));
    case(ours, vec![peers::governor(), peers::sentinel_rust(false)])
}

pub(crate) fn keyed() -> Case {
    let ours = limited(&format!("rate: {PLENTY}/s, key: 'arg:0', algorithm: token_bucket"));
    case(
        entering_with_keys(ours),
        vec![peers::governor_keyed(), peers::governor_keyed_with_our_hash()],
    )
}

pub(crate) fn full() -> Case {
    let keyed = format!("rate: {PLENTY}/s, key: 'arg:0', algorithm: token_bucket");
    let ours = resource(&format!(
        "limits: [{{ rate: {PLENTY}/s }}, {{ {keyed} }}], breaker: {{ error_ratio: 0.5 }}"
    ));
    case(entering_with_keys(ours), vec![peers::governor_and_recloser(), peers::sentinel_rust(true)])
}

pub(crate) fn refused() -> Case {
    let (ours, peer) = (limited("rate: 1/h"), RateLimiter::direct(peers::hourly()));
    assert!(ours.try_enter().is_ok() && peer.check().is_ok());
    let peer = shared(move |_| black_box(peer.check()).is_err());
    case(shared(move |_| black_box(&ours.try_enter()).is_err()), vec![("governor", peer)])
}

pub(crate) fn keyed_refused() -> Case {
    let ours = limited("rate: 1/h, key: 'arg:0', algorithm: token_bucket");
    let peer = RateLimiter::keyed(peers::hourly());
    let ours = move |key: &String| black_box(&ours.prepare().args(&[key]).try_enter()).is_err();
    let peer = move |key: &String| black_box(peer.check_key(key)).is_err();
    assert!(KEYS.iter().all(|key| !ours(key) && !peer(key)));
    let peer = shared(move |random| peer(pick(&KEYS, random)));
    case(shared(move |random| ours(pick(&KEYS, random))), vec![("governor", peer)])
}

pub(crate) fn annotated() -> Case {
    #[sentinel_resource]
    fn double(value: usize) -> Result<usize, Blocked> {
        Ok(value * 2)
    }

    let rules = format!("resources: [{{ match: double, limits: [{{ rate: {PLENTY}/s }}] }}]");
    sentinel(&rules).make_global().expect("no other case uses the global instance");
    case(shared(|random| double(random).map(black_box).is_ok()), vec![peers::governor()])
}

pub(crate) fn by_name() -> Case {
    let ours =
        sentinel(&format!("resources: [{{ match: '*', limits: [{{ rate: {PLENTY}/s }}] }}]"));
    let peer = RateLimiter::keyed(peers::plenty());
    let peer = shared(move |random| peer.check_key(pick(&KEYS[..100], random)).is_ok());
    case(
        shared(move |random| ours.prepare(pick(&KEYS[..100], random).as_str()).try_enter().is_ok()),
        vec![("governor", peer)],
    )
}

pub(crate) fn concurrency() -> Case {
    case(entering(limited("concurrency: 50")), vec![peers::semaphore()])
}

pub(crate) fn pacing() -> Case {
    let ours = limited(&format!("rate: {PLENTY}/s, max_wait: 1s"));
    let ours = shared(move |_| ours.prepare().enter_blocking().is_ok());
    case(ours, vec![peers::governor()])
}

pub(crate) fn keyed_window() -> Case {
    case(
        entering_with_keys(limited(&format!("rate: {PLENTY}/s, key: 'arg:0'"))),
        vec![peers::governor_keyed()],
    )
}

pub(crate) fn crowded() -> Case {
    Case {
        threads: &[16],
        ..case(entering(limited(&format!("rate: {PLENTY}/s"))), vec![peers::governor()])
    }
}

pub(crate) fn exit_elsewhere() -> Case {
    let (ours, semaphore) =
        (limited(&format!("rate: {PLENTY}/s")), Arc::new(Semaphore::new(1 << 20)));
    let peer = handing_over(move || semaphore.clone().try_acquire_owned().ok());
    let ours = handing_over(move || ours.try_enter().ok());
    Case { threads: &[2], ..case(ours, vec![("tokio::Semaphore", peer)]) }
}

/// Threads swap batches of guards, so that each mostly drops those that the other made.
fn handing_over<T: Send + 'static>(
    enter: impl Fn() -> Option<T> + Send + Sync + 'static,
) -> Contestant<'static> {
    const BATCH: usize = 256;
    let shared = Arc::new((enter, Mutex::new(Vec::new())));
    per_thread(move || {
        let (shared, mut batch) = (shared.clone(), Vec::new());
        move |_| {
            let (enter, mailbox) = &*shared;
            if batch.len() == BATCH {
                std::mem::swap(&mut batch, &mut *mailbox.lock().expect("no thread panics"));
                batch.clear();
            }
            enter().map(|guard| batch.push(guard)).is_some()
        }
    })
}
