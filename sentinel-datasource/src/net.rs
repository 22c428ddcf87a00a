//! HTTP plumbing for the remote sources. Its errors never show a URL, which may hold a secret.

use std::{error::Error as StdError, iter, net::IpAddr, time::Duration};

use reqwest::{
    Client, ClientBuilder, RequestBuilder, Response, StatusCode, Url, header::HeaderValue,
};

use crate::{Error, ErrorKind, source::check_size};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn client(
    server: &Url,
    configure: impl Fn(ClientBuilder) -> ClientBuilder,
) -> Result<Client, Error> {
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("sentinel-datasource/", env!("CARGO_PKG_VERSION")))
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        configure(if is_loopback(server) { builder.no_proxy() } else { builder })
    };
    // A minimal container has no trusted roots. Plain HTTP and a private CA must work there.
    let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
    client.map_err(|error| Error::settings(describe(&error.without_url())))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Response, Error> {
    request.send().await.map_err(failed)
}

pub(crate) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, Error> {
    check_size(response.content_length().unwrap_or(0), limit)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        check_size((body.len() + chunk.len()) as u64, limit)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(crate) fn status_error(status: StatusCode) -> Error {
    let kind = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ErrorKind::Denied,
        StatusCode::NOT_FOUND | StatusCode::GONE => ErrorKind::Missing,
        _ => ErrorKind::Unavailable,
    };
    Error::new(kind, format!("the server answered {status}"))
}

pub(crate) fn secret_header(value: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::from_str(value.trim())
        .map_err(|_| Error::settings("a header's value or a token holds a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

pub(crate) fn parse_url(url: &str) -> Result<Url, Error> {
    let url = Url::parse(url).map_err(|error| Error::settings(format!("bad address: {error}")))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err(Error::settings("the address must start with http:// or https://")),
    }
}

/// Guards the server against a setting that would poll it in a tight loop.
pub(crate) fn poll_interval(wanted: Duration) -> Duration {
    wanted.max(Duration::from_millis(50))
}

fn failed(error: reqwest::Error) -> Error {
    if error.is_timeout() {
        return Error::unavailable("the server did not answer in time");
    }
    let step = if error.is_connect() { "cannot connect" } else { "the request failed" };
    Error::unavailable(format!("{step}: {}", describe(&error.without_url())))
}

/// The outer layers of a client error say only "error sending request".
fn describe(error: &(dyn StdError + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
