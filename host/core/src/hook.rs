//! Webhooks that are told of a task.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Result, Task};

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
    /// The id of the operator's hook for held calls. No peer's id has a control character.
    pub const APPROVERS: &str = "\u{1}approvers";
}

/// Posts to webhooks.
#[async_trait]
pub trait WebhookSender: Send + Sync {
    /// Fails if a peer may not name this address.
    async fn admit(&self, url: &str) -> Result<()>;

    /// Whether the operator has a webhook for held calls.
    fn tells_approvers(&self) -> bool;

    /// Posts the task once.
    async fn deliver(&self, hook: &Hook, task: &Task) -> Result<()>;
}
