mod own;
#[path = "../suite/mod.rs"]
mod suite;

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::middleware::{map_request, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Router, http};
use http::StatusCode;
use sentinel_tower::{OnFailure, Options, SentinelLayer as Middleware};

use crate::client::{Client, listen};
use crate::rig::{Rig, User};

fn routes() -> Router<Rig> {
    let ok = || any(async || "ok");
    let status = async |Path(code): Path<u16>| StatusCode::from_u16(code).unwrap();
    let broken = async |State(rig): State<Rig>| rig.query().await.or(Err(StatusCode::BAD_GATEWAY));
    Router::new()
        .route("/hello", ok())
        .route("/health", ok())
        .route("/users/{id}", ok())
        .nest("/shops/{shop}", Router::new().route("/items/{item}", ok()))
        .route("/proxy/{*rest}", ok())
        .route("/status/{code}", get(status))
        .route("/panic", get(async || -> () { panic!("as the test asks") }))
        .route("/hold", get(async |State(rig): State<Rig>| rig.hold().await))
        .route("/stream", get(async |State(rig): State<Rig>| Body::from_stream(rig.stream())))
        .route("/query", get(async |State(rig): State<Rig>| rig.query().await))
        .route("/query-or-502", get(broken))
}

fn serve<F: OnFailure<Infallible> + Send + Sync + 'static>(
    rig: &Rig,
    layer: Middleware<F>,
) -> Client {
    let authenticate = async |mut request: Request| {
        let user = request.headers().get("x-token").map(|it| User(it.to_str().unwrap().into()));
        user.map(|user| request.extensions_mut().insert(user));
        request
    };
    let cors = async |response: Response| ([("access-control-allow-origin", "*")], response);
    let app = routes().layer(layer).layer(map_request(authenticate)).layer(map_response(cors));
    serve_router(app.with_state(rig.clone()))
}

fn serve_router(app: Router) -> Client {
    let (listener, client) = listen();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    client
}

fn reply(status: u16, text: String) -> Response {
    (StatusCode::from_u16(status).unwrap(), text).into_response()
}

fn path_of(request: &(impl sentinel_tower::Head + ?Sized)) -> &str {
    request.uri().path()
}

fn user_of(request: &dyn sentinel_tower::Head) -> Option<String> {
    request.extensions().get::<User>().map(|user| user.0.clone())
}
