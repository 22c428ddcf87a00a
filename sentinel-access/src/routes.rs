//! Finds what the document says of the route that serves a request.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Once;

use foldhash::HashMap;
use percent_encoding::{percent_decode, percent_decode_str};
use smallvec::SmallVec;

use crate::operation::{Methods, Operation, is_wildcard};

/// What the document says of one template.
#[derive(Default)]
pub(crate) struct Route {
    template: String,
    is_wildcard: bool,
    /// The methods that entries write out, which the route is therefore taken to serve.
    spelled: Methods,
    pub(crate) public: Methods,
    /// By the role's number.
    pub(crate) grants: HashMap<u32, Methods>,
    /// With the number of the address rule.
    pub(crate) address_rules: Vec<(Methods, usize)>,
}

/// The entries that apply to a request, most specific first: at most one route, and the wildcards
/// over it.
pub(crate) type Found<'a> = SmallVec<[&'a Route; 4]>;

/// The document's templates, as a tree of their segments.
#[derive(Default)]
pub(crate) struct Routes {
    fixed: HashMap<String, Routes>,
    /// By the text around a segment's parameters, longest first. The parameters' names don't count.
    parameters: Vec<(Vec<String>, Routes)>,
    here: Option<Box<Route>>,
    below: Option<Box<Route>>,
}

impl Routes {
    pub(crate) fn entry(&mut self, operation: &Operation) -> &mut Route {
        let route = self.route(&operation.template);
        route.spelled |= operation.spelled;
        route
    }

    fn route(&mut self, template: &str) -> &mut Route {
        let new =
            |is_wildcard| Route { template: template.into(), is_wildcard, ..Route::default() };
        let mut node = self;
        for segment in template.split('/').skip(1) {
            if is_wildcard(segment) {
                return node.below.get_or_insert_with(|| new(true).into());
            }
            node = node.child(segment);
        }
        node.here.get_or_insert_with(|| new(false).into())
    }

    fn child(&mut self, segment: &str) -> &mut Self {
        if !segment.contains('{') {
            return self.fixed.entry(decoded(segment).into()).or_default();
        }
        let pieces = Vec::from_iter(pieces(segment).map(String::from));
        let length = |pieces: &[String]| Reverse(pieces.iter().map(String::len).sum::<usize>());
        let rank = (length(&pieces), &pieces);
        let place = self.parameters.binary_search_by(|(own, _)| (length(own), own).cmp(&rank));
        let at = place.unwrap_or_else(|at| {
            self.parameters.insert(at, (pieces, Self::default()));
            at
        });
        &mut self.parameters[at].1
    }

    /// For the template of the route that the router has chosen. A parameter fits only a
    /// parameter, so a grant of `/users/{id}` does not open a separate `/users/me`.
    #[inline]
    pub(crate) fn by_template(&self, template: &str) -> Found<'_> {
        self.find(&decoded(template), |own, segment| match own {
            [before, after] if before.is_empty() && after.is_empty() => {
                let name = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
                name.is_some_and(|name| !name.contains('}'))
            }
            _ => pieces(segment).eq(own),
        })
    }

    /// Of the routes that fit a path, those that may serve the request: at least one, narrowest
    /// first. Guards cannot be seen, so only the document's word on a method rules one out.
    pub(crate) fn contenders<'a>(&self, candidates: &[&'a str], method: Methods) -> Vec<&'a str> {
        let narrower = |wide| candidates.iter().filter(move |narrow| narrows(narrow, wide));
        let serves = |template: &&str| {
            self.by_template(template)
                .iter()
                .any(|it| !it.is_wildcard && it.spelled.include(method))
        };
        let mut contenders = candidates.to_vec();
        contenders.retain(|wide| !narrower(*wide).any(serves));
        contenders.sort_by_key(|wide| narrower(*wide).count());
        contenders
    }

    /// For a request that no route of the router names. Whatever serves it may read its path in
    /// another way, so a path with more than one reading finds nothing.
    pub(crate) fn by_path(&self, path: &str, is_gateway: bool) -> Found<'_> {
        let plain = decoded(path);
        let found = self.best_fits(&plain);
        let route = found.iter().find(|route| !route.is_wildcard);
        let is_disguised = || {
            escapes(path).any(|byte| byte.is_ascii_graphic())
                && !self.best_fits(path).iter().map(address).eq(found.iter().map(address))
        };
        let is_route_with_slash = || {
            let bare = plain.strip_suffix('/').filter(|_| route.is_none());
            bare.is_some_and(|bare| self.find(bare, fits).iter().any(|route| !route.is_wildcard))
        };
        if is_ambiguous(path, &plain) || is_disguised() || is_route_with_slash() {
            return Found::new();
        }
        if let Some(route) = route.filter(|route| !is_gateway && route.template.contains('{')) {
            warn_of_no_router(&route.template);
            return Found::new();
        }
        found
    }

    fn best_fits(&self, path: &str) -> Found<'_> {
        let mut found = self.find(path, fits);
        let mut is_first = true;
        found.retain(|route| route.is_wildcard || std::mem::take(&mut is_first));
        found.sort_by_key(|route| route.is_wildcard);
        found
    }

    #[inline]
    fn find(&self, path: &str, fits: impl Fn(&[String], &str) -> bool + Copy) -> Found<'_> {
        let mut found = Found::new();
        if let Some(path) = path.strip_prefix('/') {
            self.walk(path, fits, &mut found);
        }
        found
    }

    fn walk<'a>(
        &'a self,
        path: &str,
        fits: impl Fn(&[String], &str) -> bool + Copy,
        found: &mut Found<'a>,
    ) {
        let (segment, rest) = path.split_at(path.bytes().take_while(|&byte| byte != b'/').count());
        let fitting = self.parameters.iter().filter(|(own, _)| fits(own, segment));
        for child in self.fixed.get(segment).into_iter().chain(fitting.map(|(_, child)| child)) {
            match (rest.strip_prefix('/'), &child.here) {
                (Some(rest), _) => child.walk(rest, fits, found),
                (None, Some(route)) => found.push(route),
                (None, None) => {}
            }
        }
        if let Some(wildcard) = &self.below {
            found.push(wildcard);
        }
    }
}

/// The name of the most specific entry.
pub(crate) fn name<'a>(found: &Found<'a>) -> Option<&'a str> {
    found.first().map(|route| route.template.as_str())
}

#[inline]
pub(crate) fn is_catch_all(template: &str) -> bool {
    template.as_bytes().contains(&b'*')
}

/// Of two templates that fit one path, whether the first fits only some paths of the second.
pub(crate) fn narrows(narrow: &str, wide: &str) -> bool {
    let pairs = || narrow.split('/').zip(wide.split('/')).take_while(|(_, it)| !is_wildcard(it));
    let is_alike = |(narrow, wide): (&str, &str)| pieces(narrow).eq(pieces(wide));
    let is_within = |(narrow, wide): (&str, &str)| {
        is_alike((narrow, wide))
            || !narrow.contains('{') && wide.contains('{')
            || pieces(wide).eq(["", ""])
    };
    let is_as_long = || narrow.split('/').count() == wide.split('/').count();
    !is_catch_all(narrow)
        && pairs().all(is_within)
        && (is_catch_all(wide) || is_as_long() && !pairs().all(is_alike))
}

fn address(route: &&Route) -> *const Route {
    *route
}

/// The text around a segment's parameters.
fn pieces(segment: &str) -> impl Iterator<Item = &str> {
    segment.split(['{', '}']).step_by(2)
}

/// Whether a segment of a path has these pieces, with something between each two.
fn fits(pieces: &[String], segment: &str) -> bool {
    let [first, middle @ .., last] = pieces else { return false };
    let values = segment.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let last_value = values.and_then(|values| {
        middle.iter().try_fold(values, |rest, piece| {
            Some(rest[rest.chars().next()?.len_utf8()..].split_once(piece)?.1)
        })
    });
    last_value.is_some_and(|value| !value.is_empty())
}

#[inline]
fn decoded(text: &str) -> Cow<'_, str> {
    if text.as_bytes().contains(&b'%') {
        percent_decode_str(text).decode_utf8_lossy()
    } else {
        text.into()
    }
}

/// The bytes that a path spells with `%`.
fn escapes(path: &str) -> impl Iterator<Item = u8> {
    let escapes = path.match_indices('%').filter_map(|(at, _)| path.as_bytes().get(at..at + 3));
    escapes.filter_map(|escape| percent_decode(escape).next())
}

/// Whether servers disagree on where the path's segments are.
fn is_ambiguous(path: &str, plain: &str) -> bool {
    escapes(path).any(|byte| byte == b'/')
        || plain.contains("//")
        || plain.contains(|c: char| c.is_control() || matches!(c, '\\' | ';'))
        || plain.split('/').any(|segment| matches!(segment, "." | ".."))
}

#[cold]
fn warn_of_no_router(template: &str) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        tracing::warn!(
            template,
            "refused a path that fits this template, because the router names no such route; add \
             the layer with `Router::layer`, or where there is no router, use `Builder::gateway`"
        );
    });
}
