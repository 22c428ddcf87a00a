//! Which tier a call is in.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use ipnet::IpNet;

use crate::key::Subject;
use crate::rules::{KeySource, Network, Regions, Tier};

/// Values by address range. A look-up takes one probe for each length of prefix in use.
struct Ranges<T> {
    values: HashMap<IpNet, T>,
    /// The longest first.
    lengths: Vec<u8>,
}

impl<T> Ranges<T> {
    fn new<'a>(ranges: impl Iterator<Item = (&'a Network, T)>) -> Self {
        let mut values = HashMap::default();
        ranges.for_each(|(range, value)| _ = values.entry(range.0.trunc()).or_insert(value));
        let lengths = std::collections::BTreeSet::from_iter(values.keys().map(IpNet::prefix_len));
        Self { lengths: lengths.into_iter().rev().collect(), values }
    }

    /// The values of the ranges that hold the call's address, the narrowest first.
    fn around(&self, call: &Subject<'_>) -> impl Iterator<Item = &T> {
        let address = (!self.lengths.is_empty()).then(|| call.address()).flatten();
        let address = address.as_ref().map(IpAddr::to_canonical);
        let range = move |&length| IpNet::new(address?, length).ok();
        self.lengths.iter().filter_map(range).filter_map(|range| self.values.get(&range.trunc()))
    }
}

/// A policy's regions, ready for look-ups.
pub(super) struct Atlas {
    ranges: Ranges<String>,
    from: Option<KeySource>,
}

impl Atlas {
    pub(super) fn new(regions: &Regions) -> Self {
        let ranges = regions.ranges.iter();
        let ranges =
            ranges.flat_map(|(name, ranges)| ranges.iter().map(|range| (range, name.clone())));
        Self { ranges: Ranges::new(ranges), from: regions.from.clone() }
    }
}

/// One limit's tiers, by their positions.
pub(super) struct Tiers {
    by_address: Ranges<usize>,
    by_origin: HashMap<String, usize>,
    by_attributes: Vec<(BTreeMap<String, String>, usize)>,
    by_region: Vec<(String, usize)>,
    atlas: Option<Arc<Atlas>>,
}

impl Tiers {
    pub(super) fn new(tiers: &[Tier], atlas: Option<&Arc<Atlas>>) -> Self {
        let tiers = || tiers.iter().zip(0..);
        let named = |names: fn(&Tier) -> &Vec<String>| {
            tiers()
                .flat_map(move |(tier, at)| names(tier).iter().map(move |name| (name.clone(), at)))
        };
        let with_attributes = tiers().filter(|(tier, _)| !tier.attr.is_empty());
        Self {
            by_address: Ranges::new(
                tiers().flat_map(|(tier, at)| tier.ip.iter().map(move |it| (it, at))),
            ),
            by_origin: Vec::from_iter(named(|tier| &tier.origin)).into_iter().rev().collect(),
            by_attributes: with_attributes.map(|(tier, at)| (tier.attr.clone(), at)).collect(),
            by_region: named(|tier| &tier.region).collect(),
            atlas: atlas.cloned(),
        }
    }

    pub(super) fn of(&self, call: &Subject<'_>) -> Option<usize> {
        let by_address = self.by_address.around(call).min().copied();
        by_address.or_else(|| self.of_application(call)).or_else(|| self.of_region(call))
    }

    fn of_application(&self, call: &Subject<'_>) -> Option<usize> {
        let by_origin = call.origin.and_then(|origin| self.by_origin.get(origin));
        let has =
            |(name, value)| call.caller.is_some_and(|it| it.attributes.get(name) == Some(value));
        let by_attributes = self.by_attributes.iter().find(|(wanted, _)| wanted.iter().all(has));
        by_origin.into_iter().chain(by_attributes.map(|(_, at)| at)).min().copied()
    }

    fn of_region(&self, call: &Subject<'_>) -> Option<usize> {
        let atlas = self.atlas.as_ref().filter(|_| !self.by_region.is_empty())?;
        let tier_of = |region: &str| {
            let fits = |(name, _): &&(String, _)| name.eq_ignore_ascii_case(region);
            self.by_region.iter().find(fits).map(|&(_, at)| at)
        };
        if let Some(region) = atlas.ranges.around(call).next() {
            return tier_of(region);
        }
        let mut tier = None;
        call.values(atlas.from.as_ref()?, &mut |region| tier = tier.or(tier_of(region)));
        tier
    }
}
