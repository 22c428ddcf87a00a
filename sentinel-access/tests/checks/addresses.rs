//! Allow and deny lists.

use std::fs;
use std::time::Duration;

use sentinel_access::Cause;

use crate::rig::{Rig, call};

#[test]
fn every_list_over_a_route_must_admit_the_client() {
    let rig = Rig::new(
        "public: '*'
addresses:
- deny: [203.0.113.0/24, '2001:db8:bad::/48']
- { routes: /admin/*, allow: [192.168.1.*, 203.0.113.5, '2001:db8::/32'], deny: 192.168.1.13 }
- { routes: GET /report, allow: [] }",
    );
    let cases = [
        ("/a", "198.51.100.1", true),
        ("/a", "203.0.113.9", false),
        ("/a", "::ffff:203.0.113.9", false),
        ("/a", "2001:db8:bad::1", false),
        ("/admin/a", "192.168.1.255", true),
        ("/admin/a", "192.168.2.0", false),
        ("/admin/a", "192.168.1.13", false),
        ("/admin/a", "203.0.113.5", false),
        ("/admin/a", "2001:db8:1::1", true),
        ("HEAD /report", "192.168.1.1", false),
        ("POST /report", "192.168.1.1", true),
    ];
    for (target, client, admitted) in cases {
        let expected = (!admitted).then_some(Cause::Address);
        assert_eq!(rig.refusal(&call(target).from(client)), expected, "{target} from {client}");
    }
    let mut unknown = call("/a");
    unknown.peer = None;
    assert_eq!(rig.refusal(&unknown), Some(Cause::Address));
}

#[test]
fn only_a_trusted_proxy_names_the_client() {
    let rig =
        Rig::with("{ \"public\": \"*\", \"addresses\": [{ \"allow\": \"192.168.1.*\" }] }", |it| {
            it.trust_proxies(["10.0.0.0/8".parse().unwrap()]).forwarding_header("X-Real-IP")
        });
    let passes =
        |peer, header| rig.check(&call("/a").from(peer).with(header, "192.168.1.1")).is_ok();
    assert!(passes("10.0.0.1", "x-real-ip"));
    assert!(!passes("10.0.0.1", "x-forwarded-for"));
    assert!(!passes("198.51.100.1", "x-real-ip"));
}

const IMPORTING: &str = "public: '*'\naddresses: [{ deny_file: list.txt }]";

#[test]
fn a_list_is_read_as_people_save_it() {
    let (rig, folder) = (Rig::new("apps: []"), tempfile::tempdir().unwrap());
    let load = |list: &str| {
        fs::write(folder.path().join("list.txt"), list).unwrap();
        rig.access.load_in(folder.path(), IMPORTING, None).map_err(|error| error.to_string())
    };
    let lists = [
        "\u{feff}10.1.*\r\n\r\n  2001:DB8::/32 # why\r\n",
        "; feed\n10.1.0.0/16 ; SBL1\n2001:db8::/32",
        "\"10.1.0.0-10.1.9.9\",2001:db8::1,\r",
        "# 黑名单\n10.1.0.0/16，2001:db8::/32\u{3000}# 办公室; 10.2.0.0",
    ];
    for list in lists {
        load(list).unwrap();
        let passes = |client| rig.check(&call("/a").from(client)).is_ok();
        assert_eq!(["10.1.2.3", "2001:db8::1", "10.2.0.0"].map(passes), [false, false, true]);
    }
    let faults = [
        ("\n", "the list is empty"),
        ("10.0.0.1\r\n10.0.0\r\n", "line 2: `10.0.0` is not an address"),
        ("10.0.0.1;10.0.0.2", "line 1: `;` starts a comment"),
        ("10.0.0.1; 10.0.0.2 # both", "line 1: `;` starts a comment"),
        (&"::\n".repeat(1_000_001), "more than 1000000 ranges"),
        ("password=hunter2", "line 1: this is not an address"),
    ];
    for (list, expected) in faults {
        let error = load(list).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn an_edit_of_an_imported_list_takes_effect() {
    let (rig, folder) = (Rig::new("apps: []"), tempfile::tempdir().unwrap());
    let [document, list] = ["access.yaml", "list.txt"].map(|name| folder.path().join(name));
    fs::write(&document, format!("{IMPORTING}\nbans: {{ enabled: false }}")).unwrap();
    fs::write(&list, "# nobody").unwrap();
    let _watch = rig.access.watch(&document).await.unwrap();
    for client in ["10.0.0.1", "10.0.0.2"] {
        let request = call("/a").from(client);
        assert_eq!(rig.refusal(&request), None);
        fs::write(&list, client).unwrap();
        let denied = async {
            while rig.refusal(&request) != Some(Cause::Address) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_mins(1), denied).await.unwrap();
    }
}

#[tokio::test]
async fn a_list_that_has_gone_bad_stays_as_it_was_and_holds_up_no_document() {
    let (rig, folder) = (Rig::new("apps: []"), tempfile::tempdir().unwrap());
    let [document, list] = ["access.yaml", "list.txt"].map(|name| folder.path().join(name));
    fs::write(&document, IMPORTING).unwrap();
    fs::write(&list, "10.0.0.1").unwrap();
    let watch = rig.access.watch(&document).await.unwrap();

    fs::write(&list, "404: Not Found").unwrap();
    fs::write(&document, IMPORTING.replace("'*'", "/b")).unwrap();
    let reloaded = watch.source().until(|sources| sources[0].version == 2);
    tokio::time::timeout(Duration::from_mins(1), reloaded).await.unwrap();
    assert_eq!(rig.refusal(&call("/a")), Some(Cause::MissingKey));
    assert_eq!(rig.refusal(&call("/b").from("10.0.0.1")), Some(Cause::Address));
}
