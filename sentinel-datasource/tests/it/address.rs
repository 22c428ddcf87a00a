use std::fs;

use sentinel_core::Sentinel;
use sentinel_datasource::{ErrorKind, Sources, watch};

use crate::support::*;

/// The sources' names or the address's error, without opening anything.
fn parsed(address: &str) -> String {
    format!("{:?}", Sources::new(address))
}

#[tokio::test]
async fn a_file_takes_options_and_may_have_a_hash_in_its_name() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("team #1.txt").display().to_string();
    fs::write(&path, java_flow(1)).unwrap();
    let sentinel = Sentinel::new();
    assert_eq!(watch(&sentinel, &path).await.unwrap_err().kind(), ErrorKind::Invalid);
    let _watch = watch(&sentinel, format!("file://{path}#type=flow&format=json")).await.unwrap();
    assert_eq!(limit(&sentinel), Some(1));
}

#[tokio::test]
async fn one_source_twice_is_refused() {
    let error = watch(&Sentinel::new(), ["rules.yaml", "./rules.yaml"]).await.unwrap_err();
    assert_mentions(&error, "given twice");
}

#[test]
fn a_bad_address_names_the_cause() {
    for (address, cause) in [
        (" ", "is empty"),
        ("zk://localhost/rules", "unknown kind of source \"zk\""),
        ("a.json#typ=flow", "unknown option \"typ\"; this source takes type, format"),
        ("a.json#type=flwo", "option `type`"),
        ("a.json#type=flow&type=flow", "given twice"),
        ("a.json#type=flow&wait", "name=value"),
        ("a.json#wait=5", "option `wait`"),
    ] {
        assert_mentions(&parsed(address), cause);
    }
}

#[test]
fn an_address_names_the_feature_that_it_lacks() {
    for (address, feature, is_on) in [
        ("https://localhost/rules.json", "http", cfg!(feature = "http")),
        ("nacos://localhost/rules", "nacos", cfg!(feature = "nacos")),
        ("apollo://localhost/app/rules.json", "apollo", cfg!(feature = "apollo")),
    ] {
        assert_eq!(parsed(address).contains(&format!("needs the `{feature}` feature")), !is_on);
    }
}

#[test]
fn no_secret_in_an_address_is_shown() {
    for address in [
        "https://me:hunter2@localhost/rules.json",
        "https://localhost/rules.json?token=hunter2",
        "https://me:hunter2@localhost:99999/",
        "https://localhost/rules.json#auth_env=hunter2",
        "nacos://me:hunter2@localhost/rules",
        "nacos://me:hunter2#@localhost/rules",
        "nacos://me:a#hunter2=@localhost/rules",
        "nacos://localhost/rules#password=hunter2",
        "nacos://localhost/rules?password=hunter2",
        "apollo://localhost/app/application/rules#secret=hunter2",
        "ftp://me:hunter2@localhost/rules",
    ] {
        assert!(!parsed(address).contains("hunter2"), "{}", parsed(address));
    }
}

#[cfg(feature = "http")]
#[test]
fn urls_that_differ_only_in_their_query_get_different_names() {
    assert_eq!(parsed("HTTP://localhost:80/a.json#interval=1s"), r#"["http://localhost/a.json"]"#);
    assert_ne!(parsed("http://localhost/rules?app=a"), parsed("http://localhost/rules?app=b"));
}

#[cfg(feature = "nacos")]
#[test]
fn nacos_addresses_name_their_documents() {
    assert_eq!(
        parsed("nacos://localhost,[::1]:80/a.yaml#namespace=prod&group=G"),
        r#"["nacos://localhost:8848,[::1]:80/a.yaml#group=G&namespace=prod"]"#,
    );
    assert_eq!(parsed("nacos://localhost/a#namespace=public"), parsed("nacos://localhost/a"));

    let app = parsed("nacos://localhost#app=orders&suffix.flow=.flow&suffix.system=");
    assert_mentions(&app, "/orders.flow#group=SENTINEL_GROUP");
    assert_mentions(&app, "/orders-degrade-rules#");
    assert!(!app.contains("orders-flow-rules") && !app.contains("system"), "{app}");
    assert_mentions(&parsed("nacos://localhost:8848"), "DATA_ID");
}

#[cfg(feature = "apollo")]
#[test]
fn apollo_addresses_name_their_documents() {
    assert_eq!(
        parsed("apollo://localhost:8080/app/application.properties/a%2Fb#label=blue"),
        r#"["apollo://localhost:8080/app/application/a/b#cluster=default&label=blue"]"#,
    );
    assert_mentions(&parsed("apollo://localhost/app/application"), "NAMESPACE/KEY");
    assert_mentions(&parsed("apollo://localhost/app/a.json#env=PRO"), "go together");
}
