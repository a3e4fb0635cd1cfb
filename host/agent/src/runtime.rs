//! What outlives a reload: the store, the running tasks, and those who listen.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use sandgate_core::{
    A2aRequest, Agent, AgentReply, Caller, Directory, Failure, Outcome, Outgoing, Result, Store, ToolCall, Watcher,
};

use crate::{
    Activity, AgentSpec, Toolbox,
    call::{self, Reach, Scope, Services},
    notifications::Notifications,
    published::Published,
    sources::Raw,
    tasks::Runner,
};

/// A running gateway.
pub struct Runtime {
    pub(crate) runner: Arc<Runner>,
    pub(crate) notifications: Arc<Notifications>,
}

impl Runtime {
    /// Starts to run tasks on this store.
    pub async fn start(store: Arc<dyn Store>, callers: Arc<dyn Directory>, toolbox: Arc<Toolbox>) -> Result<Arc<Self>> {
        let services = Arc::new(Services { store, callers, activity: Activity::default() });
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

    /// Sends the operator's message to an A2A upstream, as `UPSTREAM__$message`. A reply that is no answer or question
    /// is a failure.
    pub async fn ask(
        &self,
        caller: Caller,
        upstream: &str,
        message: Outgoing,
        watcher: Arc<dyn Watcher>,
    ) -> Result<AgentReply> {
        let id = Raw::Message.id(upstream);
        if !caller.tools.contains(&id) {
            return Err(call::left_out(&caller, &id));
        }
        let scope = self.scope(caller, watcher);
        let reply = call::send_raw(&scope, upstream, A2aRequest::Send(message)).await?;
        if !reply.state.is_interrupted() {
            reply.clone().into_outcome().map_err(|failure| failure.about(format_args!("upstream {upstream}")))?;
        }
        Ok(reply)
    }

    /// Gives running tasks `grace` to end, hands the rest back to the store, and stops the upstreams' processes.
    pub async fn shutdown(&self, grace: Duration) {
        self.runner.drain(grace).await;
        self.notifications.close();
        join_all(self.toolbox().sources.iter().map(|source| source.close())).await;
    }
}
