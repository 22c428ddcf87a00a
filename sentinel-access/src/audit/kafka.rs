use std::fmt;
use std::sync::mpsc::{self, Receiver, Sender};

use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext};

use super::{Record, Sink};
use crate::BoxError;

/// Sends each record to a Kafka topic as JSON, keyed by its request id.
///
/// A record leaves the spool once the brokers have acknowledged it. One whose acknowledgement is
/// lost is sent again, so consumers can see it twice.
///
/// ```no_run
/// use sentinel_access::audit::rdkafka::ClientConfig;
/// use sentinel_access::audit::{Audit, Kafka};
///
/// let mut config = ClientConfig::new();
/// config.set("bootstrap.servers", "127.0.0.1:9092");
/// let audit = Audit::new(Kafka::new(&config, "audit")?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Kafka {
    producer: ThreadedProducer<Reporter>,
    /// The fate of each message, with its record's place in the batch.
    reports: Receiver<(usize, KafkaResult<()>)>,
    topic: String,
}

struct Reporter(Sender<(usize, KafkaResult<()>)>);

impl ClientContext for Reporter {}

impl ProducerContext for Reporter {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, place: usize) {
        let fate = result.as_ref().map(drop).map_err(|(error, _)| error.clone());
        // Nobody listens once the sink is dropped.
        _ = self.0.send((place, fate));
    }
}

impl Kafka {
    /// A sink with this producer configuration. It needs no broker to be up.
    ///
    /// Unless it is set, `message.timeout.ms` is 5 seconds: an outage is logged after that long.
    pub fn new(config: &ClientConfig, topic: &str) -> KafkaResult<Self> {
        let mut config = config.clone();
        if config.get("message.timeout.ms").or(config.get("delivery.timeout.ms")).is_none() {
            config.set("message.timeout.ms", "5000");
        }
        // Successes must be reported too, or a batch would never be known to have ended.
        config.set("delivery.report.only.error", "false");
        let (sender, reports) = mpsc::channel();
        let producer = config.create_with_context(Reporter(sender))?;
        Ok(Self { producer, reports, topic: topic.into() })
    }
}

impl Sink for Kafka {
    fn write(&mut self, records: &mut Vec<Record>) -> Result<(), BoxError> {
        let payloads = records.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>()?;
        let (mut sent, mut outcome) = (0, Ok(()));
        for (place, (record, payload)) in records.iter().zip(&payloads).enumerate() {
            let message = BaseRecord::with_opaque_to(&self.topic, place);
            match self.producer.send(message.key(record.request_id.as_str()).payload(payload)) {
                Ok(()) => sent += 1,
                Err((error, _)) => outcome = Err(error),
            }
        }
        let mut is_stored = vec![false; records.len()];
        for (place, fate) in self.reports.iter().take(sent) {
            is_stored[place] = fate.is_ok();
            outcome = outcome.and(fate);
        }
        let mut is_stored = is_stored.into_iter();
        records.retain(|_| is_stored.next() != Some(true));
        Ok(outcome?)
    }
}

impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kafka").field("topic", &self.topic).finish_non_exhaustive()
    }
}
