//! What a client is told unasked: changes to lists and to the resources that it has subscribed to, and logs.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use sandgate_core::{
    Announcement, CallOutcome, Change, FailureKind, PlainCall, Result, Shelf, ToolCall, UPSTREAM_KEY, Unwatched,
};
use serde_json::{Value, json};

use super::{Visitor, client::is_logged};
use crate::client::RELAYED;

const MAX_SUBSCRIPTIONS: usize = 100;

/// What one session, or one `subscriptions/listen`, wants to hear of. Its subscriptions end with it.
#[derive(Default)]
pub(super) struct Interests {
    /// The upstream of each resource, and who subscribed, by its URI.
    resources: Mutex<HashMap<String, (String, Visitor)>>,
    /// Held while a subscription is made or ended, so that each is counted once.
    changing: tokio::sync::Mutex<()>,
    /// The lists beside the tools that it has read, which change when an upstream comes or goes.
    pub(super) lists: Mutex<HashSet<&'static str>>,
    pub(super) log_level: Mutex<Option<Value>>,
}

impl Interests {
    pub(super) async fn subscribe(&self, visitor: &Visitor, uri: &str) -> Result<()> {
        let _changing = self.changing.lock().await;
        let (is_known, count) = {
            let resources = self.resources.lock();
            (resources.contains_key(uri), resources.len())
        };
        if is_known {
            return Ok(());
        }
        if count >= MAX_SUBSCRIPTIONS {
            return Err(
                FailureKind::OverLimit.because(format!("a client may subscribe to {MAX_SUBSCRIPTIONS} resources"))
            );
        }
        let upstream = change_subscription(visitor, "subscribe", uri).await?;
        self.resources.lock().insert(uri.into(), (upstream, visitor.clone()));
        Ok(())
    }

    pub(super) async fn unsubscribe(&self, uri: &str) -> Result<()> {
        let _changing = self.changing.lock().await;
        let Some((_, visitor)) = self.resources.lock().remove(uri) else { return Ok(()) };
        change_subscription(&visitor, "unsubscribe", uri).await.map(drop)
    }

    /// The notifications, as JSON.
    pub(super) fn hear(self: &Arc<Self>, Visitor { agent, caller, .. }: &Visitor) -> BoxStream<'static, Value> {
        let (interests, for_logs) = (self.clone(), self.clone());
        let changes = agent.changes(caller).flat_map(move |change| futures::stream::iter(interests.tell(change)));
        // A log message that belongs to no call is everyone's business, so only those who may hear all get it.
        let logs = agent.announcements(caller).filter_map(move |announcement| {
            std::future::ready(match (announcement, &*for_logs.log_level.lock()) {
                (Announcement::Notification { method, params, .. }, Some(level))
                    if method == "notifications/message"
                        && params.get(RELAYED).is_none()
                        && is_logged(&params, Some(level)) =>
                {
                    Some(json!({"method": method, "params": params}))
                }
                _ => None,
            })
        });
        futures::stream::select(changes, logs).boxed()
    }

    fn tell(&self, change: Change) -> Vec<Value> {
        let changed = |list: &str| json!({"method": format!("notifications/{list}/list_changed")});
        match change {
            Change::Tools => ["tools"].iter().chain(self.lists.lock().iter()).map(|list| changed(list)).collect(),
            Change::Shelf(Shelf::Resources) => vec![changed("resources")],
            Change::Shelf(Shelf::Prompts) => vec![changed("prompts")],
            Change::Resource { upstream, uri } => {
                let is_wanted = self.resources.lock().get(&uri).is_some_and(|(own, _)| *own == upstream);
                Vec::from_iter(
                    is_wanted.then(|| json!({"method": "notifications/resources/updated", "params": {"uri": uri}})),
                )
            }
        }
    }
}

impl Drop for Interests {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        for (uri, (_, visitor)) in self.resources.get_mut().drain() {
            runtime.spawn(async move {
                let ended = change_subscription(&visitor, "unsubscribe", &uri).await;
                ended.map(drop).unwrap_or_else(|failure| tracing::debug!("a subscription was not ended: {failure}"));
            });
        }
    }
}

/// Gives the upstream that has the resource.
async fn change_subscription(Visitor { agent, caller, .. }: &Visitor, action: &str, uri: &str) -> Result<String> {
    let call = ToolCall::new("$resource", json!({"action": action, "uri": uri}));
    match agent
        .call(caller.clone(), PlainCall { shelf: Some(Shelf::Resources), ..call.into() }, Arc::new(Unwatched))
        .await?
    {
        CallOutcome::Done(done) => {
            Ok(done.metadata.get(UPSTREAM_KEY).and_then(Value::as_str).unwrap_or_default().into())
        }
        CallOutcome::Task(held) => {
            agent.cancel(caller, &held.task.id).await?;
            Err(FailureKind::Denied
                .because("a policy wants each use of that resource approved, so it cannot be subscribed to"))
        }
    }
}
