//! The shop's made-up traffic. Every three minutes its payment provider has a bad spell.

use std::time::Duration;

use fastrand::Rng;
use sentinel_core::rules::KeySource;
use sentinel_core::{Admission, Context, Request, Sentinel};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use crate::error::Result;

pub(super) const DATABASE: &str = "orders-db";
const PAYMENTS: &str = "payment-provider";
const TICK: Duration = Duration::from_millis(20);

struct Route {
    method: &'static str,
    path: &'static str,
    per_second: f64,
    work_ms: f64,
    calls: Option<&'static str>,
}

const ROUTES: [Route; 6] = [
    Route { method: "GET", path: "/search", per_second: 70.0, work_ms: 18.0, calls: None },
    Route { method: "GET", path: "/items/{itemId}", per_second: 90.0, work_ms: 4.0, calls: None },
    Route {
        method: "GET",
        path: "/orders/{orderId}",
        per_second: 30.0,
        work_ms: 3.0,
        calls: Some(DATABASE),
    },
    Route { method: "GET", path: "/users/{userId}", per_second: 20.0, work_ms: 5.0, calls: None },
    Route { method: "POST", path: "/cart", per_second: 15.0, work_ms: 6.0, calls: Some(DATABASE) },
    Route {
        method: "POST",
        path: "/checkout",
        per_second: 12.0,
        work_ms: 9.0,
        calls: Some(PAYMENTS),
    },
];

struct Visit {
    route: &'static Route,
    user: u32,
    id: u32,
}

impl Request for Visit {
    fn key(&self, source: &KeySource, found: &mut dyn FnMut(&str)) {
        match source {
            KeySource::Ip => found(&format!("203.0.113.{}", self.user % 250)),
            KeySource::Path(_) => found(&self.id.to_string()),
            _ => found(&format!("user-{}", self.user)),
        }
    }

    fn method(&self) -> Option<&str> {
        Some(self.route.method)
    }
}

pub(super) async fn run(sentinel: &Sentinel, seed: u64) -> Result {
    let (start, mut random, mut ticks) = (Instant::now(), Rng::with_seed(seed), interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        let seconds = (ticks.tick().await - start).as_secs_f64();
        let (tide, is_bad_spell) =
            (1.0 + 0.3 * (seconds / 14.0).sin(), (45.0..85.0).contains(&(seconds % 180.0)));
        for route in &ROUTES {
            for _ in 0..(route.per_second * tide * TICK.as_secs_f64() + random.f64()) as u32 {
                // A few users and items get most of the calls.
                let mut skewed = || (random.f64().powi(5) * 900.0) as u32;
                let visit = Visit { route, user: 7 + skewed(), id: 1001 + skewed() };
                tokio::spawn(serve(sentinel.clone(), visit, is_bad_spell, random.fork()));
            }
        }
    }
}

async fn serve(sentinel: Sentinel, visit: Visit, is_bad_spell: bool, mut random: Rng) {
    let Route { path, work_ms, calls, .. } = *visit.route;
    let entry = match sentinel.prepare(path).route(path).inbound().admit_request(&visit) {
        Ok(Admission::Now(entry)) => entry,
        Ok(Admission::Queued(queued)) => {
            sleep(queued.wait()).await;
            queued.start()
        }
        Err(_) => return,
    };
    work(work_ms, &mut random).await;
    let Some(name) = calls else { return };
    let inner = Context::new().with_entrance(path).run(|| sentinel.prepare(name).try_enter());
    let Ok(inner) = inner else { return entry.fail() };
    let (work_ms, failures) = match name {
        PAYMENTS if is_bad_spell => (420.0, 0.6),
        PAYMENTS => (40.0, 0.005),
        _ => (7.0, 0.0),
    };
    work(work_ms, &mut random).await;
    if random.f64() < failures {
        inner.fail();
        entry.fail();
    }
}

async fn work(mean_ms: f64, random: &mut Rng) {
    sleep(Duration::from_secs_f64(mean_ms * (0.6 + 1.6 * random.f64().powi(3)) / 1e3)).await;
}
