//! A server for `scripts/end-to-end` to aim wrk at, with or without Sentinel.

use std::error::Error;
use std::net::{SocketAddr, TcpListener};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use actix_web::{App, HttpServer, web};
use axum::routing::get;
use clap::{Parser, ValueEnum};
use sentinel_actix::SentinelMiddleware;
use sentinel_core::Sentinel;
use sentinel_tower::SentinelLayer;

#[derive(Parser)]
#[command(about = "Serves /hello on a free port of loopback, and prints its address")]
struct Args {
    framework: Framework,
    /// A rule file. Without one the server is bare
    rules: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Framework {
    Axum,
    /// With a layer that does nothing in place of Sentinel's
    AxumIdle,
    Actix,
}

/// When each call of `/counted` reached its handler.
static SERVED: Mutex<Vec<Instant>> = Mutex::new(Vec::new());

async fn hello() -> &'static str {
    "hello"
}

async fn counted() -> &'static str {
    SERVED.lock().expect("no handler panics").push(Instant::now());
    "hello"
}

async fn report() -> String {
    let served = std::mem::take(&mut *SERVED.lock().expect("no handler panics"));
    let within_a_second = |(first, &time): (usize, &Instant)| {
        served.partition_point(|&later| later < time + Duration::from_secs(1)) - first
    };
    let most = served.iter().enumerate().map(within_a_second).max().unwrap_or(0);
    format!("{} admitted, at most {most} in any second\n", served.len())
}

// One thread, as wrk needs a core too.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (Args { framework, rules }, sentinel) = (Args::parse(), Sentinel::new());
    let watch = match rules {
        Some(rules) => Some(sentinel_datasource::watch(&sentinel, rules).await?),
        None => None,
    };
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    println!("http://{}", listener.local_addr()?);

    let routes = |app: &mut web::ServiceConfig| _ = app.route("/hello", web::get().to(hello));
    match (framework, watch.is_some()) {
        (Framework::Axum | Framework::AxumIdle, is_guarded) => {
            let mut app =
                axum::Router::new().route("/hello", get(hello)).route("/counted", get(counted));
            app = match (framework, is_guarded) {
                (_, false) => app,
                (Framework::Axum, true) => app.layer(SentinelLayer::new(&sentinel)),
                (_, true) => app.layer(tower::layer::util::Identity::new()),
            };
            let app = app.route("/report", get(report)).with_state(());
            let app = app.into_make_service_with_connect_info::<SocketAddr>();
            axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await?;
        }
        (Framework::Actix, true) => {
            let app = move || App::new().wrap(SentinelMiddleware::new(&sentinel)).configure(routes);
            HttpServer::new(app).workers(1).listen(listener)?.run().await?;
        }
        (Framework::Actix, false) => {
            HttpServer::new(move || App::new().configure(routes))
                .workers(1)
                .listen(listener)?
                .run()
                .await?;
        }
    }
    Ok(())
}
