//! The `fallback` section.

use sentinel_core::rules::Size;

use crate::{assert_says, entry, refused, rules};

fn with(fallback: &str) -> String {
    entry(&format!("match: /a, fallback: {fallback}"))
}

#[test]
fn each_kind_survives_being_written_and_java_refuses_it_by_name() {
    for fallback in [
        "{ message: 'Busy: try again' }",
        "{ cached: { max_age: 24h } }",
        "{ cached: { max_memory: 1.5MB, max_body: 64kib, credentials: x-token, private: true } }",
        "{ cached: { refresh: { every: 5m, from: 'http://[::1]' } } }",
        "{ backup: { url: 'HTTPS://standby:8443/v1/', timeout: 1s, headers: [authorization] } }",
        "{ response: { status: 203, headers: { retry-after: 5 }, json: { items: [], n: 1.5 } } }",
        "[{ when: blocked, response: { body: '' } }, { handler: slim, message: Sorry }]",
    ] {
        let rules = rules(&with(fallback));
        assert_eq!(crate::rules(&rules.to_yaml()), rules);
        assert_eq!(rules.to_java().unwrap_err().field(), Some("fallback"));
    }
}

#[test]
fn what_cannot_work_is_refused_with_its_field() {
    for (fallback, words) in [
        ("{}", "resources[0].fallback (/a): sets none of `cached`"),
        ("{ mesage: a }", "did you mean `message`?"),
        ("{ when: slow, message: a }", "unknown value `slow`"),
        ("{ message: ' ' }", "`message`: must not be blank"),
        ("{ response: {}, message: a }", "`message`: is never reached"),
        ("[{ message: a }, { when: failing, handler: b }]", "fallback[1] (/a): is never reached"),
        ("{ cached: { max_age: 24 } }", "`cached.max_age`: `24` needs a unit"),
        ("{ cached: { max_memory: 64 } }", "is not a size"),
        ("{ cached: { max_memory: 1KB } }", "`cached.max_memory`: must be from 4KiB to 64GiB"),
        ("{ cached: { max_body: 9MiB } }", "half of `max_memory`, which is 16MiB"),
        ("{ cached: { credentials: 'x token' } }", "`x token` is not a header's name"),
        ("{ cached: { refresh: { every: 1m } } }", "missing field `from`"),
        ("{ cached: { refresh: { every: 2h, from: 'http://a' } } }", "shorter than `max_age`"),
        ("{ backup: { url: 'standby:80' } }", "`backup.url`: must be a URL"),
        ("{ backup: { url: 'http://a:http' } }", "must be a URL"),
        ("{ backup: { url: 'http://a?b' } }", "must not have"),
        ("{ response: { status: 99 } }", "`response.status`: must be from 200 to 599"),
        ("{ response: { status: 204, body: a } }", "a 204 has no body"),
        ("{ response: { body: a, json: 1 } }", "does not go with `body`"),
        ("{ response: { headers: { Content-Length: 1 } } }", "is the server's to set"),
        (r#"{ response: { headers: { a: "b\r\nc: d" } } }"#, "on one line"),
    ] {
        assert_says(&refused(&with(fallback)), words);
    }
    assert_says(&refused(&entry("match: POST /a, fallback: { cached: {} }")), "GET requests");
}

#[test]
fn a_password_in_a_url_is_not_repeated() {
    let error = refused(&with("{ backup: { url: 'http://me:secret@a' } }")).to_string();
    assert!(error.contains("password") && !error.contains("secret"), "{error}");
}

#[test]
fn sizes_have_decimal_and_binary_units() {
    for (text, bytes) in [("2KB", 2000), ("2 KiB", 2048), ("0.5gib", 1 << 29), ("7B", 7)] {
        assert_eq!(text.parse(), Ok(Size(bytes)));
    }
}
