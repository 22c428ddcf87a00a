//! One cluster limit on one node: who decides a call that the leased tokens do not cover.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use arc_swap::ArcSwap;
use sentinel_core::cluster::{Allowance, Answer, Demand, Grant, Stock};
use sentinel_core::rules::{Limit, Rate};
use tokio::task::JoinSet;
use tokio::task::coop::unconstrained;
use tokio::time::Instant;

use super::lease::{Desk, TICK, refill};
use super::link::Link;
use super::store::{Order, Outcome};
use crate::counter::Counter;
use crate::terms::{MAX_COUNT, SECOND, Terms, sendable};

/// Tokens a second in a node's share. Below this, leases would strand too much of the limit.
const LEASED_FROM: f64 = 100.0;
/// With this many requests unanswered, a limit's further calls are decided by the share.
const MAX_PENDING: usize = 10_000;

/// What the engine holds. The refills end with it.
pub(super) struct Handle(
    pub(super) Arc<Account>,
    #[expect(dead_code, reason = "a guard")] JoinSet<()>,
);

pub(super) struct Account {
    pub(super) link: Arc<Link>,
    pub(super) terms: ArcSwap<Terms>,
    pub(super) stock: Stock,
    pub(super) desk: Desk,
    share: Counter,
    /// In microseconds since the epoch: the store has said that it has nothing before this.
    closed_until: AtomicU64,
    /// Set while the store does not know the limit, which it is then asked once a second.
    is_unknown: AtomicBool,
    ask_again_at: AtomicU64,
}

impl Allowance for Handle {
    fn stock(&self) -> Option<&Stock> {
        Some(&self.0.stock)
    }

    fn take(&self, demand: Demand<'_>) -> Grant {
        let (account, count) = (&self.0, demand.count.try_into().unwrap_or(u32::MAX));
        let key = demand.key.map(sendable);
        match account.decide(key.as_deref(), count, demand.can_wait) {
            Step::Answer(answer) => Grant::Now(answer),
            Step::Report => {
                drop(account.link.runtime.spawn(account.clone().ask(
                    key.map(Into::into),
                    count,
                    None,
                )));
                Grant::Now(Answer::Pass)
            }
            Step::Ask => {
                let (account, key) = (account.clone(), key.map(String::from));
                let waiter = Some(demand.prioritized);
                // The client's runtime keeps the time, so any thread can await this.
                Grant::Later(Box::pin(async move {
                    let asking = account.clone().ask(key.clone(), count, waiter);
                    // A task that blocks on this never yields, so its budget would never come back.
                    let answer = unconstrained(account.link.runtime.spawn(asking)).await;
                    let answer = answer.ok().flatten();
                    answer.unwrap_or_else(|| account.fall_back(key.as_deref(), count))
                }))
            }
        }
    }
}

enum Step {
    Answer(Answer),
    Ask,
    /// The call passes, and the store is told afterwards.
    Report,
}

impl Account {
    pub(super) fn open(terms: Terms, link: Arc<Link>) -> Handle {
        let account = Arc::new(Self {
            terms: ArcSwap::from_pointee(terms),
            stock: Stock::new(&link.time),
            desk: Desk::default(),
            share: Counter::new(link.options.clock.as_ref()),
            closed_until: 0.into(),
            is_unknown: false.into(),
            ask_again_at: 0.into(),
            link,
        });
        let mut refills = JoinSet::new();
        refills.spawn_on(refill(account.clone()), &account.link.runtime);
        Handle(account, refills)
    }

    pub(super) fn revise(&self, terms: Terms) {
        if **self.terms.load() != terms {
            self.terms.store(terms.into());
            self.share.invalidate();
            self.closed_until.store(0, Relaxed);
        }
    }

    pub(super) fn is_unknown(&self) -> bool {
        self.is_unknown.load(Relaxed)
    }

    pub(super) fn is_leased(&self) -> bool {
        let terms = self.terms.load();
        !terms.id.keyed && terms.share_per_second(self.link.nodes()) >= LEASED_FROM
    }

    fn decide(self: &Arc<Self>, key: Option<&str>, count: u32, can_wait: bool) -> Step {
        if count == 0 {
            return Step::Answer(Answer::Pass);
        }
        let is_leased = self.is_leased();
        if is_leased {
            if f64::from(count) > self.terms.load().capacity(self.link.nodes()) {
                return Step::Answer(Answer::Refuse(None));
            }
            self.desk.miss(count);
        }
        if !self.has_store() || self.desk.is_cut_off() {
            let answer = self.fall_back(key, count);
            if is_leased && answer == Answer::Pass {
                self.desk.borrow(count);
            }
            return Step::Answer(answer);
        }
        if let closed_for @ Some(_) = self.closed_for() {
            return Step::Answer(Answer::Refuse(closed_for));
        }
        if self.desk.is_short() {
            return Step::Answer(Answer::Refuse(Some(TICK)));
        }
        // Each request that is under way holds the account.
        let has_room = Arc::strong_count(self) < 2 * MAX_PENDING;
        let may_ask = can_wait && has_room;
        if may_ask && !is_leased {
            return Step::Ask;
        }
        match self.take_share(key, count) {
            Answer::Pass if is_leased => {
                self.desk.borrow(count);
                Step::Answer(Answer::Pass)
            }
            Answer::Pass if has_room => Step::Report,
            _ if may_ask => Step::Ask,
            answer => Step::Answer(answer),
        }
    }

    /// Asks for one call's tokens. `waiter` says whether the call is prioritized, if it waits.
    async fn ask(
        self: Arc<Self>,
        key: Option<String>,
        count: u32,
        waiter: Option<bool>,
    ) -> Option<Answer> {
        let key = key.as_deref();
        Some(match self.order(key, count, waiter == Some(true)).await? {
            Outcome::Granted(wait) => {
                // So that a fallback goes on from what this node has spent.
                if waiter.is_some() {
                    self.take_share(key, count);
                }
                if wait.is_zero() { Answer::Pass } else { Answer::Wait(wait) }
            }
            Outcome::Refused { more_in, .. } => Answer::Refuse(more_in),
            Outcome::NoRule | Outcome::Overloaded => return None,
        })
    }

    /// Asks the store, and remembers what its answer says about the calls to come.
    pub(super) async fn order(
        &self,
        key: Option<&str>,
        count: u32,
        prioritized: bool,
    ) -> Option<Outcome> {
        if !self.has_store() {
            return None;
        }
        let (terms, deadline) =
            (self.terms.load_full(), Instant::now() + self.link.options.request_timeout);
        let outcome =
            self.link.order(Order { terms: &terms, key, count, prioritized }, deadline).await?;
        self.is_unknown.store(outcome == Outcome::NoRule, Relaxed);
        match outcome {
            Outcome::NoRule => self.ask_again_at.store(self.micros_in(SECOND), Relaxed),
            Outcome::Refused { remaining: 0, more_in: Some(wait) } if key.is_none() => {
                // A limit that is raised, or a new leader, must not go unnoticed for long.
                self.ask_again_at.store(self.micros_in(SECOND), Relaxed);
                self.closed_until.store(self.micros_in(wait), Relaxed);
            }
            Outcome::Granted(_) => self.closed_until.store(0, Relaxed),
            _ => {}
        }
        Some(outcome)
    }

    fn has_store(&self) -> bool {
        self.link.board.is_up()
            && (!self.is_unknown()
                || self.micros_in(Duration::ZERO) >= self.ask_again_at.load(Relaxed))
    }

    fn closed_for(&self) -> Option<Duration> {
        let (now, until) = (self.micros_in(Duration::ZERO), self.closed_until.load(Relaxed));
        (now < until.min(self.ask_again_at.load(Relaxed)))
            .then(|| Duration::from_micros(until - now))
    }

    fn micros_in(&self, span: Duration) -> u64 {
        (self.link.time.now() + span).as_micros() as u64
    }

    fn fall_back(&self, key: Option<&str>, count: u32) -> Answer {
        let enforces = self.terms.load().local_fallback;
        let answer = if enforces { self.take_share(key, count) } else { Answer::Pass };
        let board = &self.link.board;
        let total =
            if answer == Answer::Pass { &board.fallback_passed } else { &board.fallback_blocked };
        total.fetch_add(1, Relaxed);
        answer
    }

    fn take_share(&self, key: Option<&str>, count: u32) -> Answer {
        let nodes = self.link.nodes();
        let share = self.share.sized(nodes, || {
            let terms = self.terms.load();
            if !self.is_leased() {
                return terms.scaled(terms.share(nodes));
            }
            // Nodes have just spent the store's tokens, so a whole period's on top would double the
            // limit. The share comes evenly instead, a tick ahead at most.
            let rate = Rate::per_second(terms.share_per_second(nodes).min(MAX_COUNT));
            Limit { rate: Some(rate), max_wait: Some(TICK), ..Limit::default() }
        });
        share.take(&key, count).map_or_else(Answer::Refuse, |()| Answer::Pass)
    }
}
