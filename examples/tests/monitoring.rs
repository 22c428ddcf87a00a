//! Puts the example apps under load, and compares their metrics with what the clients saw.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use reqwest::{Client, Url};
use serde_json::Value;
use tokio::task::JoinSet;

const MONITORING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sentinel-admin/monitoring");
const TOKEN: &str = "for-this-test";
const RULES: &str = "
resources:
  - { match: /hello, limits: [{ rate: 200/s }, { rate: 1/s, dry_run: true }] }
  - { match: '/users/{id}', limits: [{ rate: 20/min, key: 'path:id' }] }
  - { match: /slow, limits: [{ concurrency: 1, canary: { share: 100%, key: ip } }] }
  - { match: '/status/{code}', breaker: { error_count: 30, open_for: 1h } }";

/// Calls by series, such as `sentinel_passed_total{resource="/hello"}`.
type Counts = BTreeMap<String, u64>;

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

struct App {
    _process: Process,
    url: String,
    admin: String,
}

impl App {
    fn start(binary: &str, dir: &Path, flags: &[&str]) -> Self {
        fs::write(dir.join("rules.yaml"), RULES).unwrap();
        let mut command = Command::new(binary);
        command.args(["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]);
        command.args(["--rules", "rules.yaml"]).args(flags);
        command.current_dir(dir).env("SENTINEL_ADMIN_TOKEN", TOKEN);
        let mut process =
            Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines();
        let mut after =
            |start| lines.find_map(|it| Some(it.unwrap().strip_prefix(start)?.to_owned()));
        let admin = after("Metrics on http://").unwrap().replace("/metrics", "");
        Self { url: after("Listening on ").unwrap(), admin, _process: process }
    }

    /// Eight clients make `rounds` calls each to each route.
    async fn load(&self, rounds: usize) -> Counts {
        let mut clients = JoinSet::new();
        for id in 0..8 {
            let routes = [
                ("/hello", "/hello".into()),
                ("/users/{id}", format!("/users/{}", id % 3)),
                ("/slow", "/slow?ms=2".into()),
                ("/status/{code}", format!("/status/{}", [200, 500][id % 2])),
            ];
            let (url, client) = (self.url.clone(), client());
            clients.spawn(async move {
                let mut series = Vec::new();
                for (route, path) in routes.iter().cycle().take(rounds * routes.len()) {
                    let response = client.get(format!("{url}{path}")).send().await.unwrap();
                    let (status, body) = (response.status(), response.text().await.unwrap());
                    let of = |name| format!("sentinel_{name}{{resource={route:?}}}");
                    if status == 429 {
                        let reason = &serde_json::from_str::<Value>(&body).unwrap()["reason"];
                        series.push(format!(
                            "sentinel_blocked_total{{resource={route:?},reason={reason}}}"
                        ));
                    } else {
                        series.extend([of("passed_total"), of("latency_seconds_count")]);
                        series.extend(status.is_server_error().then(|| of("errors_total")));
                    }
                }
                series
            });
        }
        let mut counts = Counts::new();
        for series in clients.join_all().await.concat() {
            *counts.entry(series).or_default() += 1;
        }
        counts
    }

    async fn metrics(&self) -> String {
        let url = format!("http://{}/metrics", self.admin);
        client().get(url).send().await.unwrap().text().await.unwrap()
    }
}

fn client() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

#[tokio::test]
async fn the_web_apps_count_what_their_clients_saw_and_take_rules_with_the_token() {
    for binary in [env!("CARGO_BIN_EXE_axum-app"), env!("CARGO_BIN_EXE_actix-app")] {
        let dir = tempfile::tempdir().unwrap();
        let app = App::start(binary, dir.path(), &[]);
        let (counts, page) = (app.load(15).await, app.metrics().await);
        for (series, calls) in counts {
            assert!(page.contains(&format!("\n{series} {calls}\n")), "{series} {calls}\n{page}");
        }

        let put = || client().put(format!("http://{}/api/policy", app.admin));
        let shut = "resources: [{ match: /hello, limits: [{ concurrency: 0 }] }]";
        assert_eq!(put().body(shut).send().await.unwrap().status(), 401);
        assert_eq!(put().body(shut).bearer_auth(TOKEN).send().await.unwrap().status(), 204);
        assert_eq!(client().get(format!("{}/hello", app.url)).send().await.unwrap().status(), 429);
    }
}

#[tokio::test]
async fn a_ban_is_an_event() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("access.yaml"), "bans: { requests_over: 2, ban_for: 1h }").unwrap();
    let app = App::start(env!("CARGO_BIN_EXE_axum-app"), dir.path(), &["--access", "access.yaml"]);
    let get = async |url: String| client().get(url).send().await.unwrap().text().await.unwrap();
    let ban = async {
        loop {
            get(format!("{}/hello", app.url)).await;
            let events = get(format!("http://{}/api/events", app.admin)).await;
            match serde_json::from_str::<Vec<Value>>(&events).unwrap().pop() {
                Some(event) => break event,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    let ban = tokio::time::timeout(Duration::from_secs(60), ban).await.unwrap();
    assert_eq!([&ban["kind"], &ban["key"]], ["ban", "127.0.0.1/32"]);
    assert!((3_500..=3_600).contains(&ban["seconds"].as_u64().unwrap()));
}

/// The network is this test's own, so the port is free.
const PROMETHEUS: &str = "127.0.0.1:29090";

/// `None` while Prometheus is starting.
async fn query(expression: &str) -> Option<Vec<f64>> {
    let url = format!("http://{PROMETHEUS}/api/v1/query");
    let url = Url::parse_with_params(&url, [("query", expression)]).unwrap();
    let text = client().get(url).send().await.ok()?.text().await.ok()?;
    let answer: Value = serde_json::from_str(&text).ok()?;
    let samples =
        answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{expression}: {text}"));
    Some(samples.iter().map(|it| it["value"][1].as_str().unwrap().parse().unwrap()).collect())
}

async fn until(expression: &str) {
    let has_result = async {
        while query(expression).await.is_none_or(|samples| samples.is_empty()) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(90), has_result).await;
    waited.unwrap_or_else(|_| panic!("no result for {expression}"));
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn prometheus_has_the_same_counts_and_answers_the_dashboards_queries() {
    let bin = std::env::var("PROMETHEUS_BIN").expect("run this test with scripts/real-servers");
    let dir = tempfile::tempdir().unwrap();
    let app = App::start(env!("CARGO_BIN_EXE_axum-app"), dir.path(), &[]);
    let config = format!(
        "global: {{ scrape_interval: 1s, evaluation_interval: 1s }}\n\
         rule_files: ['{MONITORING}/alerts.yml']\n\
         scrape_configs: [{{ job_name: shop, static_configs: [{{ targets: ['{}'] }}] }}]",
        app.admin
    );
    fs::write(dir.path().join("prometheus.yml"), config).unwrap();
    let mut prometheus = Command::new(format!("{bin}/prometheus"));
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--log.level=warn",
    ]);
    prometheus.arg(format!("--web.listen-address={PROMETHEUS}")).current_dir(&dir);
    let _prometheus = Process(prometheus.spawn().unwrap());

    // Scrapes fall within the load, and one after it.
    let mut counts = app.load(1).await;
    until("sentinel_passed_total").await;
    for (series, calls) in app.load(249).await {
        *counts.entry(series).or_default() += calls;
    }
    until("sum(sentinel_passed_total) + sum(sentinel_blocked_total) >= 8000").await;
    for (series, calls) in counts {
        println!("{series} {calls}");
        assert_eq!(query(&series).await.unwrap(), [calls as f64], "{series}");
    }
    assert_eq!(
        query("sum(sentinel_passed_total) + sum(sentinel_blocked_total)").await.unwrap(),
        [8e3]
    );
    until("sum(sentinel_rule_blocked_total) == sum(sentinel_blocked_total)").await;
    until(r#"ALERTS{alertname="SentinelBlockingMany"}"#).await;

    let mut promtool = Command::new(format!("{bin}/promtool"));
    let mut promtool = promtool.args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(app.metrics().await.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());

    let dashboard = fs::read_to_string(format!("{MONITORING}/grafana.json")).unwrap();
    let variables =
        [("$job", "shop"), ("$instance", ".*"), ("$resource", ".*"), ("$__rate_interval", "5m")];
    let dashboard =
        variables.iter().fold(dashboard, |text, (name, value)| text.replace(name, value));
    for panel in serde_json::from_str::<Value>(&dashboard).unwrap()["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let expression = target["expr"].as_str().unwrap();
            // The example registers no gauge.
            match expression.starts_with("sentinel_gauge") {
                true => assert_eq!(query(expression).await, Some(Vec::new())),
                false => until(expression).await,
            }
        }
    }
}
