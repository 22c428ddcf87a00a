//! Bans addresses whose requests mostly fail the check.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::RandomState;
use ipnet::{IpNet, Ipv6Net};
use parking_lot::Mutex;

use crate::addresses::AddressSet;

/// With four tallies each, these count 32,768 addresses at a time in 1 MiB.
const SETS: usize = 8192;

/// A ban on an IPv4 address or an IPv6 /64, which is what one subscriber has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ban {
    /// Who is banned.
    pub network: IpNet,
    /// When the ban ends, as time since the epoch on [`Sentinel::now`](sentinel_core::Sentinel::now).
    pub until: Duration,
}

/// A change to the bans. A ban that runs its time ends without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BanEvent {
    /// An address crossed the threshold.
    Imposed(Ban),
    /// [`Access::lift_ban`](crate::Access::lift_ban) ended a ban.
    Lifted(Ban),
    /// A ban ended early, to keep within `max_bans`.
    Evicted(Ban),
}

pub(crate) type Listener = Arc<dyn Fn(BanEvent) + Send + Sync>;

pub(crate) struct Threshold {
    pub(crate) requests_over: u32,
    pub(crate) failures_over: f64,
    pub(crate) window: Duration,
    pub(crate) ban_for: Duration,
    pub(crate) max_bans: usize,
    pub(crate) exempt: AddressSet,
}

/// The first half of an IPv6 address. IPv4 addresses take the end of the multicast range, from
/// which no request comes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Client(u64);

impl Client {
    const IPV4: u64 = 0xffff_ffff << 32;

    #[inline]
    fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self(Self::IPV4 | u64::from(address.to_bits())),
            IpAddr::V6(address) => Self((address.to_bits() >> 64) as u64),
        }
    }

    fn ban(self, until: Duration) -> Ban {
        let network = match self.0 {
            Self::IPV4.. => IpAddr::from(Ipv4Addr::from_bits(self.0 as u32)).into(),
            half => Ipv6Net::new_assert(Ipv6Addr::from_bits(u128::from(half) << 64), 64).into(),
        };
        Ban { network, until }
    }
}

/// A client's requests in the window that its first one opened.
#[derive(Clone, Copy, Default)]
struct Tally {
    client: Client,
    /// In seconds since the epoch.
    window_ends: u64,
    requests: u32,
    failures: u32,
}

#[derive(Default)]
#[repr(align(128))]
struct Set(Mutex<Members>);

#[derive(Default)]
struct Members {
    tallies: [Tally; 4],
    bans: Vec<(Client, Duration)>,
}

impl Members {
    #[inline]
    fn time_left(&self, client: Client, now: Duration) -> Option<Duration> {
        let (_, until) = self.bans.iter().find(|&&(own, until)| own == client && until > now)?;
        Some(*until - now)
    }

    /// A newcomer replaces the tally with the fewest failures, so no crowd hides an offender.
    #[inline]
    fn tally(&mut self, client: Client, now: u64, window: Duration) -> &mut Tally {
        let worth =
            |tally: &Tally| (tally.window_ends > now).then_some((tally.failures, tally.requests));
        let own = self.tallies.iter().position(|it| it.client == client && it.window_ends > now);
        let at = own.unwrap_or_else(|| {
            let at =
                (0..self.tallies.len()).min_by_key(|&at| worth(&self.tallies[at])).unwrap_or(0);
            let window_ends = now + window.as_secs();
            self.tallies[at] = Tally { client, window_ends, ..Tally::default() };
            at
        });
        &mut self.tallies[at]
    }
}

pub(crate) struct Bans {
    sets: Box<[Set]>,
    hasher: RandomState,
    /// Every ban that the sets hold, soonest end first. It is locked before any set.
    by_end: Mutex<BTreeSet<(Duration, Client)>>,
    listeners: Mutex<Vec<Listener>>,
}

impl Bans {
    pub(crate) fn new() -> Self {
        Self {
            sets: (0..SETS).map(|_| Set::default()).collect(),
            hasher: RandomState::default(),
            by_end: Mutex::default(),
            listeners: Mutex::default(),
        }
    }

    pub(crate) fn listen(&self, listener: Listener) {
        self.listeners.lock().push(listener);
    }

    #[inline]
    fn set(&self, client: Client) -> &Mutex<Members> {
        &self.sets[self.hasher.hash_one(client) as usize % SETS].0
    }

    /// Starts fetching the address's tally from memory, which taking its lock would wait for.
    #[inline]
    pub(crate) fn prefetch(&self, address: IpAddr) {
        std::hint::black_box(self.set(Client::of(address)).is_locked());
    }

    pub(crate) fn time_left(&self, address: IpAddr, now: Duration) -> Option<Duration> {
        let client = Client::of(address);
        self.set(client).lock().time_left(client, now)
    }

    /// Counts a request, unless its address is banned: then it tells for how much longer.
    #[inline]
    pub(crate) fn count(
        &self,
        address: IpAddr,
        failed: bool,
        threshold: &Threshold,
        now: Duration,
    ) -> Option<Duration> {
        let client = Client::of(address);
        let mut members = self.set(client).lock();
        if let Some(left) = members.time_left(client, now) {
            return Some(left);
        }
        let tally = members.tally(client, now.as_secs(), threshold.window);
        tally.requests = tally.requests.saturating_add(1);
        tally.failures = tally.failures.saturating_add(failed.into());
        if tally.requests > threshold.requests_over
            && f64::from(tally.failures) / f64::from(tally.requests) > threshold.failures_over
        {
            *tally = Tally::default();
            drop(members);
            self.impose(client, threshold, now);
        }
        None
    }

    #[cold]
    fn impose(&self, client: Client, threshold: &Threshold, now: Duration) {
        let mut by_end = self.by_end.lock();
        if self.set(client).lock().time_left(client, now).is_some() {
            return;
        }
        let mut events = Vec::new();
        while let Some(&(until, other)) = by_end.first()
            && (until <= now || by_end.len() >= threshold.max_bans)
        {
            by_end.pop_first();
            self.set(other).lock().bans.retain(|&ban| ban != (other, until));
            events.extend((until > now).then(|| BanEvent::Evicted(other.ban(until))));
        }
        let until = now + threshold.ban_for;
        by_end.insert((until, client));
        self.set(client).lock().bans.push((client, until));
        drop(by_end);

        let ban = client.ban(until);
        tracing::warn!(network = %ban.network, ban_for = ?threshold.ban_for, "banned an address");
        events.into_iter().chain([BanEvent::Imposed(ban)]).for_each(|event| self.tell(event));
    }

    pub(crate) fn lift(&self, address: IpAddr, now: Duration) -> bool {
        let client = Client::of(address);
        let mut by_end = self.by_end.lock();
        let mut members = self.set(client).lock();
        let Some(left) = members.time_left(client, now) else { return false };
        members.bans.retain(|&(own, _)| own != client);
        by_end.remove(&(now + left, client));
        drop((members, by_end));
        self.tell(BanEvent::Lifted(client.ban(now + left)));
        true
    }

    pub(crate) fn list(&self, now: Duration) -> Vec<Ban> {
        let by_end = self.by_end.lock();
        let running = by_end.iter().filter(|(until, _)| *until > now);
        running.map(|&(until, client)| client.ban(until)).collect()
    }

    /// Holds no lock meanwhile, so that a listener can list and lift bans.
    fn tell(&self, event: BanEvent) {
        let listeners = self.listeners.lock().clone();
        listeners.iter().for_each(|listener| listener(event));
    }
}
