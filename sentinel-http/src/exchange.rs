//! An admitted request, from its handler's start to the end of its response.

use std::fmt;
use std::sync::Arc;
use std::task::{self, Poll};

use http::HeaderMap;
use sentinel_core::recycled::{Recycle, Recycled, repoint, spares};
use sentinel_core::{Blocked, Call, Context, Entry, Outcome, Reason};

use crate::fallback::{Recording, Standby, replies};
use crate::{Deadline, Rejection, Reply, Rescue};

/// How endings and blocks are judged, where that is not the default way.
#[derive(Clone, Default)]
pub(crate) struct Judging {
    pub(crate) is_failure: Option<Arc<dyn Fn(Ending) -> bool + Send + Sync>>,
    /// In the order of [`Reason::ALL`].
    pub(crate) statuses: [Option<u16>; Reason::ALL.len()],
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With a response of this status.
    Status(u16),
    /// With this `grpc-status`.
    Grpc(u32),
    /// With an error of the service, and no response.
    Error,
}

impl Ending {
    /// The ending that a `grpc-status` header or trailer tells of.
    pub fn from_grpc_status(value: &[u8]) -> Self {
        const UNKNOWN: u32 = 2;
        Self::Grpc(str::from_utf8(value).ok().and_then(|code| code.parse().ok()).unwrap_or(UNKNOWN))
    }

    /// The default for what counts against circuit breakers: errors, 5xx, and the gRPC codes
    /// `UNKNOWN`, `DEADLINE_EXCEEDED`, `INTERNAL`, `UNAVAILABLE` and `DATA_LOSS`.
    #[inline]
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Error | Self::Status(500..) | Self::Grpc(2 | 4 | 13..=15))
    }

    /// How it counts by default. 504 and `DEADLINE_EXCEEDED` are time-outs, and 502 and
    /// `UNAVAILABLE` are connection failures.
    pub fn outcome(self) -> Outcome {
        if self.is_failure() { self.as_failure() } else { Outcome::Success }
    }

    fn as_failure(self) -> Outcome {
        match self {
            Self::Status(504) | Self::Grpc(4) => Outcome::TimedOut,
            Self::Status(502) | Self::Grpc(14) => Outcome::Unreachable,
            _ => Outcome::Failure,
        }
    }

    #[inline]
    fn is_success(self) -> bool {
        matches!(self, Self::Status(..400) | Self::Grpc(0))
    }
}

/// What a request's ending means for its response.
#[derive(Debug)]
pub enum Judged {
    /// Send it.
    Fine,
    /// Send it, unless there is a fallback.
    Failed,
    /// Send this instead.
    Replace(Rejection),
}

/// A request that passed. An adapter runs the handler through it, tells it how the request ended,
/// and keeps it until the response's body has.
///
/// It is one word, because futures and bodies are moved again and again.
pub struct Exchange(Recycled<Inside>);

#[derive(Default)]
struct Inside {
    /// Absent for an exempt request, and for a queued one until it starts.
    entry: Option<Entry>,
    context: Context,
    judging: Option<Arc<Judging>>,
    grpc: bool,
    deadline: Option<Deadline>,
    /// The request's fallbacks, until its response has a head.
    standby: Option<Box<Standby>>,
    /// The copy of the response that a `cached` fallback is taking.
    recording: Option<Box<Recording>>,
}

impl Recycle for Inside {
    spares!(Inside);
}

impl Exchange {
    #[inline]
    pub(crate) fn new(call: &Call<'_>, judging: Option<&Arc<Judging>>, grpc: bool) -> Self {
        let mut exchange = Self(Recycled::default());
        let inside = exchange.0.fill();
        call.write_context(&mut inside.context);
        match judging {
            Some(judging) => repoint(&mut inside.judging, judging),
            None => inside.judging = None,
        }
        inside.grpc = grpc;
        exchange
    }

    #[inline]
    fn inside(&mut self) -> &mut Inside {
        self.0.get_mut().expect("an exchange is made with its box")
    }

    #[inline]
    fn standby(&mut self) -> Option<&mut Standby> {
        self.inside().standby.as_deref_mut()
    }

    /// Gives the exchange its entry, once the request's turn has come.
    pub(crate) fn start(&mut self, entry: Entry) {
        self.hold(entry);
        self.start_timer();
    }

    #[inline]
    pub(crate) fn hold(&mut self, mut entry: Entry) {
        entry.cancel_on_drop();
        self.inside().entry = Some(entry);
    }

    pub(crate) fn start_timer(&mut self) {
        let inside = self.inside();
        inside.deadline = inside.entry.as_ref().and_then(Deadline::of);
    }

    pub(crate) fn stand_by(&mut self, standby: Standby) {
        self.inside().standby = Some(standby.into());
    }

    /// Whether the response can go out with no fallback's having a look at it.
    #[inline]
    pub(crate) fn is_plain(&mut self) -> bool {
        self.standby().is_none_or(|standby| standby.is_idle())
    }

    /// Ready once a handler that is still at work must be dropped.
    #[inline]
    pub(crate) fn poll_deadline(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        self.inside().deadline.as_mut().map_or(Poll::Pending, |it| it.poll(cx).map(drop))
    }

    /// Records that the handler has been given up, and gives the response to that.
    pub(crate) fn time_out(&mut self) -> Reply {
        self.standby().into_iter().for_each(Standby::note_timeout);
        let Inside { entry, context, grpc, .. } = self.inside();
        entry.iter_mut().for_each(|entry| entry.record(Outcome::TimedOut));
        replies::timed_out(context.entrance().unwrap_or_default(), *grpc)
    }

    /// The policy's fallbacks, if the request has some and has been blocked or has failed.
    pub(crate) fn rescue(&mut self) -> Option<Rescue> {
        let Inside { standby, context, .. } = self.inside();
        standby.take_if(|standby| standby.is_needed())?.rescue(context.clone())
    }

    /// Shows a `cached` fallback the head of the response that is sent.
    pub fn see_head(&mut self, status: u16, headers: impl FnOnce() -> HeaderMap) {
        let Inside { standby, recording, .. } = self.inside();
        *recording = standby.take().and_then(|it| it.record(status, headers)).map(Box::new);
    }

    /// Shows it the body's next bytes. A body that breaks off has no last ones.
    #[inline]
    pub fn see_body(&mut self, bytes: &[u8], is_last: bool) {
        if let Some(recording) = self.inside().recording.take() {
            self.inside().recording = recording.push(bytes, is_last);
        }
    }

    /// Makes the work that is done until the result is dropped the request's, such as a call of the
    /// inner service. A closure in its place would have the request copied twice more.
    #[inline(always)]
    pub fn running(&mut self) -> impl Sized {
        let Inside { entry, context, .. } = self.inside();
        (context.running(), entry.as_mut().map(Entry::running))
    }

    /// Polls the inner service's future in the request's context.
    #[inline(always)]
    pub fn poll<T>(&mut self, work: impl FnOnce() -> Poll<T>) -> Poll<T> {
        let running = self.running();
        let poll = work();
        drop(running);
        if poll.is_pending() {
            self.inside().entry.iter_mut().for_each(Entry::carry_on);
        }
        poll
    }

    /// Whether this is a gRPC request, whose status can come in the trailers.
    #[inline]
    pub fn is_grpc(&self) -> bool {
        self.0.get().is_some_and(|inside| inside.grpc)
    }

    /// Takes the latency now, for an ending that the trailers will tell.
    pub fn await_trailers(&mut self) {
        self.inside().entry.iter_mut().for_each(Entry::stop_clock);
    }

    /// Records the request's ending.
    #[inline]
    pub fn end(&mut self, ending: Ending) -> Judged {
        let Inside { entry, judging, standby, .. } = self.inside();
        let custom = judging.as_ref().and_then(|judging| judging.is_failure.as_ref());
        let failed = custom.map_or(ending.is_failure(), |custom| custom(ending));
        let met_refusal = entry.as_ref().is_some_and(Entry::met_refusal);
        // A refusal further in says nothing about this resource's health, good or bad.
        let outcome = match (met_refusal && !ending.is_success(), failed) {
            (true, _) => Outcome::Cancelled,
            (false, true) => ending.as_failure(),
            (false, false) => Outcome::Success,
        };
        if let Some(entry) = entry {
            entry.record(outcome);
        }
        if failed && let Some(standby) = standby {
            standby.note_failure(ending);
        }
        if outcome.is_failure() { Judged::Failed } else { Judged::Fine }
    }

    /// The response to a block that came after all, while the request waited for its turn.
    pub(crate) fn reject(&mut self, blocked: Blocked) -> Rejection {
        let inside = self.inside();
        let rejection = Rejection::new(blocked, inside.judging.as_deref(), inside.grpc);
        self.standby().into_iter().for_each(|standby| standby.note_block(&rejection));
        rejection
    }

    /// Records that the handler returned a block, which gets the status that the options give it.
    pub fn end_with_block(&mut self, blocked: &Blocked) -> Judged {
        self.inside().entry.iter_mut().for_each(|entry| entry.record(Outcome::Cancelled));
        let rejection = self.reject(blocked.clone());
        let as_it_is = rejection.status() == blocked.reason().status();
        if as_it_is { Judged::Fine } else { Judged::Replace(rejection) }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let inside = self.inside();
        inside.entry = None;
        (inside.deadline, inside.standby, inside.recording) = (None, None, None);
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = self.0.get().and_then(|inside| inside.entry.as_ref());
        f.debug_struct("Exchange").field("entry", &entry).finish_non_exhaustive()
    }
}
