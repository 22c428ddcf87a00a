//! Tests of the public API. Those that need a real server are run by `scripts/real-servers`.

mod address;
#[cfg(feature = "apollo")]
mod apollo;
mod file;
mod follow;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "yaml")]
mod manual;
#[cfg(feature = "nacos")]
mod nacos;
mod other_documents;
mod support;
