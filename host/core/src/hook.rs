//! Webhooks that are told of a task.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{HoldEvent, Result, Task};

/// Where to post a task when its status changes. It may hold a peer's credentials, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hook {
    /// Unique within its task.
    pub id: String,
    /// The address that the peer gave.
    pub url: String,
    /// The rest of what the peer said, in its adapter's own form.
    pub settings: Value,
}

impl Hook {
    /// The id of the one that stands for the operator's [`ApprovalHook`]s. No peer's id has a control character.
    pub const APPROVERS: &str = "\u{1}approvers";
}

/// Posts to webhooks.
#[async_trait]
pub trait WebhookSender: Send + Sync {
    /// Fails if a peer may not name this address.
    async fn admit(&self, url: &str) -> Result<()>;

    /// Posts the task once.
    async fn deliver(&self, hook: &Hook, task: &Task) -> Result<()>;
}

/// One of the operator's webhooks for held calls.
#[async_trait]
pub trait ApprovalHook: Send + Sync {
    /// What tells it from the others, in any config. It is stored.
    fn id(&self) -> &str;

    /// Posts the event once, if it is about one of its tools.
    async fn post(&self, task: &Task, event: HoldEvent<'_>) -> Result<()>;
}
