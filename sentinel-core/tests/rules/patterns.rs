//! Selectors, regular expressions and path patterns.

use sentinel_core::rules::{PathPattern, Regex, Selector};

fn selector(text: &str) -> Selector {
    text.parse().unwrap()
}

#[test]
fn a_method_is_split_from_a_route_but_not_from_a_name() {
    for (text, method, on_top, name) in [
        ("GET /a", Some("GET"), false, Some("/a")),
        ("post  /a", Some("POST"), false, Some("/a")),
        ("GET *", Some("GET"), false, None),
        ("GET:/a", Some("GET"), true, Some("/a")),
        ("GET:http://host/a", None, false, Some("GET:http://host/a")),
        ("delete user", None, false, Some("delete user")),
        (r"GET\ /a\*\\\d", None, false, Some(r"GET /a*\\d")),
    ] {
        let it = selector(text);
        assert_eq!((it.method(), it.applies_on_top(), it.name()), (method, on_top, name));
    }
    assert_eq!(selector("get /a"), selector("GET /a"));
}

#[test]
fn a_star_matches_any_run_of_characters() {
    for (glob, name, fits) in [
        ("*", "", true),
        ("/api/*", "/api/a/b", true),
        ("/api/*", "/api", false),
        ("a*a", "a", false),
        ("*/用*/x", "/a/用户/x", true),
        ("*b*a*", "ab", false),
        (r"a\*", "ab", false),
    ] {
        assert_eq!(selector(glob).matches(name), fits, "{glob} on {name}");
    }
}

#[test]
fn more_literal_text_is_more_specific() {
    let ranks = ["*", "/a*", "/api/*", "/"].map(|text| selector(text).specificity());
    assert!(ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
}

#[test]
fn a_regex_matches_whole_and_reads_escapes_as_java_does() {
    for (regex, text, fits) in [
        ("a|ab", "ab", true),
        ("a|b", "ab", false),
        ("a", "a\n", false),
        (r"\w+", "用户", false),
        (r"[^\d]\S\b.*", "用a-", true),
        (r"\Q/a.{id}\E.*", "/a.{id}/b", true),
        (r"\\d", r"\d", true),
    ] {
        assert_eq!(regex.parse::<Regex>().unwrap().matches(text), fits, "{regex} on {text}");
    }
}

#[test]
fn ant_patterns_know_segments() {
    for (pattern, path, fits) in [
        ("/a/**", "/a", true),
        ("/a/**", "/a/b/c", true),
        ("/a/**", "/ab", false),
        ("/a/**/z", "/a/z", true),
        ("/a/*.js", "/a/b.js", true),
        ("/a/*.js", "/a/b/c.js", false),
        ("/a?", "/a/", false),
        ("/a/{id}", "/a/7", true),
        (r"/a/{id:\d+}", "/a/x", false),
        ("/a.b", "/a.b", true),
        ("/a.b", "/axb", false),
    ] {
        assert_eq!(pattern.parse::<PathPattern>().unwrap().matches(path), fits, "{pattern} {path}");
    }
}
