//! `sandgate tasks approve` and `reject`.

use sandgate_core::{FailureKind, Result};
use serde_json::{Value, json};

use super::rows::held_call;
use crate::cli::{api::Api, operator::agrees, terminal::aside};

#[derive(clap::Args)]
pub(super) struct Verdict {
    pub(super) id: String,
    /// Decide only this held call, as `tasks show` names it, and no later one of the task
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Recorded with the decision. A model is told why its call was rejected
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Verdict {
    /// Shows the call, and decides it. The gateway wants any but a task's first named, so for those the person is asked.
    pub(super) async fn send(&self, api: &Api, verb: &str) -> Result<Value> {
        let task = api.get(api.url(&["tasks", &self.id])).await?;
        let decide = async |call: Option<&str>| {
            api.post(&["tasks", &self.id, verb], json!({"call": call, "reason": self.reason})).await
        };
        let (Some((call, reasons)), Some(id)) = (held_call(&task), task["metadata"]["waiting"]["id"].as_str()) else {
            return match self.call.as_deref() {
                None => Err(FailureKind::Invalid.because("that task holds no call")),
                named => decide(named).await,
            };
        };
        aside(&format!("The task holds {call}\n{}", reasons.join("\n")));
        match decide(self.call.as_deref()).await {
            Err(failure) if self.call.is_none() && failure.detail("status").is_some_and(|status| status == 409) => {}
            decided => return decided,
        }
        let is_not_first = "This is not the first call that the task has held";
        match agrees(
            &format!("{is_not_first}."),
            if verb == "approve" { "Approve it? [y/N] " } else { "Reject it? [y/N] " },
        )
        .await?
        {
            Some(true) => decide(Some(id)).await,
            Some(false) => Err(FailureKind::Canceled.because("the call was left undecided")),
            None => Err(FailureKind::Invalid
                .because(format!("the task has held another call before; to {verb} this one, pass --call {id}"))),
        }
    }
}
