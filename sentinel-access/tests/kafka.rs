//! The Kafka sink, on librdkafka's mock cluster. `scripts/real-servers kafka` runs this.

#[expect(dead_code, reason = "the other suite uses the rest")]
#[path = "checks/rig.rs"]
mod rig;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;

use sentinel_access::BoxError;
use sentinel_access::audit::rdkafka::consumer::{BaseConsumer, Consumer};
use sentinel_access::audit::rdkafka::mocking::MockCluster;
use sentinel_access::audit::rdkafka::producer::DefaultProducerContext;
use sentinel_access::audit::rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use sentinel_access::audit::{Audit, Kafka, Record, Sink};

use crate::rig::{Rig, call};

const PATIENCE: Duration = Duration::from_mins(1);

/// Tells whether each batch went through.
struct Observed(Kafka, mpsc::Sender<bool>);

impl Sink for Observed {
    fn write(&mut self, records: &mut Vec<Record>) -> Result<(), BoxError> {
        let outcome = self.0.write(records);
        _ = self.1.send(outcome.is_ok());
        outcome
    }
}

struct Setup {
    rig: Rig,
    audit: Audit,
    batches: mpsc::Receiver<bool>,
    config: ClientConfig,
    cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Setup {
    fn new(capacity: usize) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("audit", 1, 1).unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap_servers());
        config.set("reconnect.backoff.max.ms", "200");
        let sink = Kafka::new(config.clone().set("message.timeout.ms", "1000"), "audit").unwrap();
        let (sender, batches) = mpsc::channel();
        let audit = Audit::with_capacity(Observed(sink, sender), capacity).unwrap();
        let rig = Rig::with("public: /a", |builder| builder.audit(&audit));
        Self { rig, audit, batches, config, cluster }
    }

    fn send(&self, ids: Range<u32>) {
        for id in ids {
            self.rig.check(&call("/a").with("x-request-id", &id.to_string())).unwrap();
        }
    }

    fn until_a_batch_fails(&self) {
        while self.batches.recv_timeout(PATIENCE).unwrap() {}
    }

    /// The request ids in the topic.
    fn stored(&self) -> BTreeSet<u32> {
        let consumer: BaseConsumer = self.config.clone().set("group.id", "test").create().unwrap();
        let (_, end) = consumer.fetch_watermarks("audit", 0, PATIENCE).unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset("audit", 0, Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        let ids = (0..end).map(|_| {
            let message = consumer.poll(PATIENCE).unwrap().unwrap();
            let record: serde_json::Value =
                serde_json::from_slice(message.payload().unwrap()).unwrap();
            let id = record["request_id"].as_str().unwrap();
            assert_eq!(message.key(), Some(id.as_bytes()));
            id.parse().unwrap()
        });
        ids.collect()
    }
}

#[test]
fn records_survive_an_outage_and_are_flushed_at_shutdown() {
    let setup = Setup::new(10_000);
    setup.send(0..100);
    while setup.audit.counts().written < 100 {
        std::thread::sleep(Duration::from_millis(10));
    }
    setup.batches.try_iter().for_each(drop);

    setup.cluster.broker_down(1).unwrap();
    setup.send(100..6000);
    setup.until_a_batch_fails();
    setup.until_a_batch_fails();
    let counts = setup.audit.counts();
    assert_eq!((counts.written, counts.waiting, counts.lost), (100, 5900, 0));

    setup.cluster.broker_up(1).unwrap();
    setup.send(6000..6100);
    let counts = setup.audit.close(PATIENCE);
    assert_eq!((counts.written, counts.lost), (6100, 0));
    assert_eq!(setup.stored(), (0..6100).collect());
}

#[test]
fn what_the_spool_cannot_hold_is_counted() {
    let setup = Setup::new(50);
    setup.cluster.broker_down(1).unwrap();
    setup.send(0..80);
    setup.until_a_batch_fails();
    setup.cluster.broker_up(1).unwrap();
    let counts = setup.audit.close(PATIENCE);
    assert_eq!((counts.written, counts.lost), (50, 30));
    assert_eq!(setup.stored(), (0..50).collect());
}

#[test]
fn a_shutdown_during_an_outage_counts_what_is_left() {
    let setup = Setup::new(50);
    setup.cluster.broker_down(1).unwrap();
    setup.send(0..20);
    let counts = setup.audit.close(Duration::from_millis(300));
    assert_eq!((counts.written, counts.waiting, counts.lost), (0, 0, 20));
}
