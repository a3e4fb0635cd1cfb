//! Stored webhooks.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Hook, Result};

/// Tasks' webhooks. One is due from a change of its task's status until that was delivered.
#[async_trait]
pub trait HookStore: Send + Sync {
    /// Adds a hook, in place of any with its id.
    async fn set_hook(&self, task: &str, hook: &Hook) -> Result<()>;

    /// A task's hooks.
    async fn hooks(&self, task: &str) -> Result<Vec<Hook>>;

    /// Removes a hook, if it is there.
    async fn remove_hook(&self, task: &str, id: &str) -> Result<()>;

    /// Takes up to `limit` hooks that are due. No one else gets them for `reserved`.
    async fn take_due_hooks(&self, limit: usize, reserved: Duration) -> Result<Vec<Delivery>>;

    /// Ends a delivery. The hook is due again after `retry`, or at once if its task has changed meanwhile.
    async fn settle_hook(&self, delivery: &Delivery, retry: Option<Duration>) -> Result<()>;
}

/// A hook that is due.
pub struct Delivery {
    /// Its task.
    pub task: String,
    /// The hook.
    pub hook: Hook,
    /// How often this change has failed to arrive.
    pub failures: u32,
    /// How many changes the task had had.
    pub changes: i64,
}
