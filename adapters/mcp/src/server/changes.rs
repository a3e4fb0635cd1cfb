//! What a client is told unasked: changes to lists and to the resources that it has subscribed to, and logs.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use sandgate_core::{Announcement, Change, FailureKind, Primitive, Result, Subscription};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Visitor, client::is_logged};
use crate::client::RELAYED;

const MAX_SUBSCRIPTIONS: usize = 100;

/// A client that falls further behind misses updates.
const MAX_UNSENT: usize = 1024;

/// What one session, or one `subscriptions/listen`, wants to hear of. Its subscriptions end with it.
pub(super) struct Interests {
    /// By URI. It is locked while one is made or ended, so that each is counted once. There is none here for a
    /// resource that only another replica follows.
    subscriptions: tokio::sync::Mutex<HashMap<String, Option<Subscription>>>,
    /// Takes the URI of each resource that has changed.
    updates: mpsc::Sender<String>,
    /// Those, until someone listens.
    unheard: Mutex<Option<mpsc::Receiver<String>>>,
    /// The lists beside the tools that it has read, which change when an upstream comes or goes.
    pub(super) lists: Mutex<BTreeSet<String>>,
    pub(super) log_level: Mutex<Option<Value>>,
}

/// One of those. This form is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Interest {
    Resource(String),
    List(String),
    LogLevel(Value),
}

impl Default for Interests {
    fn default() -> Self {
        let ((updates, unheard), (subscriptions, lists, log_level)) = (mpsc::channel(MAX_UNSENT), Default::default());
        Self { subscriptions, updates, unheard: Mutex::new(Some(unheard)), lists, log_level }
    }
}

impl Interests {
    pub(super) async fn subscribe(&self, visitor: &Visitor, uri: &str) -> Result<()> {
        let mut subscriptions = self.subscriptions.lock().await;
        if subscriptions.contains_key(uri) {
            return Ok(());
        }
        if subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(
                FailureKind::OverLimit.because(format!("a client may subscribe to {MAX_SUBSCRIPTIONS} resources"))
            );
        }
        subscriptions.insert(uri.into(), Some(self.follow(visitor, uri).await?));
        Ok(())
    }

    async fn follow(&self, visitor: &Visitor, uri: &str) -> Result<Subscription> {
        let (updates, own) = (self.updates.clone(), uri.to_owned());
        let on_update = Box::new(move || drop(updates.try_send(own.clone())));
        visitor.agent().subscribe(visitor.caller.clone(), visitor.session.clone(), uri, on_update).await
    }

    pub(super) async fn unsubscribe(&self, uri: &str) -> Result<()> {
        let mut subscriptions = self.subscriptions.lock().await;
        match subscriptions.remove(uri).flatten() {
            Some(subscription) => subscription.end().await,
            None => Ok(()),
        }
    }

    /// Follows each resource that only another replica does.
    pub(super) async fn subscribe_to_all(&self, visitor: &Visitor) {
        for (uri, subscription) in self.subscriptions.lock().await.iter_mut().filter(|(_, own)| own.is_none()) {
            let followed = self.follow(visitor, uri).await;
            *subscription = followed.inspect_err(|failure| tracing::warn!("a subscription is lost: {failure}")).ok();
        }
    }

    /// Each of them, as it is stored.
    pub(super) async fn all(&self) -> BTreeSet<String> {
        let mut all: Vec<_> = self.subscriptions.lock().await.keys().cloned().map(Interest::Resource).collect();
        all.extend(self.lists.lock().iter().cloned().map(Interest::List));
        all.extend(self.log_level.lock().clone().map(Interest::LogLevel));
        all.iter().map(|interest| json!(interest).to_string()).collect()
    }

    /// Makes the changes that lead from `before` to `now`.
    pub(super) async fn adopt(&self, before: &BTreeSet<String>, now: &BTreeSet<String>) {
        let read = |stored: &String| serde_json::from_str::<Interest>(stored).ok();
        let mut subscriptions = self.subscriptions.lock().await;
        for interest in before.difference(now).filter_map(read) {
            if let Interest::Resource(uri) = interest {
                subscriptions.remove(&uri);
            }
        }
        for interest in now.difference(before).filter_map(read) {
            match interest {
                Interest::Resource(uri) => drop(subscriptions.entry(uri).or_default()),
                Interest::List(list) => drop(self.lists.lock().insert(list)),
                Interest::LogLevel(level) => *self.log_level.lock() = Some(level),
            }
        }
    }

    /// The notifications for a client that may have missed any.
    pub(super) async fn all_changed(&self) -> Vec<Value> {
        let resources: Vec<_> = self.subscriptions.lock().await.keys().map(|uri| updated(uri)).collect();
        [self.tell(Change::Tools), resources].concat()
    }

    /// The notifications, as JSON.
    pub(super) fn hear(self: &Arc<Self>, visitor: &Visitor) -> BoxStream<'static, Value> {
        let (agent, caller) = (visitor.agent(), &visitor.caller);
        let (interests, for_logs) = (self.clone(), self.clone());
        let changes = agent.changes(caller).flat_map(move |change| stream::iter(interests.tell(change)));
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
        let updates = stream::unfold(self.unheard.lock().take(), async |mut uris| {
            let uri = uris.as_mut()?.recv().await?;
            Some((Some(updated(&uri)), uris))
        });
        // The agent's news ends when the gateway stops or the caller is removed, and this ends with it.
        let news = stream::select(changes, logs).map(Some).chain(stream::iter([None]));
        stream::select(news, updates).scan((), |(), notification| std::future::ready(notification)).boxed()
    }

    fn tell(&self, change: Change) -> Vec<Value> {
        let changed = |list: &str| json!({"method": format!("notifications/{list}/list_changed")});
        match change {
            Change::Tools => {
                ["tools"].into_iter().chain(self.lists.lock().iter().map(String::as_str)).map(changed).collect()
            }
            Change::Primitive(Primitive::Resources) => vec![changed("resources")],
            Change::Primitive(Primitive::Prompts) => vec![changed("prompts")],
        }
    }
}

fn updated(uri: &str) -> Value {
    json!({"method": "notifications/resources/updated", "params": {"uri": uri}})
}
