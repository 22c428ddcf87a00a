//! Records, and what becomes of them when their sink fails.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use sentinel_access::BoxError;
use sentinel_access::audit::{Audit, Counts, JsonLines, Record, Sink};

use crate::rig::{Rig, call, hashed, manual};

const DOCUMENT: &str = "apps: [{ id: shop, key_sha256: <secret>, roles: r }]\nroles: { r: GET /a }";
const PATIENCE: Duration = Duration::from_mins(1);

/// Takes bytes until it is full, and tells when it has refused some.
#[derive(Clone)]
struct Disk {
    bytes_and_size: Arc<Mutex<(Vec<u8>, usize)>>,
    refused: mpsc::Sender<()>,
}

impl Write for Disk {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let (bytes, size) = &mut *self.bytes_and_size.lock().unwrap();
        if bytes.len() == *size {
            _ = self.refused.send(());
            return Err(io::ErrorKind::StorageFull.into());
        }
        bytes.write(&text[..text.len().min(*size - bytes.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Disk {
    fn of_size(size: usize) -> (Self, mpsc::Receiver<()>) {
        let (refused, refusals) = mpsc::channel();
        (Self { bytes_and_size: Arc::new((Vec::new(), size).into()), refused }, refusals)
    }

    fn text(&self) -> String {
        String::from_utf8(self.bytes_and_size.lock().unwrap().0.clone()).unwrap()
    }
}

fn audited(sink: impl Sink, capacity: usize) -> (Rig, Audit) {
    let audit = Audit::with_capacity(sink, capacity).unwrap();
    (Rig::with(DOCUMENT, |builder| builder.audit(&audit)), audit)
}

fn send(rig: &Rig, ids: std::ops::Range<u32>) {
    for id in ids {
        rig.check(&call("/a").key("secret").with("x-request-id", &id.to_string())).unwrap();
    }
}

fn all(counts: Counts) -> [u64; 3] {
    [counts.written, counts.waiting, counts.lost]
}

#[test]
fn dropping_the_audit_writes_each_decision_as_a_line() {
    let (disk, _) = Disk::of_size(usize::MAX);
    let (rig, audit) = audited(JsonLines::new(disk.clone()), 10);
    rig.clock.advance(Duration::from_micros(1500));
    send(&rig, 1..2);
    rig.check(&call("POST /a").with("x-request-id", "2")).unwrap_err();
    drop(audit);
    let expected = r#"{"time":"2030-01-01T00:00:00.001Z","caller":"shop","address":"192.0.2.1","operation":"GET /a","decision":"allowed","request_id":"1"}
{"time":"2030-01-01T00:00:00.001Z","caller":null,"address":"192.0.2.1","operation":"POST /a","decision":"missing_key","request_id":"2"}
"#;
    assert_eq!(disk.text(), expected);
}

#[test]
fn the_record_in_the_manual_is_what_is_written() {
    let (disk, _) = Disk::of_size(usize::MAX);
    let (rig, audit) = audited(JsonLines::new(disk.clone()), 10);
    rig.access.load(&hashed(&DOCUMENT.replace("GET /a", "'/users/{id}'"))).unwrap();
    rig.clock.advance(Duration::from_mins(9 * 60 + 30) + Duration::from_millis(125));
    rig.check(&call("/users/{id}").key("secret").with("x-request-id", "7c1e")).unwrap();
    drop(audit);
    assert_eq!(manual("json\n")[1..], [disk.text()]);
}

#[test]
fn no_key_gets_into_a_record() {
    let (disk, _) = Disk::of_size(usize::MAX);
    let (rig, audit) = audited(JsonLines::new(disk.clone()), 10);
    let mut in_path = call("/secret");
    in_path.is_routed = false;
    let requests = [
        in_path,
        call("secret /a").key("secret"),
        call("/a").key("secret").with("x-request-id", "id-secret"),
        call("/a").key("wrong-secret").with("x-request-id", "wrong-secret"),
        call("/a").with("x-request-id", "snt_secret"),
    ];
    requests.iter().for_each(|request| drop(rig.check(request)));
    assert_eq!(audit.close(PATIENCE).written, 5);
    assert!(!disk.text().contains("secret"), "{}", disk.text());
}

#[test]
fn records_outlast_a_full_disk_in_order_and_the_overflow_is_counted() {
    // It fills up in the middle of the second record.
    let (disk, refusals) = Disk::of_size(200);
    let (rig, audit) = audited(JsonLines::new(disk.clone()), 10);
    send(&rig, 0..5);
    refusals.iter().take(2).for_each(drop);
    assert_eq!(all(audit.counts()), [1, 4, 0]);
    send(&rig, 5..20);
    assert_eq!(all(audit.counts()), [1, 10, 9]);

    disk.bytes_and_size.lock().unwrap().1 = usize::MAX;
    assert_eq!(all(audit.close(PATIENCE)), [11, 0, 9]);
    let text = disk.text();
    let records = text.lines().map(|it| serde_json::from_str::<serde_json::Value>(it).unwrap());
    assert!(records.map(|it| it["request_id"].clone()).eq((0..11).map(|id| id.to_string())));
}

#[test]
fn a_hung_sink_holds_up_neither_requests_nor_the_shutdown() {
    struct Hung(mpsc::Receiver<()>);

    impl Sink for Hung {
        fn write(&mut self, _: &mut Vec<Record>) -> Result<(), BoxError> {
            Ok(self.0.recv()?)
        }
    }

    let (_until_the_test_ends, hung) = mpsc::channel();
    let (rig, audit) = audited(Hung(hung), 10);
    send(&rig, 0..15);
    assert_eq!(all(audit.close(Duration::from_millis(50))), [0, 0, 15]);
    send(&rig, 15..16);
    assert_eq!(all(audit.counts()), [0, 0, 16]);
}
