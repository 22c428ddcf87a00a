//! An r-nacos process of the test's own.

use std::{
    env,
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
    data: TempDir,
}

impl Server {
    /// A server that is not running yet.
    pub(super) fn new() -> Self {
        let binary = env::var_os("RNACOS_BIN").expect("run these tests with scripts/real-servers");
        let (port, data) = (NEXT_PORT.fetch_add(1, Ordering::Relaxed), TempDir::new().unwrap());
        let mut command = Command::new(binary);
        command
            .current_dir(&data)
            .env("RNACOS_SDK_HOST", "127.0.0.1")
            .env("RNACOS_HTTP_PORT", port.to_string())
            .env("RNACOS_HTTP_CONSOLE_PORT", "0")
            .env("RNACOS_DATA_DIR", data.path())
            .env("RNACOS_INIT_ADMIN_USERNAME", USER)
            .env("RNACOS_INIT_ADMIN_PASSWORD", PASSWORD)
            .env("RNACOS_API_LOGIN_ONE_MINUTE_LIMIT", "1000")
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let address = format!("127.0.0.1:{port}");
        Self { address, command, process: None, token: String::new(), data }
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

    /// Returns once a write can be read back: at first r-nacos acknowledges writes and drops them.
    pub(super) async fn start(&mut self) {
        self.process = Some(self.command.spawn().unwrap());
        let marker = format!("up-{}", fastrand::u64(..));
        for _ in 0..600 {
            self.token = self.log_in().await.unwrap_or_default();
            let fields = [("dataId", marker.as_str()), ("content", "up")];
            if self.call(Method::POST, &fields).await && self.call(Method::GET, &fields).await {
                return;
            }
            sleep(Duration::from_millis(100)).await;
        }
        panic!("r-nacos did not start");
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
        self.command.env("RNACOS_DATA_DIR", self.data.path().join("anew"));
    }

    pub(super) fn nacos(&self) -> Nacos {
        Nacos::new(&self.address).unwrap().group(GROUP)
    }

    /// Publishes as the Nacos console would, without the code under test.
    pub(super) async fn put(&mut self, data_id: &str, text: &str) {
        let fields = [("dataId", data_id), ("content", text)];
        if !self.call(Method::POST, &fields).await {
            self.token = self.log_in().await.unwrap();
            assert!(self.call(Method::POST, &fields).await);
        }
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
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}
