//! Deciding, at the terminal, the calls that a running gateway holds for this chat.

use std::sync::Arc;

use sandgate_core::{FailureKind, Outgoing, Result, Update, Watcher};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::cli::{
    api::{Api, text},
    operator::confirm,
    terminal::aside,
};

/// Passes a message's updates on, and notices when its task is held.
pub(super) struct Decider {
    outer: Arc<dyn Watcher>,
    held: Notify,
}

impl Watcher for Decider {
    fn update(&self, update: Update) {
        if update == Update::Held {
            self.held.notify_one();
        }
        self.outer.update(update);
    }
}

impl Decider {
    pub(super) fn new(outer: Arc<dyn Watcher>) -> Arc<Self> {
        Arc::new(Self { outer, held: Notify::new() })
    }

    /// Asks about each call that the message's task holds. It ends only when the person interrupts a question.
    pub(super) async fn attend(&self, api: &Api, message: &Outgoing) -> sandgate_core::Failure {
        let mut last_hold = Value::Null;
        loop {
            self.held.notified().await;
            match decide(api, message, &mut last_hold).await {
                Err(failure) if failure.kind == FailureKind::Canceled => return failure,
                Err(failure) => aside(&format!("The call is left to another approver: {failure}")),
                Ok(()) => {}
            }
        }
    }
}

async fn decide(api: &Api, message: &Outgoing, last_hold: &mut Value) -> Result<()> {
    // Any other agent has no such route.
    let Ok(me) = api.get(api.url(&["me"])).await else { return Ok(()) };
    if me["decidesOwn"] != true {
        return Ok(());
    }
    let (mut url, context) = (api.url(&["tasks"]), message.context_id.as_deref().map(|id| ("contextId", id)));
    url.query_pairs_mut().clear().append_pair("held", "true").extend_pairs(context);
    let page = api.get(url).await?;
    let has_message = |task: &&Value| {
        task["history"].as_array().into_iter().flatten().any(|own| own["messageId"] == json!(message.id))
    };
    let Some(task) = page["tasks"].as_array().into_iter().flatten().find(has_message) else { return Ok(()) };
    let hold = &task["metadata"]["waiting"];
    if std::mem::replace(last_hold, hold["id"].clone()) != hold["id"]
        && let Some(approved) = confirm(&text(&hold["summary"]), &text(&hold["tool"]), &hold["arguments"]).await?
    {
        let verb = if approved { "approve" } else { "reject" };
        api.post(&["tasks", &text(&task["id"]), verb], json!({"call": hold["id"]})).await?;
    }
    Ok(())
}
