//! Each format's parser, within our bounds and with its errors in our terms.

use std::borrow::Cow;

use serde::de::DeserializeSeed;

use crate::rules::{RuleError, RuleErrorKind};

pub(super) fn syntax(message: impl Into<String>) -> RuleError {
    RuleError::new(RuleErrorKind::Syntax, message)
}

/// Blanks comments and trailing commas, keeping every line where it is.
pub(super) fn plain_json(text: &str) -> Cow<'_, str> {
    let mut blanked = text.as_bytes().to_vec();
    if json_strip_comments::strip_slice(&mut blanked).is_err() {
        // It stopped after a stray slash, which it blanked. The parser is to report that line.
        let stray = text.bytes().zip(&blanked).rposition(|(was, is)| was != *is);
        blanked[stray.unwrap_or(0)] = b'/';
    }
    text.match_indices('\n').for_each(|(at, _)| blanked[at] = b'\n');
    if blanked == text.as_bytes() {
        return text.into();
    }
    String::from_utf8_lossy(&blanked).into_owned().into()
}

/// The parsers append a position to their messages, and we keep it apart.
fn without_position(message: &str) -> &str {
    message.split_once(" at line ").map_or(message, |(cause, _)| cause)
}

pub(super) fn json<T>(
    text: &str,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, RuleError> {
    let mut parser = serde_json::Deserializer::from_str(text);
    seed.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        syntax(format!("bad JSON: {}", without_position(&error.to_string())))
            .on_line(Some(error.line()))
    })
}

#[cfg(feature = "yaml")]
pub(super) fn yaml<T>(
    text: &str,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, RuleError> {
    use crate::rules::bounds::{
        FREE_ALIASED_VALUES, MAX_ALIASED_VALUES, MAX_DOCUMENT_BYTES, MAX_RULES, MAX_VALUES,
    };

    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            // The parser gathers keys and merged maps by itself, where the tree cannot count them.
            max_nodes: MAX_VALUES,
            max_events: 4 * MAX_VALUES,
            max_aliases: MAX_RULES,
            max_merge_keys: MAX_RULES,
            max_total_scalar_bytes: 2 * MAX_DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: MAX_ALIASED_VALUES.min(FREE_ALIASED_VALUES + 2 * text.len()),
        },
        // Origins and keys such as `no`, `007` and `1_2` are text.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        with_snippet: false,
    };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |it| seed.deserialize(it))
        .map_err(|error| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let line = error.location().map(|location| location.line() as usize);
            if message.contains("too complex: node count") {
                let message = format!("the document has over {MAX_VALUES} keys and values");
                return RuleError::too_large(message).on_line(line);
            }
            if message.contains("too large or too complex") {
                let message = "the document is too large once its aliases are expanded";
                return RuleError::too_large(message).on_line(line);
            }
            let written = line.and_then(|line| text.lines().nth(line.checked_sub(1)?));
            let needs_quotes = written.is_some_and(|it| it.contains(": *") || it.contains("/{"));
            let hint = if needs_quotes { "; put a `*` or a route with `{` in quotes" } else { "" };
            syntax(format!("bad YAML: {}{hint}", without_position(&message))).on_line(line)
        })
}

#[cfg(feature = "toml")]
pub(super) fn toml<T>(
    text: &str,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, RuleError> {
    if text.len() > crate::rules::bounds::MAX_TOML_BYTES {
        let message = "the document is larger than 256 KiB, the most for TOML; use YAML or JSON";
        return Err(RuleError::too_large(message));
    }
    toml::Deserializer::parse(text).and_then(|parser| seed.deserialize(parser)).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| before.matches('\n').count() + 1);
        syntax(format!("bad TOML: {}", error.message())).on_line(line)
    })
}
