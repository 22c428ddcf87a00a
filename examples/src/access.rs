use clap::Parser;
use sentinel_access::{Access, Builder, Watch};

use crate::{Flags, Result};

/// A web app under live Sentinel rules
#[derive(Debug, Parser)]
pub struct AppFlags {
    /// Who may call what, as in examples/access/app.yaml: a file or an address, like --rules
    #[arg(long, value_name = "SOURCE")]
    pub access: Option<String>,
    /// The flags of every example.
    #[command(flatten)]
    pub common: Flags,
}

impl Flags {
    /// Access control that follows `source`, if there is one, behind the trusted proxies.
    pub async fn access(
        &self,
        source: Option<String>,
        builder: Builder,
    ) -> Result<(Option<Access>, Option<Watch>)> {
        let Some(source) = source else { return Ok((None, None)) };
        let access = builder.trust_proxies(self.trusted_proxy.clone()).build();
        let watch = access.watch(source).await?;
        Ok((Some(access), Some(watch)))
    }
}
