//! What makes an entry's fallbacks valid.

use super::{Checked, MILLISECOND, duration, is_token, text};
use crate::rules::bounds::{MAX_CACHE_BYTES, MAX_FALLBACKS, MAX_FIXED_BODY_BYTES, MAX_HEADERS};
use crate::rules::error::{ensure, invalid};
use crate::rules::{Cached, Fallback, FixedResponse, Occasion, ResourcePolicy, Size, Target};

/// Headers that describe one connection or one message's framing, which only a server may write.
const FRAMING: [&str; 7] =
    ["connection", "content-length", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];

pub(super) fn check(entry: &ResourcePolicy) -> Checked {
    let all = entry.fallbacks();
    ensure!(all.len() <= MAX_FALLBACKS, "fallback", "has more than {MAX_FALLBACKS} items");
    for (at, fallback) in all.iter().enumerate() {
        one(fallback, &all[..at], &entry.target)
            .map_err(|error| error.in_rule(&fallback.place, Some(entry.target.as_str())))?;
    }
    Ok(())
}

fn one(fallback: &Fallback, earlier: &[Fallback], target: &Target) -> Checked {
    if fallback.kinds().next().is_none() {
        return Err(invalid!(
            "sets none of `cached`, `backup`, `handler`, `response` and `message`; \
             to exempt the entry from a wider one, write `fallback: []`"
        ));
    }
    let is_reached = |occasion| {
        fallback.is_for(occasion)
            && !earlier.iter().any(|it| it.is_for(occasion) && it.always_answers())
    };
    if !is_reached(Occasion::Blocked) && !is_reached(Occasion::Failing) {
        return Err(invalid!("is never reached: an earlier `response` or `message` answers first"));
    }
    let has_both = fallback.response.is_some() && fallback.message.is_some();
    ensure!(!has_both, "message", "is never reached, as `response` answers first");
    let is_for = |methods: &[&str]| match target {
        Target::Match(selector) => selector.method().is_none_or(|it| methods.contains(&it)),
        _ => true,
    };
    if let Some(settings) = &fallback.cached {
        ensure!(is_for(&["GET"]), "cached", "keeps only the responses to GET requests");
        cached(settings).map_err(|error| error.in_field("cached"))?;
    }
    if let Some(backup) = &fallback.backup {
        ensure!(is_for(&["GET", "HEAD"]), "backup", "is sent only GET and HEAD requests");
        duration("backup.timeout", backup.timeout, MILLISECOND)?;
        header_names("backup.headers", backup.headers.iter())?;
    }
    if let Some(fixed) = &fallback.response {
        response(fixed).map_err(|error| error.in_field("response"))?;
    }
    text("handler", fallback.handler.as_ref())?;
    text("message", fallback.message.as_ref())
}

fn cached(cached: &Cached) -> Checked {
    duration("max_age", cached.max_age, MILLISECOND)?;
    let (memory, most) = (cached.max_memory(), Size(MAX_CACHE_BYTES));
    ensure!((4096..=most.0).contains(&memory), "max_memory", "must be from 4KiB to {most}");
    let fits = cached.max_body() <= memory / 2;
    ensure!(fits, "max_body", "must be at most half of `max_memory`, which is {}", Size(memory));
    if let Some(refresh) = &cached.refresh {
        duration("refresh.every", Some(refresh.every), 10 * MILLISECOND)?;
        let is_in_time = refresh.every < cached.max_age();
        ensure!(is_in_time, "refresh.every", "must be shorter than `max_age`");
    }
    header_names("credentials", cached.credentials.iter())
}

fn response(response: &FixedResponse) -> Checked {
    let status = response.status.unwrap_or(200);
    ensure!((200..600).contains(&status), "status", "must be from 200 to 599");
    ensure!(response.body.is_none() || response.json.is_none(), "json", "does not go with `body`");
    let field = if response.json.is_some() { "json" } else { "body" };
    let (length, most) = (response.content().len() as u64, Size(MAX_FIXED_BODY_BYTES));
    ensure!(length <= most.0, field, "is longer than {most}");
    ensure!(length == 0 || !matches!(status, 204 | 205 | 304), field, "a {status} has no body");
    header_names("headers", response.headers.keys())?;
    for (name, value) in &response.headers {
        let field = format!("headers.{name}");
        text(&field, Some(value))?;
        let is_printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        ensure!(is_printable, &field, "must be printable ASCII on one line");
    }
    Ok(())
}

fn header_names<'a>(field: &str, names: impl ExactSizeIterator<Item = &'a String>) -> Checked {
    ensure!(names.len() <= MAX_HEADERS, field, "has more than {MAX_HEADERS} names");
    for name in names {
        text(field, Some(name))?;
        ensure!(name.chars().all(is_token), field, "`{name}` is not a header's name");
        let is_framing = FRAMING.iter().any(|it| it.eq_ignore_ascii_case(name));
        ensure!(!is_framing, field, "`{name}` is the server's to set");
    }
    Ok(())
}
