//! Runs each example as its user would.

#[path = "smoke/access.rs"]
mod access;

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

const WEB_APPS: [&str; 2] = [env!("CARGO_BIN_EXE_axum-app"), env!("CARGO_BIN_EXE_actix-app")];

struct App {
    process: Child,
    output: BufReader<ChildStdout>,
    url: String,
}

impl App {
    fn start(binary: &str, flags: &[&str]) -> Self {
        Self::spawn(Command::new(binary).args(flags))
    }

    fn spawn(command: &mut Command) -> Self {
        command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut app = Self { process, output, url: String::new() };
        app.url = app.line_after("Listening on ");
        app
    }

    fn line_after(&mut self, start: &str) -> String {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        lines.find_map(|line| Some(line.trim().strip_prefix(start)?.to_owned())).unwrap()
    }

    /// The status, then the body.
    async fn get(&self, path: &str) -> String {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let response = client.get(format!("{}{path}", self.url)).send().await.unwrap();
        format!("{} {}", response.status().as_u16(), response.text().await.unwrap())
    }

    async fn statuses(&self, path: &str, calls: usize) -> String {
        let mut statuses = Vec::new();
        for _ in 0..calls {
            statuses.push(self.get(path).await[..3].to_owned());
        }
        statuses.join(" ")
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[tokio::test]
async fn the_web_apps_do_what_their_rule_file_says() {
    for binary in WEB_APPS {
        let mut app = App::start(binary, &[]);
        assert!(app.line_after("curl ").ends_with(&format!("'{}/hello?n=[1-6]'", app.url)));
        assert_eq!(app.statuses("/hello", 6).await, "200 200 200 200 200 429");
        assert_eq!(app.statuses("/users/7", 4).await, "200 200 200 429");
        assert_eq!(app.statuses("/users/vip", 4).await, "200 200 200 200");
        assert_eq!(app.statuses("/status/500", 6).await, "500 500 500 500 500 429");
        assert_eq!(app.get("/slow?ms=1").await, "200 slept 1 ms");
    }
}

#[tokio::test]
async fn an_edit_takes_effect_and_nothing_is_written() {
    for binary in WEB_APPS {
        let (rules, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let file = rules.path().join("rules.yaml");
        std::fs::write(&file, "resources: [{ match: /hello, limits: [{ rate: 0/s }] }]").unwrap();
        let mut command = Command::new(binary);
        command.arg("--rules").arg(&file).current_dir(&home);
        let app = App::spawn(command.env("HOME", home.path()).env("TMPDIR", home.path()));
        assert_eq!(app.statuses("/hello", 1).await, "429");

        std::fs::write(&file, "resources: []").unwrap();
        let lifted = async { while app.get("/hello").await != "200 hello" {} };
        tokio::time::timeout(Duration::from_secs(30), lifted).await.unwrap();
        assert_eq!([&home, &rules].map(|dir| dir.path().read_dir().unwrap().count()), [0, 1]);
    }
}

#[test]
fn a_missing_rule_file_stops_the_start() {
    let output = Command::new(WEB_APPS[0]).args(["--rules", "absent.yaml"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("absent.yaml"));
}

#[tokio::test]
async fn the_annotated_handler_uses_both_hooks() {
    let app = App::start(env!("CARGO_BIN_EXE_annotated"), &[]);
    assert_eq!(app.get("/users/13").await, "200 user 13, from the cache");
    assert_eq!(app.statuses("/users/7", 2).await, "200 200");
    assert!(app.get("/users/7").await.starts_with("429 ask for user 7 again in "));
}

#[tokio::test]
async fn the_grpc_server_says_resource_exhausted() {
    let app = App::start(env!("CARGO_BIN_EXE_grpc"), &[]);
    let channel = tonic::transport::Endpoint::new(app.url.clone()).unwrap().connect_lazy();
    let mut client = HealthClient::new(channel);
    for _ in 0..2 {
        client.check(HealthCheckRequest::default()).await.unwrap();
    }
    let refusal = client.check(HealthCheckRequest::default()).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_eq!(refusal.message(), "Too many requests for this key");
}

#[tokio::test]
async fn the_gateway_limits_clients_and_spares_a_failing_upstream() {
    let upstream = App::start(WEB_APPS[0], &[]);
    let address = upstream.url.trim_start_matches("http://");
    let gateway = App::start(env!("CARGO_BIN_EXE_gateway"), &["--upstream", address]);
    for id in 1..=3 {
        assert_eq!(gateway.get(&format!("/users/{id}")).await, format!("200 user {id}"));
    }
    assert_eq!(gateway.statuses("/users/4", 1).await, "429");
    assert_eq!(gateway.statuses("/admin/a/b", 2).await, "404 429");

    assert_eq!(gateway.statuses("/status/503", 3).await, "503 503 503");
    assert!(gateway.get("/hello").await.contains(r#""reason":"degrade","resource":"upstream""#));
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn the_nacos_app_follows_a_published_rule() {
    let rnacos = std::env::var("RNACOS_BIN").expect("run this test with scripts/real-servers");
    let app = App::start(env!("CARGO_BIN_EXE_nacos"), &[]);
    assert_eq!(app.statuses("/hello", 3).await, "200 200 200");

    let address = "nacos://127.0.0.1/demo-flow-rules#group=SENTINEL_GROUP&type=flow";
    let publish_until_refused = async || {
        while app.statuses("/hello", 1).await != "429" {
            let rules = r#"[{"resource": "/hello", "count": 0}]"#;
            let _ = sentinel_datasource::publish(address, rules).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    // A new r-nacos drops writes at first, and on a busy machine sometimes for good.
    for _ in 0..10 {
        let data = tempfile::tempdir().unwrap();
        let mut command = Command::new(&rnacos);
        command.envs([("RNACOS_SDK_HOST", "127.0.0.1"), ("RNACOS_HTTP_CONSOLE_PORT", "0")]);
        command.env("RNACOS_DATA_DIR", data.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = command.spawn().unwrap();
        let refused = tokio::time::timeout(Duration::from_secs(20), publish_until_refused()).await;
        server.kill().unwrap();
        server.wait().unwrap();
        if refused.is_ok() {
            break;
        }
    }
    assert_eq!(app.statuses("/hello", 1).await, "429");
}
