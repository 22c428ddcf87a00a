//! Admission under every interleaving of two threads. Run with `--cfg sentinel_loom`.

use std::sync::Arc;
use std::time::Duration;

use loom::thread;

use super::{Attempt, Completion, Express, Gate, Keyed, Keying, Receipt, Role, Shared};
use crate::blocked::Cause;
use crate::breaker::BreakerGate;
use crate::clock::Clock;
use crate::key::Subject;
use crate::limiter::{Ask, InFlight, Limiter, SlidingWindow};
use crate::plan::AnyState;
use crate::rules::{Breaker, KeySource, MissingKey, Rate};
use crate::{ManualClock, Outcome, Reason};

fn frozen() -> Clock {
    Clock::new(Some(ManualClock::new()))
}

fn window(count: f64) -> SlidingWindow {
    SlidingWindow::new(Rate { count, period: Duration::from_secs(1) }, None)
}

fn shared(limiter: impl Limiter) -> Arc<dyn Gate> {
    Arc::new(Shared::new(limiter, &AnyState::default(), Role::Sole, frozen()))
}

fn take_as(gate: &dyn Gate, origin: Option<&str>, count: u64) -> Option<Receipt> {
    let subject = Subject { origin, ..Subject::default() };
    let mut attempt = Attempt::new(&subject, Ask::at_once(count), 0);
    gate.admit(&mut attempt).ok().map(|()| attempt.held.fill().receipts[0])
}

fn take(gate: &dyn Gate, count: u64) -> Option<Receipt> {
    take_as(gate, None, count)
}

fn race<T: 'static, U>(one: impl FnOnce() -> T + 'static, other: impl FnOnce() -> U) -> (T, U) {
    let one = thread::spawn(one);
    let other = other();
    (one.join().unwrap(), other)
}

/// Two threads' gates on 200 permits, of which the first has spent 2 and holds 2 on loan.
fn with_a_loan() -> (Arc<dyn Gate>, Arc<dyn Gate>) {
    let gate = shared(window(200.0));
    let (borrower, rival) = (gate.for_thread().unwrap(), gate.for_thread().unwrap());
    take(&*borrower, 1).unwrap();
    take(&*borrower, 1).unwrap();
    let Some(Express::Lease(lease)) = borrower.clone().express() else { unreachable!() };
    assert!(lease.take(0, 2) && lease.put_back(2));
    (borrower, rival)
}

/// How many more single calls pass.
fn drain(gates: [&dyn Gate; 2]) -> u64 {
    gates.map(|gate| (0..).take_while(|_| take(gate, 1).is_some()).count() as u64).iter().sum()
}

#[test]
fn a_loan_that_is_recalled_while_it_is_spent_keeps_the_limit_exact() {
    loom::model(|| {
        let (borrower, rival) = with_a_loan();
        let gate = borrower.clone();
        let (small, large) = race(
            move || (0..2).filter(|_| take(&*gate, 1).is_some()).count() as u64,
            || take(&*rival, 197).map_or(0, |_| 197),
        );
        if large == 0 {
            take(&*rival, 195).unwrap();
        }
        assert_eq!(2 + small + large.max(195) + drain([&*borrower, &*rival]), 200);
    });
}

#[test]
fn a_permit_that_is_put_back_during_a_recall_is_not_lost() {
    loom::model(|| {
        let (borrower, rival) = with_a_loan();
        let gate = borrower.clone();
        let (_, large) = race(
            move || take(&*gate, 1).map(|receipt| gate.undo(&receipt, 1)),
            || take(&*rival, 197),
        );
        assert!(large.is_some());
        assert_eq!(drain([&*rival, &*borrower]), 1);
    });
}

#[test]
fn the_last_slot_goes_to_one_call_and_comes_back_once() {
    loom::model(|| {
        let gate = shared(InFlight { limit: 1, batch_needs_room: true });
        let theirs = gate.clone();
        let (one, other) = race(move || take(&*theirs, 1), || take(&*gate, 1));
        gate.release(&one.xor(other).expect("exactly one passes"));
        assert_eq!(drain([&*gate, &*gate]), 1);
    });
}

#[test]
fn a_key_keeps_its_state_while_its_set_is_split() {
    loom::model(|| {
        let parts = vec![KeySource::Origin];
        let keying = Keying { parts, only: None, missing: MissingKey::Share, max_keys: 8 };
        let state = AnyState::default();
        let gate = Arc::new(Keyed::new(window(1.0), [].into_iter(), keying, &state, frozen()));
        for key in ["a", "b"] {
            take_as(&*gate, Some(key), 1).unwrap();
        }
        let theirs = gate.clone();
        let (new, old) =
            race(move || take_as(&*theirs, Some("c"), 1), || take_as(&*gate, Some("a"), 1));
        assert!(new.is_some() && old.is_none());
    });
}

#[test]
fn one_of_two_calls_becomes_the_probe() {
    loom::model(|| {
        let clock = ManualClock::new();
        let rule = Breaker { error_count: Some(0), min_calls: Some(1), ..Breaker::default() };
        let (resource, source, name) = ("a".into(), "test".into(), "breaker".into());
        let cause = Cause { reason: Reason::Degrade, resource, source, rule: name, limit: None };
        let (state, time) = (AnyState::default(), Clock::new(Some(clock.clone())));
        let gate = Arc::new(BreakerGate::new(&rule, &state, cause.into(), time, Arc::default()));
        let failure =
            Completion { outcome: Outcome::Failure, now: 0, latency: 0, count: 1, at_home: true };
        gate.complete(&take(&*gate, 1).unwrap(), &failure);
        clock.advance(rule.open_for());
        let theirs = gate.clone();
        let (one, other) = race(move || take(&*theirs, 1), || take(&*gate, 1));
        assert!(one.xor(other).is_some());
    });
}
