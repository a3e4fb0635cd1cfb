//! What outlives a reload: the store, the running tasks, and those who listen.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use sandgate_core::{
    A2aRequest, Agent, AgentReply, Caller, Content, Failure, FailureKind, Message, Outcome, Outgoing, Result, Role,
    Store, Task, TaskFilter, TaskPage, ToolCall, Watcher, new_id,
};

use crate::{
    Activity, AgentSpec, Decision, Replayed, TimelineEntry, Toolbox,
    call::{self, Reach, Scope, Services},
    notifications::Notifications,
    published::Published,
    tasks::{Runner, no_such_task},
};

/// A running gateway.
pub struct Runtime {
    pub(crate) runner: Arc<Runner>,
    pub(crate) notifications: Arc<Notifications>,
}

impl Runtime {
    /// Starts to run tasks on this store.
    pub async fn start(store: Arc<dyn Store>, toolbox: Arc<Toolbox>) -> Result<Arc<Self>> {
        let services = Arc::new(Services { store, activity: Activity::default() });
        let notifications = Notifications::new(services.clone());
        notifications.follow(&toolbox);
        Ok(Arc::new(Self { runner: Runner::new(services, toolbox).await?, notifications }))
    }

    /// From now on, also runs the store's tasks that nobody does, and posts to their webhooks. Only a server should.
    pub fn attend(&self) {
        self.runner.attend();
    }

    /// Why the store cannot be written, if it cannot.
    pub fn trouble(&self) -> Option<Failure> {
        self.runner.trouble()
    }

    /// The store.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.runner.services.store
    }

    /// What this process has seen lately.
    pub fn activity(&self) -> &Activity {
        &self.runner.services.activity
    }

    /// The generation that new calls get.
    pub fn toolbox(&self) -> Arc<Toolbox> {
        self.runner.toolbox.load_full()
    }

    /// Gives new calls another generation. Calls in flight end on their own.
    pub fn replace(&self, toolbox: Arc<Toolbox>) {
        self.runner.toolbox.swap(toolbox.clone()).successor.get_or_init(|| toolbox.clone());
        self.notifications.follow(&toolbox);
    }

    /// The agent at `/`.
    pub fn main_agent(self: &Arc<Self>) -> Arc<dyn Agent> {
        let toolbox = self.toolbox();
        self.publish(toolbox.main.clone(), toolbox, false)
    }

    /// The agent with this id.
    pub fn agent(self: &Arc<Self>, id: &str) -> Option<Arc<dyn Agent>> {
        let toolbox = self.toolbox();
        Some(self.publish(toolbox.agent(id)?, toolbox, false))
    }

    /// The main agent as the operator's API shows it: to an admin, it publishes everything.
    pub fn operators_agent(self: &Arc<Self>) -> Arc<dyn Agent> {
        let toolbox = self.toolbox();
        self.publish(toolbox.main.clone(), toolbox, true)
    }

    fn publish(self: &Arc<Self>, spec: Arc<AgentSpec>, toolbox: Arc<Toolbox>, by_operator: bool) -> Arc<dyn Agent> {
        Arc::new(Published { runtime: self.clone(), toolbox, spec, by_operator })
    }

    fn scope(&self, caller: Caller, watcher: Arc<dyn Watcher>) -> Scope {
        let toolbox = self.toolbox();
        Scope::new(toolbox.clone(), self.runner.services.clone(), toolbox.main.clone(), caller, None, watcher)
    }

    /// The operator's call to any tool. Its watcher answers questions and decides held calls.
    pub async fn call(&self, caller: Caller, call: ToolCall, watcher: Arc<dyn Watcher>) -> Outcome {
        call::by_name(&self.scope(caller, watcher), &Reach::Chosen, call).await
    }

    /// Sends the operator's message to an A2A upstream, as `UPSTREAM__$message`. A reply that is no answer or question is a failure.
    pub async fn ask(
        &self,
        caller: Caller,
        upstream: &str,
        message: Outgoing,
        watcher: Arc<dyn Watcher>,
    ) -> Result<AgentReply> {
        let scope = self.scope(caller, watcher);
        let reply = call::send_raw(&scope, upstream, A2aRequest::Send(message)).await?;
        if !reply.state.is_interrupted() {
            reply.clone().into_outcome().map_err(|failure| failure.about(format_args!("upstream {upstream}")))?;
        }
        Ok(reply)
    }

    /// One page of the tasks that this caller may see on the operator's API.
    pub async fn tasks(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        if caller.admin {
            return self.store().tasks(&filter).await;
        }
        if caller.name.is_none() {
            return Err(FailureKind::Denied.because("an anonymous caller may not list tasks; send a key"));
        }
        if caller.approve.is_empty() && filter.owner.is_some() && filter.owner != caller.name {
            return Ok(TaskPage::default());
        }
        if caller.approve.is_empty() {
            return self.store().tasks(&TaskFilter { owner: caller.name.clone(), ..filter }).await;
        }
        self.approvers_tasks(caller, filter).await
    }

    /// Its own tasks, and the held ones that it may decide. A page's token names a task, so it must be one of those.
    async fn approvers_tasks(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        let size = filter.page_size.max(1);
        let mut tasks = Vec::new();
        let mut held = TaskFilter { held: true, page_size: size.max(100), ..filter.clone() };
        loop {
            let page = self.store().tasks(&held).await?;
            tasks.extend(page.tasks.into_iter().filter(|task| task.owner != caller.id() && may_see(caller, task)));
            held.page_token = page.next;
            if tasks.len() > size || held.page_token.is_none() {
                break;
            }
        }
        if filter.owner.is_none() || filter.owner == caller.name {
            let own = TaskFilter { owner: caller.name.clone(), page_size: size + 1, ..filter };
            tasks.extend(self.store().tasks(&own).await?.tasks);
        }
        tasks.sort_by_cached_key(|task| std::cmp::Reverse((task.status.at.timestamp_micros(), task.id.clone())));
        let page = TaskPage::first(size, tasks);
        Ok(TaskPage { total: page.tasks.len(), ..page })
    }

    /// A task of any agent, if this caller may see it.
    pub async fn task(&self, caller: &Caller, id: &str) -> Result<Task> {
        Some(self.runner.task(id).await?).filter(|task| may_see(caller, task)).ok_or_else(|| no_such_task(id))
    }

    /// Cancels the caller's own task, or for an admin anyone's.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<Task> {
        self.require_own(caller, id, "cancel").await?;
        self.runner.cancel(id).await
    }

    /// Answers the question of the caller's own task, or for an admin anyone's.
    pub async fn answer(&self, caller: &Caller, id: &str, content: Content) -> Result<Task> {
        self.require_own(caller, id, "answer").await?;
        Ok(self.runner.answer(id, Message { id: new_id(), role: Role::User, content }).await?.task)
    }

    async fn require_own(&self, caller: &Caller, id: &str, action: &str) -> Result<()> {
        if self.task(caller, id).await?.owner != caller.id() && !caller.admin {
            return Err(FailureKind::Denied
                .because(format!("only its caller or an admin may {action} a task; reject the call instead")));
        }
        Ok(())
    }

    /// Decides the call that a task holds.
    pub async fn decide(&self, caller: &Caller, id: &str, decision: Decision) -> Result<Task> {
        self.task(caller, id).await?;
        self.runner.decide(id, caller, decision).await
    }

    /// The steps of any task.
    pub async fn timeline(&self, id: &str) -> Result<Vec<TimelineEntry>> {
        self.runner.task(id).await?;
        self.runner.timeline(id).await
    }

    /// Runs a task's plugins again over its journal, with no outside effect, and fails with the first difference.
    /// `build` stands in for the plugin that it names, or for the only one.
    pub async fn replay(&self, id: &str, build: Option<(Option<&str>, Arc<[u8]>)>) -> Result<Replayed> {
        self.runner.replay(id, build).await
    }

    /// Gives running tasks `grace` to end, hands the rest back to the store, and stops the upstreams' processes.
    pub async fn shutdown(&self, grace: Duration) {
        self.runner.drain(grace).await;
        self.notifications.close();
        join_all(self.toolbox().sources.iter().map(|source| source.close())).await;
    }
}

fn may_see(caller: &Caller, task: &Task) -> bool {
    let held = task.metadata.get(Task::WAITING).and_then(|waiting| waiting["tool"].as_str());
    caller.admin
        || task.owner == caller.id()
        || held.is_some_and(|tool| caller.approve.contains(&tool.to_owned().into()))
}
