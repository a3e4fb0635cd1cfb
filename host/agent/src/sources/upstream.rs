//! One service, at up to three addresses, with one set of tools.

use std::{collections::HashMap, sync::Arc, time::Duration};

use sandgate_core::{
    AgentInfo, Caller, Cause, FailureKind, NoticeSink, Primitive, Protocol, RemoteAgent, Result, TokenSource, Tool,
    ToolServer, Unwatched, UpstreamCall, Watcher,
};

use super::{Definitions, Mount, Raw, Role, SourceTool, State, Variant};

/// One service, at up to three addresses.
pub struct Upstream {
    /// Its MCP server.
    pub mcp: Option<Arc<dyn ToolServer>>,
    /// Its REST API.
    pub rest: Option<Arc<dyn ToolServer>>,
    /// Its A2A agent.
    pub a2a: Option<Remote>,
    /// Its tokens, if each person has their own.
    pub personal_tokens: Option<Arc<dyn TokenSource>>,
    /// The protocol for a call that chooses none.
    pub default_protocol: Option<Protocol>,
    /// Where its tools are remembered, if they are.
    pub definitions: Option<Definitions>,
    /// Its time limits.
    pub timing: Timing,
    /// What the agent should do on a notification, by its method.
    pub instructions: HashMap<String, Vec<String>>,
}

/// How long a probe waits.
const PROBE: Duration = Duration::from_secs(4);

/// How long an upstream may take, and how often it is looked at.
#[derive(Clone, Copy)]
pub struct Timing {
    /// For one call, counted from its last progress.
    pub call: Duration,
    /// For one call in all, however it progresses.
    pub longest_call: Duration,
    /// To start, and to list its tools.
    pub start: Duration,
    /// Between two probes.
    pub probe_interval: Duration,
    /// Between two listings.
    pub list_interval: Duration,
}

/// An A2A agent, and the component that makes tools of it.
pub struct Remote {
    /// The agent.
    pub agent: Arc<dyn RemoteAgent>,
    /// Its translator.
    pub translator: Arc<Mount>,
}

impl Remote {
    /// Cancels one of the agent's tasks, in the background.
    pub(crate) fn cancel_task(&self, caller: Caller, id: String) {
        let (Ok(runtime), agent) = (tokio::runtime::Handle::try_current(), self.agent.clone()) else { return };
        runtime.spawn(async move {
            let watcher: Arc<dyn Watcher> = Arc::new(Unwatched);
            let with = UpstreamCall { caller: &caller, watcher: &watcher, model: None, message: &[] };
            if let Err(failure) = agent.cancel_task(with, &id).await {
                tracing::warn!("an upstream task could not be canceled: {failure}");
            }
        });
    }
}

impl Upstream {
    pub(crate) fn server(&self, protocol: Protocol) -> Option<&dyn ToolServer> {
        match protocol {
            Protocol::Mcp => self.mcp.as_deref(),
            Protocol::Rest => self.rest.as_deref(),
            Protocol::A2a => None,
        }
    }

    fn servers(&self) -> impl Iterator<Item = &Arc<dyn ToolServer>> {
        self.mcp.iter().chain(&self.rest)
    }

    pub(super) fn listen(&self, sink: NoticeSink) {
        self.servers().for_each(|server| server.listen(sink.clone()));
    }

    pub(super) async fn close(&self) {
        futures::future::join_all(self.servers().map(|server| server.close())).await;
    }

    pub(crate) fn raw_ways(&self) -> impl Iterator<Item = Raw> {
        let resources = self.mcp.iter().flat_map(|_| [Primitive::Resources, Primitive::Prompts].map(Raw::Primitive));
        resources.chain(self.a2a.iter().map(|_| Raw::Message))
    }

    /// The protocols that can carry a call, the default first. A translator can put any tool into words.
    pub(crate) fn carriers(&self, source_tool: &SourceTool) -> impl Iterator<Item = Protocol> {
        self.order().into_iter().filter(|protocol| {
            source_tool.variant(*protocol).is_some()
                || (*protocol == Protocol::A2a && self.a2a.is_some() && source_tool.raw.is_none())
        })
    }

    /// The protocol for one call.
    pub(crate) fn choose(&self, source_tool: &SourceTool, wanted: Option<Protocol>) -> Result<Protocol> {
        self.carriers(source_tool).find(|protocol| wanted.is_none_or(|wanted| wanted == *protocol)).ok_or_else(|| {
            let possible: Vec<_> = self.carriers(source_tool).map(|protocol| protocol.to_string()).collect();
            let wanted = wanted.map(|protocol| protocol.to_string()).unwrap_or_default();
            let name = &source_tool.shown().tool.name;
            FailureKind::Invalid
                .because(format!("it does not offer {name} over {wanted}; use {}", possible.join(" or ")))
        })
    }

    fn order(&self) -> [Protocol; 3] {
        let mut order = [Protocol::Mcp, Protocol::Rest, Protocol::A2a];
        order.sort_by_key(|protocol| Some(*protocol) != self.default_protocol);
        order
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let agents = self.a2a.iter().flat_map(|remote| remote.agent.notes());
        self.servers().flat_map(|server| server.notes()).chain(agents).collect()
    }

    /// Fails unless every address answers.
    pub(super) async fn probe(&self, in_doubt: bool) -> Result<()> {
        let agents = self.a2a.iter().map(|remote| remote.agent.probe());
        let probes = futures::future::try_join_all(self.servers().map(|server| server.probe(in_doubt)).chain(agents));
        let silent = |_| FailureKind::Timeout.because(format!("it did not answer a probe within {PROBE:?}"));
        tokio::time::timeout(PROBE, probes).await.map_err(silent)?.map(drop)
    }

    /// Asks each address for its tools. One that does not answer keeps those that it had.
    pub(super) async fn survey(&self, name: &str, before: &State) -> State {
        let surveys = self.order().map(|protocol| async move { (protocol, self.admitted_over(protocol, name).await) });
        let mut state = State { agent: before.agent.clone(), ..State::default() };
        let mut variants = Vec::new();
        for (protocol, found) in futures::future::join_all(surveys).await {
            match found {
                Ok((tools, agent)) => {
                    variants.extend(tools.into_iter().map(|tool| Variant::new(Some(protocol), tool)));
                    state.agent = agent.or(state.agent);
                }
                Err(failure) => {
                    let earlier = before.tools.iter().filter(|_| failure.cause() != Some(&Cause::ToolsGone));
                    variants.extend(earlier.filter_map(|source_tool| source_tool.variant(protocol).cloned()));
                    // That everyone has signed out does not make it any less ready for the next person.
                    if failure.cause() != Some(&Cause::NoLister) || before.tools.is_empty() {
                        state.error.get_or_insert(failure.about(format_args!("upstream {name}")));
                    }
                }
            }
        }
        state.tools = SourceTool::merge(variants);
        state
    }

    async fn admitted_over(&self, protocol: Protocol, name: &str) -> Result<(Vec<Tool>, Option<Arc<AgentInfo>>)> {
        let (tools, agent) = self.tools_over(protocol, name).await?;
        let tools = match self.definitions.as_ref().filter(|_| self.server(protocol).is_some() || agent.is_some()) {
            Some(definitions) => definitions.admit(protocol, tools).await?,
            None => tools,
        };
        if let Some(server) = self.server(protocol) {
            server.serve(&tools);
        }
        Ok((tools, agent))
    }

    async fn tools_over(&self, protocol: Protocol, name: &str) -> Result<(Vec<Tool>, Option<Arc<AgentInfo>>)> {
        let limit = self.timing.start;
        let too_slow = |_| {
            FailureKind::Timeout.because(format!("it did not list its tools within {limit:?} (its `start_timeout`)"))
        };
        match (self.server(protocol), &self.a2a) {
            (Some(server), _) => Ok((tokio::time::timeout(limit, server.list_tools()).await.map_err(too_slow)??, None)),
            (None, Some(remote)) if protocol == Protocol::A2a => {
                let card = tokio::time::timeout(limit, remote.agent.card()).await.map_err(too_slow)??;
                let agent = Arc::new(AgentInfo { name: name.into(), card });
                let listing = async |plugin: Arc<dyn sandgate_core::Plugin>, with| plugin.tools_for(with, &agent).await;
                Ok((remote.translator.prepare(Role::Translator, listing).await?, Some(agent)))
            }
            (None, _) => Ok((Vec::new(), None)),
        }
    }
}
