//! Replays calls through the engine on a clock that the trace sets.

use std::fmt;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use sentinel_core::rules::{Occasion, Rules};
use sentinel_core::{Admission, Blocked, Context, Key, LoadedFallback, Reason, Timeline};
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
    timeline: Timeline,
    summary: Summary,
}

impl Simulator {
    /// Loads the rules of each named source, which apply together.
    pub fn new(sources: impl IntoIterator<Item = (String, Rules)>) -> Self {
        let timeline = Timeline::starting_at(Duration::ZERO);
        let engine = timeline.engine();
        sources.into_iter().for_each(|(source, rules)| engine.load_from(&source, rules));
        Self { summary: Summary::new(engine.rules().len() > 1), timeline }
    }

    /// Decides the trace's next call, or returns `None` at its end.
    pub fn step(&mut self, trace: &mut Trace<impl Read>) -> Result<Option<Decision>, TraceError> {
        trace.with_next(|call| self.replay(call))
    }

    /// Lets the calls in flight end, and gives the counts.
    pub fn finish(mut self) -> Summary {
        self.timeline.run_out();
        self.timeline.engine().resources().iter().for_each(|it| self.summary.add_trials(it));
        self.summary
    }

    fn replay(&mut self, call: &TracedCall<'_>) -> Result<Decision, String> {
        let arrival = call.t.millis("t")?.ok_or("`t` is missing")?;
        let resource = call.resource.text("resource")?.ok_or("`resource` is missing")?;
        let lasts = call.rt.millis("rt")?.unwrap_or_default();
        let outcome = call.outcome()?;
        self.run_until(arrival)?;
        let (admission, fallbacks) = self.admit(&resource, call)?;
        let (decision, occasion) = match admission {
            Ok(admission) => {
                let decision = match &admission {
                    Admission::Now(_) => Decision::Pass,
                    Admission::Queued(queued) => Decision::Wait(queued.wait()),
                };
                let outcome = self.timeline.start(admission, lasts, outcome);
                (decision, outcome.is_failure().then_some(Occasion::Failing))
            }
            Err(blocked) => {
                let occasion = (blocked.reason() != Reason::Authority).then_some(Occasion::Blocked);
                (Decision::Block(blocked), occasion)
            }
        };
        self.summary.count(&resource, &decision);
        if let Some(occasion) = occasion {
            self.summary.count_fallback(&resource, occasion, &fallbacks);
        }
        Ok(decision)
    }

    fn run_until(&mut self, time: Duration) -> Result<(), String> {
        let early = self.timeline.engine().now().saturating_sub(time);
        if !early.is_zero() {
            return Err(format!("`t` is {early:?} before the last call's; sort the trace by time"));
        }
        self.timeline.run_until(time);
        if self.timeline.in_flight() >= MAX_IN_FLIGHT {
            return Err(format!("over {MAX_IN_FLIGHT} calls are in flight; is `rt` in ms?"));
        }
        Ok(())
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

        let mut call = self.timeline.engine().prepare(resource).args(&args);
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
        let may_fall_back = self.timeline.engine().has_timeouts_or_fallbacks();
        let fallbacks = || if may_fall_back { call.fallback(Some(&request)) } else { Vec::new() };
        let admit = || (call.admit_request(&request), fallbacks());
        Ok(match traced.caller() {
            Some(caller) => Context::new().with_caller(caller.into()).run(admit),
            None => admit(),
        })
    }
}
