//! Replays calls through the engine on a clock that the trace sets.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::time::Duration;

use sentinel_core::rules::Rules;
use sentinel_core::{Admission, Blocked, Entry, Key, ManualClock, Sentinel};
use smallvec::SmallVec;

use crate::trace::{TracedCall, TracedRequest};
use crate::{Summary, Trace, TraceError};

const MAX_IN_FLIGHT: usize = 1_000_000;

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
    /// By the time at which they end, then by admission, with whether they fail.
    in_flight: BTreeMap<(Duration, u64), (Entry, bool)>,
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

    /// The counts of the calls so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    fn replay(&mut self, call: &TracedCall<'_>) -> Result<Decision, String> {
        let arrival = call.t.millis("t")?.ok_or("`t` is missing")?;
        let resource = call.resource.text("resource")?.ok_or("`resource` is missing")?;
        let lasts = call.rt.millis("rt")?.unwrap_or_default();
        let fails = call.error.flag("error")?;
        self.run_until(arrival)?;
        let (decision, running) = match self.admit(&resource, call)? {
            Ok(Admission::Now(entry)) => (Decision::Pass, Some((lasts, entry))),
            Ok(Admission::Queued(queued)) => {
                (Decision::Wait(queued.wait()), Some((queued.wait() + lasts, queued.start())))
            }
            Err(blocked) => (Decision::Block(blocked), None),
        };
        if let Some((remaining, entry)) = running {
            self.admitted += 1;
            self.in_flight.insert((arrival + remaining, self.admitted), (entry, fails));
        }
        self.summary.count(&resource, &decision);
        Ok(decision)
    }

    /// Ends the calls that are due by `time`, each at its own moment.
    fn run_until(&mut self, time: Duration) -> Result<(), String> {
        if let Some(early) = self.clock.now().checked_sub(time).filter(|by| !by.is_zero()) {
            return Err(format!("`t` is {early:?} before the last call's; sort the trace by time"));
        }
        while let Some(due) = self.in_flight.first_entry().filter(|call| call.key().0 <= time) {
            self.clock.set(due.key().0);
            if let (entry, true) = due.remove() {
                entry.fail();
            }
        }
        self.clock.set(time);
        if self.in_flight.len() >= MAX_IN_FLIGHT {
            return Err(format!("over {MAX_IN_FLIGHT} calls are in flight; is `rt` in ms?"));
        }
        Ok(())
    }

    fn admit(
        &self,
        resource: &str,
        traced: &TracedCall<'_>,
    ) -> Result<Result<Admission, Blocked>, String> {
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
        Ok(call.admit_request(&TracedRequest { method, path, keys }))
    }
}
