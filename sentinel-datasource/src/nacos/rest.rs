//! The part of Nacos that is spoken over HTTP: logging in, writing, and reading while gRPC is down.
//!
//! A login or a read tries the v1 API and then v3, since Nacos 3.2 has only the latter.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect::Policy};
use sentinel_core::rules::MAX_DOCUMENT_BYTES;
use serde::{Deserialize, de::IgnoredAny};
use tokio::time::Instant;

use super::{Key, Login, Target};
use crate::{
    Document, Error, ErrorKind,
    backoff::Backoff,
    config_server::{
        DOCUMENT_REPLY_BYTES, SHORT_REPLY_BYTES, Secret, first_available, join, json, parse_reply,
        refusal,
    },
    net,
};

pub(super) const TOKEN_HEADER: &str = "accessToken";
const V1_CONFIGS: &[&str] = &["nacos", "v1", "cs", "configs"];
const V1_NAMES: [&str; 3] = ["dataId", "group", "tenant"];
const V1_NOT_FOUND: &str = "config data not exist";
const V3_NOT_FOUND: u32 = 20004;
/// Servers lock out a user who keeps failing to log in.
const MAX_LOGIN_BACKOFF: Duration = Duration::from_secs(30);
const MAX_TOKEN_AGE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug)]
pub(super) struct Rest {
    client: Client,
    target: Target,
    /// The server that last answered.
    current: AtomicUsize,
    token: Mutex<Option<Secret>>,
    /// Held during a login, so that all documents share one.
    session: tokio::sync::Mutex<Session>,
}

#[derive(Debug)]
struct Session {
    /// The last login's outcome stands until then.
    renew_at: Instant,
    refusal: Option<Error>,
    /// A refused token is not replaced before then: it may be the rights that are lacking.
    discard_at: Instant,
    backoff: Backoff,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    access_token: String,
    token_ttl: u64,
}

#[derive(Deserialize)]
struct V3Reply<T> {
    code: u32,
    data: Option<T>,
}

#[derive(Deserialize)]
struct V3Config {
    content: String,
    md5: Option<String>,
}

impl Rest {
    pub(super) fn new(target: &Target) -> Result<Self, Error> {
        // gRPC goes direct, so this does too. A redirect would carry the password elsewhere.
        let client = net::client(&target.servers[0], |b| b.no_proxy().redirect(Policy::none()))?;
        let (now, backoff) = (Instant::now(), Backoff::new(MAX_LOGIN_BACKOFF));
        Ok(Self {
            client,
            target: target.clone(),
            current: AtomicUsize::new(fastrand::usize(..target.servers.len())),
            token: Mutex::new(None),
            session: Session { renew_at: now, refusal: None, discard_at: now, backoff }.into(),
        })
    }

    pub(super) fn token(&self) -> Option<Secret> {
        self.token.lock().clone()
    }

    /// Returns a current token, or `None` if there are no credentials.
    pub(super) async fn log_in(&self) -> Result<Option<Secret>, Error> {
        let Some(login) = &self.target.login else { return Ok(None) };
        let mut session = self.session.lock().await;
        if Instant::now() >= session.renew_at {
            let (stands_for, refusal) = match self.on_any(|at| self.post_login(at, login)).await {
                Ok(grant) => {
                    *self.token.lock() = Some(Secret(grant.access_token));
                    session.backoff.reset();
                    (Duration::from_secs(grant.token_ttl.max(2)).min(MAX_TOKEN_AGE) / 2, None)
                }
                Err(error) if error.kind() == ErrorKind::Denied => {
                    (session.backoff.next_pause(), Some(error))
                }
                Err(error) => (Duration::from_millis(250), Some(error)),
            };
            session.renew_at = Instant::now() + stands_for;
            session.refusal = refusal;
        }
        session.refusal.clone().map_or_else(|| Ok(self.token()), Err)
    }

    /// Gives up a token that was refused. Returns whether another is worth trying.
    pub(super) async fn discard(&self, refused: Option<Secret>) -> bool {
        let (mut session, now) = (self.session.lock().await, Instant::now());
        if refused != self.token() {
            return true;
        }
        let renew = refused.is_some() && now >= session.discard_at;
        if renew {
            session.renew_at = now;
            session.discard_at = now + Duration::from_secs(5);
        }
        renew
    }

    /// `None` means that the server has neither API, which says nothing about the document.
    pub(super) async fn read(&self, key: &Key) -> Result<Option<Document>, Error> {
        self.on_any(|server| self.read_from(server, key)).await
    }

    /// `false` means that the server has no v1 API. Writing through v3 takes an administrator.
    pub(super) async fn write(&self, key: &Key, text: &str) -> Result<bool, Error> {
        self.on_any(|server| self.write_to(server, key, text)).await
    }

    async fn on_any<'a, T, F>(&'a self, ask: impl Fn(&'a Url) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (servers, first) = (&self.target.servers, self.current.load(Relaxed));
        let (index, outcome) = first_available(first, servers.len(), |i| ask(&servers[i])).await;
        self.current.store(index, Relaxed);
        outcome
    }

    async fn post_login(&self, server: &Url, login: &Login) -> Result<Grant, Error> {
        let form = [("username", &login.username), ("password", &login.password.0)];
        for path in
            [&["nacos", "v1", "auth", "login"][..], &["nacos", "v3", "auth", "user", "login"]]
        {
            let response = net::send(self.client.post(join(server, path)).form(&form)).await?;
            match response.status() {
                StatusCode::OK => return json(response, SHORT_REPLY_BYTES).await,
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                    let (user, reason) = (&login.username, refusal(response).await);
                    let message = format!(
                        "Nacos refused the login of {user:?} ({reason}); check the user name and password"
                    );
                    return Err(Error::new(ErrorKind::Denied, message));
                }
                status if is_absent(status) => {}
                status => return Err(net::status_error(status)),
            }
        }
        Err(Error::unavailable("the server has no Nacos login API, v1 or v3; check the address"))
    }

    async fn read_from(&self, server: &Url, key: &Key) -> Result<Option<Document>, Error> {
        let v1 = self.naming(join(server, V1_CONFIGS), V1_NAMES, key);
        let response = self.send(self.client.get(v1)).await?;
        if response.status() == StatusCode::OK {
            let md5 = response.headers().get("content-md5").and_then(|md5| md5.to_str().ok());
            let revision = md5.map(String::from);
            let document = Document::from_utf8(&net::body(response, MAX_DOCUMENT_BYTES).await?)?;
            return Ok(Some(Document { revision, ..document }));
        }
        if refusal(response).await.contains(V1_NOT_FOUND) {
            return Err(missing());
        }

        let v3 = join(server, &["nacos", "v3", "client", "cs", "config"]);
        let v3 = self.naming(v3, ["dataId", "groupName", "namespaceId"], key);
        let response = self.send(self.client.get(v3)).await?;
        let body = net::body(response, DOCUMENT_REPLY_BYTES).await?;
        // Beside an error's code, the data can be anything.
        if let Ok(V3Reply::<IgnoredAny> { code: V3_NOT_FOUND, .. }) = parse_reply(&body) {
            return Err(missing());
        }
        Ok(match parse_reply(&body) {
            Ok(V3Reply { code: 0, data: Some(V3Config { content, md5 }) }) => {
                Some(Document { revision: md5, ..Document::new(content) })
            }
            _ => None,
        })
    }

    async fn write_to(&self, server: &Url, key: &Key, text: &str) -> Result<bool, Error> {
        let url = self.naming(join(server, V1_CONFIGS), V1_NAMES, key);
        let response = self.send(self.client.post(url).form(&[("content", text)])).await?;
        if response.status() != StatusCode::OK {
            return Ok(false);
        }
        json::<bool>(response, SHORT_REPLY_BYTES).await?.then_some(true).ok_or_else(not_taken)
    }

    fn naming(&self, mut url: Url, names: [&str; 3], key: &Key) -> Url {
        let values = [&key.data_id, &key.group, &self.target.namespace];
        url.query_pairs_mut().extend_pairs(names.into_iter().zip(values));
        url
    }

    /// The reply is a success, or says that the API or the document is absent.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = net::send(self.authorize(request)?).await?;
        match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(denied(&refusal(response).await))
            }
            status if status == StatusCode::OK || is_absent(status) => Ok(response),
            status => Err(net::status_error(status)),
        }
    }

    fn authorize(&self, request: RequestBuilder) -> Result<RequestBuilder, Error> {
        Ok(match self.token() {
            Some(token) => request.header(TOKEN_HEADER, net::secret_header(&token.0)?),
            None => request,
        })
    }
}

fn is_absent(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::NOT_IMPLEMENTED)
}

pub(super) fn missing() -> Error {
    Error::new(ErrorKind::Missing, "Nacos has no such data id in this group and namespace")
}

pub(super) fn not_taken() -> Error {
    Error::unavailable("Nacos did not take the document")
}

pub(super) fn denied(reason: &str) -> Error {
    let advice = "log in as a user with rights to this namespace";
    Error::new(ErrorKind::Denied, format!("Nacos refused access ({reason}); {advice}"))
}
