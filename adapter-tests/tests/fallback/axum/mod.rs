#[path = "../suite/mod.rs"]
mod suite;

use axum::Router;
use axum::body::Body;
use axum::extract::{OriginalUri, Request, State};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::any;
use http::{HeaderMap, HeaderValue};
use sentinel_core::Blocked;
use sentinel_tower::{Options, SentinelLayer};

use crate::client::{Client, listen};
use crate::rig::{Page, Rig, checked};

async fn page(
    State(rig): State<Rig>,
    OriginalUri(uri): OriginalUri,
    headers: HeaderMap,
) -> Result<Response, Blocked> {
    let headers = headers.iter().map(|(name, it)| (name.to_string(), it.to_str().unwrap().into()));
    let page = rig.handle(uri.to_string(), headers.collect()).await?;
    let body = match uri.path() {
        "/stream" => Body::from_stream(Page::in_chunks(page.text)),
        "/empty" => Body::empty(),
        _ => page.text.into(),
    };
    let response = Response::builder().status(page.status);
    let response = page.headers.iter().fold(response, |all, (name, it)| all.header(name, it));
    Ok(response.body(body).unwrap())
}

fn serve_with(rig: &Rig, options: fn() -> Options) -> Client {
    let check = async |request: Request, next: Next| {
        let context = checked(request.headers().get("x-caller").map(HeaderValue::as_bytes));
        context.scope(next.run(request)).await
    };
    let layer = SentinelLayer::new(&rig.sentinel).options(options());
    let routes = || Router::new().route("/{page}", any(page)).layer(layer.clone());
    let app = routes().nest("/shops/{shop}", routes()).layer(from_fn(check));
    let (listener, client) = listen();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    tokio::spawn(axum::serve(listener, app.with_state(rig.clone())).into_future());
    client
}
