//! The gateway, as a program that embeds it sees it.

use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use sandgate_agent::Runtime;
use sandgate_core::{AgentReply, Caller, Content, Outgoing, Protocol, Result, Sender, Tool, ToolCall, Unwatched};
use sandgate_sandbox::Sandbox;

use serde_json::Value;
use tokio::net::TcpListener;

use crate::{
    Config,
    callers::Gate,
    reload::ReloadFailure,
    wiring::{Deployment, Foundation},
};

const MAX_INSTANCES: u16 = 2048;

/// A running gateway. A clone is another handle to the same one.
#[derive(Clone)]
pub struct Gateway {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) foundation: Arc<Foundation>,
    /// The one place that a reload swaps.
    pub(crate) current: Arc<ArcSwap<Deployment>>,
    pub(crate) gate: Arc<Gate>,
    /// Why the config in use is not the one in the file.
    pub(crate) reload_failure: Arc<ArcSwapOption<ReloadFailure>>,
}

impl Gateway {
    /// Opens the store, and starts to load plugins and reach upstreams in the background.
    ///
    /// It fails only for a wrong config or store. A source that does not work is tried again, and fails its own calls.
    pub async fn start(config: Config) -> Result<Self> {
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let gate = Arc::new(Gate::new(&config)?);
        let foundation = Arc::new(Foundation::open(&config).await?);
        let deployment = Deployment::start(config, &foundation, &[])?;
        let current = Arc::new(ArcSwap::from_pointee(deployment));
        let own = current.clone();
        let runtime =
            Runtime::start(foundation.store.clone(), gate.clone(), Box::new(move || own.load().generation.clone()))
                .await?;
        Ok(Self { runtime, foundation, current, gate, reload_failure: Arc::default() })
    }

    /// The catalog, once every source has had its first try.
    pub async fn tools(&self) -> Vec<Tool> {
        let generation = self.runtime.generation();
        generation.settled().await;
        generation.tools()
    }

    /// Calls a tool through the pipeline, as the operator. With no `protocol`, an upstream's default is used.
    pub async fn call(&self, tool: &str, arguments: Value, protocol: Option<Protocol>) -> Result<Content> {
        self.runtime
            .call(Caller::local(), ToolCall { protocol, ..ToolCall::new(tool, arguments) }, Arc::new(Unwatched))
            .await
    }

    /// Sends natural language to an A2A upstream. With an `earlier` reply, it continues that one's context, and answers
    /// its question if it was one.
    pub async fn ask(&self, upstream: &str, text: &str, earlier: Option<&AgentReply>) -> Result<AgentReply> {
        let context_id = earlier.and_then(|reply| reply.context_id.clone());
        let task_id = earlier.filter(|reply| reply.state.is_interrupted()).and_then(|reply| reply.task_id.clone());
        let message = Outgoing { context_id, task_id, ..Outgoing::new(Content::text(text)) };
        self.runtime.ask(Caller::local(), Sender::Person, upstream, message, Arc::new(Unwatched)).await
    }

    /// Serves every route until `stop` ends, and then shuts down.
    pub async fn serve(&self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
        crate::http::serve(self, listener, stop).await
    }

    /// Gives running tasks the time of `tasks.drain` to end, hands the rest back to the store, and stops the upstreams'
    /// processes.
    pub async fn shutdown(&self) {
        self.runtime.shutdown(self.deployment().config.settings.tasks.drain.0).await;
        self.foundation.vault.settle().await;
    }

    pub(crate) fn deployment(&self) -> Arc<Deployment> {
        self.current.load_full()
    }
}

pub(crate) fn sandbox(config: &Config) -> Result<Arc<Sandbox>> {
    let instances = config.settings.sandbox.instances;
    if !(1..=MAX_INSTANCES).contains(&instances) {
        return Err(config.fault("sandbox.instances", format_args!("it must be from 1 to {MAX_INSTANCES}")));
    }
    Sandbox::new(instances.into(), config.cache())
}
