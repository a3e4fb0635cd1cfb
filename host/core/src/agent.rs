//! What the gateway publishes. The A2A and MCP servers know only this.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{channel::oneshot, stream::BoxStream};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Caller, Content, Entry, Event, Hook, Labels, Primitive, Result, Sender, Task, TaskFilter, TaskPage, Tool, ToolCall,
    Turn, Watcher,
};

/// One published agent. Each of its jobs is a trait of its own.
pub trait Agent: Tools + Resources + Tasks + Repeats + Webhooks + Conversations + Announcements + Send + Sync {
    /// What its card says.
    fn profile(&self) -> &Profile;
}

/// An agent's published tools.
#[async_trait]
pub trait Tools {
    /// Those that this caller may call. An entry is the same allocation for as long as the catalog does not change.
    fn entries(&self, caller: &Caller) -> Vec<Arc<Entry>>;
    /// A copy of each.
    fn tools(&self, caller: &Caller) -> Vec<Tool> {
        self.entries(caller).iter().map(|entry| entry.tool.clone()).collect()
    }
    /// One of them.
    fn tool(&self, caller: &Caller, name: &str) -> Option<Arc<Entry>>;
    /// Makes a call outside any task. It becomes one if it has to wait.
    async fn call(&self, caller: Caller, call: PlainCall, watcher: Arc<dyn Watcher>) -> Result<CallOutcome>;
    /// The tools that a plain message from this caller may lead to, by their source.
    fn model_tools(&self, caller: &Caller) -> Vec<(SourceStatus, Vec<Tool>)>;
}

/// The resources and prompts of its published upstreams. One is read by [`Tools::call`].
#[async_trait]
pub trait Resources {
    /// The resources, templates or prompts, in their adapter's own form. `action` is that of `$resource`.
    async fn browse(&self, caller: Caller, session: Option<String>, primitive: Primitive, action: &str) -> Vec<Value>;
    /// Calls `on_update` whenever the resource may have changed, whichever config then serves it.
    async fn subscribe(
        &self,
        caller: Caller,
        session: Option<String>,
        uri: &str,
        on_update: OnUpdate,
    ) -> Result<Subscription>;
}

/// Its tasks. Another caller's is "not found".
#[async_trait]
pub trait Tasks {
    /// Starts a task, or answers one's question. The task is stored before this returns.
    async fn send(&self, caller: Caller, message: Incoming) -> Result<Following>;
    /// A task as it stands.
    async fn task(&self, caller: &Caller, task_id: &str) -> Result<Task>;
    /// A task as it stands, and what happens to it from here on.
    async fn follow(&self, caller: &Caller, task_id: &str) -> Result<Following>;
    /// Calls a task off, and returns it. One that had ended comes back as it was.
    async fn cancel(&self, caller: &Caller, task_id: &str) -> Result<Task>;
    /// Whether the caller may be asked to decide the call that its own task holds.
    fn may_decide(&self, caller: &Caller, task: &Task) -> bool;
    /// Decides the held call that has this id, if the caller may.
    async fn decide(&self, caller: &Caller, task_id: &str, hold_id: &str, approved: bool) -> Result<Following>;
    /// The caller's tasks.
    async fn list(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage>;
}

/// Its tasks, for clients that know nothing of tasks and send the same request again.
#[async_trait]
pub trait Repeats {
    /// Whether any call could wait, or have waited, for an approver or for consent.
    fn may_wait(&self) -> bool;
    /// How long a request stays open for such a call.
    fn patience(&self) -> Duration;
    /// What every request like this one has. None for a caller that cannot be told from others.
    fn request_key(&self, caller: &Caller, session: Option<&str>, request: Value) -> Option<String>;
    /// The task that has this key, unless its outcome has waited too long.
    async fn rejoin(&self, key: &str) -> Result<Option<Following>>;
    /// The task that has this key, however old it is.
    async fn task_with_key(&self, key: &str) -> Result<Option<Task>>;
    /// Gives a task's labels to the client that is about to get its outcome or its question.
    async fn hand_over(&self, caller: &Caller, session: Option<&str>, task: &Task) -> Result<()>;
    /// Takes a key from a task, and gives it `next` in its place. Says whether the task still had it.
    async fn replace_key(&self, task_id: &str, key: &str, next: Option<&str>) -> Result<bool>;
}

/// Its tasks' webhooks.
#[async_trait]
pub trait Webhooks {
    /// Has a task's changes posted to a peer's webhook.
    async fn set_hook(&self, caller: &Caller, task_id: &str, hook: &Hook) -> Result<()>;
    /// A task's webhooks.
    async fn hooks(&self, caller: &Caller, task_id: &str) -> Result<Vec<Hook>>;
    /// Removes one, if it is there.
    async fn remove_hook(&self, caller: &Caller, task_id: &str, id: &str) -> Result<()>;
}

/// Its callers' conversations.
#[async_trait]
pub trait Conversations {
    /// The turns of one that the model would see.
    async fn history(&self, caller: &Caller, id: &str) -> Result<Vec<Turn>>;
    /// Ends one.
    async fn forget(&self, caller: &Caller, id: &str) -> Result<()>;
    /// Counts one as active, however long it is silent, for as long as the result is held.
    fn keep_open(&self, caller: &Caller, id: &str) -> Box<dyn Send + Sync>;
}

/// What it says unasked.
pub trait Announcements {
    /// What it has to say to this caller, from now on.
    fn announcements(&self, caller: &Caller) -> BoxStream<'static, Announcement>;
    /// The changes to what this caller can list, from now on.
    fn changes(&self, caller: &Caller) -> BoxStream<'static, Change>;
}

/// Takes word of a change to a resource. It must not block.
pub type OnUpdate = Box<dyn Fn() + Send + Sync>;

/// A subscription to a resource. One that is dropped ends in the background.
pub struct Subscription {
    /// Dropping this ends it.
    pub keep: oneshot::Sender<()>,
    /// What the upstream said to its end.
    pub ended: oneshot::Receiver<Result<()>>,
}

impl Subscription {
    /// Ends it, and waits until the upstream knows.
    pub async fn end(self) -> Result<()> {
        drop(self.keep);
        self.ended.await.unwrap_or(Ok(()))
    }
}

/// A call that is no task.
#[derive(Clone, Debug)]
pub struct PlainCall {
    /// The tool and its arguments. With a primitive, the arguments are those of `$resource` or `$prompt`.
    pub call: ToolCall,
    /// Makes it a request to whichever upstream has the resource or prompt.
    pub primitive: Option<Primitive>,
    /// The id of the stored conversation that it is part of.
    pub conversation: Option<String>,
    /// The MCP session that it is made in.
    pub session: Option<String>,
    /// Whether a question makes it a task, since its caller cannot be asked meanwhile.
    pub defers: bool,
    /// How long it may run before it becomes a task.
    pub patience: Option<Duration>,
    /// Its [request key](Repeats::request_key).
    pub key: Option<String>,
}

impl From<ToolCall> for PlainCall {
    fn from(call: ToolCall) -> Self {
        Self { call, primitive: None, conversation: None, session: None, defers: false, patience: None, key: None }
    }
}

/// A change to what an agent publishes.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Its list of tools.
    Tools,
    /// Its list of resources or prompts.
    Primitive(Primitive),
}

/// How an agent presents itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// Who runs it.
    pub organization: Option<String>,
    /// The name of the skill that takes plain messages.
    pub chat_name: String,
    /// That skill's description.
    pub chat_description: String,
    /// Whether a message must say which agent sent it.
    pub agent_id_required: bool,
    /// Whether peers may have webhooks.
    pub pushes: bool,
}

/// A message from a peer.
#[derive(Clone, Default)]
pub struct Incoming {
    /// Its id.
    pub message_id: String,
    /// What it says.
    pub content: Content,
    /// The published tool that it calls. With none, it is a plain message.
    pub skill: Option<String>,
    /// The gateways that it has passed.
    pub hops: u64,
    /// Its context; none starts one.
    pub context_id: Option<String>,
    /// The task whose question it answers.
    pub task_id: Option<String>,
    /// The id of that question's message. If the task now asks another, the answer is refused.
    pub question_id: Option<String>,
    /// The id for the task that it starts, where the peer chooses that.
    pub new_task_id: Option<String>,
    /// The peer cannot name a task, so this answers any open question in its context.
    pub answers_implicitly: bool,
    /// A webhook for its task.
    pub hook: Option<Hook>,
    /// When the same request finds its task.
    pub joinable: Joinable,
    /// For a new context: what was said before, according to the peer.
    pub earlier: Vec<Turn>,
    /// The labels of that.
    pub earlier_labels: Labels,
    /// Who sends it.
    pub sender: Sender,
}

/// From when on a task has a [request key](Repeats::request_key).
#[derive(Clone, Default)]
pub enum Joinable {
    /// It has none.
    #[default]
    Never,
    /// From when it waits for an approver or for consent.
    OnceWaiting(String),
    /// From its start.
    AtOnce(String),
}

impl Incoming {
    /// The key under which the message's own metadata, as its task's history shows it, names its skill.
    pub const SKILL: &str = "skill";
}

/// A task, and its further events. They end when the task does.
pub struct Following {
    /// The task before the first of the events.
    pub task: Task,
    /// What happens to it.
    pub events: BoxStream<'static, Event>,
}

impl Following {
    /// The next event, after it was applied to [`Following::task`].
    pub async fn next(&mut self) -> Option<Event> {
        let event = futures::StreamExt::next(&mut self.events).await?;
        self.task.apply(&event);
        Some(event)
    }

    /// Waits until the task ends, or waits for a person.
    pub async fn at_rest(mut self) -> Task {
        while !self.task.is_at_rest() && self.next().await.is_some() {}
        self.task
    }
}

/// How a call outside a task went.
pub enum CallOutcome {
    /// The tool answered.
    Done(Content),
    /// The call waits, or takes long, and has therefore become this task.
    Task(Box<Following>),
    /// The same call has become this task first.
    Joined(Box<Following>),
}

/// The health of an upstream, a plugin or a policy.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceStatus {
    /// Its name.
    pub name: String,
    /// `upstream`, `plugin`, `policy` or `model`.
    pub kind: &'static str,
    /// Whether its last try worked.
    pub ready: bool,
    /// How many tools it offers.
    pub tools: usize,
    /// How many of its tools have changed, and wait to be accepted.
    pub changes: usize,
    /// Why its last try failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What the gateway says unasked.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Announcement {
    /// The catalog changed.
    ToolsChanged,
    /// An upstream sent a notification.
    Notification {
        /// Which upstream.
        upstream: String,
        /// Its method.
        method: String,
        /// Its parameters.
        params: Value,
        /// Whether the agent has instructions for it.
        monitored: bool,
    },
    /// The agent reports on a notification.
    Report {
        /// What it says.
        text: String,
    },
}
