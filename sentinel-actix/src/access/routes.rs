//! Every route that fits a path, for middleware that runs before the router.
//!
//! actix-web has no hook between its router and a handler, and its [`ResourceMap`] finds only the
//! first route that fits, which a guard may pass over. The map's `Debug` form alone lists the rest.

use actix_web::dev::{ResourceDef, ResourceMap};
use sentinel_http::Route;

/// An app, a scope or a resource.
#[derive(Debug)]
pub(super) struct Routes {
    pattern: ResourceDef,
    /// What every fitting path starts with, which spares most patterns their regex.
    start: String,
    template: String,
    /// `None` for a resource.
    inner: Option<Vec<Routes>>,
}

impl Routes {
    /// `None` if this version of actix-web describes its map in another way.
    pub(super) fn of(map: &ResourceMap) -> Option<Self> {
        Self::read(&Vec::from_iter(format!("{map:#?}").lines()), "")
    }

    /// The templates that fit a path, in the order that the router tries them.
    pub(super) fn fitting(&self, path: &str) -> Vec<&str> {
        let mut templates = Vec::new();
        self.collect(path, &mut templates);
        templates
    }

    /// Whether a scope takes the whole path. Having none left is then no sign of a chosen route.
    pub(super) fn ends_at_scope(&self, path: &str) -> bool {
        self.enter(path).is_some_and(|(inner, rest)| {
            rest.is_empty() || inner.iter().any(|routes| routes.ends_at_scope(rest))
        })
    }

    fn collect<'a>(&'a self, path: &str, templates: &mut Vec<&'a str>) {
        if let Some((inner, rest)) = self.enter(path) {
            inner.iter().for_each(|routes| routes.collect(rest, templates));
        } else if self.inner.is_none()
            && path.starts_with(&self.start)
            && !templates.contains(&&*self.template)
            && self.pattern.is_match(path)
        {
            templates.push(&self.template);
        }
    }

    /// If this is a scope that fits: its routes, and the rest of the path.
    fn enter<'p>(&self, path: &'p str) -> Option<(&[Self], &'p str)> {
        let inner = self.inner.as_ref().filter(|_| path.starts_with(&self.start))?;
        Some((inner, &path[self.pattern.find_match(path)?..]))
    }

    fn read(map: &[&str], scope: &str) -> Option<Self> {
        let (_, definition) = field(map, "pattern")?;
        let (_, patterns) = field(definition, "patterns")?;
        let patterns = patterns.iter().filter_map(|line| line.trim().strip_prefix('"'));
        let patterns = patterns.map(unescaped).collect::<Option<Vec<_>>>()?;
        let is_prefix = field(definition, "is_prefix")?.0.parse().ok()?;

        // As in actix-web, the first of several patterns names them all.
        let first = patterns.first()?;
        let mut template = format!("{scope}{first}");
        let start = if patterns.len() == 1 { first.split('{').next()? } else { "" }.into();
        let inner = match field(map, "nodes")? {
            ("None", _) => None,
            ("Some(", some) => {
                let nodes = parts(parts(some).next()?);
                Some(nodes.map(|node| Self::read(node, &template)).collect::<Option<_>>()?)
            }
            _ => return None,
        };
        if is_prefix {
            template += "/{*rest}";
        }
        Some(Self {
            pattern: if is_prefix {
                ResourceDef::prefix(patterns)
            } else {
                ResourceDef::new(patterns)
            },
            start,
            template: Route::without_patterns(template, false).template.into_owned(),
            inner,
        })
    }
}

/// The lines of each field or item of a pretty-printed value.
fn parts<'a>(value: &'a [&'a str]) -> impl Iterator<Item = &'a [&'a str]> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let inside = value.get(1..).unwrap_or_default();
    let depth = inside.first().map_or(0, |line| indent(line));
    let parts = inside.chunk_by(move |_, next| indent(next) > depth);
    parts.filter(|part| !part[0].trim_start().starts_with([')', ']', '}']))
}

/// The rest of a field's first line, and all its lines.
fn field<'a>(value: &'a [&'a str], name: &str) -> Option<(&'a str, &'a [&'a str])> {
    parts(value).find_map(|part| {
        let rest = part[0].trim_start().strip_prefix(name)?.strip_prefix(": ")?;
        Some((rest.trim_end_matches(','), part))
    })
}

/// Reads a string literal from after its opening quote.
fn unescaped(literal: &str) -> Option<String> {
    let (mut text, mut chars) = (String::new(), literal.chars());
    loop {
        text.push(match chars.next()? {
            '"' => return Some(text),
            '\\' => match chars.next()? {
                'u' => {
                    let digits =
                        String::from_iter(chars.by_ref().skip(1).take_while(|&c| c != '}'));
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                plain @ ('\\' | '"' | '\'') => plain,
                _ => return None,
            },
            plain => plain,
        });
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn every_kind_of_route_is_read_from_the_map() {
        let (mut app, mut prefix) =
            (ResourceMap::new(ResourceDef::prefix("")), ResourceDef::prefix("/u/{id}"));
        let (mut scope, mut named) = (ResourceMap::new(prefix.clone()), ResourceDef::new(""));
        named.set_name("nodes: None");
        scope.add(&mut named, None);
        scope.add(&mut ResourceDef::new(r#"/{id:[^"\d]+}"#), None);
        app.add(&mut ResourceDef::new(r"/u/{n:\d+}"), None);
        app.add(&mut prefix, Some(Rc::new(scope)));
        app.add(&mut ResourceDef::new(["/me", "/u/7"]), None);
        app.add(&mut ResourceDef::new("/u/7/cafe\u{301}"), None);
        app.add(&mut ResourceDef::prefix("/u"), None);

        let routes = Routes::of(&app).unwrap();
        let templates = |path| routes.fitting(path);
        assert_eq!(templates("/u/7"), ["/u/{n}", "/u/{id}", "/me", "/u/{*rest}"]);
        assert_eq!(
            templates("/u/7/cafe\u{301}"),
            ["/u/{id}/{id}", "/u/7/cafe\u{301}", "/u/{*rest}"]
        );
        assert_eq!(templates("/u/7/8"), ["/u/{*rest}"]);
        assert!(templates("/users").is_empty());
    }

    #[test]
    fn a_map_of_another_shape_is_not_guessed_at() {
        let text = format!("{:#?}", ResourceMap::new(ResourceDef::prefix("")));
        for name in ["pattern:", "patterns:", "is_prefix:", "nodes:", "Some("] {
            let other = text.replace(name, "other:");
            assert!(Routes::read(&Vec::from_iter(other.lines()), "").is_none(), "{name}");
        }
    }
}
