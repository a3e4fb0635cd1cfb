//! Following a task that an agent has taken, after its reply or its stream has ended.

use std::time::Duration;

use futures::StreamExt;
use sandgate_core::{Failure, FailureKind, Result};
use serde_json::json;

use super::{endpoint::Endpoint, tracker::Tracker};
use crate::wire::Method;

const FIRST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// How often a task is subscribed to again, before it is polled.
const SUBSCRIPTIONS: usize = 3;
/// How many polls in a row may fail before the task is given up.
const FAILED_POLLS: usize = 3;

/// Follows a task whose stream ended before it did, for as long as the agent lets us.
pub(super) async fn resubscribe(endpoint: &Endpoint, tracker: &mut Tracker) -> Result<()> {
    let Some(id) = tracker.task_id.clone().filter(|_| tracker.has_state()) else { return Ok(()) };
    for _ in 0..SUBSCRIPTIONS {
        let Ok(mut results) = endpoint.call(Method::Subscribe, json!({ "id": id })).await else { break };
        while let Some(Ok(result)) = results.next().await {
            tracker.read(&result)?;
            if tracker.is_at_rest() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Follows a task whose reply or stream ended before it did.
pub(super) async fn poll(endpoint: &Endpoint, tracker: &mut Tracker, broke: Option<Failure>) -> Result<()> {
    let Some(id) = tracker.task_id.clone() else { return broke.map_or_else(|| tracker.end_unannounced(), Err) };
    let (mut pause, mut failures) = (FIRST_POLL, 0);
    while !tracker.is_at_rest() {
        match endpoint.call_once(Method::Get, json!({ "id": id })).await {
            Ok(task) => tracker.read(&task).map(|()| failures = 0)?,
            // Simple agents stream their answer with no status at all, and keep no task.
            Err(_) if broke.is_none() && !tracker.has_state() => return tracker.end_unannounced(),
            Err(failure) if failures + 1 == FAILED_POLLS || failure.detail("code").is_some() => {
                let cause = broke.unwrap_or(failure);
                return Err(FailureKind::OutcomeUnknown
                    .because(format!("the agent took the task, and then could not be followed: {cause}")));
            }
            Err(_) => failures += 1,
        }
        if !tracker.is_at_rest() {
            tokio::time::sleep(pause).await;
            pause = SLOWEST_POLL.min(pause * 2);
        }
    }
    Ok(())
}

/// Follows a task for as long as the agent knows it, whether or not the agent can be reached meanwhile.
pub(super) async fn outlast(endpoint: &Endpoint, tracker: &mut Tracker, id: &str, streams: bool) -> Result<()> {
    loop {
        match endpoint.call_once(Method::Get, json!({ "id": id })).await {
            Ok(task) => tracker.read(&task)?,
            Err(failure) if failure.kind == FailureKind::NotFound && failure.detail("code").is_some() => {
                return Err(FailureKind::OutcomeUnknown.because(format!("the agent has forgotten its task {id}")));
            }
            Err(failure) => tracing::debug!("the task {id} is asked for again: {failure}"),
        }
        if streams && !tracker.is_at_rest() {
            resubscribe(endpoint, tracker).await?;
        }
        if tracker.is_at_rest() {
            return Ok(());
        }
        tokio::time::sleep(SLOWEST_POLL).await;
    }
}

/// Once the agent has taken a message, no error may suggest that sending it again is safe.
pub(super) fn after_acceptance(failure: Failure) -> Failure {
    Failure { kind: FailureKind::Failed, ..failure }
}

/// Cancels the agent's task if our call is dropped while it runs.
pub(super) struct OpenTask(pub(super) Option<(Endpoint, String)>);

impl Drop for OpenTask {
    fn drop(&mut self) {
        let (Some((endpoint, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        runtime.spawn(async move {
            let canceling =
                tokio::time::timeout(Duration::from_secs(30), endpoint.call_once(Method::Cancel, json!({ "id": id })));
            if let Ok(Err(failure)) = canceling.await {
                tracing::warn!("an upstream task could not be canceled: {failure}");
            }
        });
    }
}
