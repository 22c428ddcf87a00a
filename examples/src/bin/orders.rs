//! Orders in a database, of which each caller sees those in the scope of its roles.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Json, Router};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};
use sentinel_access::{Access, Permit, Scope, Value};
use sentinel_core::Sentinel;
use sentinel_examples::{AppFlags, Result};
use sentinel_tower::SentinelLayer;
use sentinel_tower::access::AccessLayer;

const ACCESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/access/orders.yaml");

const SETUP: &str = "
    CREATE TABLE orders (id INTEGER PRIMARY KEY, region TEXT, shop INTEGER);
    INSERT INTO orders VALUES (1, 'east', 1), (2, 'east', 2), (3, 'west', 3), (4, 'west', 4);";

fn main() -> std::process::ExitCode {
    sentinel_examples::run(app)
}

async fn app(AppFlags { access: source, common: flags }: AppFlags) -> Result {
    let sentinel = Sentinel::new();
    let watch = sentinel_datasource::watch(&sentinel, flags.rules_or("app.yaml")).await?;
    let cluster = flags.join(&sentinel).await?;
    let admin = flags.admin.start(&sentinel, &watch, cluster.as_ref()).await?;
    let access = Access::builder(&sentinel).trust_proxies(flags.trusted_proxy.clone()).build();
    let _access_watch = access.watch(source.as_deref().unwrap_or(ACCESS)).await?;
    admin.iter().for_each(|it| it.admin.report_bans(&access));

    let database = Connection::open_in_memory()?;
    database.execute_batch(SETUP)?;
    let database = Arc::new(Mutex::new(database));
    let list = async move |permit: Extension<Permit>| {
        let database = database.lock().expect("no query panics");
        let orders = orders_in(permit.scope(), &database);
        orders.map(Json).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    };
    let app = Router::new()
        .route("/orders", get(list))
        .layer(SentinelLayer::new(&sentinel))
        .layer(AccessLayer::new(&access));
    if source.is_none() {
        println!("GET /orders takes the X-API-Key east-demo-key, mixed-demo-key or head-demo-key");
    }
    flags.serve(app, None).await
}

/// The scope decides only how many placeholders there are. All of the SQL is written here.
fn orders_in(scope: &Scope, database: &Connection) -> Result<Vec<i64>> {
    let alternatives = scope.bind(["region", "shop"])?;
    let placeholders = vec!["(?, ?)"; alternatives.len()].join(", ");
    let mut query = database.prepare(&format!(
        "WITH scope (region, shop) AS (VALUES {placeholders})
         SELECT id FROM orders WHERE EXISTS (
             SELECT 1 FROM scope
             WHERE (scope.region IS NULL OR scope.region = orders.region)
               AND (scope.shop IS NULL OR scope.shop = orders.shop))
         ORDER BY id"
    ))?;
    let values = alternatives.into_iter().flatten().map(|value| match value {
        None => ValueRef::Null,
        Some(Value::Text(text)) => text.as_str().into(),
        Some(Value::Integer(number)) => ValueRef::Integer(*number),
        Some(Value::Bool(truth)) => ValueRef::Integer((*truth).into()),
    });
    Ok(query
        .query_map(params_from_iter(values), |row| row.get(0))?
        .collect::<rusqlite::Result<_>>()?)
}
