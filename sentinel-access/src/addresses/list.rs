//! The files that `allow_file` and `deny_file` import.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sentinel_core::rules::MAX_DOCUMENT_BYTES;

use super::{AddressSet, Range};

const MAX_RANGES: usize = 1_000_000;
/// With the comma of a Chinese keyboard.
const SEPARATORS: [char; 3] = [',', '，', '\t'];

impl AddressSet {
    /// Reads a list with a range on each line, or several between commas. `#` and `;` start
    /// comments.
    pub(crate) fn parse_list(text: &str) -> Result<(Self, usize), String> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // That is what a failed download leaves behind.
        if text.trim().is_empty() {
            return Err("the list is empty; to have no addresses, leave a comment in it".into());
        }
        let mut ranges = Vec::new();
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let line = line.split_once('#').map_or(line, |(before, _)| before);
            let (items, comment) = line.split_once(';').unwrap_or((line, ""));
            if comment.split(';').flat_map(items_of).any(|it| Range::parse(it).is_some()) {
                return Err(format!("line {number}: `;` starts a comment; separate with commas"));
            }
            for item in items_of(items) {
                if ranges.len() == MAX_RANGES {
                    return Err(format!("the list has more than {MAX_RANGES} ranges"));
                }
                ranges.push(item.parse().map_err(|error| format!("line {number}: {error}"))?);
            }
        }
        let count = ranges.len();
        Ok((ranges.into_iter().collect(), count))
    }

    pub(crate) fn read_list(path: &Path) -> Result<Self, String> {
        let read = || {
            let metadata = path.metadata()?;
            if !metadata.is_file() || metadata.len() > MAX_DOCUMENT_BYTES as u64 {
                return Err(std::io::Error::other("must be a file of at most 16 MiB"));
            }
            std::io::read_to_string(File::open(path)?.take(MAX_DOCUMENT_BYTES as u64))
        };
        let list = read().map_err(|error| error.to_string()).and_then(|it| Self::parse_list(&it));
        list.map(|(set, _)| set).map_err(|error| format!("{}: {error}", path.display()))
    }
}

fn items_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(SEPARATORS)
        .map(|item| item.trim().trim_matches('"').trim())
        .filter(|it| !it.is_empty())
}
