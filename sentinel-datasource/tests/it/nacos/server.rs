//! An r-nacos process of the test's own.

use std::{
    env, fs,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use reqwest::{Method, Url};
use sentinel_datasource::Nacos;
use tempfile::TempDir;
use tokio::time::sleep;

pub(super) const USER: &str = "admin";
pub(super) const PASSWORD: &str = "correct horse&=";
pub(super) const GROUP: &str = "SENTINEL_GROUP";

/// The script gives the tests a network of their own, so any port is free.
static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);

pub(super) struct Server {
    pub(super) address: String,
    command: Command,
    process: Option<Child>,
    token: String,
    dir: TempDir,
    has_data: bool,
}

impl Server {
    /// A server that is not running yet.
    pub(super) fn new() -> Self {
        let binary = env::var_os("RNACOS_BIN").expect("run these tests with scripts/real-servers");
        let (port, dir) = (NEXT_PORT.fetch_add(1, Ordering::Relaxed), TempDir::new().unwrap());
        let mut command = Command::new(binary);
        command
            .current_dir(&dir)
            .env("RNACOS_SDK_HOST", "127.0.0.1")
            .env("RNACOS_HTTP_PORT", port.to_string())
            .env("RNACOS_HTTP_CONSOLE_PORT", "0")
            .env("RNACOS_INIT_ADMIN_USERNAME", USER)
            .env("RNACOS_INIT_ADMIN_PASSWORD", PASSWORD)
            .env("RNACOS_API_LOGIN_ONE_MINUTE_LIMIT", "1000")
            .stdout(Stdio::null());
        let address = format!("127.0.0.1:{port}");
        Self { address, command, process: None, token: String::new(), dir, has_data: false }
    }

    pub(super) async fn running() -> Self {
        let mut server = Self::new();
        server.start().await;
        server
    }

    pub(super) async fn demanding_login() -> Self {
        let mut server = Self::new();
        server.command.env("RNACOS_ENABLE_OPEN_API_AUTH", "true");
        server.start().await;
        server
    }

    /// On a busy machine about one first start in ten panics inside r-nacos, which then
    /// acknowledges writes and drops them for good. Such a server is replaced.
    pub(super) async fn start(&mut self) {
        let (data, log) = (self.dir.path().join("data"), self.dir.path().join("log"));
        for _ in 0..10 {
            if !self.has_data {
                let _ = fs::remove_dir_all(&data);
            }
            self.command.env("RNACOS_DATA_DIR", &data).stderr(fs::File::create(&log).unwrap());
            self.process = Some(self.command.spawn().unwrap());
            for _ in 0..300 {
                if self.keeps_a_write().await {
                    self.has_data = true;
                    return;
                }
                if fs::read_to_string(&log).unwrap().contains("panicked") {
                    break;
                }
                sleep(Duration::from_millis(100)).await;
            }
            self.kill();
        }
        panic!("r-nacos did not start:\n{}", fs::read_to_string(&log).unwrap());
    }

    async fn keeps_a_write(&mut self) -> bool {
        self.token = self.log_in().await.unwrap_or_default();
        let marker = format!("up-{}", fastrand::u64(..));
        let fields = [("dataId", marker.as_str()), ("content", "up")];
        self.call(Method::POST, &fields).await && self.call(Method::GET, &fields).await
    }

    /// As `kill -9`.
    pub(super) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// From the next start, tokens run out after this many seconds.
    pub(super) fn set_token_life(&mut self, seconds: u32) {
        self.command.env("RNACOS_API_LOGIN_TIMEOUT", seconds.to_string());
    }

    /// From the next start, the server knows no document and no token.
    pub(super) fn wipe(&mut self) {
        self.has_data = false;
    }

    pub(super) fn grpc_port(&self) -> u16 {
        self.address.rsplit_once(':').unwrap().1.parse::<u16>().unwrap() + 1000
    }

    pub(super) fn nacos(&self) -> Nacos {
        Nacos::new(&self.address).unwrap().group(GROUP)
    }

    /// Publishes as the Nacos console would, without the code under test.
    pub(super) async fn put(&mut self, data_id: &str, text: &str) {
        let fields = [("dataId", data_id), ("content", text)];
        // On a busy machine a short-lived token can run out between the login and the call.
        for _ in 0..10 {
            if self.call(Method::POST, &fields).await {
                return;
            }
            self.token = self.log_in().await.unwrap_or_default();
        }
        panic!("r-nacos refused {data_id}");
    }

    pub(super) async fn delete(&self, data_id: &str) {
        assert!(self.call(Method::DELETE, &[("dataId", data_id)]).await);
    }

    async fn log_in(&self) -> Option<String> {
        let request = client().post(format!("http://{}/nacos/v1/auth/login", self.address));
        let response = request.form(&[("username", USER), ("password", PASSWORD)]).send().await;
        let grant: serde_json::Value =
            serde_json::from_slice(&response.ok()?.bytes().await.ok()?).ok()?;
        Some(grant["accessToken"].as_str()?.into())
    }

    async fn call(&self, method: Method, fields: &[(&str, &str)]) -> bool {
        let url = format!("http://{}/nacos/v1/cs/configs?group={GROUP}", self.address);
        let request = client().request(method, Url::parse_with_params(&url, fields).unwrap());
        let request = request.header("accessToken", &self.token);
        request.send().await.is_ok_and(|response| response.status().is_success())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(30))
        .tls_certs_only([])
        .build()
        .unwrap()
}
