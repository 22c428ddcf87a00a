//! The fallbacks that send requests: `backup`, and the `refresh` of `cached`.

use std::error::Error;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use http::header::HOST;
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use sentinel_core::rules::{Backup, BaseUrl, Refresh};
use sentinel_core::{LoadedFallback, Outcome};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::sharing::{Asked, copies, lasting};
use super::store::{Kept, Store};
use super::{MARK, Means, Reply, is_read};
use crate::options::stays_inside;
use crate::{Ending, RequestId};

/// These two bound the memory that answers on their way can take.
const MOST_IN_FLIGHT: usize = 128;
const LARGEST_BODY: u64 = 4 << 20;
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);

/// A backup gets no credentials unless its rule names them.
const PASSED_ON: [&str; 7] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "traceparent",
    "tracestate",
    "user-agent",
    RequestId::HEADER,
];

type BoxError = Box<dyn Error + Send + Sync>;

pub(super) struct Client {
    /// Made at its first use, as reading the trusted roots takes a while.
    http: OnceLock<reqwest::Result<reqwest::Client>>,
    slots: Semaphore,
}

impl Default for Client {
    fn default() -> Self {
        Self { http: OnceLock::new(), slots: Semaphore::new(MOST_IN_FLIGHT) }
    }
}

impl Client {
    async fn send(
        &self,
        base: &BaseUrl,
        asked: &Asked,
        headers: HeaderMap,
        largest: u64,
    ) -> Result<Reply, BoxError> {
        let builder =
            || reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        // A minimal container has no trusted roots, and plain HTTP must work there.
        let make = || builder().build().or_else(|_| builder().tls_certs_only([]).build());
        let http = self.http.get_or_init(make).as_ref().map_err(ToString::to_string)?;
        let request = http.request(asked.head.method.clone(), format!("{base}{}", asked.target()));
        // A query can hold a secret, so no error may repeat the URL.
        let bare = reqwest::Error::without_url;
        let mut response = request.headers(headers).send().await.map_err(bare)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(bare)? {
            if (body.len() + chunk.len()) as u64 > largest {
                return Err(format!("the body is longer than {largest} bytes").into());
            }
            body.extend_from_slice(&chunk);
        }
        let mut reply = Reply::new(body.into());
        *reply.status_mut() = response.status();
        *reply.headers_mut() = std::mem::take(response.headers_mut());
        Ok(reply)
    }
}

impl Means {
    pub(super) async fn ask_backup(&self, backup: &Backup, asked: &Asked) -> Option<Reply> {
        let names = || PASSED_ON.into_iter().chain(backup.headers.iter().map(String::as_str));
        let is_passed_on = |name: &str| names().any(|it| it.eq_ignore_ascii_case(name));
        let headers = copies(&asked.head.headers, |name| is_passed_on(name.as_str()));
        let mut headers = HeaderMap::from_iter(headers);
        headers.insert(MARK, HeaderValue::from_static("backup"));
        let mut reply =
            self.fetch(&backup.url, asked, headers, backup.timeout(), LARGEST_BODY).await?;
        *reply.headers_mut() = lasting(reply.headers()).into_iter().collect();
        Some(reply)
    }

    /// Makes the request a call of the resource that has the URL as its name, so that rules can
    /// protect that service too. Gives no response that tells of trouble there.
    async fn fetch(
        &self,
        base: &BaseUrl,
        asked: &Asked,
        headers: HeaderMap,
        time: Duration,
        largest: u64,
    ) -> Option<Reply> {
        let path = asked.head.uri.path();
        if !is_read(asked.head.method.as_str()) || !path.starts_with('/') || !stays_inside(path) {
            return None;
        }
        let _slot = self.client.slots.try_acquire().ok()?;
        let work = async { timeout(time, self.client.send(base, asked, headers, largest)).await? };
        let judge = |result: &Result<Reply, BoxError>| match result {
            Ok(reply) => Ending::Status(reply.status().as_u16()).outcome(),
            Err(error) => Outcome::of_error(&**error),
        };
        let result = self.sentinel.prepare(base.as_str()).call_with(work, judge).await;
        let log = |error: &_| tracing::debug!(%base, %error, "a fallback's request got no answer");
        let is_trouble = |it: StatusCode| it.is_server_error() || it == 429;
        result.inspect_err(log).ok().filter(|reply| !is_trouble(reply.status()))
    }

    /// Refreshes one copy at a time, until the rule changes or goes.
    pub(super) async fn keep_fresh(self: Arc<Self>, rule: Weak<LoadedFallback>, refresh: Refresh) {
        loop {
            sleep(refresh.every).await;
            let copies = rule.upgrade().and_then(|rule| Some(Store::of(&rule)?.0.copies()));
            let Some(copies) = copies else { return };
            for kept in copies.iter().filter_map(Weak::upgrade) {
                let Some(rule) = rule.upgrade() else { return };
                self.renew(&rule, &refresh, &kept).await;
            }
        }
    }

    async fn renew(&self, rule: &LoadedFallback, refresh: &Refresh, kept: &Kept) -> Option<()> {
        let ((store, settings), source) = (Store::of(rule)?, kept.source.as_ref()?);
        let wanted = Duration::from_millis(source.wanted.load(Relaxed));
        let since = |time| self.sentinel.now().saturating_sub(time);
        if since(kept.born) < refresh.every / 2 || since(wanted) > settings.max_age() {
            return None;
        }
        let (mut head, ()) = Request::get(&source.target).body(()).ok()?.into_parts();
        head.headers = source.headers.iter().cloned().collect();
        let asked = Asked { head, resource: source.resource.clone(), caller: String::new() };
        // A copy that has been put out of reach must not come back.
        store.holds(&asked, kept).then_some(())?;
        let mut headers = asked.head.headers.clone();
        headers.extend(
            asked.head.uri.authority().and_then(|it| Some((HOST, it.as_str().parse().ok()?))),
        );
        headers.insert(MARK, HeaderValue::from_static("refresh"));
        let reply = self
            .fetch(&refresh.from, &asked, headers, REFRESH_TIMEOUT, settings.max_body())
            .await?;
        let terms = store.review(settings, &asked, reply.status().as_u16(), reply.headers())?;
        let times = [self.sentinel.now(), wanted];
        store.put(settings, &asked, terms, (reply.headers(), reply.body()), times);
        Some(())
    }
}
