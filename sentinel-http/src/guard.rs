use std::fmt;
use std::sync::Arc;

use sentinel_core::{Admission, Call, Queued, Resource, Sentinel};

use crate::fallback::{Means, Standby};
use crate::keys::Keys;
use crate::naming::Namer;
use crate::{Exchange, Options, QuotaHeaders, Rejection, RequestView, Rescue};

/// Decides requests for one middleware.
pub struct Guard<R: ?Sized> {
    sentinel: Sentinel,
    namer: Namer,
    options: Options<R>,
    means: Arc<Means>,
}

/// What to do with a request.
pub enum Decision {
    /// Call the inner service.
    Pass(Exchange),
    /// Call it once the request's turn has come.
    Wait(Exchange, Box<Queued>),
    /// Answer without calling it, by the policy's fallbacks if there are any.
    Block(Rejection, Option<Rescue>),
}

impl fmt::Debug for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass(exchange) => f.debug_tuple("Pass").field(exchange).finish(),
            Self::Wait(exchange, turn) => {
                f.debug_tuple("Wait").field(exchange).field(turn).finish()
            }
            Self::Block(rejection, _) => f.debug_tuple("Block").field(rejection).finish(),
        }
    }
}

impl<R: ?Sized> Guard<R> {
    /// A guard under this instance's rules.
    pub fn new(sentinel: &Sentinel, mut options: Options<R>) -> Self {
        let namer = Namer::new(std::mem::take(&mut options.routes));
        let means = Means::new(sentinel, std::mem::take(&mut options.handlers)).into();
        Self { sentinel: sentinel.clone(), namer, options, means }
    }

    /// The instance whose rules apply.
    pub fn sentinel(&self) -> &Sentinel {
        &self.sentinel
    }

    /// Decides a request, and gives the headers to add to whatever response it gets.
    #[inline]
    pub fn check(&self, request: &impl RequestView<Native = R>) -> (Decision, QuotaHeaders) {
        self.namer.with_route(&self.sentinel, request, |route, known| {
            self.check_route(request, route, known)
        })
    }

    #[inline]
    fn check_route(
        &self,
        request: &impl RequestView<Native = R>,
        route: &str,
        known: Option<&Resource>,
    ) -> (Decision, QuotaHeaders) {
        let options = &self.options;
        let custom = options.resource.as_ref().and_then(|name| name(request.native()));
        let resource = custom.as_deref().unwrap_or(route);
        let origin = options.origin_of(request).unwrap_or_default();
        let call = match known.filter(|_| custom.is_none()) {
            Some(known) => known.prepare(),
            None => self.sentinel.prepare(resource),
        };
        let call = call.route(resource).origin(&origin);
        let grpc = is_grpc(request);
        let exchange = || Exchange::new(&call, options.judging.as_ref(), grpc);
        if options.exempts(request, route, &origin) {
            return (Decision::Pass(exchange()), QuotaHeaders::default());
        }
        let keys = Keys { request, route, options };
        let mut decision = match call.admit_request(&keys) {
            Ok(Admission::Now(entry)) => {
                let mut exchange = exchange();
                exchange.hold(entry);
                Decision::Pass(exchange)
            }
            Ok(Admission::Queued(queued)) => Decision::Wait(exchange(), queued.into()),
            Err(blocked) => {
                Decision::Block(Rejection::new(blocked, options.judging.as_deref(), grpc), None)
            }
        };
        if self.sentinel.has_timeouts_or_fallbacks() {
            self.equip(&mut decision, &call, &keys, grpc);
        }
        let quotas =
            options.rate_limit_headers.then(|| QuotaHeaders::new(call.quotas(Some(&keys))));
        (decision, quotas.unwrap_or_default())
    }

    /// Adds the request's time-out and fallbacks, if it has any.
    #[cold]
    fn equip(
        &self,
        decision: &mut Decision,
        call: &Call<'_>,
        keys: &Keys<'_, impl RequestView<Native = R>>,
        grpc: bool,
    ) {
        if let Decision::Pass(exchange) = decision {
            exchange.start_timer();
        }
        let fallbacks = call.fallback(Some(keys));
        if fallbacks.is_empty() {
            return;
        }
        let context = || call.context().unwrap_or_default();
        let Some(mut standby) = Standby::new(fallbacks, &self.means, keys.request, context, grpc)
        else {
            return;
        };
        match decision {
            Decision::Pass(exchange) | Decision::Wait(exchange, _) => exchange.stand_by(standby),
            Decision::Block(rejection, rescue) => {
                standby.note_block(rejection);
                *rescue = standby.rescue(context());
            }
        }
    }
}

/// Whether a request is gRPC, and so expects its status in a header.
#[inline]
pub fn is_grpc(request: &impl RequestView) -> bool {
    // gRPC-Web sends its status inside the body, so it is judged as plain HTTP.
    let is_grpc = |kind: &[u8]| {
        matches!(kind.strip_prefix(b"application/grpc"), Some([] | [b'+' | b';', ..]))
    };
    request.method() == "POST" && request.headers("content-type").next().is_some_and(is_grpc)
}

impl<R: ?Sized> fmt::Debug for Guard<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").field("options", &self.options).finish_non_exhaustive()
    }
}
