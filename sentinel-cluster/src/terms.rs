//! A cluster limit as the nodes and the store both understand it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use sentinel_core::rules::{Algorithm, Amount, Cluster, KeySource, Limit, Rate, Rules};
use sha1::{Digest, Sha1};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
/// What a frame holds.
const LONGEST_KEY: usize = 996;

/// As in Java, limits with a key have ids of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RuleId {
    pub(crate) number: u64,
    pub(crate) keyed: bool,
}

impl RuleId {
    /// Two apps can derive one id from rules that read alike, so it holds within a namespace.
    pub(crate) fn is_derived(self) -> bool {
        Cluster::DERIVED_IDS.contains(&self.number)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Terms {
    pub(crate) id: RuleId,
    pub(crate) rate: Rate,
    /// Set for a token bucket. Anything else is a sliding window.
    pub(crate) burst: Option<u64>,
    pub(crate) overrides: BTreeMap<String, Rate>,
    pub(crate) max_keys: usize,
    pub(crate) global: bool,
    pub(crate) local_fallback: bool,
}

impl Terms {
    /// One limit for all, under no id.
    pub(crate) fn plain(rate: Rate, keyed: bool) -> Self {
        Self {
            id: RuleId { number: 0, keyed },
            rate,
            burst: None,
            overrides: BTreeMap::new(),
            max_keys: Limit::default().max_keys(),
            global: true,
            local_fallback: true,
        }
    }

    pub(crate) fn of(limit: &Limit) -> Option<Self> {
        let (cluster, rate) = (limit.cluster.as_ref()?, limit.rate?);
        // Java's count is per second, and is averaged over the window.
        let window = cluster.java.get("windowIntervalMs").and_then(|&ms| u32::try_from(ms).ok());
        let window = window.filter(|&ms| ms > 0).map(|ms| Duration::from_millis(ms.into()));
        let windowed = |rate: Rate| match window.filter(|_| rate.period == SECOND) {
            Some(period) => Rate { count: rate.count * period.as_secs_f64(), period },
            None => rate,
        };
        let overrides = limit.overrides.iter().map(|(value, amount)| {
            let own = amount.in_place_of(rate);
            (sendable(&KeySource::as_called(&limit.key, value)).into_owned(), windowed(own))
        });
        let is_bucket = limit.algorithm() == Algorithm::TokenBucket;
        Some(Self {
            id: RuleId { number: cluster.id, keyed: !limit.key.is_empty() },
            burst: is_bucket.then(|| limit.burst.unwrap_or(0)),
            overrides: overrides.collect(),
            max_keys: limit.max_keys(),
            global: cluster.global,
            local_fallback: cluster.local_fallback,
            ..Self::plain(windowed(rate), false)
        })
    }

    /// Each cluster limit of a document, with words that lead a person to it.
    pub(crate) fn all(source: &str, rules: &Rules) -> impl Iterator<Item = (Self, String)> {
        rules.policy().resources.iter().flat_map(move |entry| {
            entry.limits.iter().flatten().filter_map(move |limit| {
                let name = limit.name.as_deref().unwrap_or(entry.target.as_str());
                Some((Self::of(limit)?, format!("{} ({name}) in {source}", limit.place.as_str())))
            })
        })
    }

    /// What the written numbers are multiplied by to give the limit of all nodes together.
    pub(crate) fn whole(&self, nodes: u32) -> f64 {
        if self.global { 1.0 } else { nodes.max(1).into() }
    }

    /// The same for one node's share.
    pub(crate) fn share(&self, nodes: u32) -> f64 {
        self.whole(nodes) / f64::from(nodes.max(1))
    }

    /// The most tokens that can ever be granted at once.
    pub(crate) fn capacity(&self, nodes: u32) -> f64 {
        (self.rate.count + self.burst.unwrap_or(0) as f64) * self.whole(nodes)
    }

    pub(crate) fn share_per_second(&self, nodes: u32) -> f64 {
        self.rate.count * self.share(nodes) / self.rate.period.as_secs_f64()
    }

    /// A local limit with these numbers times `factor`, keyed by a call's first argument.
    pub(crate) fn scaled(&self, factor: f64) -> Limit {
        let overrides = self.overrides.iter();
        Limit {
            rate: Some(scale(self.rate, factor)),
            burst: self.burst.map(|burst| (burst as f64 * factor).min(MAX_COUNT) as u64),
            key: Vec::from_iter(self.id.keyed.then_some(KeySource::Arg(0))),
            max_keys: self.id.keyed.then_some(self.max_keys),
            overrides: overrides
                .map(|(key, &rate)| (key.clone(), Amount::Rate(scale(rate, factor))))
                .collect(),
            ..Limit::default()
        }
    }
}

pub(crate) const MAX_COUNT: f64 = 1e12;

/// Stays within what a rule may say: from one call in 10 years to [`MAX_COUNT`] in a period.
pub(crate) fn scale(rate: Rate, factor: f64) -> Rate {
    const TEN_YEARS: Duration = Duration::from_hours(24 * 3650);
    let least = if rate.count > 0.0 { rate.period.div_duration_f64(TEN_YEARS) } else { 0.0 };
    Rate { count: (rate.count * factor).clamp(least, MAX_COUNT), ..rate }
}

/// The key, or its digest if it is too long for a frame.
pub(crate) fn sendable(key: &str) -> Cow<'_, str> {
    if key.len() <= LONGEST_KEY { key.into() } else { digest(key).into() }
}

pub(crate) fn digest(key: &str) -> String {
    let hash: [u8; 20] = Sha1::digest(key).into();
    let [head @ .., _, _, _, _] = hash;
    format!("{:032x}", u128::from_be_bytes(head))
}
