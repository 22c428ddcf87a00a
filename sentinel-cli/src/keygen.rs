//! `sentinel keygen`: a new API key, and its hash for the access document.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;
use sentinel_access::ApiKey;

#[derive(Args)]
pub(crate) struct Keygen {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Keygen {
    pub(crate) fn run(&self) -> ExitCode {
        match ApiKey::generate().and_then(|key| self.print(&key)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                crate::report([format_args!("error: cannot make a key: {error}")]);
                ExitCode::FAILURE
            }
        }
    }

    fn print(&self, key: &ApiKey) -> io::Result<()> {
        let (key, hash) = (key.reveal(), key.hash().to_string());
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::json!({ "key": key, "key_sha256": hash }))
        } else {
            writeln!(io::stdout(), "key: {key}\nkey_sha256: {hash}")
        }
    }
}
