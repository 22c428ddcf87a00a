//! `sentinel keygen`.

use sentinel_access::KeyHash;

use crate::sentinel;

#[test]
fn each_key_is_new_and_comes_with_its_hash() {
    let printed = |flags: &[&str]| sentinel().arg("keygen").args(flags).output().unwrap().stdout;
    let text = String::from_utf8(printed(&[])).unwrap();
    let key = text.lines().next().unwrap().strip_prefix("key: ").unwrap();
    assert_eq!(text, format!("key: {key}\nkey_sha256: {}\n", KeyHash::of(key)));
    assert!(key.starts_with("snt_") && key.len() == 47);

    let json: serde_json::Value = serde_json::from_slice(&printed(&["--json"])).unwrap();
    assert_ne!(json["key"], key);
    assert_eq!(json["key_sha256"], KeyHash::of(json["key"].as_str().unwrap()).to_string());
}
