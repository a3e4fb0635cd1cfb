//! Lists of tasks.

use chrono::{DateTime, Utc};

use crate::{Task, TaskState};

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
    /// Only those that wait for an approver.
    pub held: bool,
    /// Only those with a call that this caller has decided.
    pub decided_by: Option<String>,
    /// Only those that the agent has rejected, or in which an approver has rejected a call.
    pub rejected: bool,
    /// Only those with this text, in any case, in an id, in their skill's name or early in their first message.
    pub search: Option<String>,
    /// Whether the list starts with the task that changed longest ago, and not with the latest.
    pub oldest_first: bool,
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
    /// How many tasks match, on all pages. From 1,000 on, it may be up to a minute old.
    pub total: usize,
}

impl TaskPage {
    /// The first `size` of these tasks, with a token if there are more.
    pub fn first(size: usize, mut tasks: Vec<Task>) -> Self {
        let total = tasks.len();
        tasks.truncate(size);
        let last = tasks.last().filter(|_| total > size);
        Self { next: last.map(|task| format!("{}-{}", task.status.at.timestamp_micros(), task.id)), tasks, total }
    }
}
