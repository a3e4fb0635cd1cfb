//! What outlives a reload: the store, the running tasks, and those who listen.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use futures::future::join_all;
use sandgate_core::{
    A2aRequest, Agent, AgentReply, Caller, FailureKind, Outcome, Outgoing, Patterns, Result, Store, Task, TaskFilter,
    TaskPage, ToolCall, Watcher,
};

use crate::{
    AgentSpec, Decision, Toolbox,
    call::{self, Reach, Scope},
    notifications::Notifications,
    published::Published,
    tasks::{Runner, no_such_task},
};

/// A running gateway.
pub struct Runtime {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) runner: Arc<Runner>,
    pub(crate) notifications: Arc<Notifications>,
    current: ArcSwap<Toolbox>,
}

impl Runtime {
    /// Starts to run tasks on this store.
    pub async fn start(store: Arc<dyn Store>, toolbox: Arc<Toolbox>) -> Result<Arc<Self>> {
        let runner = Runner::new(store.clone()).await?;
        let notifications = Notifications::new(store.clone());
        notifications.follow(&toolbox);
        Ok(Arc::new(Self { store, runner, notifications, current: ArcSwap::new(toolbox) }))
    }

    /// The generation that new calls get.
    pub fn toolbox(&self) -> Arc<Toolbox> {
        self.current.load_full()
    }

    /// Gives new calls another generation. Calls in flight end on their own.
    pub fn replace(&self, toolbox: Arc<Toolbox>) {
        self.current.swap(toolbox.clone()).successor.get_or_init(|| toolbox.clone());
        self.notifications.follow(&toolbox);
    }

    /// The agent at `/`.
    pub fn main_agent(self: &Arc<Self>) -> Arc<dyn Agent> {
        let toolbox = self.toolbox();
        self.publish(toolbox.main.clone(), toolbox)
    }

    /// The agent with this id.
    pub fn agent(self: &Arc<Self>, id: &str) -> Option<Arc<dyn Agent>> {
        let toolbox = self.toolbox();
        let spec = toolbox.others.iter().chain([&toolbox.main]).find(|spec| spec.profile.id == id)?.clone();
        Some(self.publish(spec, toolbox))
    }

    /// The main agent as the operator's API shows it: to an admin, it publishes everything.
    pub fn agent_for(self: &Arc<Self>, caller: &Caller) -> Arc<dyn Agent> {
        let toolbox = self.toolbox();
        match caller.admin && toolbox.main.publish != Patterns::all() {
            true => self.publish(Arc::new(AgentSpec { publish: Patterns::all(), ..(*toolbox.main).clone() }), toolbox),
            false => self.publish(toolbox.main.clone(), toolbox),
        }
    }

    fn publish(self: &Arc<Self>, spec: Arc<AgentSpec>, toolbox: Arc<Toolbox>) -> Arc<dyn Agent> {
        Arc::new(Published { runtime: self.clone(), toolbox, spec })
    }

    fn scope(&self, caller: Caller, watcher: Arc<dyn Watcher>) -> Scope {
        let toolbox = self.toolbox();
        Scope::new(toolbox.clone(), self.store.clone(), toolbox.main.clone(), caller, None, watcher)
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
            return self.runner.list(&filter).await;
        }
        if caller.name.is_none() {
            return Err(FailureKind::Denied.because("an anonymous caller may not list tasks; send a key"));
        }
        if caller.approve.is_empty() {
            return self.runner.list(&TaskFilter { owner: caller.name.clone(), ..filter }).await;
        }
        let mut page = self.runner.list(&filter).await?;
        page.tasks.retain(|task| may_see(caller, task));
        Ok(TaskPage { total: page.tasks.len(), ..page })
    }

    /// A task of any agent, if this caller may see it.
    pub async fn task(&self, caller: &Caller, id: &str) -> Result<Task> {
        Some(self.runner.follow(id).await?.task).filter(|task| may_see(caller, task)).ok_or_else(|| no_such_task(id))
    }

    /// Cancels the caller's own task, or for an admin anyone's.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<Task> {
        if self.task(caller, id).await?.owner != caller.id() && !caller.admin {
            return Err(
                FailureKind::Denied.because("only its caller or an admin may cancel a task; reject the call instead")
            );
        }
        self.runner.cancel(id).await
    }

    /// Decides the call that a task holds.
    pub async fn decide(&self, caller: &Caller, id: &str, decision: Decision) -> Result<Task> {
        self.task(caller, id).await?;
        let live = self.runner.live(id).ok_or_else(|| FailureKind::Invalid.because("that task holds no call"))?;
        Ok(live.decide(caller, decision).await?.task)
    }

    /// Gives running tasks `grace` to end, fails the rest, and stops the upstreams' processes.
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
