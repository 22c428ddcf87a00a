use std::time::Duration;

use sentinel_cluster::{Server, join};
use tokio::net::TcpListener;

use crate::rig::{Rig, engine};

#[tokio::test]
async fn a_node_shows_its_cluster_and_its_fallback() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, (clock, sentinel)) = (listener.local_addr().unwrap().to_string(), engine());
    let server = tokio::spawn(async { Server::new().serve(listener).await });
    let client = join(&sentinel, &format!("{address}#request_timeout=10s")).await.unwrap();
    let rig = Rig::over((clock, sentinel), |builder| builder.cluster(&client));
    let until = async |mode: &str| {
        let status = || rig.admin.snapshot(None).status.remove("cluster").unwrap();
        let reached = async {
            while status()["mode"] != mode {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), reached).await.unwrap();
        (status(), rig.get("/metrics").await)
    };

    let (status, page) = until("coordinated").await;
    assert!(status["leader"] == address && status["error"].is_null(), "{status}");
    assert!(page.contains("sentinel_gauge{name=\"cluster_coordinated\"} 1\n"));

    server.abort();
    let (status, page) = until("fallback").await;
    assert!(status["fallback_since_ms"].is_u64() && status["error"].is_string(), "{status}");
    assert!(page.contains("sentinel_gauge{name=\"cluster_coordinated\"} 0\n"));
}
