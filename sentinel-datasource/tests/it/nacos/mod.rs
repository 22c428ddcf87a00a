//! Against a real r-nacos. nacos-sdk must run in a network with only loopback, so these tests
//! are ignored except by `scripts/real-servers`.

mod server;

use std::{env, fs, time::Duration};

use sentinel_core::Sentinel;
use sentinel_datasource::{Error, ErrorKind, Nacos, Sources, Status, Watch, fetch, publish, watch};
use tokio::time::{Instant, sleep, timeout};

use self::server::{GROUP, PASSWORD, Server, USER};
use crate::support::*;

/// Returns once every source has answered, which on a busy machine `watch` does not wait for.
async fn watching(sources: impl Into<Sources>) -> (Sentinel, Watch) {
    let sentinel = Sentinel::new();
    let watch = watch(&sentinel, sources).await.unwrap();
    let has_answered = |row: &Status| row.last_success.or(row.last_failure).is_some();
    until(&watch, |rows| rows.iter().all(has_answered)).await;
    (sentinel, watch)
}

/// The error that stops the start or, on a busy machine, comes once the app has started.
async fn refusal(sources: impl Into<Sources>) -> Error {
    match watch(&Sentinel::new(), sources).await {
        Ok(watch) => failure(&watch, ErrorKind::Denied).await,
        Err(error) => error,
    }
}

/// With the safety-net read this far off, only a push or the probe can bring a change.
fn pushed(nacos: Nacos) -> Nacos {
    nacos.interval(Duration::from_secs(3600))
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn first_publishes_edits_and_deletes_all_arrive() {
    let mut server = Server::running().await;
    let (sentinel, watch) = watching(pushed(server.nacos()).data_id("rules")).await;
    failure(&watch, ErrorKind::Missing).await;
    for version in 1..=2 {
        server.put("rules", &policy(version)).await;
        in_force(&watch, &sentinel, version).await;
    }
    server.put("rules", "{ bad").await;
    failure(&watch, ErrorKind::Invalid).await;
    server.delete("rules").await;
    failure(&watch, ErrorKind::Missing).await;
    assert_eq!(limit(&sentinel), Some(2));
    server.put("rules", &policy(3)).await;
    in_force(&watch, &sentinel, 3).await;
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn one_address_subscribes_to_all_of_an_app() {
    let mut server = Server::running().await;
    server.put("orders.flow", &java_flow(1)).await;
    let address = format!("nacos://{}#app=orders&suffix.flow=.flow&interval=1h", server.address);
    let (sentinel, watch) = watching(address).await;
    assert_eq!(limit(&sentinel), Some(1));

    let breaker = r#"[{"resource": "c", "grade": 2, "count": 1, "timeWindow": 1}]"#;
    server.put("orders-degrade-rules", breaker).await;
    server.put("orders-policy", &policy_for("b", 2)).await;
    let rules = |rows: &[Status]| rows.iter().map(|row| row.rules).sum::<usize>();
    let status = until(&watch, |rows| rules(rows) == 3).await;
    assert_eq!((limit(&sentinel), limit_of(&sentinel, "b")), (Some(1), Some(2)));
    assert!(status.iter().all(|row| row.last_failure.is_none()), "{status:#?}");
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn namespaces_are_apart_and_public_is_the_empty_one() {
    let server = Server::running().await;
    let rules_in = |namespace| server.nacos().namespace(namespace).data_id("rules");
    publish(rules_in("public"), &policy(1)).await.unwrap();
    publish(rules_in("prod"), &policy(2)).await.unwrap();
    for (namespace, limit) in [("", 1), ("public", 1), ("prod", 2)] {
        assert_eq!(fetch(rules_in(namespace)).await.unwrap().text(), policy(limit));
    }

    let (_, watch) = watching(rules_in("public")).await;
    let mut reads = 0;
    let counting = watch.until(|_| {
        reads += 1;
        false
    });
    timeout(Duration::from_secs(3), counting).await.unwrap_err();
    assert!(reads < 20, "{reads} reads is a tight loop");
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn an_app_starts_from_its_snapshot_while_nacos_is_down() {
    let (mut server, dir) = (Server::running().await, tempfile::tempdir().unwrap());
    server.put("rules", &policy(1)).await;
    let nacos = server.nacos();
    let source = || Sources::new(nacos.data_id("rules")).snapshot_dir(&dir);
    drop(watching(source()).await);
    server.kill();

    let (sentinel, watch) = watching(source()).await;
    assert_eq!((watch.status()[0].from_snapshot, limit(&sentinel)), (true, Some(1)));
    server.start().await;
    server.put("rules", &policy(2)).await;
    in_force(&watch, &sentinel, 2).await;
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn rules_arrive_from_a_server_that_starts_after_the_app() {
    let (mut server, (logs, capturing)) = (Server::new(), Logs::capture());
    let (sentinel, watch) = watching(server.nacos().data_id("rules")).await;
    assert_mentions(&failure(&watch, ErrorKind::Unavailable).await, "cannot connect");
    assert!(!logs.text().contains("nacos_sdk"), "each retry would make a client");
    drop(capturing);
    server.start().await;
    server.put("rules", &policy(1)).await;
    in_force(&watch, &sentinel, 1).await;
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn any_server_in_the_list_will_do() {
    let (mut first, mut second) = (Server::running().await, Server::new());
    let address = format!("nacos://{},{}/rules#group={GROUP}", second.address, first.address);
    publish(&address, &policy(1)).await.unwrap();
    let (sentinel, watch) = watching(address).await;
    in_force(&watch, &sentinel, 1).await;
    first.kill();
    second.start().await;
    second.put("rules", &policy(2)).await;
    in_force(&watch, &sentinel, 2).await;
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn a_large_document_is_published_intact_while_most_servers_are_down() {
    let (up, down) = (Server::running().await, [(); 7].map(|()| Server::new()));
    let servers: Vec<_> = down.iter().chain([&up]).map(|server| server.address.as_str()).collect();
    let nacos = Nacos::new(&servers.join(",")).unwrap().namespace("prod");
    let text = format!("# {}\n{}", "a+b&c=限%20".repeat(50_000), policy(1));
    publish(nacos.data_id("rules"), &text).await.unwrap();
    assert!(fetch(nacos.data_id("rules")).await.unwrap().text() == text);
}

/// As with Nacos 3.2. The HTTP port here has no API at all.
#[tokio::test]
#[ignore = "needs a real server"]
async fn grpc_is_enough_where_the_v1_api_is_gone() {
    let (server, bare) = (Server::running().await, serve(axum::Router::new()).await);
    let nacos = pushed(Nacos::new(&bare).unwrap().grpc_port(server.grpc_port()));
    let (sentinel, watch) = watching(nacos.data_id("rules")).await;
    publish(nacos.data_id("rules"), &policy(1)).await.unwrap();
    in_force(&watch, &sentinel, 1).await;
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn documents_are_polled_where_the_grpc_port_is_closed() {
    let (mut server, down) = (Server::running().await, Server::new());
    let app = watching(pushed(server.nacos()).grpc_port(down.grpc_port()).app("orders")).await;
    for limit in 1..=2 {
        change(&mut server, &app, limit).await;
    }
}

/// nacos-sdk alone would miss all of these changes for up to a minute.
#[tokio::test]
#[ignore = "needs a real server"]
async fn rules_outlast_an_outage_and_changes_arrive_after_it() {
    let mut server = Server::running().await;
    let app = watching(pushed(server.nacos()).app("orders")).await;
    change(&mut server, &app, 1).await;
    server.kill();
    failure(&app.1, ErrorKind::Unavailable).await;
    assert_eq!(limit(&app.0), Some(1));
    server.start().await;
    for limit in 2..=4 {
        change(&mut server, &app, limit).await;
    }
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn login_works_and_a_wrong_password_is_a_clear_error() {
    let (server, (logs, capturing)) = (Server::demanding_login().await, Logs::capture());
    let wrong = server.nacos().login(USER, "hunter2").data_id("rules");
    let shown = format!("{wrong:?}");
    let error = refusal(wrong).await;
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_mentions(&error, "check the user name and password");
    let manual = include_str!("../../../../docs/sources.md");
    let example = manual.split_once("```text\n").unwrap().1.lines().next().unwrap();
    assert_mentions(&error, example.split_once(": ").unwrap().1);
    assert!(!format!("{shown} {error:?} {}", logs.text()).contains("hunter2"));
    // nacos-sdk carries spans to its own threads, which one thread's subscriber cannot follow.
    drop(capturing);

    let error = refusal(server.nacos().data_id("rules")).await;
    assert_mentions(&error, "log in as a user");

    let nacos = pushed(server.nacos().login(USER, PASSWORD));
    let (sentinel, watch) = watching(nacos.data_id("rules")).await;
    publish(nacos.data_id("rules"), &policy(1)).await.unwrap();
    in_force(&watch, &sentinel, 1).await;
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn a_token_that_is_forgotten_or_runs_out_is_replaced() {
    let mut server = Server::demanding_login().await;
    server.put("rules", &policy(1)).await;
    let (sentinel, watch) = watching(server.nacos().login(USER, PASSWORD).data_id("rules")).await;
    server.kill();
    server.wipe();
    server.set_token_life(2);
    server.start().await;
    for version in 2..=3 {
        server.put("rules", &policy(version)).await;
        in_force(&watch, &sentinel, version).await;
        sleep(Duration::from_secs(3)).await;
    }
}

/// The script sets `HOME` to an empty folder, and `NACOS_CLIENT_*` variables that would break
/// every test here if they were obeyed.
#[tokio::test]
#[ignore = "needs a real server"]
async fn nothing_is_written_under_the_home_folder() {
    let mut server = Server::running().await;
    assert!(env::var("NACOS_CLIENT_SERVER_ADDRESS").is_ok());
    let (sentinel, watch) = watching(server.nacos().data_id("rules")).await;
    sleep(Duration::from_secs(1)).await;
    server.put("rules", &policy(1)).await;
    in_force(&watch, &sentinel, 1).await;
    assert_eq!(fs::read_dir(env::home_dir().unwrap()).unwrap().count(), 0);
}

/// Publishes a new limit, and returns how long it took to be in force.
async fn change(server: &mut Server, app: &(Sentinel, Watch), limit: usize) -> Duration {
    let began = Instant::now();
    server.put("orders-flow-rules", &java_flow(limit)).await;
    in_force(&app.1, &app.0, limit).await;
    began.elapsed()
}

#[tokio::test]
#[ignore = "prints the figures in the docs"]
async fn time_from_publish_to_enforcement() {
    let mut server = Server::running().await;
    let app = watching(pushed(server.nacos()).app("orders")).await;
    sleep(Duration::from_secs(2)).await;
    println!("first publish to enforcement: {:.0?}", change(&mut server, &app, 1).await);

    let mut times = Vec::new();
    for limit in 2..52 {
        sleep(Duration::from_millis(limit as u64 * 3)).await;
        times.push(change(&mut server, &app, limit).await);
    }
    print_times("publish to enforcement", times);
}

#[tokio::test]
#[ignore = "prints the figures in the docs"]
async fn time_from_restart_to_enforcement() {
    let mut server = Server::running().await;
    let app = watching(pushed(server.nacos()).app("orders")).await;
    change(&mut server, &app, 1).await;
    for outage in [0, 5, 30] {
        server.kill();
        sleep(Duration::from_secs(outage)).await;
        assert!(limit(&app.0).is_some());
        let began = Instant::now();
        server.start().await;
        let took = change(&mut server, &app, 100 + outage as usize).await;
        let total = began.elapsed();
        println!("down for {outage} s: {took:.2?} from publish, {total:.2?} from process start");
        sleep(Duration::from_secs(4)).await;
        let took = change(&mut server, &app, 200 + outage as usize).await;
        println!("down for {outage} s: {took:.2?} for another change 4 s later");
    }
}

#[tokio::test]
#[ignore = "prints the figures in the docs"]
async fn time_from_a_wrong_password_to_its_error() {
    let (server, began) = (Server::demanding_login().await, Instant::now());
    let error = refusal(server.nacos().login(USER, "hunter2").data_id("rules")).await;
    println!("after {:.0?}: {error}", began.elapsed());
}
