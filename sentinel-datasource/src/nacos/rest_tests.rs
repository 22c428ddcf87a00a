//! Servers other than r-nacos, as mocks. Nothing here starts nacos-sdk.

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use serde_json::json;

use super::{Key, Nacos, rest::Rest};
use crate::{Document, Error, ErrorKind, config_server::DOCUMENT_REPLY_BYTES};

async fn read_from(app: Router, data_id: &str) -> Result<Option<Document>, Error> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let nacos = Nacos::new(&listener.local_addr().unwrap().to_string())?.login("app", "secret");
    tokio::spawn(async { axum::serve(listener, app).await });
    let rest = Rest::new(&nacos.target)?;
    rest.log_in().await?;
    rest.read(&Key { data_id: data_id.into(), group: "G".into() }).await
}

fn with_v3_login() -> Router {
    let grant = Json(json!({ "accessToken": "t", "tokenTtl": 18000 }));
    Router::new().route("/nacos/v3/auth/user/login", post(grant))
}

#[tokio::test]
async fn a_server_without_the_v1_api_is_read_through_v3() {
    let config = async |headers: HeaderMap, uri: axum::http::Uri| {
        assert_eq!(headers["accesstoken"], "t");
        Json(match uri.query() {
            Some("dataId=rules&groupName=G&namespaceId=") => {
                json!({ "code": 0, "data": { "content": "[]", "md5": "m" } })
            }
            _ => json!({ "code": 20004, "message": "resource not found", "data": "absent" }),
        })
    };
    let app = with_v3_login().route("/nacos/v3/client/cs/config", get(config));
    let app = app.fallback(StatusCode::GONE);
    let document = read_from(app.clone(), "rules").await.unwrap();
    assert_eq!(document, Some(Document::new("[]").with_revision("m")));
    assert_eq!(read_from(app, "other").await.unwrap_err().kind(), ErrorKind::Missing);
}

#[tokio::test]
async fn a_missing_api_is_not_taken_for_a_missing_document() {
    assert_eq!(read_from(with_v3_login(), "rules").await.unwrap(), None);
    let error = read_from(Router::new(), "rules").await.unwrap_err();
    assert!(error.to_string().contains("no Nacos login API"), "{error}");
}

#[tokio::test]
async fn a_reply_over_the_limit_is_not_taken_for_a_missing_api() {
    let long = get(async || " ".repeat(DOCUMENT_REPLY_BYTES + 1));
    let app = with_v3_login().route("/nacos/v3/client/cs/config", long);
    assert_eq!(read_from(app, "rules").await.unwrap_err().kind(), ErrorKind::Invalid);
}
