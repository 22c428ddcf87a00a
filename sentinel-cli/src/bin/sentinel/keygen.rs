//! `sentinel keygen`: a new API key, and its hash for the access document.

use std::io::{self, Write};

use clap::Args;
use sentinel_access::ApiKey;

use crate::Failure;

#[derive(Args)]
pub(crate) struct Keygen {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Keygen {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        let key = ApiKey::generate()
            .map_err(|error| Failure::Other(format!("cannot make a key: {error}").into()))?;
        let (key, hash) = (key.reveal(), key.hash().to_string());
        let text = match self.json {
            true => serde_json::json!({ "key": key, "key_sha256": hash }).to_string(),
            false => format!("key: {key}\nkey_sha256: {hash}"),
        };
        Ok(writeln!(io::stdout(), "{text}")?)
    }
}
