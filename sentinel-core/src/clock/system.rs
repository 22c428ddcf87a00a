//! The system's clock: precise at low rates, and a ticking atomic under load.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, SystemTime};

use crossbeam_utils::CachePadded;

use super::{Nanos, nanos};
use crate::sync::fence;

const TICK: Duration = Duration::from_millis(1);
/// The ticker stops by itself after this many ticks, so callers never write to say they are busy.
const TICKS_PER_RUN: u32 = 250;
/// A tick costs about as much as this many precise readings.
const READINGS_PER_TICK: u32 = 256;

/// The time of the last tick, or 0 while the ticker rests.
static TICKED: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));
static STALE_UNTIL: AtomicU64 = AtomicU64::new(0);

struct Anchor {
    clock: quanta::Clock,
    counter: u64,
    since_epoch: Nanos,
    /// Nanoseconds in 2³² counts, which scales faster than asking the clock to.
    scale: u64,
}

static ANCHOR: LazyLock<Anchor> = LazyLock::new(|| {
    let clock = quanta::Clock::new();
    let (counter, scale) = (clock.raw(), clock.delta_as_nanos(0, 1 << 32));
    Anchor { clock, counter, since_epoch: nanos(wall()), scale }
});

/// Without the thread, every reading is simply precise.
static TICKER: LazyLock<Option<Thread>> = LazyLock::new(|| {
    let ticker = thread::Builder::new().name("sentinel-clock".into()).spawn(tick_when_woken);
    ticker.ok().map(|handle| handle.thread().clone())
});

thread_local! {
    /// How many precise readings this thread has taken since when.
    static READINGS: Cell<(u32, Nanos)> = const { Cell::new((0, 0)) };
}

#[expect(
    clippy::disallowed_methods,
    reason = "for schedules, and once to align windows with Java's"
)]
pub(crate) fn wall() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

#[inline]
pub(super) fn now() -> Nanos {
    let anchor = &*ANCHOR;
    let counts = anchor.clock.raw().saturating_sub(anchor.counter);
    anchor.since_epoch + ((u128::from(counts) * u128::from(anchor.scale)) >> 32) as Nanos
}

/// A cheaper reading that under load is about a millisecond old, or more if the tick is late.
#[inline]
pub(crate) fn recent() -> Nanos {
    match last_tick() {
        0 => now_while_resting(),
        ticked => ticked,
    }
}

#[inline]
pub(crate) fn last_tick() -> Nanos {
    TICKED.load(Relaxed)
}

/// The last moment at which [`recent`] could be behind; the far future while it still can.
pub(super) fn stale_until() -> Nanos {
    STALE_UNTIL.load(SeqCst)
}

#[cold]
fn now_while_resting() -> Nanos {
    let now = now();
    let (count, since) = READINGS.get();
    if count < READINGS_PER_TICK {
        READINGS.set((count + 1, since));
        return now;
    }
    READINGS.set((0, now));
    if now.saturating_sub(since) < nanos(TICK)
        && let Some(ticker) = &*TICKER
    {
        ticker.unpark();
    }
    now
}

fn tick_when_woken() {
    // Too slow for a caller's thread, and only a process under load gains from it.
    fence::prepare();
    loop {
        thread::park();
        STALE_UNTIL.store(Nanos::MAX, SeqCst);
        for _ in 0..TICKS_PER_RUN {
            TICKED.store(now(), SeqCst);
            thread::sleep(TICK);
        }
        TICKED.store(0, SeqCst);
        STALE_UNTIL.store(now(), SeqCst);
    }
}
