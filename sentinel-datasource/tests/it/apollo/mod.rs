mod mock;

use std::time::Duration;

use axum::{Router, http::StatusCode};
use sentinel_core::Sentinel;
use sentinel_datasource::{
    Apollo, ApolloPortal, ErrorKind, Source, Sources, Watch, fetch, publish, watch,
};

use self::mock::{Mock, OWNER, TOKEN};
use crate::support::*;

/// A server on which the app `orders` has released a limit of 1.
async fn server() -> (Mock, Apollo) {
    let mock = Mock::default();
    release(&mock, 1);
    let apollo = Apollo::new(&format!("http://{}", mock.node().await), "orders").unwrap();
    (mock, apollo)
}

fn release(mock: &Mock, limit: usize) {
    mock.release("orders", "application", "rules", &policy(limit));
}

async fn watching(apollo: &Apollo) -> (Sentinel, Watch) {
    let sentinel = Sentinel::new();
    let source = Sources::new(apollo.item("application", "rules")).wait(Duration::MAX);
    (sentinel.clone(), watch(&sentinel, source).await.unwrap())
}

#[tokio::test]
async fn releases_arrive_for_items_files_and_public_namespaces() {
    for (owner, namespace, key, path) in [
        ("orders", "application", "flow", "application/flow"),
        ("orders", "limits", "flow", "limits.Properties/flow"),
        ("orders", "flow.json", "content", "flow.json"),
        #[cfg(feature = "yaml")]
        ("orders", "flow.yaml", "content", "flow.yaml/content"),
        (OWNER, "shared.limits", "flow", "shared.limits/flow"),
    ] {
        let (sentinel, mock) = (Sentinel::new(), Mock::default());
        let address = format!("apollo://{}/orders/{path}#type=flow", mock.node().await);
        let watch = watch(&sentinel, address).await.unwrap();
        failure(&watch, ErrorKind::Missing).await;
        for version in 1..=2 {
            mock.release(owner, namespace, key, &java_flow(version));
            in_force(&watch, &sentinel, version).await;
        }
    }
}

#[tokio::test]
async fn a_release_without_the_key_keeps_the_rules() {
    let (mock, apollo) = server().await;
    let (sentinel, watch) = watching(&apollo).await;
    mock.release("orders", "application", "other", "x");
    assert_mentions(&failure(&watch, ErrorKind::Missing).await, "no such key");
    assert_eq!(limit(&sentinel), Some(1));
}

#[tokio::test]
async fn polls_that_end_without_news_are_paced_and_change_nothing() {
    for status in [StatusCode::NOT_MODIFIED, StatusCode::GATEWAY_TIMEOUT] {
        let (mock, apollo) = server().await;
        mock.with(|world| world.poll_status = Some(status));
        let began = tokio::time::Instant::now();
        let (sentinel, watch) = watching(&apollo).await;
        mock.until(|world| world.polls >= 2).await;
        assert!(began.elapsed() >= Duration::from_millis(250));
        assert_eq!((watch.status()[0].last_failure, limit(&sentinel)), (None, Some(1)));
        release(&mock, 2);
        in_force(&watch, &sentinel, 2).await;
    }
}

#[tokio::test]
async fn a_poll_is_held_for_a_minute_without_giving_up() {
    let (mock, apollo) = server().await;
    let (sentinel, watch) = watching(&apollo).await;
    mock.until(|world| world.polls == 2).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(61)).await;
    tokio::time::resume();
    assert_eq!(mock.0.borrow().polls, 2);
    release(&mock, 2);
    in_force(&watch, &sentinel, 2).await;
    assert_eq!(watch.status()[0].last_failure, None);
}

#[tokio::test]
async fn the_periodic_full_read_makes_up_for_a_lost_notice() {
    let (mock, apollo) = server().await;
    mock.with(|world| (world.silent, world.stale_cache) = (true, true));
    let (sentinel, watch) = watching(&apollo.interval(Duration::from_millis(50))).await;
    release(&mock, 2);
    in_force(&watch, &sentinel, 2).await;
}

#[tokio::test]
async fn a_cached_or_incremental_reply_is_not_taken_for_the_release() {
    for quirks in [(true, false), (false, true)] {
        let (mock, apollo) = server().await;
        mock.with(|world| (world.stale_cache, world.incremental) = quirks);
        let (sentinel, watch) = watching(&apollo).await;
        release(&mock, 2);
        in_force(&watch, &sentinel, 2).await;
        assert_eq!(watch.status()[0].last_failure, None);
    }
}

#[tokio::test]
async fn reads_carry_the_release_key_and_the_gray_selectors() {
    let (mock, apollo) = server().await;
    let mut source = apollo.label("a b").data_center("east").item("application", "rules");
    assert_eq!(source.fetch().await.unwrap(), source.fetch().await.unwrap());
    let read = mock.0.borrow().reads[1].clone();
    let sent = ["releaseKey", "label", "dataCenter"].map(|name| read[name].as_str());
    assert_eq!(sent, ["own1+public1", "a b", "east"]);
}

#[tokio::test]
async fn discovery_finds_a_node_that_answers() {
    let (mock, (dead, _socket)) = (Mock::default(), closed_port());
    release(&mock, 1);
    let nodes = [dead.clone(), mock.node().await];
    let listing = nodes.map(|node| serde_json::json!({ "homepageUrl": format!("http://{node}") }));
    let meta = Router::new().route("/services/config", axum::routing::get(axum::Json(listing)));
    let address = format!("apollo://{dead},{}/orders/application/rules", serve(meta).await);
    assert_eq!(fetch(&address).await.unwrap().text(), policy(1));
    assert!(fetch(format!("{address}#discover=false")).await.is_err());
}

#[tokio::test]
async fn the_meta_server_serves_when_its_nodes_are_out_of_reach() {
    let ((mock, apollo), (dead, _socket)) = (server().await, closed_port());
    mock.with(|world| world.nodes = vec![dead]);
    assert_eq!(fetch(apollo.item("application", "rules")).await.unwrap().text(), policy(1));
}

#[tokio::test]
async fn requests_are_signed_and_a_wrong_secret_is_a_clear_error() {
    let (mock, apollo) = server().await;
    mock.with(|world| world.secret = Some("right"));
    let wrong = apollo.clone().secret("hunter2").item("application", "rules");
    assert!(!format!("{wrong:?}").contains("hunter2"));
    let error = fetch(wrong).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_mentions(&error, "check the access key's secret");

    let (sentinel, watch) = watching(&apollo.secret("right")).await;
    mock.until(|world| world.polls == 2).await;
    release(&mock, 2);
    in_force(&watch, &sentinel, 2).await;
}

#[tokio::test]
async fn publishing_edits_the_item_and_releases_it() {
    let (mock, apollo) = server().await;
    let url = format!("http://{}", mock.node().await);
    let target = |operator, token, key| {
        let portal = ApolloPortal::new(&url, "PRO", operator, token).unwrap();
        assert!(!format!("{portal:?}").contains(token));
        apollo.clone().portal(portal).item("application", key)
    };
    for key in ["rules", "team/rules"] {
        publish(target("apollo", TOKEN, key), &policy(2)).await.unwrap();
        assert_eq!(fetch(apollo.item("application", key)).await.unwrap().text(), policy(2));
    }
    let error = publish(target("apollo", "hunter2", "rules"), &policy(3)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    let error = publish(target("nobody", TOKEN, "rules"), &policy(3)).await.unwrap_err();
    assert_mentions(&error, "user not exists");
    let error = publish(apollo.item("application", "rules"), &policy(3)).await.unwrap_err();
    assert_mentions(&error, "needs its `portal`");
}

#[tokio::test]
async fn a_namespace_with_too_many_items_is_refused() {
    let items = serde_json::Map::from_iter((0..100_002).map(|key| (key.to_string(), "".into())));
    let release = serde_json::json!({ "releaseKey": "1", "configurations": items }).to_string();
    let server = serve(Router::new().fallback(release)).await;
    let error =
        fetch(format!("apollo://{server}/orders/application/1#discover=false")).await.unwrap_err();
    assert!(error.to_string().contains("over 100000 items"), "{error}");
}
