//! Whether the agents' models answer, by their last turn or the last probe.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sandgate_core::{Failure, FailureKind, SourceStatus};

use crate::{Generation, pipeline::is_outage};

/// Between two probes, and for one.
pub(crate) const PROBE_INTERVAL: Duration = Duration::from_secs(5);

/// How long a turn's failure stands against probes that cannot see it, if no later turn tells.
const UNSEEN_FOR: Duration = Duration::from_secs(600);

/// The models that are down.
#[derive(Default)]
pub(crate) struct ModelHealth(Mutex<HashMap<String, Down>>);

struct Down {
    why: Failure,
    /// When the provider refused a turn, until a probe fails too. Some list their models for anyone, whatever the key.
    unseen_since: Option<Instant>,
}

impl ModelHealth {
    /// Notes how a turn went. A failure that is the request's own fault says nothing.
    pub(crate) fn turn_ended(&self, generation: &Generation, model: &str, failure: Option<&Failure>) {
        let is_refused = |failure: &Failure| failure.detail("status").is_some_and(|status| *status == 401);
        let is_telling = failure.is_none_or(|failure| is_outage(failure) || is_refused(failure));
        if !is_telling || !generation.agents_models().iter().any(|own| *own == model) {
            return;
        }
        let down =
            failure.map(|why| Down { unseen_since: why.detail("status").map(|_| Instant::now()), why: why.clone() });
        match down {
            Some(down) => self.0.lock().insert(model.into(), down),
            None => self.0.lock().remove(model),
        };
    }

    pub(crate) async fn probe(&self, generation: &Generation) {
        let probe = async |model: &String| {
            let in_doubt = self.0.lock().contains_key(model);
            let probed = tokio::time::timeout(PROBE_INTERVAL, generation.models.probe(model, in_doubt)).await;
            let silent =
                || FailureKind::Timeout.because(format!("model {model}: it did not answer within {PROBE_INTERVAL:?}"));
            self.probed(model, in_doubt, probed.unwrap_or_else(|_| Err(silent())).err());
        };
        futures::future::join_all(generation.agents_models().into_iter().map(probe)).await;
    }

    /// A probe that was not `in_doubt` has only seen a connection accepted.
    fn probed(&self, model: &str, in_doubt: bool, failure: Option<Failure>) {
        let mut models = self.0.lock();
        match (models.get_mut(model), failure) {
            // The provider's own words for a turn say more.
            (Some(down), Some(_)) if down.why.detail("status").is_some() => down.unseen_since = None,
            (_, Some(why)) => drop(models.insert(model.into(), Down { why, unseen_since: None })),
            (Some(down), None) if in_doubt && down.unseen_since.is_none_or(|since| since.elapsed() > UNSEEN_FOR) => {
                models.remove(model);
            }
            _ => {}
        }
    }

    pub(crate) fn of(&self, generation: &Generation) -> Vec<SourceStatus> {
        let status = |model: &String| {
            let error = self.0.lock().get(model).map(|down| down.why.to_string());
            SourceStatus { name: model.clone(), kind: "model", ready: error.is_none(), tools: 0, changes: 0, error }
        };
        generation.agents_models().into_iter().map(status).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_turn_stands_until_a_probe_has_seen_the_trouble_come_and_go() {
        let (health, why) = (ModelHealth::default(), FailureKind::Denied.because("wrong key").with("status", 401));
        health.0.lock().insert("m".into(), Down { why, unseen_since: Some(Instant::now()) });
        let after = |failure| {
            health.probed("m", true, failure);
            health.0.lock().get("m").map(|down| down.why.to_string())
        };
        assert_eq!(after(None).as_deref(), Some("wrong key"));
        assert_eq!(after(Some(FailureKind::Unavailable.because("401"))).as_deref(), Some("wrong key"));
        assert_eq!(after(None), None);
    }
}
