//! Route templates, such as `/users/{id}` or `/files/{*rest}`.

use std::borrow::Cow;
use std::iter;

/// Splits off a template's first parameter: the text before it, its inside and the text after.
fn next_parameter(template: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = template.split_once('{')?;
    let mut depth = 1;
    let end = rest.find(|symbol| {
        depth += i32::from(symbol == '{') - i32::from(symbol == '}');
        depth == 0
    })?;
    Some((before, &rest[..end], &rest[end + 1..]))
}

/// Drops actix's patterns, so that one rule fits both frameworks: `{id:\d+}` becomes `{id}`, and
/// `{rest:.*}` and `{rest}*` become `{*rest}`.
pub(crate) fn plain(template: Cow<'_, str>) -> Cow<'_, str> {
    if !template.bytes().any(|byte| byte == b':') && !template.ends_with('*') {
        return template;
    }
    let (mut plain, mut rest) = (String::new(), &*template);
    while let Some((before, parameter, after)) = next_parameter(rest) {
        let (name, pattern) = parameter.split_once(':').unwrap_or((parameter, ""));
        let is_tail = matches!((pattern, after), (".*" | ".+", "") | (_, "*"));
        plain.extend([before, if is_tail { "{*" } else { "{" }, name, "}"]);
        rest = if is_tail { "" } else { after };
    }
    (plain + rest).into()
}

/// Whether the template takes the rest of a path, whatever it is.
#[inline]
pub(crate) fn is_catch_all(template: &str) -> bool {
    let last = || template.bytes().rposition(|byte| byte == b'{');
    template.ends_with('}') && last().is_some_and(|at| template.as_bytes()[at + 1] == b'*')
}

/// How much of a template is fixed text.
pub(crate) fn literal_len(mut template: &str) -> usize {
    let mut len = 0;
    while let Some((before, _, after)) = next_parameter(template) {
        (len, template) = (len + before.len(), after);
    }
    len + template.len()
}

/// The names and values, still percent-encoded, of the parameters of a path that fits `template`.
pub(crate) fn parameters<'a>(
    mut template: &'a str,
    mut path: &'a str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    iter::from_fn(move || {
        let (before, name, after) = next_parameter(template)?;
        path = path.strip_prefix(before)?;
        template = after;
        if let Some(name) = name.strip_prefix('*') {
            return Some((name, std::mem::take(&mut path)));
        }
        let segment = &path[..path.find('/').unwrap_or(path.len())];
        let suffix = &after[..after.find(['/', '{']).unwrap_or(after.len())];
        let (value, rest) = path.split_at(segment.rfind(suffix)?);
        path = rest;
        Some((name, value))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actix_patterns_are_dropped() {
        let cases = [
            (r"/a/{id:\d{2,4}}/b", "/a/{id}/b"),
            ("/files/{rest:.*}", "/files/{*rest}"),
            ("/files/{rest}*", "/files/{*rest}"),
            ("/jobs/{id}:cancel", "/jobs/{id}:cancel"),
            ("/odd:{", "/odd:{"),
        ];
        for (template, expected) in cases {
            assert_eq!(plain(template.into()), expected);
        }
    }

    #[test]
    fn parameters_are_found_in_order() {
        let found = |template, path| parameters(template, path).collect::<Vec<_>>();
        assert_eq!(found("/u/{id}/p/{post}", "/u/7/p/é"), [("id", "7"), ("post", "é")]);
        assert_eq!(found("/{name}.{ext}", "/a.tar.gz"), [("name", "a.tar"), ("ext", "gz")]);
        assert_eq!(found("/f/{*rest}", "/f/a/b"), [("rest", "a/b")]);
        assert_eq!(found("/u/{id}", "/elsewhere"), []);
    }
}
