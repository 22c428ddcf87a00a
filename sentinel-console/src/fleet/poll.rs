//! Asks every node what has happened since it was last asked.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sentinel_admin::report::{Snapshot, Source, SourcePolicy};
use tokio::task::JoinSet;

use super::traffic::Round;
use super::{App, Contact, client, java};
use crate::console::{Parts, Shared};
use crate::error::{Error, Result};
use crate::rules::fingerprint;

const FORGET_AFTER_MS: i64 = 600_000;
/// How long a round waits for a slow node, whose answer then counts by itself.
const PATIENCE: Duration = Duration::from_millis(800);

struct Question {
    contact: Contact,
    since_ms: Option<u64>,
    started_ms: u64,
    sources: Vec<Source>,
}

enum Answer {
    /// With the digests of its policies, if they may have changed.
    Snapshot(Box<Snapshot>, Option<Vec<String>>),
    Metrics {
        since_ms: u64,
        lines: String,
    },
}

type Reply = (SocketAddr, Result<Answer, String>);

/// One round for every app.
pub(crate) async fn poll(console: &Shared) -> Result {
    let apps = console.fleet.apps().into_iter();
    let rounds: JoinSet<_> = apps.map(|(name, app)| round(console.clone(), name, app)).collect();
    rounds.join_all().await.into_iter().collect()
}

async fn round(console: Shared, name: String, app: Arc<Mutex<App>>) -> Result {
    let mut asking = JoinSet::new();
    for question in questions(&mut app.lock(), console.now_ms()) {
        let console = console.clone();
        asking.spawn(async move { (question.contact.address, ask(&console, question).await) });
    }
    // On a clock that stands still, no answer is late.
    let patience = if console.settings.clock.is_some() { Duration::MAX } else { PATIENCE };
    let mut replies = Vec::new();
    let gather = async {
        while let Some(reply) = asking.join_next().await {
            replies.extend(reply);
        }
    };
    if tokio::time::timeout(patience, gather).await.is_err() {
        let (console, app) = (console.clone(), Arc::clone(&app));
        tokio::spawn(async move {
            while let Some(reply) = asking.join_next().await {
                absorb(&mut app.lock(), reply.into_iter().collect(), console.now_s());
            }
        });
    }
    let save = move |console: &Parts| {
        absorb(&mut app.lock(), replies, console.now_s());
        let (minutes, gauges) = app.lock().traffic.drain(console.now_s());
        if minutes.is_empty() && gauges.is_empty() {
            return Ok::<_, Error>(());
        }
        console.store.save(&name, &minutes, &gauges)
    };
    console.blocking(save).await
}

fn questions(app: &mut App, now_ms: i64) -> Vec<Question> {
    app.nodes.retain(|_, node| now_ms - node.heartbeat_ms < FORGET_AFTER_MS);
    let due = app.nodes.values_mut().filter(|it| !it.is_silent(now_ms) && !it.is_being_polled);
    due.map(|node| {
        node.is_being_polled = true;
        let (contact, since_ms, started_ms) = (node.contact, node.since_ms, node.started_ms);
        Question { contact, since_ms, started_ms, sources: node.sources.clone() }
    })
    .collect()
}

async fn ask(console: &Parts, question: Question) -> Result<Answer, String> {
    let Question { contact, since_ms, started_ms, sources } = question;
    if contact.is_java {
        let until_ms = console.now_s() as u64 * 1000;
        let since_ms = since_ms.unwrap_or(until_ms.saturating_sub(1000));
        let path = format!("/metric?startTime={since_ms}&endTime={until_ms}&refetch=false");
        let lines = String::from_utf8_lossy(&client::get(console, contact, &path).await?).into();
        return Ok(Answer::Metrics { since_ms, lines });
    }
    let query = since_ms.map(|since| format!("?since={since}")).unwrap_or_default();
    let snapshot: Snapshot =
        client::get_json(console, contact, &format!("/api/snapshot{query}")).await?;
    let editions = |sources: &[Source]| {
        Vec::from_iter(sources.iter().map(|it| (it.version, it.rules, it.edited)))
    };
    let mut digests = None;
    if started_ms != snapshot.started_ms || editions(&sources) != editions(&snapshot.sources) {
        let policies: Vec<SourcePolicy> =
            client::get_json(console, contact, "/api/policies").await?;
        digests = Some(policies.iter().map(|it| fingerprint(&it.policy)).collect());
    }
    Ok(Answer::Snapshot(Box::new(snapshot), digests))
}

fn absorb(app: &mut App, replies: Vec<Reply>, now_s: i64) {
    let mut round = Round::default();
    for (address, answer) in replies {
        let Some(node) = app.nodes.get_mut(&address) else { continue };
        (node.is_being_polled, node.error) = (false, None);
        match answer {
            Ok(Answer::Snapshot(snapshot, digests)) => {
                node.absorb(*snapshot, &mut round);
                digests.into_iter().for_each(|digests| node.digests = digests);
            }
            Ok(Answer::Metrics { since_ms, lines }) => {
                node.since_ms = Some(java::read_metrics(&lines, since_ms, &mut round));
            }
            Err(error) => node.error = Some(error),
        }
    }
    app.traffic.add(round, now_s);
}
