//! Callers that are looked up elsewhere.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use sentinel_access::{App, BoxError, CacheOptions, Cause, Decision, Directory, KeyHash, Stale};

use crate::rig::{Rig, START, call, plain};

type Finding = fn() -> Result<Option<App>, BoxError>;

/// Reads its answer at once, and takes a second to give it.
#[derive(Clone)]
struct Slow {
    finding: Arc<Mutex<Finding>>,
    look_ups: Arc<AtomicUsize>,
}

impl Directory for Slow {
    async fn find(&self, _: KeyHash) -> Result<Option<App>, BoxError> {
        self.look_ups.fetch_add(1, Ordering::Relaxed);
        let finding = *self.finding.lock().unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
        finding()
    }
}

impl Slow {
    fn set(&self, finding: Finding) {
        *self.finding.lock().unwrap() = finding;
    }

    fn look_ups(&self) -> usize {
        self.look_ups.load(Ordering::Relaxed)
    }
}

const PARTNER: Finding = || Ok(Some(App::new("partner").role("r").role("undefined")));

fn rig_with(cache: CacheOptions) -> (Rig, Slow) {
    let slow = Slow { finding: Arc::new(PARTNER.into()), look_ups: Arc::default() };
    let document = "roles: { r: /a }\nbans: { requests_over: 20 }";
    (Rig::with(document, |builder| builder.directory(slow.clone(), cache)), slow)
}

fn rig() -> (Rig, Slow) {
    rig_with(CacheOptions::default())
}

/// Starts the check at once.
fn refusal(rig: &Rig, key: &str) -> impl Future<Output = Option<Cause>> + use<> {
    let (access, request) = (rig.access.clone(), call("/a").key(key));
    let decision = access.check(&request, &[]);
    async move {
        match decision {
            Decision::Now(outcome) => plain(outcome).err(),
            Decision::After(look_up) => {
                plain(access.check_with(&request, &[], look_up.await)).err()
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_share_a_look_up_that_is_kept_five_minutes() {
    let (rig, slow) = rig();
    let mut calls = Vec::from_iter((0..50).map(|_| refusal(&rig, "k")));
    // The client that started it hangs up.
    drop(calls.remove(0));
    for call in calls {
        assert_eq!(call.await, None);
    }
    rig.clock.advance(Duration::from_secs(299));
    assert_eq!((rig.refusal(&call("/b").key("k")), slow.look_ups()), (Some(Cause::NotGranted), 1));
    rig.clock.advance(Duration::from_secs(1));
    slow.set(|| Ok(None));
    assert_eq!((refusal(&rig, "k").await, slow.look_ups()), (Some(Cause::UnknownKey), 2));

    slow.set(PARTNER);
    assert_eq!(refusal(&rig, "k").await, Some(Cause::UnknownKey));
    rig.clock.advance(Duration::from_secs(10));
    assert_eq!(refusal(&rig, "k").await, None);
}

#[tokio::test(start_paused = true)]
async fn an_invalidation_reaches_answers_that_are_cached_or_on_their_way() {
    for stale in [Stale::Key(KeyHash::of("k")), Stale::App("partner"), Stale::All] {
        for is_on_its_way in [false, true] {
            let (rig, slow) = rig();
            let first = tokio::spawn(refusal(&rig, "k"));
            tokio::time::sleep(Duration::from_millis(if is_on_its_way { 500 } else { 1500 })).await;
            slow.set(|| Ok(None));
            rig.access.invalidate(stale);
            assert_eq!(first.await.unwrap(), None);
            assert_eq!(refusal(&rig, "k").await, Some(Cause::UnknownKey), "{stale:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_look_up_refuses_the_call_and_is_held_against_nobody() {
    let faults: [Finding; 3] =
        [|| Err("down".into()), || Ok(Some(App::new(""))), || panic!("as the test asks")];
    let (rig, slow) = rig();
    for fault in faults.repeat(8) {
        slow.set(fault);
        assert_eq!(refusal(&rig, "k").await, Some(Cause::Unavailable));
        rig.clock.advance(Duration::from_secs(2));
    }
    slow.set(PARTNER);
    assert_eq!(refusal(&rig, "k").await, None);
}

#[tokio::test(start_paused = true)]
async fn look_ups_queue_for_no_longer_than_the_timeout() {
    let timeout = Duration::from_millis(1500);
    let (rig, _) = rig_with(CacheOptions { concurrency: 1, timeout, ..CacheOptions::default() });
    let outcomes = tokio::join!(refusal(&rig, "a"), refusal(&rig, "b"));
    assert_eq!(outcomes, (None, Some(Cause::Unavailable)));
}

#[tokio::test(start_paused = true)]
async fn the_cache_is_bounded() {
    let (rig, _) = rig_with(CacheOptions { capacity: 10, ..CacheOptions::default() });
    let keys = || (0..200).map(|key| key.to_string());
    for key in keys() {
        assert_eq!(refusal(&rig, &key).await, None);
    }
    let is_cached =
        |key: &String| matches!(rig.access.check(&call("/a").key(key), &[]), Decision::Now(_));
    assert!(keys().filter(is_cached).count() <= 10);
}

#[tokio::test(start_paused = true)]
async fn a_cached_key_expires() {
    let (rig, slow) = rig();
    const END: Duration = START.saturating_add(Duration::from_secs(5));
    slow.set(|| Ok(Some(App::new("p").role("r").expires(SystemTime::UNIX_EPOCH + END))));
    assert_eq!(refusal(&rig, "k").await, None);
    rig.clock.set(END);
    assert_eq!(refusal(&rig, "k").await, Some(Cause::ExpiredKey));
}

#[tokio::test(start_paused = true)]
async fn guessing_keys_stops_at_the_ban() {
    let (rig, slow) = rig();
    slow.set(|| Ok(None));
    for guess in 0..100 {
        assert!(refusal(&rig, &guess.to_string()).await.is_some());
    }
    assert_eq!(slow.look_ups(), 21);
}
