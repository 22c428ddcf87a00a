//! The part of Nacos that nacos-sdk speaks: reads, writes and pushes over gRPC.

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use nacos_sdk::api::{
    config::{ConfigChangeListener, ConfigResponse, ConfigService, ConfigServiceBuilder},
    error::Error as SdkError,
    plugin::{AuthContext, AuthPlugin, LoginIdentityContext, RequestResource},
    props::ClientProps,
};
use tokio::sync::{OnceCell, watch};

use super::{
    Key, Target,
    rest::{self, Rest, TOKEN_HEADER},
};
use crate::{Document, Error};

/// A client that listens cannot be told to keep no copies, and by default keeps them under the
/// home folder.
static TEMPORARY_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("sentinel-nacos-").tempdir().map_or_else(|_| nowhere(), tempfile::TempDir::keep)
});

#[derive(Debug)]
pub(super) struct Sdk {
    props: ClientProps,
    cache_dir: Option<PathBuf>,
    /// Never listens, because a client that does answers reads from its cache.
    reader: OnceCell<ConfigService>,
    listener: OnceCell<ConfigService>,
    reader_hooks: Arc<Hooks>,
    listener_hooks: Arc<Hooks>,
}

impl Sdk {
    pub(super) fn new(target: &Target, rest: Arc<Rest>, hints: watch::Sender<()>) -> Self {
        let props = ClientProps::new()
            .env_first(false)
            .server_addr(target.server_list())
            .namespace(&target.namespace);
        Self {
            props: target.grpc_port.into_iter().fold(props, ClientProps::remote_grpc_port),
            cache_dir: target.cache_dir.clone(),
            reader: OnceCell::new(),
            listener: OnceCell::new(),
            reader_hooks: Arc::new(Hooks { rest: rest.clone(), hints: None }),
            listener_hooks: Arc::new(Hooks { rest, hints: Some(hints) }),
        }
    }

    pub(super) fn has_connected(&self) -> bool {
        self.reader.initialized()
    }

    pub(super) async fn read(&self, key: &Key) -> Result<Document, Error> {
        let Key { data_id, group } = key.clone();
        let config = self.reader().await?.get_config(data_id, group).await.map_err(translate)?;
        Ok(Document::new(config.content().as_str()).with_revision(config.md5()))
    }

    pub(super) async fn write(&self, key: &Key, text: &str) -> Result<(), Error> {
        let Key { data_id, group } = key.clone();
        let publish = self.reader().await?.publish_config(data_id, group, text.into(), None);
        let accepted = publish.await.map_err(translate)?;
        accepted.then_some(()).ok_or_else(rest::not_taken)
    }

    pub(super) async fn listen(&self, key: &Key) -> Result<(), Error> {
        self.reader().await?;
        let cache = self.cache_dir.clone().unwrap_or_else(|| TEMPORARY_CACHE.clone());
        let connect = || self.connect(cache, &self.listener_hooks);
        let listener = self.listener.get_or_try_init(connect).await?;
        let Key { data_id, group } = key.clone();
        listener.add_listener(data_id, group, self.listener_hooks.clone()).await.map_err(translate)
    }

    async fn reader(&self) -> Result<&ConfigService, Error> {
        self.reader.get_or_try_init(|| self.connect(nowhere(), &self.reader_hooks)).await
    }

    async fn connect(&self, cache: PathBuf, hooks: &Arc<Hooks>) -> Result<ConfigService, Error> {
        let builder = ConfigServiceBuilder::new(self.props.clone().cache_dir(cache));
        builder.with_auth_plugin(hooks.clone()).build().await.map_err(translate)
    }
}

/// A folder that cannot be created.
fn nowhere() -> PathBuf {
    if cfg!(windows) { "NUL" } else { "/dev/null" }.into()
}

fn translate(error: SdkError) -> Error {
    match error {
        SdkError::ConfigNotFound(_) => rest::missing(),
        SdkError::ErrResponse(_, _, 401 | 403, reason) => rest::denied(&reason.unwrap_or_default()),
        SdkError::ErrResult(reason) if reason.contains("error_code=403") => rest::denied(&reason),
        other => Error::unavailable(format!("Nacos over gRPC: {other}")),
    }
}

/// Stands in for nacos-sdk's own login, which logs the password and ignores a refused token.
#[derive(Debug)]
struct Hooks {
    rest: Arc<Rest>,
    hints: Option<watch::Sender<()>>,
}

impl Hooks {
    fn hint(&self) {
        if let Some(hints) = &self.hints {
            hints.send_replace(());
        }
    }
}

#[async_trait::async_trait]
impl AuthPlugin for Hooks {
    async fn login(&self, _: Arc<Vec<String>>, _: Arc<AuthContext>) {}

    fn get_login_identity(&self, request: RequestResource) -> LoginIdentityContext {
        // nacos-sdk tells its listeners of neither a first publish nor a delete. It does read the
        // document after every push, and asks here for the token to do so.
        if request.resource.is_some() {
            self.hint();
        }
        let token = self.rest.token().map(|token| (TOKEN_HEADER.to_owned(), token.0));
        LoginIdentityContext::default().add_contexts(token.into_iter().collect())
    }
}

impl ConfigChangeListener for Hooks {
    fn notify(&self, _: ConfigResponse) {
        self.hint();
    }
}
