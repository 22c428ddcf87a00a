//! No text makes a small parser panic, and what it accepts prints as text that reads alike.

#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use sentinel_core::rules::{Expiry, KeySource, Moment, Network, PathPattern, Rate, Selector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    reads_back::<Rate>(text);
    reads_back::<KeySource>(text);
    reads_back::<Selector>(text);
    reads_back::<Network>(text);
    reads_back::<Moment>(text);
    reads_back::<Expiry>(text);
    _ = text.parse::<PathPattern>().map(|pattern| pattern.matches(text));
    // This only reads the address. Nothing is opened until it is watched.
    _ = sentinel_datasource::Sources::new(text);
});

fn reads_back<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(text: &str) {
    if let Ok(read) = text.parse::<T>() {
        assert_eq!(read.to_string().parse::<T>().unwrap(), read);
    }
}
