//! What outlives a process.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::{KvRequest, Reply, Result, Status, Task, TaskState, Turn};

/// Tasks, conversations and plugins' data. A write that has returned is durable.
#[async_trait]
pub trait Store: Send + Sync {
    /// Stores a new task, as run by `runner`. Returns false if its id is taken.
    async fn insert_task(&self, task: &Task, runner: &str) -> Result<bool>;
    /// Stores a task's new state, unless the stored one is terminal.
    async fn update_task(&self, task: &Task) -> Result<()>;
    /// One task.
    async fn task(&self, id: &str) -> Result<Option<Task>>;
    /// One page of tasks, the most recently changed first.
    async fn tasks(&self, filter: &TaskFilter) -> Result<TaskPage>;

    /// Says that `runner` is alive, and will say so again within `lease`.
    async fn renew_lease(&self, runner: &str, lease: Duration) -> Result<()>;
    /// Gives `status` to each unfinished task whose runner's lease has run out. Returns their number.
    async fn end_orphans(&self, status: &Status) -> Result<usize>;

    /// The last `limit` turns of a conversation that are no older than `since`, oldest first.
    async fn turns(&self, context: &ContextKey, limit: usize, since: Option<DateTime<Utc>>) -> Result<Vec<Turn>>;
    /// Adds turns to a conversation: all of them, or none.
    async fn append_turns(&self, context: &ContextKey, turns: &[Turn]) -> Result<()>;
    /// Where a conversation stands with an upstream agent.
    async fn link(&self, context: &ContextKey, upstream: &str) -> Result<Link>;
    /// Records that.
    async fn set_link(&self, context: &ContextKey, upstream: &str, link: &Link) -> Result<()>;
    /// Deletes a conversation's turns and links.
    async fn forget(&self, context: &ContextKey) -> Result<()>;

    /// Serves a plugin's request on its own data, which may grow to `quota` bytes.
    async fn kv(&self, plugin: &str, request: KvRequest, quota: usize) -> Result<Reply>;
}

/// A conversation. Two callers who name the same context get one each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContextKey {
    /// The agent that it is with.
    pub agent: String,
    /// The caller that it belongs to.
    pub owner: String,
    /// The context's id.
    pub id: String,
}

/// Where one of our conversations stands with an upstream agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// The agent's context for it.
    pub context_id: Option<String>,
    /// The agent's task that waits for an answer.
    pub task_id: Option<String>,
}

/// Which tasks to list. What is not set does not narrow the list.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    /// Only this agent's.
    pub agent: Option<String>,
    /// Only this caller's.
    pub owner: Option<String>,
    /// Only those in this context.
    pub context_id: Option<String>,
    /// Only those in this state.
    pub state: Option<TaskState>,
    /// Only those whose status is no older than this.
    pub since: Option<DateTime<Utc>>,
    /// The [`TaskPage::next`] of the page before.
    pub page_token: Option<String>,
    /// The most tasks to return.
    pub page_size: usize,
}

/// One page of a list of tasks.
#[derive(Clone, Debug, Default)]
pub struct TaskPage {
    /// The tasks.
    pub tasks: Vec<Task>,
    /// The token of the next page, if there is one.
    pub next: Option<String>,
    /// How many tasks match, on all pages.
    pub total: usize,
}
