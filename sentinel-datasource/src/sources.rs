//! A list of sources, with the settings that every kind shares.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use sentinel_core::rules::{Format, JavaKind, Syntax};

use crate::{Error, File, Source, address, source::DynSource};

/// One or more sources, and how to start from them.
///
/// It is made from an address, a path, a [`Source`] or a list of those, so it needs naming only
/// to mix kinds or to change a setting. A setting applies to the sources added so far. A bad
/// address is reported when the sources are used.
///
/// ```
/// use std::time::Duration;
/// use sentinel_datasource::Sources;
///
/// let sources = Sources::new("https://config.example/rules.yaml")
///     .snapshot_dir("/var/lib/orders")
///     .wait(Duration::from_secs(30))
///     .and("local.yaml");
/// ```
#[must_use]
pub struct Sources(Result<Vec<Feed>, Error>);

/// A source and its settings.
pub(crate) struct Feed {
    pub(crate) source: Box<dyn DynSource>,
    pub(crate) name: String,
    pub(crate) syntax: Syntax,
    pub(crate) max_backoff: Duration,
    pub(crate) need: Need,
    pub(crate) wait: Option<Duration>,
    pub(crate) snapshot_dir: Option<PathBuf>,
}

/// What it means when a source has no document at start.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Required,
    Expected,
    Optional,
}

impl Sources {
    /// Starts a list.
    pub fn new(sources: impl Into<Self>) -> Self {
        sources.into()
    }

    /// Adds more. Each source owns its rules, and the rules of all of them apply.
    pub fn and(self, more: impl Into<Self>) -> Self {
        Self(self.0.and_then(|mut feeds| {
            feeds.extend(more.into().0?);
            Ok(feeds)
        }))
    }

    /// Says which kind of rule a bare Java array holds.
    pub fn kind(self, kind: JavaKind) -> Self {
        self.each(|feed| feed.syntax.kind = Some(kind))
    }

    /// Sets the format, for a document whose name or text would suggest another.
    pub fn format(self, format: Format) -> Self {
        self.each(|feed| feed.syntax.format = Some(format))
    }

    /// Saves each good document in this folder, and starts from it while its source is down.
    pub fn snapshot_dir(self, dir: impl AsRef<Path>) -> Self {
        self.each(|feed| feed.snapshot_dir = Some(dir.as_ref().into()))
    }

    /// Makes [`watch`](crate::watch) wait this long for rules, and fail if none come.
    pub fn wait(self, limit: Duration) -> Self {
        self.each(|feed| feed.wait = Some(limit))
    }

    /// Makes it no error that the document does not exist yet.
    pub fn optional(self) -> Self {
        self.each(|feed| feed.need = Need::Optional)
    }

    /// Makes it an error to name more or fewer than one document.
    pub fn single(self) -> Self {
        Self(self.into_single().map(|feed| vec![feed]))
    }

    fn each(mut self, set: impl FnMut(&mut Feed)) -> Self {
        self.0.iter_mut().flatten().for_each(set);
        self
    }

    pub(crate) fn into_feeds(self) -> Result<Vec<Feed>, Error> {
        let feeds = self.0?;
        for (index, feed) in feeds.iter().enumerate() {
            if feeds[..index].iter().any(|earlier| earlier.name == feed.name) {
                return Err(Error::settings("this source is given twice").of_source(&feed.name));
            }
        }
        Ok(feeds)
    }

    pub(crate) fn into_single(self) -> Result<Feed, Error> {
        let [feed] = <[Feed; 1]>::try_from(self.0?).map_err(|feeds| {
            Error::settings(format!("expected one document, but {} are named", feeds.len()))
        })?;
        Ok(feed)
    }
}

impl<S: Source> From<S> for Sources {
    fn from(source: S) -> Self {
        Self(Ok(vec![Feed {
            name: source.name(),
            syntax: Syntax { format: source.format(), kind: None },
            max_backoff: source.max_backoff(),
            need: if source.is_required() { Need::Required } else { Need::Expected },
            wait: None,
            snapshot_dir: None,
            source: Box::new(source),
        }]))
    }
}

impl From<&str> for Sources {
    fn from(address: &str) -> Self {
        address::parse(address).unwrap_or_else(|error| Self(Err(error)))
    }
}

impl From<&String> for Sources {
    fn from(address: &String) -> Self {
        address.as_str().into()
    }
}

impl From<String> for Sources {
    fn from(address: String) -> Self {
        address.as_str().into()
    }
}

impl From<&Path> for Sources {
    fn from(path: &Path) -> Self {
        File::new(path).into()
    }
}

impl From<&PathBuf> for Sources {
    fn from(path: &PathBuf) -> Self {
        path.as_path().into()
    }
}

impl From<PathBuf> for Sources {
    fn from(path: PathBuf) -> Self {
        path.as_path().into()
    }
}

impl<T: Into<Self>> FromIterator<T> for Sources {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().fold(Self(Ok(Vec::new())), Self::and)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Sources {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Sources {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(feeds) => f.debug_list().entries(feeds.iter().map(|feed| &feed.name)).finish(),
            Err(error) => error.fmt(f),
        }
    }
}
