//! Carries out a policy's `fallback` section.

#[cfg(feature = "backup")]
mod remote;
pub(crate) mod replies;
mod sharing;
mod store;

use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response};
use sentinel_core::rules::{Fallback, Occasion};
use sentinel_core::{Blocked, Context, LoadedFallback, Reason, Sentinel};

use self::sharing::Asked;
pub(crate) use self::store::Recording;
use self::store::Store;
use crate::{Ending, Rejection, RequestId, RequestView};

/// On a response it names the kind of fallback. On a request it says that a fallback has sent it.
const MARK: &str = "x-sentinel-fallback";

/// A whole response, of any framework.
pub type Reply = Response<Bytes>;

/// A request's fallbacks at work. If none answers, it is as if there were none.
pub type Rescue = Pin<Box<dyn Future<Output = Option<Reply>> + Send>>;

pub(crate) type Handler = Arc<dyn Fn(Parts, Trouble) -> Rescue + Send + Sync>;

/// Why a request needs a fallback.
#[derive(Clone, Debug)]
pub enum Trouble {
    /// A rule has refused it, or a guarded call that its handler made.
    Blocked(Blocked),
    /// It has ended in a way that counts as a failure.
    Failed(Ending),
    /// Its handler was dropped at a breaker's `timeout`.
    TimedOut,
}

/// What one middleware's fallbacks work with.
pub(crate) struct Means {
    sentinel: Sentinel,
    handlers: Vec<(String, Handler)>,
    #[cfg(feature = "backup")]
    client: remote::Client,
}

impl Means {
    pub(crate) fn new(sentinel: &Sentinel, handlers: Vec<(String, Handler)>) -> Self {
        Self {
            sentinel: sentinel.clone(),
            handlers,
            #[cfg(feature = "backup")]
            client: remote::Client::default(),
        }
    }

    fn handler(&self, name: &str) -> Option<&Handler> {
        self.handlers.iter().rfind(|(own, _)| own == name).map(|(_, handler)| handler)
    }

    /// Puts a new or changed rule into effect.
    fn prepare(self: &Arc<Self>, fallback: &Arc<LoadedFallback>) {
        let rule = fallback.place.as_str();
        if let Some(name) = fallback.handler.as_ref().filter(|name| self.handler(name).is_none()) {
            let advice = "add it with `Options::fallback_handler`";
            tracing::warn!(rule, name, "a fallback's handler is unknown; {advice}");
        }
        if let Some((store, settings)) = Store::of(fallback) {
            store.resize(settings);
        }
        let refresh = fallback.cached.as_ref().and_then(|cached| cached.refresh.as_ref());
        #[cfg(feature = "backup")]
        if let Some(refresh) = refresh {
            tokio::spawn(self.clone().keep_fresh(Arc::downgrade(fallback), refresh.clone()));
        }
        if !cfg!(feature = "backup") && (refresh.is_some() || fallback.backup.is_some()) {
            tracing::warn!(rule, "`backup` and `refresh` need the adapter's `backup` feature");
        }
    }
}

/// The fallbacks of one request, with all that they need once its handler has taken it.
pub(crate) struct Standby {
    fallbacks: Vec<Arc<LoadedFallback>>,
    /// Copying a request costs more than all the rest, so fixed answers do without.
    whole: Option<Box<(Arc<Means>, Asked)>>,
    /// The request's own.
    id: Option<RequestId>,
    grpc: bool,
    /// What has gone wrong, and the status that tells of it.
    trouble: Option<(Trouble, u16)>,
}

impl Standby {
    pub(crate) fn new(
        fallbacks: Vec<Arc<LoadedFallback>>,
        means: &Arc<Means>,
        request: &impl RequestView,
        context: impl FnOnce() -> Context,
        grpc: bool,
    ) -> Option<Self> {
        // Two services that are each other's backup must not pass a request back and forth.
        if request.headers(MARK).next().is_some() && is_read(request.method()) {
            return None;
        }
        fallbacks.iter().for_each(|fallback| fallback.prepare(|| means.prepare(fallback)));
        let any = |needs: fn(&Fallback) -> bool| fallbacks.iter().any(|it| needs(it));
        let mut whole = None;
        if any(|it| it.cached.is_some() || it.backup.is_some() || it.handler.is_some()) {
            let head = request.copy_head(any(|it| it.handler.is_some()))?;
            whole = Some(Box::new((means.clone(), Asked::new(head, &context()))));
        }
        let id = any(|it| it.message.is_some()).then(|| RequestId::own(request)).flatten();
        Some(Self { fallbacks, whole, id, grpc, trouble: None })
    }

    pub(crate) fn note_block(&mut self, rejection: &Rejection) {
        let blocked = rejection.clone().into_blocked();
        // A caller that may not have the response may not have a stand-in for it either.
        self.trouble = (blocked.reason() != Reason::Authority)
            .then(|| (Trouble::Blocked(blocked), rejection.status()));
    }

    pub(crate) fn note_failure(&mut self, ending: Ending) {
        let status = if let Ending::Status(status @ 400..) = ending { status } else { 500 };
        self.trouble = Some((Trouble::Failed(ending), status));
    }

    pub(crate) fn note_timeout(&mut self) {
        self.trouble = Some((Trouble::TimedOut, 504));
    }

    pub(crate) fn is_needed(&self) -> bool {
        self.trouble.is_some()
    }

    /// Whether there is neither trouble to answer nor, perhaps, a response to keep.
    pub(crate) fn is_idle(&self) -> bool {
        self.trouble.is_none() && self.whole.is_none()
    }

    pub(crate) fn rescue(mut self, context: Context) -> Option<Rescue> {
        let (trouble, status) = self.trouble.take()?;
        let is_blocked = matches!(trouble, Trouble::Blocked(_));
        let occasion = if is_blocked { Occasion::Blocked } else { Occasion::Failing };
        self.fallbacks.retain(|fallback| fallback.is_for(occasion));
        Some(Box::pin(context.scope(async move {
            for fallback in &self.fallbacks {
                if let Some((kind, mut reply)) = self.answer(fallback, &trouble, status).await {
                    reply.headers_mut().insert(MARK, HeaderValue::from_static(kind));
                    return Some(reply);
                }
            }
            None
        })))
    }

    async fn answer(
        &self,
        fallback: &LoadedFallback,
        trouble: &Trouble,
        status: u16,
    ) -> Option<(&'static str, Reply)> {
        // A gRPC client takes nothing for a success but a message of the method's own type.
        if !self.grpc {
            if let Some(answer) = self.look_up(fallback, trouble).await {
                return Some(answer);
            }
            if let Some(fixed) = &fallback.response {
                return Some(("response", replies::fixed(fixed, trouble)));
            }
        }
        let (text, context) = (fallback.message.as_deref()?, Context::current());
        let id = self.id.clone().unwrap_or_else(RequestId::random);
        let resource = context.entrance().unwrap_or_default();
        Some(("message", replies::message(text, &id, resource, trouble, status, self.grpc)))
    }

    /// The answers that depend on what was asked.
    async fn look_up(
        &self,
        fallback: &LoadedFallback,
        trouble: &Trouble,
    ) -> Option<(&'static str, Reply)> {
        let (means, asked) = self.whole.as_deref()?;
        if let Some((store, settings)) = Store::of(fallback)
            && let Some(reply) = store.get(settings, asked, means.sentinel.now())
        {
            return Some(("cached", reply));
        }
        #[cfg(feature = "backup")]
        if let Some(backup) = &fallback.backup
            && let Some(reply) = means.ask_backup(backup, asked).await
        {
            return Some(("backup", reply));
        }
        let handler = means.handler(fallback.handler.as_ref()?)?;
        Some(("handler", handler(asked.head.clone(), trouble.clone()).await?))
    }

    /// Shows the caches the head of the application's own response.
    pub(crate) fn record(
        mut self,
        status: u16,
        headers: impl FnOnce() -> HeaderMap,
    ) -> Option<Recording> {
        self.fallbacks.retain(|fallback| fallback.cached.is_some());
        let (means, asked) = *self.whole.filter(|_| !self.fallbacks.is_empty())?;
        Recording::start(self.fallbacks, asked, status, headers(), means.sentinel.now())
    }
}

/// Whether a request has no body that matters, and can safely be answered by another.
fn is_read(method: &str) -> bool {
    matches!(method, "GET" | "HEAD")
}
