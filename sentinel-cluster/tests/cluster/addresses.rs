use sentinel_cluster::{ApolloLayout, join};
use sentinel_core::Sentinel;

use crate::rig::Rig;

#[tokio::test]
async fn a_bad_address_says_what_is_wrong() {
    for (address, words) in [
        ("", "HOST:PORT"),
        ("tokens.internal", "HOST:PORT"),
        ("127.0.0.1:99999", "HOST:PORT"),
        ("127.0.0.1:1#timeout=5ms", "request_timeout="),
        ("127.0.0.1:1#request_timeout=soon", "option `request_timeout`"),
        ("127.0.0.1:1#nodes=0", "above 0"),
        ("127.0.0.1:1#app=a/b", "cannot name a namespace"),
        ("etcd://127.0.0.1:1/map", "unknown kind of source"),
        ("map.json#app=a&typo=1", "\"typo\""),
        ("redis://user:hunter2@127.0.0.1:port", "edis"),
    ] {
        let error = join(&Sentinel::new(), address).await.unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{address}: {error}");
    }
}

#[cfg(feature = "redis")]
#[tokio::test]
async fn a_password_is_in_no_status() {
    let mut rig = Rig::new();
    rig.kill();
    for scheme in ["redis", "redis+cluster"] {
        let address = format!("{scheme}://user:hunter2@{}", rig.address);
        let client = join(&Sentinel::new(), &address).await.unwrap();
        assert_eq!(client.status().leader, Some(format!("redis://{}", rig.address)));
        assert!(!format!("{client:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn space_around_an_address_is_ignored() {
    let mut rig = Rig::new();
    rig.kill();
    let client = join(&Sentinel::new(), &format!(" {}\r\n", rig.address)).await.unwrap();
    assert_eq!(client.status().leader, Some(rig.address.to_string()));
}

#[test]
fn apollos_layout_passes_its_options_on() {
    let layout: ApolloLayout = "apollo://meta:8080/sentinel/#cluster=eu".parse().unwrap();
    let flow = "apollo://meta:8080/sentinel/{namespace}/sentinel-flow-rules#cluster=eu&type=flow";
    assert_eq!(layout.rules()[0], flow);
    assert!("apollo://meta:8080/sentinel/token-server".parse::<ApolloLayout>().is_err());
}
