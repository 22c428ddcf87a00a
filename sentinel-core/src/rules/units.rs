//! Numbers and durations as people type them.

use std::fmt;
use std::time::Duration;

use super::RuleError;
use super::error::invalid;

pub(super) fn number(text: &str) -> Result<f64, RuleError> {
    let text = text.trim();
    if text.contains(',') {
        return Err(invalid!(
            "the comma in `{text}` is ambiguous: write thousands as 1000 and fractions as 1.5"
        ));
    }
    let number = text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
    // Adding zero turns -0 into 0.
    number.map(|number| number + 0.0).ok_or_else(|| invalid!("`{text}` is not a number"))
}

pub(super) fn whole<T: TryFrom<i128>>(text: &str) -> Result<T, RuleError> {
    let text = text.trim();
    let whole = match text.parse() {
        Ok(exact) => exact,
        Err(_) => match number(text)? {
            number if number.fract() == 0.0 => number as i128,
            _ => return Err(invalid!("must be a whole number, not {text}")),
        },
    };
    let cause = if whole < 0 { "must not be negative" } else { "is too large" };
    T::try_from(whole).map_err(|_| invalid!("{text} {cause}"))
}

pub(super) fn duration(text: &str) -> Result<Duration, RuleError> {
    let text = text.trim();
    if text.ends_with('M') {
        return Err(invalid!("`M` in `{text}` is ambiguous: write `min` or `month`"));
    }
    let lower = text.to_lowercase().replace("milliseconds", "ms").replace("millisecond", "ms");
    let duration = humantime::parse_duration(&lower).map_err(|_| match number(text) {
        Ok(_) => invalid!("`{text}` needs a unit, as in `{text}s` or `{text}ms`"),
        Err(_) => invalid!("`{text}` is not a duration such as `250ms`, `10s`, `5m`, `1h` or `1d`"),
    })?;
    // Validation has the real bound. Past this one, a duration could not be written and read back.
    let is_writable = u64::try_from(duration.as_nanos()).is_ok();
    is_writable.then_some(duration).ok_or_else(|| invalid!("`{text}` is far over 10 years"))
}

/// A size is written in the first of these that divides it.
pub(super) const BYTE_UNITS: [(&str, u64); 7] = [
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("KB", 1000),
    ("B", 1),
];

pub(super) fn bytes(text: &str) -> Result<u64, RuleError> {
    let text = text.trim();
    let (count, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let size = BYTE_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    match (number(count), size) {
        (Ok(count), Some(&(_, size))) if count >= 0.0 => Ok((count * size as f64) as u64),
        _ => Err(invalid!("`{text}` is not a size such as `512KiB`, `64MiB` or `1GB`")),
    }
}

/// Displays a duration exactly, in one unit.
pub(super) struct Span(pub(super) Duration);

impl Span {
    pub(super) fn in_largest_unit(&self) -> (u128, &'static str) {
        const SECOND: u128 = 1_000_000_000;
        let units = [
            (86_400 * SECOND, "d"),
            (3600 * SECOND, "h"),
            (60 * SECOND, "m"),
            (SECOND, "s"),
            (1_000_000, "ms"),
            (1000, "us"),
        ];
        match self.0.as_nanos() {
            0 => (0, "s"),
            nanos => (units.into_iter().find(|(size, _)| nanos.is_multiple_of(*size)))
                .map_or((nanos, "ns"), |(size, unit)| (nanos / size, unit)),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, unit) = self.in_largest_unit();
        write!(f, "{count}{unit}")
    }
}
