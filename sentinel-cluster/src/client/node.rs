//! A node's cluster limits, as the engine asks for them.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use sentinel_core::Sentinel;
use sentinel_core::cluster::{Allowance, ClusterLimit, Coordinator};
use tokio::time::sleep;
use tracing::error;

use super::allowance::{Account, Handle};
use super::link::Link;
use crate::Error;
use crate::terms::{RuleId, SECOND, Terms};

pub(super) struct Node {
    pub(super) link: Arc<Link>,
    accounts: Mutex<HashMap<RuleId, Arc<Handle>>>,
}

impl Coordinator for Node {
    fn join(&self, ClusterLimit { limit, .. }: ClusterLimit<'_>) -> Arc<dyn Allowance> {
        let terms = Terms::of(limit).expect("validation gives every cluster limit a rate");
        let mut accounts = self.accounts.lock();
        let open = || Account::open(terms.clone(), self.link.clone()).into();
        let handle = accounts.entry(terms.id).or_insert_with(open);
        handle.0.revise(terms);
        handle.clone()
    }
}

impl Node {
    pub(super) fn new(link: Arc<Link>) -> Self {
        Self { link, accounts: Mutex::default() }
    }

    /// Closes the accounts of rules that are gone, and reports what the store cannot tell apart or
    /// does not know.
    pub(super) async fn follow_rules(&self, host: &Sentinel) {
        let (mut generation, mut survey) = (None, Survey::default());
        loop {
            if generation.replace(host.generation()) != Some(host.generation()) {
                survey = Survey::of(host);
                self.accounts.lock().retain(|id, _| survey.labels.contains_key(id));
            }
            let mut problems = survey.duplicates.clone();
            for (id, _) in self.accounts.lock().iter().filter(|(_, it)| it.0.is_unknown()) {
                let unknown =
                    |label| format!("the token server has no id {} for {label}", id.number);
                problems.extend(survey.labels.get(id).map(unknown));
            }
            problems.sort();
            let known =
                std::mem::replace(&mut self.link.board.rest.lock().problems, problems.clone());
            problems
                .iter()
                .filter(|it| known.binary_search(it).is_err())
                .for_each(|it| error!("{it}"));
            sleep(SECOND).await;
        }
    }
}

#[derive(Default)]
struct Survey {
    labels: HashMap<RuleId, String>,
    duplicates: Vec<String>,
}

impl Survey {
    fn of(host: &Sentinel) -> Self {
        let mut survey = Self::default();
        for (source, rules) in host.rules() {
            for (Terms { id, .. }, second) in Terms::all(&source, &rules) {
                if let Some(first) = survey.labels.insert(id, second.clone()) {
                    let duplicate = Error::DuplicateId { id: id.number, first, second };
                    survey.duplicates.push(duplicate.to_string());
                }
            }
        }
        survey
    }
}
