//! The one-string form of a token store.

use std::fmt::Display;
use std::str::FromStr;

use sentinel_datasource::Sources;

use super::ClientOptions;
use super::store::Target;
use crate::Error;

pub(super) enum Address {
    Fixed(Target),
    Map(Sources),
}

/// Takes the client's options out of the address. Any others are a cluster map's.
pub(super) fn parse(address: &str, options: &mut ClientOptions) -> Result<Address, Error> {
    let address = address.trim();
    let split = address.rsplit_once('#').filter(|(_, pairs)| pairs.contains('='));
    let (location, pairs) = split.unwrap_or((address, ""));
    let mut others = Vec::new();
    for pair in pairs.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some(("app", app)) => options.app = app.into(),
            Some((name @ "nodes", count)) => options.nodes = option(name, count)?,
            Some((name @ "request_timeout", time)) => {
                options.request_timeout = option::<humantime::Duration>(name, time)?.into();
            }
            _ => others.push(pair),
        }
    }
    match (target(location)?, others.is_empty()) {
        (Some(target), true) => Ok(Address::Fixed(target)),
        (Some(_), false) => Err(Error::Settings(
            "unknown option; a token store takes #app=, request_timeout= and nodes=".into(),
        )),
        (None, true) => Ok(Address::Map(location.into())),
        (None, false) => Ok(Address::Map(format!("{location}#{}", others.join("&")).into())),
    }
}

fn target(location: &str) -> Result<Option<Target>, Error> {
    let Some((scheme, _rest)) = location.split_once("://") else {
        let is_path = location.contains(['/', '\\']) || location.ends_with(".json");
        return if is_path { Ok(None) } else { location.parse().map(Target::Token).map(Some) };
    };
    match scheme.to_ascii_lowercase().as_str() {
        #[cfg(feature = "redis")]
        scheme if scheme.starts_with("redis") => {
            super::redis::Servers::parse(scheme, _rest).map(Target::Redis).map(Some)
        }
        #[cfg(not(feature = "redis"))]
        scheme if scheme.starts_with("redis") => {
            Err(Error::Settings("redis:// needs the `redis` feature of sentinel-cluster".into()))
        }
        _ => Ok(None),
    }
}

fn option<T: FromStr<Err: Display>>(name: &str, value: &str) -> Result<T, Error> {
    value.parse().map_err(|error| Error::Settings(format!("option `{name}`: {error}")))
}
