//! Replays calls through the engine on a clock that the trace sets.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use sentinel_core::rules::{Occasion, Rules};
use sentinel_core::{
    Admission, Blocked, Context, Entry, Key, LoadedFallback, ManualClock, Outcome, Reason, Sentinel,
};
use smallvec::SmallVec;

use crate::trace::{TracedCall, TracedRequest};
use crate::{Summary, Trace, TraceError};

const MAX_IN_FLIGHT: usize = 500_000;

type Fallbacks = Vec<Arc<LoadedFallback>>;

/// What the rules did with a call. It displays as `pass`, `wait 250` or `block flow`.
#[derive(Debug)]
pub enum Decision {
    /// Admitted at once.
    Pass,
    /// Admitted after queueing for this long.
    Wait(Duration),
    /// Refused.
    Block(Blocked),
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass => f.write_str("pass"),
            Self::Wait(wait) => write!(f, "wait {}", wait.as_millis()),
            Self::Block(blocked) => write!(f, "block {}", blocked.reason()),
        }
    }
}

/// An engine under given rules, with the calls that it has admitted and that have yet to end.
#[derive(Debug)]
pub struct Simulator {
    sentinel: Sentinel,
    clock: ManualClock,
    /// By the time at which they end, then by admission, with how they turn out.
    in_flight: BTreeMap<(Duration, u64), (Entry, Outcome)>,
    admitted: u64,
    summary: Summary,
}

impl Simulator {
    /// Loads the rules of each named source, which apply together.
    pub fn new(sources: impl IntoIterator<Item = (String, Rules)>) -> Self {
        let clock = ManualClock::new();
        let sentinel = Sentinel::builder().clock(clock.clone()).build();
        sources.into_iter().for_each(|(source, rules)| sentinel.load_from(&source, rules));
        let summary = Summary::new(sentinel.rules().len() > 1);
        Self { sentinel, clock, in_flight: BTreeMap::new(), admitted: 0, summary }
    }

    /// Decides the trace's next call, or returns `None` at its end.
    pub fn step(&mut self, trace: &mut Trace<impl Read>) -> Result<Option<Decision>, TraceError> {
        trace.with_next(|call| self.replay(call))
    }

    /// Lets the calls in flight end, and gives the counts.
    pub fn finish(mut self) -> Summary {
        if let Some((&(last, _), _)) = self.in_flight.last_key_value() {
            self.end_calls(last);
        }
        self.sentinel.resources().iter().for_each(|resource| self.summary.add_trials(resource));
        self.summary
    }

    fn replay(&mut self, call: &TracedCall<'_>) -> Result<Decision, String> {
        let arrival = call.t.millis("t")?.ok_or("`t` is missing")?;
        let resource = call.resource.text("resource")?.ok_or("`resource` is missing")?;
        let lasts = call.rt.millis("rt")?.unwrap_or_default();
        let outcome = call.outcome()?;
        self.run_until(arrival)?;
        let (admission, fallbacks) = self.admit(&resource, call)?;
        let (decision, running) = match admission {
            Ok(Admission::Now(entry)) => (Decision::Pass, Some((lasts, entry))),
            Ok(Admission::Queued(queued)) => {
                (Decision::Wait(queued.wait()), Some((queued.wait() + lasts, queued.start())))
            }
            Err(blocked) => (Decision::Block(blocked), None),
        };
        let is_blocked =
            matches!(&decision, Decision::Block(it) if it.reason() != Reason::Authority);
        let mut occasion = is_blocked.then_some(Occasion::Blocked);
        if let Some((remaining, entry)) = running {
            self.admitted += 1;
            let (remaining, outcome) = match entry.timeout() {
                Some(timeout) if lasts > timeout => {
                    (remaining - lasts + timeout, Outcome::TimedOut)
                }
                _ => (remaining, outcome),
            };
            occasion = outcome.is_failure().then_some(Occasion::Failing);
            self.in_flight.insert((arrival + remaining, self.admitted), (entry, outcome));
        }
        self.summary.count(&resource, &decision);
        if let Some(occasion) = occasion {
            self.summary.count_fallback(&resource, occasion, &fallbacks);
        }
        Ok(decision)
    }

    /// Ends the calls that are due by `time`, each at its own moment.
    fn run_until(&mut self, time: Duration) -> Result<(), String> {
        if let Some(early) = self.clock.now().checked_sub(time).filter(|by| !by.is_zero()) {
            return Err(format!("`t` is {early:?} before the last call's; sort the trace by time"));
        }
        self.end_calls(time);
        if self.in_flight.len() >= MAX_IN_FLIGHT {
            return Err(format!("over {MAX_IN_FLIGHT} calls are in flight; is `rt` in ms?"));
        }
        Ok(())
    }

    fn end_calls(&mut self, time: Duration) {
        while let Some(due) = self.in_flight.first_entry().filter(|call| call.key().0 <= time) {
            self.clock.set(due.key().0);
            let (mut entry, outcome) = due.remove();
            entry.record(outcome);
        }
        self.clock.set(time);
    }

    fn admit(
        &self,
        resource: &str,
        traced: &TracedCall<'_>,
    ) -> Result<(Result<Admission, Blocked>, Fallbacks), String> {
        let (origin, entrance) = (traced.origin.text("origin")?, traced.entrance.text("entrance")?);
        let method = traced.method.text("method")?.map(|method| method.to_ascii_uppercase());
        let path = traced.path.text("path")?;
        let args = traced.args.list("args")?.iter().map(|arg| arg as &dyn Key);
        let args: SmallVec<[_; 4]> = args.collect();

        let mut call = self.sentinel.prepare(resource).args(&args);
        call = call.batch(traced.count.count("count")?.unwrap_or(1));
        if method.is_some() || path.is_some() {
            call = call.route(resource);
        }
        if traced.inbound.flag("inbound")? {
            call = call.inbound();
        }
        if traced.prioritized.flag("prioritized")? {
            call = call.prioritized();
        }
        call = origin.iter().fold(call, |call, origin| call.origin(origin));
        call = entrance.iter().fold(call, |call, entrance| call.entrance(entrance));
        let (method, path, keys) = (method.as_deref(), path.as_deref(), traced.keys.as_ref());
        let request = TracedRequest { method, path, keys };
        let may_fall_back = self.sentinel.has_timeouts_or_fallbacks();
        let fallbacks = || if may_fall_back { call.fallback(Some(&request)) } else { Vec::new() };
        let admit = || (call.admit_request(&request), fallbacks());
        Ok(match traced.caller() {
            Some(caller) => Context::new().with_caller(caller.into()).run(admit),
            None => admit(),
        })
    }
}
