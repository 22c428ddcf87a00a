mod own;
#[path = "../suite/mod.rs"]
mod suite;

use actix_web::dev::Service;
use actix_web::error::{ErrorBadGateway, InternalError};
use actix_web::http::StatusCode;
use actix_web::middleware::DefaultHeaders;
use actix_web::web::{self, Path, ThinData};
use actix_web::{App, HttpMessage, HttpRequest, HttpResponse};
use sentinel_actix::{Options, SentinelMiddleware as Middleware};

use crate::client::Client;
use crate::rig::{Rig, User};

fn routes(app: &mut web::ServiceConfig) {
    let ok = || web::to(async || "ok");
    let status = async |code: Path<u16>| match StatusCode::from_u16(*code).unwrap() {
        StatusCode::SERVICE_UNAVAILABLE => {
            Err(InternalError::new("", StatusCode::SERVICE_UNAVAILABLE))
        }
        status => Ok(HttpResponse::new(status)),
    };
    let stream = async |rig: ThinData<Rig>| HttpResponse::Ok().streaming(rig.0.stream());
    let broken = async |rig: ThinData<Rig>| rig.0.query().await.map_err(ErrorBadGateway);
    app.route("/hello", ok())
        .route("/health", ok())
        .route("/users/{id}", ok())
        .service(web::scope("/shops/{shop}").route(r"/items/{item:\w+}", ok()))
        .route("/proxy/{rest:.*}", ok())
        .route("/status/{code}", web::to(status))
        .route("/panic", web::to(async || -> HttpResponse { panic!("as the test asks") }))
        .route("/hold", web::to(async |rig: ThinData<Rig>| rig.0.hold().await))
        .route("/stream", web::to(stream))
        .route("/query", web::to(async |rig: ThinData<Rig>| rig.0.query().await))
        .route("/query-or-502", web::to(broken));
}

/// Serves the app that an expression builds, on several workers.
macro_rules! serve_app {
    ($app:expr) => {{
        let (listener, client) = $crate::client::listen();
        let server = actix_web::HttpServer::new(move || $app).workers(3).disable_signals();
        tokio::spawn(server.h1_allow_half_closed(false).listen(listener).unwrap().run());
        client
    }};
}
use serve_app;

fn serve(rig: &Rig, middleware: Middleware) -> Client {
    let rig = rig.clone();
    serve_app!(
        App::new()
            .app_data(ThinData(rig.clone()))
            .configure(routes)
            .wrap(middleware.clone())
            .wrap_fn(|request, inner| {
                let user =
                    request.headers().get("x-token").map(|it| User(it.to_str().unwrap().into()));
                user.map(|user| request.extensions_mut().insert(user));
                inner.call(request)
            })
            .wrap(DefaultHeaders::new().add(("access-control-allow-origin", "*")))
    )
}

fn reply(status: u16, text: String) -> HttpResponse {
    HttpResponse::build(StatusCode::from_u16(status).unwrap()).body(text)
}

fn path_of(request: &HttpRequest) -> &str {
    request.path()
}

fn user_of(request: &HttpRequest) -> Option<String> {
    request.extensions().get::<User>().map(|user| user.0.clone())
}
