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
    extras: Option<Box<Extras>>,
}

/// What only a request with a time-out or a fallback has.
#[derive(Default)]
struct Extras {
    deadline: Option<Deadline>,
    standby: Option<Standby>,
    recording: Option<Recording>,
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
    fn extras(&mut self) -> Option<&mut Extras> {
        self.inside().extras.as_deref_mut()
    }

    fn standby(&mut self) -> Option<&mut Standby> {
        self.extras()?.standby.as_mut()
    }

    /// Gives the exchange its entry, once the request's turn has come.
    pub(crate) fn start(&mut self, entry: Entry) {
        self.hold(entry);
        self.start_timer();
    }

    #[inline]
    pub(crate) fn hold(&mut self, entry: Entry) {
        self.inside().entry.insert(entry).cancel_on_drop();
    }

    pub(crate) fn start_timer(&mut self) {
        let Inside { entry, extras, .. } = self.inside();
        if let Some(deadline) = entry.as_ref().and_then(Deadline::of) {
            extras.get_or_insert_default().deadline = Some(deadline);
        }
    }

    pub(crate) fn stand_by(&mut self, standby: Standby) {
        self.inside().extras.get_or_insert_default().standby = Some(standby);
    }

    /// Whether it has neither a time-out nor a fallback, so that there is no need to call
    /// [`see_head`](Self::see_head) or [`see_body`](Self::see_body).
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.0.get().is_none_or(|inside| inside.extras.is_none())
    }

    /// Ready once a handler that is still at work must be dropped. Then call
    /// [`time_out`](Self::time_out).
    #[inline]
    pub(crate) fn poll_deadline(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        let deadline = self.extras().and_then(|extras| extras.deadline.as_mut());
        deadline.map_or(Poll::Pending, |deadline| deadline.poll(cx).map(drop))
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
        self.extras()?.standby.take_if(|standby| standby.is_needed())?.rescue()
    }

    /// Shows a `cached` fallback the head of the response that is sent.
    pub fn see_head(&mut self, status: u16, headers: impl FnOnce() -> HeaderMap) {
        let extras = &mut self.inside().extras;
        let recording = extras.take().and_then(|it| it.standby?.record(status, headers));
        *extras = recording.map(|it| Extras { recording: Some(it), ..Extras::default() }.into());
    }

    /// Shows it the body's next bytes. A body that breaks off has no last ones.
    pub fn see_body(&mut self, bytes: &[u8], is_last: bool) {
        self.inside().extras.take_if(|extras| {
            extras.recording = extras.recording.take().and_then(|it| it.push(bytes, is_last));
            extras.recording.is_none()
        });
    }

    /// Calls the inner service in the request's context.
    #[inline(always)]
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let Inside { entry, context, .. } = self.inside();
        let _running = entry.as_mut().map(Entry::running);
        context.run(work)
    }

    /// Polls the inner service's future in the request's context.
    #[inline(always)]
    pub fn poll<T>(&mut self, work: impl FnOnce() -> Poll<T>) -> Poll<T> {
        let poll = self.run(work);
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
        let Inside { entry, judging, extras, .. } = self.inside();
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
        if failed && let Some(standby) = extras.as_mut().and_then(|it| it.standby.as_mut()) {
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
        inside.extras = None;
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = self.0.get().and_then(|inside| inside.entry.as_ref());
        f.debug_struct("Exchange").field("entry", &entry).finish_non_exhaustive()
    }
}
