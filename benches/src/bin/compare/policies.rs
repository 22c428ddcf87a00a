//! What policies add to a limit. No peer has these, so each is put together as its user would.

use std::collections::HashMap;
use std::hash::BuildHasher;

use governor::RateLimiter;
use sentinel_benches::{pick, shared};
use tokio::sync::Semaphore;

use crate::Case;
use crate::engine::{KEYS, case, entering, entering_with_keys, limited, resource};
use crate::peers::{self, PLENTY};

pub(crate) fn schedule() -> Case {
    let night = "from: '00:00', to: '02:00', time_zone: UTC, scale: 50%";
    let ours = limited(&format!("rate: {PLENTY}/s, schedule: [{{ {night} }}]"));
    case(entering(ours), vec![peers::governor()])
}

pub(crate) fn tiers() -> Case {
    let (with_tier, origins) = (&KEYS[..8], &KEYS[..10]);
    let tiers = with_tier.iter().map(|origin| format!("{{ origin: {origin}, scale: 50% }},"));
    let ours = limited(&format!("rate: {PLENTY}/s, tiers: [{}]", String::from_iter(tiers)));
    let limiter = || RateLimiter::direct(peers::plenty());
    let tiers: HashMap<_, _> = with_tier.iter().map(|origin| (origin, limiter())).collect();
    let others = limiter();
    let peer = move |random| tiers.get(pick(origins, random)).unwrap_or(&others).check().is_ok();
    let ours =
        move |random| ours.prepare().origin(pick(origins, random).as_str()).try_enter().is_ok();
    case(shared(ours), vec![("governor", shared(peer))])
}

pub(crate) fn dry_run() -> Case {
    let ours = resource(&format!(
        "limits: [{{ rate: {PLENTY}/s }}, {{ rate: {PLENTY}/s, dry_run: true }}]"
    ));
    let limiters = [(); 2].map(|()| RateLimiter::direct(peers::plenty()));
    let peer = shared(move |_| limiters.iter().all(|limiter| limiter.check().is_ok()));
    case(entering(ours), vec![("governor", peer)])
}

pub(crate) fn canary() -> Case {
    let ours = limited(&format!("rate: {PLENTY}/s, canary: {{ share: 50%, key: 'arg:0' }}"));
    let (hasher, limiter) = (std::hash::RandomState::new(), RateLimiter::direct(peers::plenty()));
    let peer =
        move |random| hasher.hash_one(pick(&KEYS, random)) & 1 == 0 || limiter.check().is_ok();
    case(entering_with_keys(ours), vec![("governor", shared(peer))])
}

pub(crate) fn all() -> Case {
    let ours = limited(&format!("all: [{{ rate: {PLENTY}/s }}, {{ concurrency: 50 }}]"));
    let (rate, slots) = (RateLimiter::direct(peers::plenty()), Semaphore::new(50));
    let peer = shared(move |_| rate.check().is_ok() | slots.try_acquire().is_ok());
    case(entering(ours), vec![("governor+Semaphore", peer)])
}

pub(crate) fn ramp() -> Case {
    let ours = limited(&format!("rate: {PLENTY}/s, ramp: {{ over: 5m }}"));
    case(entering(ours), vec![peers::governor()])
}

pub(crate) fn adaptive() -> Case {
    case(entering(limited("adaptive: true")), vec![peers::semaphore()])
}
