//! Stored tasks, and who runs them.

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ConversationId, Hook, Progress, Result, Ruling, Step, Suspension, Task, TaskFilter, TaskPage};

/// Tasks, their journals, and who runs them.
#[async_trait]
pub trait TaskStore: Send + Sync {
    /// Stores a new task. It runs at once if no other has its context, and otherwise queues.
    async fn admit(&self, new: Admission<'_>) -> Result<Admitted>;

    /// Stores a task's new state, with the steps that led to it. Gives none if its guard no longer holds.
    async fn save(&self, save: Save<'_>) -> Result<Option<Saved>>;

    /// Adds steps to a journal, each in place of any at its path. Returns whether the lease still held.
    async fn append_steps(&self, lease: &Lease, steps: &[Arc<Step>]) -> Result<bool>;

    /// One task.
    async fn task(&self, id: &str) -> Result<Option<TaskRecord>>;

    /// Whether any task holds a call, or has had one decided.
    async fn has_holds(&self) -> Result<bool>;

    /// The task that has this key.
    async fn task_with_key(&self, key: &str) -> Result<Option<Task>>;

    /// Takes a key from a task, and gives it `next`, which any other loses. Says whether the task had the key.
    async fn replace_key(&self, task: &str, key: &str, next: Option<&str>) -> Result<bool>;

    /// A task's journal, in no order.
    async fn steps(&self, id: &str) -> Result<Vec<Step>>;

    /// One page of tasks, the most recently changed first.
    async fn tasks(&self, filter: &TaskFilter) -> Result<TaskPage>;

    /// The [`TaskRecord::version`] of each of these tasks.
    async fn versions(&self, ids: &[String]) -> Result<Vec<(String, i64)>>;

    /// How many tasks are unfinished, by state. Those that wait for an approver count as `held`.
    async fn unfinished(&self) -> Result<Vec<(String, u64)>>;

    /// Says that `runner` is alive, and will say so again within `lease`.
    async fn renew_lease(&self, runner: &str, lease: Duration) -> Result<()>;

    /// Gives `runner` up to `limit` tasks that should run and do not.
    async fn claim(&self, runner: &str, which: Unattended<'_>, limit: usize) -> Result<Vec<TaskRecord>>;

    /// Tells the other replicas, at best effort.
    async fn signal(&self, signal: &Signal) -> Result<()>;

    /// What any replica signals from now on. Some signals may be lost.
    fn signals(&self) -> BoxStream<'static, Signal>;

    /// Keeps a component for as long as a journal names it.
    async fn keep_component(&self, digest: &str, bytes: &[u8]) -> Result<()>;

    /// A component that was kept.
    async fn component(&self, digest: &str) -> Result<Option<Vec<u8>>>;

    /// Deletes the components that no journal names, and with `before`, what ended or was said before then.
    async fn prune(&self, before: Option<DateTime<Utc>>) -> Result<()>;
}

/// The right to write for one task. Each new run has a higher epoch, so a process that lost the task cannot write.
#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    /// The task's id.
    pub task: String,
    /// Which of its runs this is.
    pub epoch: i64,
}

/// A task as it is stored.
#[derive(Clone, Debug)]
pub struct TaskRecord {
    /// What its caller sees.
    pub task: Task,
    /// What the runner needs to start it again.
    pub plan: Value,
    /// What it waits for.
    pub suspension: Option<Suspension>,
    /// Rises with each change.
    pub version: i64,
    /// The epoch of the run that has it, if one does.
    pub epoch: Option<i64>,
}

/// A new task.
pub struct Admission<'a> {
    /// The task, as it is if it runs at once.
    pub task: &'a Task,
    /// Its [`TaskRecord::plan`].
    pub plan: &'a Value,
    /// The process that runs it.
    pub runner: &'a str,
    /// Stands for its message. Two tasks never have the same.
    pub key: Option<&'a str>,
    /// How many tasks its owner may have that neither wait for a person nor have ended.
    pub most_at_once: Option<u32>,
    /// What it has done already.
    pub steps: &'a [Arc<Step>],
    /// Its first webhook.
    pub hook: Option<&'a Hook>,
}

/// What became of an [`Admission`]. A stored task starts at version and epoch 1.
#[derive(Clone, Debug, PartialEq)]
pub enum Admitted {
    /// It is the runner's.
    Running,
    /// It is submitted, and waits for its context.
    Queued,
    /// This task has its key.
    Known(String),
    /// Another task has its id.
    Taken,
    /// Its owner has too many.
    Busy,
}

/// A change to an unfinished task. One that now [waits elsewhere](crate::Control::waits_elsewhere) gets its request
/// key, unless another task has that.
pub struct Save<'a> {
    /// The task after it.
    pub task: &'a Task,
    /// What the task waits for after it.
    pub suspension: Option<&'a Suspension>,
    /// What must still be true.
    pub guard: Guard,
    /// Who runs the task after it.
    pub custody: Custody<'a>,
    /// For its journal.
    pub steps: &'a [Arc<Step>],
    /// The decision that this change is, by whose approver the task can then be found.
    pub ruling: Option<&'a Ruling>,
    /// Whether its status has changed, which makes its hooks due.
    pub is_news: bool,
    /// A hook to add, unless the task has it.
    pub hook: Option<&'a Hook>,
}

/// What a [`Save`] depends on.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    /// The run of this epoch still has the task.
    Epoch(i64),
    /// The task is still at this version.
    Version(i64),
}

/// Who runs a task after a [`Save`].
#[derive(Clone, Copy, Debug)]
pub enum Custody<'a> {
    /// Whoever did.
    Keep,
    /// This process, in a new run.
    Take(&'a str),
    /// Nobody, until this time if there is one.
    Release(Option<DateTime<Utc>>),
}

/// What a [`Save`] came to.
#[derive(Clone, Copy, Debug)]
pub struct Saved {
    /// The task's [`TaskRecord::version`].
    pub version: i64,
    /// Its [`TaskRecord::epoch`].
    pub epoch: Option<i64>,
    /// Whether another task can now have its context.
    pub frees_context: bool,
    /// Whether a hook has become due.
    pub has_hooks: bool,
}

/// Tasks that should run and do not.
#[derive(Clone, Copy)]
pub enum Unattended<'a> {
    /// Those whose time has come, and those next in a free context.
    Due,
    /// Those whose runner's lease has run out.
    Orphaned,
    /// The next in this context, if it is free.
    Next(&'a ConversationId),
    /// The runner's own, other than these. It may have taken one by a write whose reply was lost.
    Forgotten(&'a HashSet<String>),
}

/// What one replica tells the others of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    /// The runner that sends it.
    pub from: String,
    /// The task.
    pub task: String,
    /// What there is to say.
    pub news: News,
}

/// What a [`Signal`] says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    /// The stored task has changed.
    Changed,
    /// The sender follows it, so whoever runs it should share its events.
    Followed,
    /// It took a step.
    Progress(Progress),
}
