//! What makes a cluster limit valid, and its id when none is written.

use super::{Checked, Validator};
use crate::rules::error::{ensure, invalid, unknown};
use crate::rules::java::CARRIED_CLUSTER_FIELDS;
use crate::rules::{Algorithm, Cluster, Limit, Policy, ResourcePolicy, Target, Warning};

pub(super) fn fill_ids(policy: &mut Policy) {
    for entry in &mut policy.resources {
        for limit in entry.limits.iter_mut().flatten() {
            if let Some(cluster) = limit.cluster.take_if(|cluster| cluster.id == 0) {
                limit.cluster = Some(Cluster { id: derived_id(&entry.target, limit), ..cluster });
            }
        }
    }
}

/// A hash of what the limit counts, but not of how many. Nodes that run different releases must
/// agree on it, so it is spelled out here (FNV-1a) and must never change.
fn derived_id(target: &Target, limit: &Limit) -> u64 {
    let target = match target {
        Target::Match(selector) => (selector.method().unwrap_or("match"), selector.pattern()),
        Target::Regex(regex) => ("regex", regex.as_str()),
        Target::Group(name) => ("group", name.as_str()),
    };
    let period = limit.rate.map(|rate| rate.period.as_nanos());
    let Limit { name, key, only, origin, entrance, .. } = limit;
    let identity = serde_json::to_vec(&(target, period, name, key, only, origin, entrance));
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = identity.into_iter().flatten().fold(0xcbf2_9ce4_8422_2325, step);
    Cluster::DERIVED_IDS.start | ((hash ^ (hash >> 52)) % Cluster::DERIVED_IDS.start)
}

impl Validator {
    pub(super) fn cluster(
        &mut self,
        entry: &ResourcePolicy,
        limit: &Limit,
        name: Option<&str>,
    ) -> Checked {
        let Some(cluster) = &limit.cluster else { return Ok(()) };
        ensure!(limit.rate.is_some(), "cluster", "needs a rate: nodes share no calls in flight");
        ensure!(limit.related.is_none(), "cluster", "cannot measure a related resource");
        ensure!(limit.step.is_none(), "step", "does not go with `cluster`");
        ensure!(limit.buffer.is_none(), "buffer", "does not go with `cluster`; use `burst`");
        let counts_together = match &entry.target {
            Target::Match(selector) => entry.shared || selector.name().is_some(),
            Target::Regex(_) => entry.shared,
            Target::Group(_) => true,
        };
        ensure!(counts_together, "cluster", "on a pattern needs `shared: true` on the entry");
        let is_shaped = match limit.algorithm() {
            Algorithm::JavaPacing | Algorithm::JavaParamPacing => true,
            Algorithm::JavaParamBucket => limit.burst.is_some(),
            Algorithm::JavaWindow => limit.warm_up.is_some(),
            algorithm => {
                let is_plain = algorithm != Algorithm::Pacing && limit.warm_up.is_none();
                ensure!(is_plain, "cluster", "does not go with pacing or `warm_up`");
                false
            }
        };
        if is_shaped {
            let message = "a cluster ignores this rule's pacing, warm-up and burst, as in Java";
            self.warnings.push(Warning::new(&limit.place, name, "", message.into()));
        }
        let carried = CARRIED_CLUSTER_FIELDS.map(|(field, _)| field);
        if let Some(stray) = cluster.java.keys().find(|key| !carried.contains(&key.as_str())) {
            return Err(unknown("field", stray, carried).in_field("cluster.java"));
        }
        ensure!(i64::try_from(cluster.id).is_ok(), "cluster.id", "is out of range");
        let label = format!("{} ({})", limit.place.as_str(), name.unwrap_or_default());
        match self.cluster_ids.insert((!limit.key.is_empty(), cluster.id), label) {
            None => Ok(()),
            Some(other) if Cluster::DERIVED_IDS.contains(&cluster.id) => {
                let error = invalid!("has the same id as {other}; give one of them a `name`");
                Err(error.in_field("cluster"))
            }
            Some(other) => {
                Err(invalid!("{} is also the id of {other}", cluster.id).in_field("cluster.id"))
            }
        }
    }
}
