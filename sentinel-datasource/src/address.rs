//! The one-string form of a source: a path or URL, then options after `#`.

use std::{fmt::Display, str::FromStr, time::Duration};

use percent_encoding::percent_decode_str;

use crate::{Error, File, Sources};

pub(crate) fn parse(address: &str) -> Result<Sources, Error> {
    let (location, options) = split_options(address.trim());
    let mut options = Options::parse(options)?;
    let mut sources = open(location, &mut options)?;
    if let Some(kind) = options.parsed("type")? {
        sources = sources.kind(kind);
    }
    if let Some(format) = options.parsed("format")? {
        sources = sources.format(format);
    }
    if let Some(dir) = options.take("snapshot") {
        sources = sources.snapshot_dir(dir);
    }
    if let Some(limit) = options.duration("wait")? {
        sources = sources.wait(limit);
    }
    if options.parsed("optional")? == Some(true) {
        sources = sources.optional();
    }
    options.refuse_unknown()?;
    Ok(sources)
}

/// A file's name may hold a `#`, so there it starts options only if a `=` follows.
fn split_options(address: &str) -> (&str, &str) {
    let has_options =
        |(location, options): &(&str, &str)| location.contains("://") || options.contains('=');
    address.rsplit_once('#').filter(has_options).unwrap_or((address, ""))
}

#[cfg_attr(
    not(any(feature = "http", feature = "nacos", feature = "apollo")),
    expect(unused_variables, reason = "a file has no options of its own")
)]
fn open(location: &str, options: &mut Options) -> Result<Sources, Error> {
    let (scheme, rest) = location.split_once("://").unwrap_or(("file", location));
    match scheme.to_ascii_lowercase().as_str() {
        "file" if rest.is_empty() => Err(Error::settings("the source's address is empty")),
        "file" => Ok(File::new(rest).into()),
        #[cfg(feature = "http")]
        "http" | "https" => crate::http::from_address(location, options),
        #[cfg(feature = "nacos")]
        "nacos" => crate::nacos::from_address(rest, options),
        #[cfg(feature = "apollo")]
        "apollo" => crate::apollo::from_address("http", rest, options),
        #[cfg(feature = "apollo")]
        "apollo+https" => crate::apollo::from_address("https", rest, options),
        scheme => Err(unsupported(scheme)),
    }
}

fn unsupported(scheme: &str) -> Error {
    let feature = match scheme {
        "http" | "https" => "http",
        "nacos" => "nacos",
        "apollo" | "apollo+https" => "apollo",
        _ => {
            return Error::settings(format!(
                "unknown kind of source {scheme:?}; use a path, http://, https://, nacos://, \
                 apollo:// or apollo+https://"
            ));
        }
    };
    Error::settings(format!("{scheme}:// needs the `{feature}` feature of sentinel-datasource"))
}

pub(crate) fn decode(text: &str) -> Result<String, Error> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| Error::settings("a %-escape in the address is not UTF-8"))
}

/// The `name=value` pairs of an address. Each is taken by the code that knows it.
pub(crate) struct Options {
    given: Vec<(String, String)>,
    known: Vec<String>,
}

impl Options {
    fn parse(text: &str) -> Result<Self, Error> {
        let mut given = Vec::<(String, String)>::new();
        for pair in text.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair
                .split_once('=')
                .ok_or_else(|| Error::settings("write options as #name=value&name=value"))?;
            if given.iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::settings(format!("option {name:?} is given twice")));
            }
            given.push((name.into(), decode(value)?));
        }
        Ok(Self { given, known: Vec::new() })
    }

    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        self.known.push(name.into());
        let index = self.given.iter().position(|(given, _)| given == name)?;
        Some(self.given.remove(index).1)
    }

    pub(crate) fn parsed<T: FromStr<Err: Display>>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>, Error> {
        let parsed = self.take(name).map(|value| value.parse()).transpose();
        parsed.map_err(|error| Error::settings(format!("option `{name}`: {error}")))
    }

    pub(crate) fn duration(&mut self, name: &str) -> Result<Option<Duration>, Error> {
        Ok(self.parsed::<humantime::Duration>(name)?.map(Into::into))
    }

    fn refuse_unknown(self) -> Result<(), Error> {
        let Some((name, _)) = self.given.first() else { return Ok(()) };
        let known = self.known.join(", ");
        Err(Error::settings(format!("unknown option {name:?}; this source takes {known}")))
    }
}
