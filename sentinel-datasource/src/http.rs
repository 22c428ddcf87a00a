//! The HTTP source.

use std::{fmt, time::Duration};

use reqwest::{
    Certificate, Client, StatusCode, Url,
    header::{ETAG, HeaderMap, HeaderName, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED},
    redirect::Policy,
};
use sentinel_core::rules::{Format, MAX_DOCUMENT_BYTES};

use crate::{Document, Error, Source, Sources, address::Options, net, snapshot::fingerprint};

const MAX_REDIRECTS: usize = 5;

/// A URL that is polled, with conditional requests where the server supports them.
///
/// ```
/// # fn run(token: &str) -> Result<(), sentinel_datasource::Error> {
/// use std::time::Duration;
/// use sentinel_datasource::Http;
///
/// let source = Http::new("https://config.example/rules.yaml")?
///     .header("authorization", &format!("Bearer {token}"))?
///     .interval(Duration::from_secs(2));
/// # Ok(()) }
/// ```
#[must_use]
pub struct Http {
    url: Url,
    headers: HeaderMap,
    roots: Vec<Certificate>,
    interval: Duration,
    timeout: Duration,
    max_bytes: usize,
    client: Option<Client>,
    cached: Option<Cached>,
}

struct Cached {
    document: Document,
    /// The header that asks whether `document` is still current.
    condition: HeaderMap,
}

impl Http {
    /// A source for an `http://` or `https://` URL.
    pub fn new(url: &str) -> Result<Self, Error> {
        Ok(Self {
            url: net::parse_url(url)?,
            headers: HeaderMap::new(),
            roots: Vec::new(),
            interval: Duration::from_secs(5),
            timeout: net::REQUEST_TIMEOUT,
            max_bytes: MAX_DOCUMENT_BYTES,
            client: None,
            cached: None,
        })
    }

    /// Sends a header with every request. It is never logged or sent to another origin.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let name = HeaderName::try_from(name)
            .map_err(|_| Error::settings("a header's name must be one word, with no colon"))?;
        self.headers.append(name, net::secret_header(value)?);
        Ok(self)
    }

    /// Trusts the certificates in this PEM text as well as the system's.
    pub fn trust(mut self, pem: &[u8]) -> Result<Self, Error> {
        let roots = Certificate::from_pem_bundle(pem).ok().filter(|roots| !roots.is_empty());
        self.roots
            .extend(roots.ok_or_else(|| Error::settings("found no PEM certificate to trust"))?);
        Ok(self)
    }

    /// Sets the pause between polls: 5 s unless set, and at least 50 ms.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = net::poll_interval(interval);
        self
    }

    /// Sets the limit on a whole request, 10 s unless set. Raise it for a server that holds polls.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Lowers the limit on the body from 16 MiB.
    pub fn max_bytes(mut self, max_bytes: usize) -> Self {
        self.max_bytes = max_bytes.min(MAX_DOCUMENT_BYTES);
        self
    }

    fn client(&mut self) -> Result<Client, Error> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let client = net::client(&self.url, |builder| {
            builder
                .redirect(self.redirects())
                .tls_certs_merge(self.roots.clone())
                .timeout(self.timeout)
        })?;
        Ok(self.client.insert(client).clone())
    }

    fn redirects(&self) -> Policy {
        let (start, has_headers) = (self.url.clone(), !self.headers.is_empty());
        Policy::custom(move |attempt| {
            if attempt.previous().len() > MAX_REDIRECTS {
                attempt.error("too many redirects")
            } else if start.scheme() == "https" && attempt.url().scheme() != "https" {
                attempt.error("refused a redirect from HTTPS to plain HTTP")
            } else if has_headers && attempt.url().origin() != start.origin() {
                attempt.error("refused a redirect that would send the headers to another origin")
            } else {
                attempt.follow()
            }
        })
    }
}

impl Source for Http {
    /// Credentials, query and headers may be secret and may also select the document, so the name
    /// holds their fingerprint.
    fn name(&self) -> String {
        let url = &self.url;
        let name = format!("{}{}", url.origin().ascii_serialization(), url.path());
        if url.as_str() == name && self.headers.is_empty() {
            return name;
        }
        let mut request = url.as_str().as_bytes().to_vec();
        for (header, value) in &self.headers {
            request.extend([b"\n", header.as_str().as_bytes(), b":", value.as_bytes()].concat());
        }
        format!("{name}#{}", fingerprint(&request))
    }

    async fn fetch(&mut self) -> Result<Document, Error> {
        let condition = self.cached.as_ref().map(|cached| cached.condition.clone());
        let request = self.client()?.get(self.url.clone()).headers(self.headers.clone());
        let response = net::send(request.headers(condition.unwrap_or_default())).await?;
        match (response.status(), &self.cached) {
            (StatusCode::NOT_MODIFIED, Some(cached)) => return Ok(cached.document.clone()),
            (StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION, _) => {}
            (status, _) => return Err(net::status_error(status)),
        }
        let headers = response.headers();
        let condition = condition_from(headers);
        let revision = headers.get(ETAG).or_else(|| headers.get(LAST_MODIFIED));
        let revision = revision.and_then(|value| value.to_str().ok()).map(String::from);
        let document = Document::from_utf8(&net::body(response, self.max_bytes).await?)?;
        let document = Document { revision, ..document };
        self.cached = Some(Cached { document: document.clone(), condition });
        Ok(document)
    }

    async fn changed(&mut self) {
        tokio::time::sleep(self.interval).await;
    }

    fn format(&self) -> Option<Format> {
        Format::from_path(self.url.path())
    }
}

/// `Last-Modified` counts whole seconds. While it equals the reply's `Date`, another edit could
/// still get the same value, so it is not yet fit to ask with.
fn condition_from(reply: &HeaderMap) -> HeaderMap {
    let modified = reply.get(LAST_MODIFIED).filter(|&time| reply.get("date") != Some(time));
    let by_tag = reply.get(ETAG).map(|tag| (IF_NONE_MATCH, tag.clone()));
    by_tag.or_else(|| modified.map(|time| (IF_MODIFIED_SINCE, time.clone()))).into_iter().collect()
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Http").field(&self.name()).finish()
    }
}

pub(crate) fn from_address(url: &str, options: &mut Options) -> Result<Sources, Error> {
    let mut http = Http::new(url)?;
    if let Some(interval) = options.duration("interval")? {
        http = http.interval(interval);
    }
    if let Some(timeout) = options.duration("timeout")? {
        http = http.timeout(timeout);
    }
    if let Some(max_bytes) = options.parsed("max_bytes")? {
        http = http.max_bytes(max_bytes);
    }
    if let Some(variable) = options.take("auth_env") {
        // The name is not shown: a user may have given the secret itself.
        let value = std::env::var(variable)
            .map_err(|_| Error::settings("the variable that `auth_env` names is not set"))?;
        http = http.header("authorization", &value)?;
    }
    if let Some(path) = options.take("ca") {
        let pem = std::fs::read(&path)
            .map_err(|error| Error::settings(format!("cannot read {path}: {error}")))?;
        http = http.trust(&pem)?;
    }
    Ok(http.into())
}
