#[path = "../suite/mod.rs"]
mod suite;

use actix_web::dev::Service;
use actix_web::http::header::HeaderValue;
use actix_web::web::{self, ThinData};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use sentinel_actix::{Options, SentinelMiddleware};
use sentinel_core::Blocked;

use crate::client::{Client, listen};
use crate::rig::{Page, Rig, checked};

async fn page(rig: ThinData<Rig>, request: HttpRequest) -> Result<HttpResponse, Blocked> {
    let headers = request.headers().iter();
    let headers = headers.map(|(name, it)| (name.to_string(), it.to_str().unwrap().into()));
    let page = rig.handle(request.uri().to_string(), headers.collect()).await?;
    let mut response = HttpResponse::build(page.status.try_into().unwrap());
    for header in page.headers {
        response.append_header(header);
    }
    Ok(match request.path() {
        "/stream" => response.streaming(Page::in_chunks(page.text)),
        "/empty" => response.finish(),
        _ => response.body(page.text),
    })
}

/// Each worker builds its own middleware, and they must still share their copies.
fn serve_with(rig: &Rig, options: fn() -> Options) -> Client {
    let rig = rig.clone();
    let app = move || {
        App::new()
            .app_data(ThinData(rig.clone()))
            .route("/{page}", web::to(page))
            .route("/shops/{shop}/{page}", web::to(page))
            .wrap(SentinelMiddleware::new(&rig.sentinel).options(options()))
            .wrap_fn(|request, inner| {
                let mut context =
                    checked(request.headers().get("x-caller").map(HeaderValue::as_bytes));
                let future = context.run(|| inner.call(request));
                context.scope(future)
            })
    };
    let (listener, client) = listen();
    tokio::spawn(HttpServer::new(app).workers(2).disable_signals().listen(listener).unwrap().run());
    client
}
