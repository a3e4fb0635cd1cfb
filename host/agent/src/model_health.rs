//! Whether the agents' models answer, by their last turn or the last probe.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use sandgate_core::{Failure, FailureKind, SourceStatus};

use crate::{Generation, pipeline::is_outage};

/// Between two probes, and for one.
pub(crate) const PROBE_INTERVAL: Duration = Duration::from_secs(5);

/// The models that are down, and why.
#[derive(Default)]
pub(crate) struct ModelHealth(Mutex<HashMap<String, Failure>>);

impl ModelHealth {
    /// Notes how a turn went. A failure that is the request's own fault says nothing.
    pub(crate) fn turn_ended(&self, generation: &Generation, model: &str, failure: Option<&Failure>) {
        let is_refused = |failure: &Failure| failure.detail("status").is_some_and(|status| *status == 401);
        let is_telling = failure.is_none_or(|failure| is_outage(failure) || is_refused(failure));
        if is_telling && generation.agents_models().iter().any(|own| *own == model) {
            self.set(model, failure.cloned());
        }
    }

    pub(crate) async fn probe(&self, generation: &Generation) {
        let probe = async |model: &String| {
            let in_doubt = self.0.lock().contains_key(model);
            let probed = tokio::time::timeout(PROBE_INTERVAL, generation.models.probe(model, in_doubt)).await;
            let silent =
                || FailureKind::Timeout.because(format!("model {model}: it did not answer within {PROBE_INTERVAL:?}"));
            let down = probed.unwrap_or_else(|_| Err(silent())).err();
            // A turn that has failed meanwhile says more than a connection that was accepted.
            if in_doubt || down.is_some() {
                self.set(model, down);
            }
        };
        futures::future::join_all(generation.agents_models().into_iter().map(probe)).await;
    }

    fn set(&self, model: &str, down: Option<Failure>) {
        match down {
            Some(failure) => self.0.lock().insert(model.into(), failure),
            None => self.0.lock().remove(model),
        };
    }

    pub(crate) fn of(&self, generation: &Generation) -> Vec<SourceStatus> {
        let status = |model: &String| {
            let error = self.0.lock().get(model).map(Failure::to_string);
            SourceStatus { name: model.clone(), kind: "model", ready: error.is_none(), tools: 0, changes: 0, error }
        };
        generation.agents_models().into_iter().map(status).collect()
    }
}
