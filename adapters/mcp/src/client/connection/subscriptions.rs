//! Having a server tell of changes: by `resources/subscribe`, or if it is stateless by `subscriptions/listen`.

use std::time::Duration;

use rmcp::model::SubscriptionFilter;
use sandgate_core::{FailureKind, Result};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{Connection, SETUP};
use crate::client::listener::Notices;

impl Connection {
    /// A server with sessions tells of changes to its lists unasked. A stateless one must be listened to.
    pub(super) async fn watch_lists(&self, notices: Notices) {
        let tells = |list: &&str| self.capabilities[list]["listChanged"] == true;
        let told = ["tools", "prompts", "resources"].into_iter().filter(tells);
        let filter: Value = told.map(|list| (format!("{list}ListChanged"), true)).collect();
        if self.is_stateless && filter != json!({}) {
            let listening = self.listen("", filter, move || notices.tools_changed()).await;
            listening.unwrap_or_else(|failure| tracing::debug!("a server does not tell of changes: {failure}"));
        }
    }

    pub(crate) async fn subscribe(&self, uri: &str) -> Result<()> {
        match self.is_stateless {
            true => self.listen(uri, json!({"resourceSubscriptions": [uri]}), || ()).await,
            false => self.plain_request("resources/subscribe", json!({ "uri": uri })).await.map(drop),
        }
    }

    pub(crate) async fn unsubscribe(&self, uri: &str) -> Result<()> {
        self.listens.lock().remove(uri);
        if self.is_stateless {
            Ok(())
        } else {
            self.plain_request("resources/unsubscribe", json!({ "uri": uri })).await.map(drop)
        }
    }

    /// Keeps a `subscriptions/listen` open. The tap hears what comes on it; `after_gap` makes up for what did not.
    async fn listen(&self, key: &str, filter: Value, after_gap: impl Fn() + Send + 'static) -> Result<()> {
        let filter: SubscriptionFilter =
            serde_json::from_value(filter).map_err(|error| FailureKind::Invalid.because(error))?;
        let late = |_| FailureKind::Timeout.because("it did not acknowledge the subscription");
        let mut subscription =
            match tokio::time::timeout(SETUP, self.peer.listen(filter.clone())).await.map_err(late)? {
                Ok(subscription) => subscription,
                Err(error) => return Err(self.failure(error).await),
            };
        let peer = self.peer.clone();
        let listening = async move {
            let mut pause = Duration::from_millis(500);
            loop {
                while let Ok(Some(_)) = subscription.next().await {}
                tokio::time::sleep(pause).await;
                pause = Duration::from_secs(30).min(pause * 2);
                if let Ok(again) = peer.listen(filter.clone()).await {
                    subscription = again;
                    after_gap();
                }
            }
        };
        self.listens.lock().insert(key.into(), AbortOnDropHandle::new(tokio::spawn(listening)));
        Ok(())
    }
}
