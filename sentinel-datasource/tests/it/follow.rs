//! The shared loop, driven by a source of the test's own under paused time.

use std::{fs, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sentinel_core::Sentinel;
use sentinel_datasource::{Document, Error, ErrorKind, Source, Sources, publish, watch};
use tokio::{
    sync::watch::{Receiver, Sender},
    time::{Instant, sleep},
};

use crate::support::*;

type Answer = Option<Result<String, ErrorKind>>;

/// The server's side. With no answer set, it hangs.
#[derive(Clone, Default)]
struct Remote {
    answer: Sender<Answer>,
    fetches: Arc<Mutex<Vec<Instant>>>,
}

struct Client {
    name: &'static str,
    answer: Receiver<Answer>,
    fetches: Arc<Mutex<Vec<Instant>>>,
}

impl Remote {
    fn holding(text: &str) -> Self {
        let remote = Self::default();
        remote.set(text);
        remote
    }

    fn failing(kind: ErrorKind) -> Self {
        let remote = Self::default();
        remote.fail(kind);
        remote
    }

    fn set(&self, text: &str) {
        self.answer.send_replace(Some(Ok(text.into())));
    }

    fn fail(&self, kind: ErrorKind) {
        self.answer.send_replace(Some(Err(kind)));
    }

    fn named(&self, name: &'static str) -> Sources {
        Client { name, answer: self.answer.subscribe(), fetches: self.fetches.clone() }.into()
    }

    fn source(&self) -> Sources {
        self.named("remote")
    }
}

impl Source for Client {
    fn name(&self) -> String {
        self.name.into()
    }

    async fn fetch(&mut self) -> Result<Document, Error> {
        self.fetches.lock().push(Instant::now());
        let answer = self.answer.wait_for(Option::is_some).await.unwrap().clone().unwrap();
        let document = answer.map(|text| Document::new(text).with_revision("r1"));
        document.map_err(|kind| Error::new(kind, "no luck"))
    }

    async fn changed(&mut self) {
        self.answer.changed().await.unwrap();
    }
}

const A_WHILE: Duration = Duration::from_secs(600);

#[tokio::test(start_paused = true)]
async fn a_bad_empty_or_deleted_document_keeps_the_last_good_rules() {
    let (sentinel, remote) = (Sentinel::new(), Remote::holding(&policy(1)));
    let watch = watch(&sentinel, remote.source()).await.unwrap();
    let whole = policy(9);
    for (good, bad) in (1..).zip(["{ nonsense", &whole[..40], "", " \n", "# only a comment"]) {
        remote.set(bad);
        failure(&watch, ErrorKind::Invalid).await;
        assert_eq!(limit(&sentinel), Some(good), "after {bad:?}");
        remote.set(&policy(good + 1));
        let status = until(&watch, |rows| rows[0].last_error.is_none()).await.remove(0);
        assert_eq!((status.version, limit(&sentinel)), (good as u64 + 1, Some(good + 1)));
    }
    remote.fail(ErrorKind::Missing);
    failure(&watch, ErrorKind::Missing).await;
    assert_eq!(limit(&sentinel), Some(6));
}

#[tokio::test(start_paused = true)]
async fn an_explicit_empty_list_clears_the_rules() {
    let (sentinel, remote) = (Sentinel::new(), Remote::holding(&java_flow(1)));
    let watch = watch(&sentinel, remote.source().kind("flow".parse().unwrap())).await.unwrap();
    assert_eq!(limit(&sentinel), Some(1));
    remote.set("[]");
    let status = until(&watch, |rows| rows[0].version == 2).await;
    assert_eq!((status[0].rules, limit(&sentinel)), (0, None));
}

#[tokio::test(start_paused = true)]
async fn the_same_text_again_is_a_success_but_no_new_version() {
    let (sentinel, remote) = (Sentinel::new(), Remote::holding(&policy(1)));
    let watch = watch(&sentinel, remote.source()).await.unwrap();
    remote.fail(ErrorKind::Unavailable);
    failure(&watch, ErrorKind::Unavailable).await;
    remote.set(&policy(1));
    let status = until(&watch, |rows| rows[0].last_error.is_none()).await.remove(0);
    assert_eq!((status.version, status.rules, status.revision.as_deref()), (1, 1, Some("r1")));
    assert!(status.last_success.is_some() && status.last_failure.is_some());
}

#[tokio::test(start_paused = true)]
async fn each_source_owns_its_rules() {
    let sentinel = Sentinel::new();
    let (first, second) = (Remote::holding(&policy(1)), Remote::holding(&policy_for("b", 2)));
    let both = watch(&sentinel, [first.named("first"), second.named("second")]).await.unwrap();
    let third = Remote::holding(&policy_for("c", 3));
    let separate = watch(&sentinel, third.named("third")).await.unwrap();
    let limits = || ["a", "b", "c"].map(|resource| limit_of(&sentinel, resource));
    assert_eq!(limits(), [Some(1), Some(2), Some(3)]);

    second.set(r#"{"resources": []}"#);
    until(&both, |rows| rows[1].version == 2).await;
    assert_eq!(limits(), [Some(1), None, Some(3)]);
    separate.unload();
    assert_eq!(limits(), [Some(1), None, None]);
}

#[tokio::test(start_paused = true)]
async fn an_exact_entry_beats_a_catch_all_whatever_another_source_holds() {
    let text = r#"{"resources": [
        {"match": "*", "limits": [{"concurrency": 10}]},
        {"match": "a", "limits": [{"concurrency": 100}]}
    ]}"#;
    let (sentinel, first, second) =
        (Sentinel::new(), Remote::holding(text), Remote::holding(&policy_for("b", 2)));
    let _watch = watch(&sentinel, [first.named("first"), second.named("second")]).await.unwrap();
    assert_eq!(["a", "b", "c"].map(|name| limit_of(&sentinel, name)), [100, 2, 10].map(Some));
}

#[tokio::test(start_paused = true)]
async fn an_app_starts_loudly_without_its_source_and_gets_the_rules_later() {
    let down = [ErrorKind::Unavailable, ErrorKind::Missing].map(Remote::failing);
    for remote in down.into_iter().chain([Remote::default(), Remote::holding("{ bad")]) {
        let (sentinel, (logs, _guard)) = (Sentinel::new(), Logs::capture());
        let watch = watch(&sentinel, remote.source()).await.unwrap();
        assert_eq!(limit(&sentinel), None);
        assert_mentions(&logs.text(), "ERROR sentinel_datasource::watch: STARTING WITHOUT");
        remote.set(&policy(1));
        in_force(&watch, &sentinel, 1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_app_can_wait_for_its_rules() {
    let (sentinel, remote) = (Sentinel::new(), Remote::failing(ErrorKind::Unavailable));
    let error = watch(&sentinel, remote.source().wait(A_WHILE)).await.unwrap_err();
    assert_eq!(error.to_string(), "remote: no luck");

    let come_up = async {
        sleep(A_WHILE / 2).await;
        remote.set(&policy(1));
    };
    let (watch, ()) = tokio::join!(watch(&sentinel, remote.source().wait(Duration::MAX)), come_up);
    assert_eq!((watch.unwrap().status()[0].version, limit(&sentinel)), (1, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn refused_credentials_stop_the_start_and_leave_no_rules_behind() {
    let (good, denied) = (Remote::holding(&policy(1)), Remote::failing(ErrorKind::Denied));
    let sentinel = Sentinel::new();
    let error = watch(&sentinel, [good.named("good"), denied.source()]).await.unwrap_err();
    assert_eq!((error.kind(), limit(&sentinel)), (ErrorKind::Denied, None));
}

#[tokio::test(start_paused = true)]
async fn a_source_that_can_never_work_stops_the_start() {
    let remote = Remote::failing(ErrorKind::Settings);
    let began = Instant::now();
    for source in [remote.source(), remote.source().wait(A_WHILE)] {
        let error = watch(&Sentinel::new(), source).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Settings);
    }
    assert_eq!(began.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_leaves_the_rules_of_an_earlier_watch_alone() {
    let (sentinel, remote) = (Sentinel::new(), Remote::holding(&policy(1)));
    let _earlier = watch(&sentinel, remote.source()).await.unwrap();
    watch(&sentinel, Remote::failing(ErrorKind::Denied).source()).await.unwrap_err();
    assert_eq!(limit(&sentinel), Some(1));
}

#[tokio::test(start_paused = true)]
async fn an_optional_document_may_be_absent_until_it_has_existed() {
    let (sentinel, remote) = (Sentinel::new(), Remote::failing(ErrorKind::Missing));
    let watch = watch(&sentinel, remote.source().optional().wait(A_WHILE)).await.unwrap();
    assert!(watch.status()[0].last_error.is_none());
    remote.set(&policy(1));
    in_force(&watch, &sentinel, 1).await;
    remote.fail(ErrorKind::Missing);
    failure(&watch, ErrorKind::Missing).await;
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_of_the_last_good_document_protects_the_next_start() {
    let (dir, remote) = (tempfile::tempdir().unwrap(), Remote::holding(&policy(1)));
    let source = || remote.source().snapshot_dir(dir.path().join("new")).wait(A_WHILE);
    let first_run = watch(&Sentinel::new(), source()).await.unwrap();
    remote.set(&policy(2));
    until(&first_run, |rows| rows[0].version == 2).await;
    remote.set("{ bad");
    failure(&first_run, ErrorKind::Invalid).await;
    drop(first_run);
    assert_eq!(fs::read_dir(dir.path().join("new")).unwrap().count(), 1);

    remote.fail(ErrorKind::Unavailable);
    let sentinel = Sentinel::new();
    let watch = watch(&sentinel, source()).await.unwrap();
    assert_eq!((watch.status()[0].from_snapshot, limit(&sentinel)), (true, Some(2)));
    remote.set(&policy(3));
    until(&watch, |rows| !rows[0].from_snapshot).await;
    assert_eq!(limit(&sentinel), Some(3));
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_cannot_be_written_costs_only_a_warning() {
    let (not_a_folder, (logs, _guard)) = (tempfile::NamedTempFile::new().unwrap(), Logs::capture());
    let (sentinel, remote) = (Sentinel::new(), Remote::holding(&policy(1)));
    let watch = watch(&sentinel, remote.source().snapshot_dir(&not_a_folder)).await.unwrap();
    assert!(watch.status()[0].last_error.is_none());
    assert_eq!(limit(&sentinel), Some(1));
    assert_mentions(&logs.text(), "the snapshot was not saved");
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_retried_with_growing_uneven_pauses_and_logged_once() {
    let (remote, (logs, _guard)) = (Remote::failing(ErrorKind::Unavailable), Logs::capture());
    let _watch = watch(&Sentinel::new(), remote.source()).await.unwrap();
    sleep(A_WHILE).await;
    let pauses: Vec<_> =
        remote.fetches.lock().windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect();
    assert!((250..=501).contains(&pauses[0]), "{pauses:?}");
    assert!(pauses[6..].iter().all(|pause| (15_000..=30_001).contains(pause)), "{pauses:?}");
    assert!(pauses[6..].iter().any(|&pause| pause != pauses[6]), "{pauses:?}");
    assert_eq!(logs.text().matches("no luck").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_handle_stops_the_source_and_keeps_the_rules() {
    let (sentinel, remote) = (Sentinel::new(), Remote::holding(&policy(1)));
    drop(watch(&sentinel, remote.source()).await.unwrap());
    remote.set(&policy(2));
    sleep(A_WHILE).await;
    assert_eq!((remote.answer.receiver_count(), limit(&sentinel)), (0, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_source_that_panics_shows_in_the_status() {
    let (sentinel, remote) = (Sentinel::new(), Remote::holding(&policy(1)));
    let watch = watch(&sentinel, remote.source()).await.unwrap();
    // The client unwraps its channel.
    drop(remote);
    assert_mentions(&failure(&watch, ErrorKind::Unavailable).await, "panicked");
    assert_eq!(limit(&sentinel), Some(1));
}

#[tokio::test]
async fn a_source_is_read_only_unless_it_says_otherwise() {
    let error = publish(Remote::default().source(), &policy(1)).await.unwrap_err();
    assert_mentions(&error, "cannot be published to");
}
