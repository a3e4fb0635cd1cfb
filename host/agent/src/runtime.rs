//! What outlives a reload: the store, the running tasks, and those who listen.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use std::sync::atomic::{AtomicBool, Ordering};

use sandgate_core::{
    A2aRequest, Agent, AgentReply, Caller, Directory, Failure, Outcome, Outgoing, Patterns, Profile, Result, Sender,
    Store, ToolCall, Watcher,
};

use crate::{
    Activity, AgentSpec, Current, Generation,
    chat::GuestLoop,
    journal::Stop,
    local_agent::LocalAgent,
    notifications::Notifications,
    pipeline::{self, Access, Scope, Services, Site},
    sources::Raw,
    tasks::Runner,
};

/// How long a gateway that stops waits for its store.
const LAST_WRITE: Duration = Duration::from_secs(3);

/// A running gateway.
pub struct Runtime {
    pub(crate) runner: Arc<Runner>,
    pub(crate) notifications: Arc<Notifications>,
    pub(crate) open_calls: crate::open_calls::OpenCalls,
    /// Whether calls can wait, or could under an earlier config. Those may still be there to join.
    pub(crate) has_held: AtomicBool,
}

impl Runtime {
    /// Starts to run tasks on this store.
    pub async fn start(store: Arc<dyn Store>, callers: Arc<dyn Directory>, current: Current) -> Result<Arc<Self>> {
        let services = Arc::new(Services {
            store,
            callers,
            activity: Activity::default(),
            usage: Default::default(),
            model_health: Default::default(),
            stored_lately: Default::default(),
            current,
            model_loop: &GuestLoop,
        });
        let notifications = Notifications::new(services.clone());
        notifications.follow(&services.generation());
        let has_held = AtomicBool::new(services.generation().may_wait() || services.store.has_holds().await?);
        Ok(Arc::new(Self {
            runner: Runner::new(services).await?,
            notifications,
            open_calls: Default::default(),
            has_held,
        }))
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

    /// Stores the usage that this process has counted so far, which it otherwise does each second.
    pub async fn flush_usage(&self) -> Result<()> {
        self.runner.services.usage.flush(&**self.store()).await
    }

    /// The health of each model that an agent has.
    pub fn models(&self) -> Vec<sandgate_core::SourceStatus> {
        self.runner.services.model_health.of(&self.generation())
    }

    /// The generation that new calls get.
    pub fn generation(&self) -> Arc<Generation> {
        self.runner.services.generation()
    }

    /// Listens to the sources of a generation that has just become the current one.
    pub fn generation_changed(&self) {
        self.notifications.follow(&self.generation());
        self.has_held.fetch_or(self.generation().may_wait(), Ordering::Relaxed);
    }

    /// The agent at `/`.
    pub fn main_agent(self: &Arc<Self>) -> Arc<dyn Agent> {
        self.publish(Site::main(&self.runner.services), false)
    }

    /// The agent with this id.
    pub fn agent(self: &Arc<Self>, id: &str) -> Option<Arc<dyn Agent>> {
        Some(self.publish(Site::current(&self.runner.services, id).ok()?, false))
    }

    /// The same for a session, which may outlast its agent. One that is gone has its tasks, and offers nothing.
    pub fn agent_or_remains(self: &Arc<Self>, id: &str) -> Arc<dyn Agent> {
        self.agent(id).unwrap_or_else(|| {
            let (services, generation) = (self.runner.services.clone(), self.generation());
            let profile = Profile { id: id.into(), ..Profile::default() };
            let (publish, main) = (Patterns::default(), AgentSpec::clone(&generation.main));
            let agent = Arc::new(AgentSpec { profile, publish, model: None, chat: None, ..main });
            self.publish(Arc::new(Site { services, generation, agent }), false)
        })
    }

    /// The main agent as the operator's API shows it: to an admin, it publishes everything.
    pub fn operators_agent(self: &Arc<Self>) -> Arc<dyn Agent> {
        self.publish(Site::main(&self.runner.services), true)
    }

    fn publish(self: &Arc<Self>, site: Arc<Site>, by_operator: bool) -> Arc<dyn Agent> {
        Arc::new(LocalAgent { runtime: self.clone(), site, by_operator })
    }

    fn scope(&self, caller: Caller, sender: Sender, watcher: Arc<dyn Watcher>) -> Scope {
        Site::main(&self.runner.services).scope(caller, sender, watcher)
    }

    /// The operator's call to any tool. Its watcher answers questions and decides held calls.
    pub async fn call(&self, caller: Caller, call: ToolCall, watcher: Arc<dyn Watcher>) -> Outcome {
        pipeline::by_name(&self.scope(caller, Sender::Person, watcher), &Access::Chosen, call)
            .await
            .map_err(Stop::without_task)
    }

    /// Sends the operator's message to an A2A upstream, as `UPSTREAM__$message`. A reply that is no answer or question
    /// is a failure.
    pub async fn ask(
        &self,
        caller: Caller,
        sender: Sender,
        upstream: &str,
        message: Outgoing,
        watcher: Arc<dyn Watcher>,
    ) -> Result<AgentReply> {
        let id = Raw::Message.id(upstream);
        if !caller.tools.contains(&id) {
            return Err(pipeline::left_out(&caller, &id));
        }
        let scope = self.scope(caller, sender, watcher);
        let reply =
            pipeline::send_raw(&scope, upstream, A2aRequest::Send(message)).await.map_err(Stop::without_task)?;
        if !reply.state.is_interrupted() {
            reply.clone().into_outcome().map_err(|failure| failure.about(format_args!("upstream {upstream}")))?;
        }
        Ok(reply)
    }

    /// Tries each agent's models with its tools, and runs none of those. Gives each model with its notes.
    pub async fn try_models(&self) -> Vec<(String, Result<Vec<String>>)> {
        let (services, generation) = (&self.runner.services, self.generation());
        generation.settled().await;
        let mut trials = Vec::<(&String, Scope)>::new();
        for agent in generation.agents() {
            let site =
                Arc::new(Site { services: services.clone(), generation: generation.clone(), agent: agent.clone() });
            for model in agent.model.iter().chain(&agent.fallback_model) {
                let tools = |scope: &Scope| {
                    let items =
                        Access::Agent { tools: &scope.agent().tools, except: &[] }.list(&generation, scope.caller());
                    items.iter().map(|item| item.entry.id.clone()).collect::<Vec<_>>()
                };
                let scope = site.scope(Caller::local(), Sender::Person, Arc::new(sandgate_core::Unwatched));
                if !trials.iter().any(|(tried, with)| *tried == model && tools(with) == tools(&scope)) {
                    trials.push((model, scope));
                }
            }
        }
        join_all(
            trials.iter().map(async |(model, scope)| (model.to_string(), crate::chat::try_model(scope, model).await)),
        )
        .await
    }

    /// Gives running tasks `grace` to end, hands the rest back to the store, and stops the upstreams' processes.
    pub async fn shutdown(&self, grace: Duration) {
        self.runner.drain(grace).await;
        if !matches!(tokio::time::timeout(LAST_WRITE, self.flush_usage()).await, Ok(Ok(()))) {
            tracing::warn!("the store did not take the last calls' usage");
        }
        self.notifications.close();
        join_all(self.generation().sources.iter().map(|source| source.close())).await;
    }
}
