//! An axum handler that `#[sentinel_resource]` guards, with a block handler and a fallback.

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use sentinel_core::{Blocked, Sentinel, sentinel_resource};
use sentinel_examples::Flags;

type Reply = Result<String, (StatusCode, String)>;

/// The database has lost user 13.
#[sentinel_resource(name = "getUser", inbound, block_handler = busy, fallback = cached)]
async fn get_user(Path(id): Path<u64>) -> Reply {
    match id {
        13 => Err((StatusCode::INTERNAL_SERVER_ERROR, "the database failed".into())),
        _ => Ok(format!("user {id}")),
    }
}

#[expect(clippy::needless_pass_by_value, reason = "a block handler is given the block")]
fn busy(Path(id): Path<u64>, blocked: Blocked) -> Reply {
    let advice = format!("ask for user {id} again in {} s", blocked.retry_after_secs());
    Err((StatusCode::TOO_MANY_REQUESTS, advice))
}

async fn cached(Path(id): Path<u64>, _error: (StatusCode, String)) -> Reply {
    Ok(format!("user {id}, from the cache"))
}

fn main() -> std::process::ExitCode {
    sentinel_examples::run(async |flags: Flags| {
        let rules = flags.rules_or("annotated.yaml");
        let watch = sentinel_datasource::watch(Sentinel::global(), rules).await?;
        let cluster = flags.join(Sentinel::global()).await?;
        let _admin = flags.admin.start(Sentinel::global(), &watch, cluster.as_ref()).await?;
        flags
            .serve(Router::new().route("/users/{id}", get(get_user)), Some("/users/{13,7,7,7}"))
            .await
    })
}
