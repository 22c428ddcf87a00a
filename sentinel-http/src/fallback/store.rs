//! The last good responses of one `cached` fallback, in bounded memory.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AGE, CONTENT_LENGTH, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use sentinel_core::LoadedFallback;
use sentinel_core::rules::Cached;

use super::sharing::{Asked, Terms, copies, lasting};
use super::{Reply, is_read};

/// What a slot, and a header, take beyond their text, rounded up.
const SLOT_BYTES: usize = 512;
const HEADER_BYTES: usize = 128;

/// A URL leads to its [`Variants`], and those with a request's headers lead to a copy. So removing
/// the first puts all of the URL's copies out of reach.
pub(super) struct Store {
    slots: Cache<Key, Slot, Footprint>,
    next_id: AtomicU64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Url(Box<[u8]>),
    Copy(u64, Box<[u8]>),
}

#[derive(Clone)]
enum Slot {
    Url(Arc<Variants>),
    Copy(Arc<Kept>),
}

struct Variants {
    id: u64,
    vary: Vec<HeaderName>,
}

pub(super) struct Kept {
    headers: Vec<(HeaderName, HeaderValue)>,
    body: Bytes,
    lifetime: Duration,
    pub(super) born: Duration,
    pub(super) source: Option<Source>,
}

/// The request that fetches a copy again. It has no credentials.
pub(super) struct Source {
    pub(super) resource: String,
    pub(super) target: String,
    pub(super) headers: Vec<(HeaderName, HeaderValue)>,
    /// When a client last asked for it, in milliseconds since the epoch.
    pub(super) wanted: AtomicU64,
}

#[derive(Clone)]
struct Footprint;

impl Weighter<Key, Slot> for Footprint {
    fn weight(&self, key: &Key, slot: &Slot) -> u64 {
        let of_name = |name: &HeaderName| HEADER_BYTES + name.as_str().len();
        let of_headers = |headers: &[(HeaderName, HeaderValue)]| -> usize {
            headers.iter().map(|(name, value)| of_name(name) + value.len()).sum()
        };
        let of_source = |it: &Source| it.resource.len() + it.target.len() + of_headers(&it.headers);
        let (Key::Url(key) | Key::Copy(_, key)) = key;
        let contents = match slot {
            Slot::Url(variants) => variants.vary.iter().map(of_name).sum(),
            Slot::Copy(it) => {
                it.body.len() + of_headers(&it.headers) + it.source.as_ref().map_or(0, of_source)
            }
        };
        (SLOT_BYTES + key.len() + contents) as u64
    }
}

impl Variants {
    fn key(&self, asked: &Asked, owner: &[u8]) -> Key {
        Key::Copy(self.id, asked.variant(owner, &self.vary).into())
    }
}

impl Store {
    pub(super) fn of(fallback: &LoadedFallback) -> Option<(&Self, &Cached)> {
        let settings = fallback.cached.as_ref()?;
        Some((fallback.kept(|| Self::new(settings.max_memory()))?, settings))
    }

    fn new(bytes: u64) -> Self {
        // With more shards, each would be too small for the largest body.
        let mut options = OptionsBuilder::new();
        options.shards(1).weight_capacity(bytes).estimated_items_capacity(bytes as usize / 4096);
        let options = options.build().expect("both capacities are set");
        let slots =
            Cache::with_options(options, Footprint, <_>::default(), DefaultLifecycle::default());
        Self { slots, next_id: AtomicU64::new(0) }
    }

    pub(super) fn resize(&self, settings: &Cached) {
        self.slots.set_capacity(settings.max_memory());
    }

    /// The caller's own copy, or else the one for everyone.
    pub(super) fn get(&self, settings: &Cached, asked: &Asked, now: Duration) -> Option<Reply> {
        let variants = self.variants(asked).filter(|_| is_read(asked.head.method.as_str()))?;
        let find = |owner: &[u8]| {
            let Slot::Copy(kept) = self.slots.get(&variants.key(asked, owner))? else {
                return None;
            };
            let age = now.saturating_sub(kept.born);
            (age <= settings.max_age() && age < kept.lifetime).then_some((kept, age))
        };
        let (kept, age) = find(&asked.credentials(settings)).or_else(|| find(&[]))?;
        kept.source.iter().for_each(|it| it.wanted.store(now.as_millis() as u64, Relaxed));
        let mut reply = Reply::new(kept.body.clone());
        *reply.headers_mut() = kept.headers.iter().cloned().collect();
        reply.headers_mut().insert(AGE, age.as_secs().into());
        Some(reply)
    }

    /// Forgets what a response proves outdated, and tells whether it may be kept itself.
    pub(super) fn review(
        &self,
        settings: &Cached,
        asked: &Asked,
        status: u16,
        headers: &HeaderMap,
    ) -> Option<Terms> {
        if !asked.head.method.is_safe() && status < 400 {
            self.slots.remove(&Key::Url(asked.url().into()));
        }
        if asked.head.method != Method::GET || asked.forbids_storing() {
            return None;
        }
        let terms = (status == 200).then(|| Terms::of(headers, asked, settings)).flatten();
        if terms.is_none()
            && matches!(status, 200 | 204 | 301 | 308 | 401 | 403 | 404 | 410 | 451)
            && let Some(variants) = self.variants(asked)
        {
            self.slots.remove(&variants.key(asked, &asked.credentials(settings)));
        }
        terms
    }

    /// Keeps a response that came at `now`, for a request that a client last made at `wanted`.
    pub(super) fn put(
        &self,
        settings: &Cached,
        asked: &Asked,
        terms: Terms,
        (headers, body): (&HeaderMap, &[u8]),
        [now, wanted]: [Duration; 2],
    ) {
        if body.len() as u64 > settings.max_body() {
            return;
        }
        let variants = self.variants_by(asked, terms.vary);
        let source = asked.credentials(settings).is_empty().then(|| Source {
            resource: asked.resource.clone(),
            target: asked.head.uri.to_string(),
            headers: copies(&asked.head.headers, |it| it == HOST || variants.vary.contains(it)),
            wanted: AtomicU64::new(wanted.as_millis() as u64),
        });
        let (headers, body) = (lasting(headers), Bytes::copy_from_slice(body));
        let (born, lifetime) = (now.saturating_sub(terms.age), terms.lifetime);
        let kept = Kept { headers, body, lifetime, born, source };
        self.slots.insert(variants.key(asked, &terms.owner), Slot::Copy(kept.into()));
    }

    /// The copies that are there now.
    #[cfg(feature = "backup")]
    pub(super) fn copies(&self) -> Vec<std::sync::Weak<Kept>> {
        let copy =
            |(_, slot)| if let Slot::Copy(it) = slot { Some(Arc::downgrade(&it)) } else { None };
        self.slots.iter().filter_map(copy).collect()
    }

    /// Whether this is the copy that everyone who asks like this gets.
    #[cfg(feature = "backup")]
    pub(super) fn holds(&self, asked: &Asked, kept: &Kept) -> bool {
        let slot = self.variants(asked).and_then(|it| self.slots.peek(&it.key(asked, &[])));
        matches!(slot, Some(Slot::Copy(own)) if std::ptr::eq(&*own, kept))
    }

    fn variants(&self, asked: &Asked) -> Option<Arc<Variants>> {
        match self.slots.get(&Key::Url(asked.url().into()))? {
            Slot::Url(variants) => Some(variants),
            Slot::Copy(_) => None,
        }
    }

    /// The URL's variants, which start afresh if they do not yet differ by all of these headers.
    fn variants_by(&self, asked: &Asked, mut vary: Vec<HeaderName>) -> Arc<Variants> {
        if let Some(known) = self.variants(asked) {
            vary.retain(|name| !known.vary.contains(name));
            if vary.is_empty() {
                return known;
            }
            vary.extend_from_slice(&known.vary);
        }
        let variants = Arc::new(Variants { id: self.next_id.fetch_add(1, Relaxed), vary });
        self.slots.insert(Key::Url(asked.url().into()), Slot::Url(variants.clone()));
        variants
    }
}

/// A response that is copied while its body streams to the client.
pub(crate) struct Recording {
    keepers: Vec<(Arc<LoadedFallback>, Terms)>,
    asked: Asked,
    headers: HeaderMap,
    body: Vec<u8>,
    length: Option<u64>,
    room: u64,
    now: Duration,
}

impl Recording {
    pub(super) fn start(
        fallbacks: Vec<Arc<LoadedFallback>>,
        asked: Asked,
        status: u16,
        headers: HeaderMap,
        now: Duration,
    ) -> Option<Self> {
        let review = |fallback: Arc<LoadedFallback>| {
            let (store, settings) = Store::of(&fallback)?;
            let terms = store.review(settings, &asked, status, &headers)?;
            Some((fallback, terms))
        };
        let keepers = Vec::from_iter(fallbacks.into_iter().filter_map(review));
        let room =
            keepers.iter().filter_map(|(it, _)| Some(it.cached.as_ref()?.max_body())).max()?;
        let length = headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        let recording = Self { keepers, asked, headers, body: Vec::new(), length, room, now };
        (length <= Some(room)).then_some(recording)
    }

    /// Takes the body's next bytes, and comes back unless it is done or has given up.
    pub(crate) fn push(mut self: Box<Self>, bytes: &[u8], is_last: bool) -> Option<Box<Self>> {
        let length = (self.body.len() + bytes.len()) as u64;
        if length > self.room {
            return None;
        }
        self.body.extend_from_slice(bytes);
        // A server stops reading a body that has reached its declared length.
        if !is_last && self.length.is_none_or(|declared| length < declared) {
            return Some(self);
        }
        let is_whole = self.length.is_none_or(|declared| length == declared);
        for (fallback, terms) in self.keepers.into_iter().filter(|_| is_whole) {
            let (store, settings) = Store::of(&fallback)?;
            store.put(settings, &self.asked, terms, (&self.headers, &self.body), [self.now; 2]);
        }
        None
    }
}
