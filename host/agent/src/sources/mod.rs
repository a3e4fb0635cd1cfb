//! Upstreams, plugins and policies: each is tried in the background until it works, and none can stop another.

mod definitions;
mod mount;
mod source_tool;
mod supervision;
mod upstream;

use std::{sync::Arc, time::Duration};

use sandgate_core::{
    AgentInfo, Cause, Failure, FailureKind, Hooks, Notice, Patterns, Pool, Protocol, Result, SourceStatus,
};
use tokio::{
    sync::{broadcast, watch},
    time::Instant,
};

use self::supervision::{Health, Signals, supervise};

pub use self::{
    definitions::{Change, Changes, Definitions},
    mount::{Mount, outside_calls},
    upstream::{Remote, Timing, Upstream},
};
pub(crate) use self::{
    mount::Role,
    source_tool::{Raw, SourceTool, Variant, is_name},
};

/// How long a call waits for a component that is still loading.
const LOADING: Duration = Duration::from_secs(60);

const MAX_CALLS: usize = 4096;

/// An upstream, a plugin or a policy. It outlives a reload that does not change it.
pub struct Source {
    pub(crate) name: String,
    pub(crate) prefix: String,
    pub(crate) kind: Kind,
    pub(crate) state: watch::Sender<Arc<State>>,
    pub(crate) notices: broadcast::Sender<Notice>,
    /// The calls that an upstream may have open.
    pub(crate) calls: Arc<Pool>,
    /// Tells of the end of each try.
    tries: watch::Sender<()>,
    health: Health,
    signals: Arc<Signals>,
}

pub(crate) enum Kind {
    Upstream(Box<Upstream>),
    Skill(Arc<Mount>),
    Policy(Arc<Mount>, Patterns),
}

/// What the last try found.
#[derive(Default, PartialEq)]
pub(crate) struct State {
    pub(crate) tried: bool,
    pub(crate) error: Option<Failure>,
    pub(crate) tools: Vec<Arc<SourceTool>>,
    pub(crate) hooks: Hooks,
    pub(crate) agent: Option<Arc<AgentInfo>>,
}

impl Source {
    /// Starts to reach an upstream.
    pub fn upstream(name: &str, prefix: &str, upstream: Upstream) -> Arc<Self> {
        Self::start(name, prefix, Kind::Upstream(Box::new(upstream)))
    }

    /// Starts to load a plugin that offers tools.
    pub fn skill(prefix: &str, mount: Mount) -> Arc<Self> {
        Self::start(&mount.name.clone(), prefix, Kind::Skill(Arc::new(mount)))
    }

    /// Starts to load a policy over these tools.
    pub fn policy(tools: Patterns, mount: Mount) -> Arc<Self> {
        Self::start(&mount.name.clone(), "", Kind::Policy(Arc::new(mount), tools))
    }

    fn start(name: &str, prefix: &str, kind: Kind) -> Arc<Self> {
        let source = Arc::new(Self {
            name: name.into(),
            prefix: prefix.into(),
            kind,
            state: watch::Sender::default(),
            notices: broadcast::Sender::new(256),
            calls: Pool::new(MAX_CALLS, "4,096 calls that may be open there"),
            tries: watch::Sender::default(),
            health: Health::default(),
            signals: Arc::default(),
        });
        if let Kind::Upstream(upstream) = &source.kind {
            let (signals, notices) = (source.signals.clone(), source.notices.clone());
            upstream.listen(Arc::new(move |notice| match notice {
                Notice::ToolsChanged => signals.list_again(),
                // An error means only that nobody listens.
                notification => drop(notices.send(notification)),
            }));
        }
        tokio::spawn(supervise(Arc::downgrade(&source), source.signals.clone()));
        source
    }

    /// Waits for its first try, and says how its last one went.
    pub async fn tried(&self) -> SourceStatus {
        drop(self.state.subscribe().wait_for(|state| state.tried).await);
        self.status()
    }

    /// Whether it is an upstream, and so may be down through no fault of the config.
    pub fn is_upstream(&self) -> bool {
        matches!(self.kind, Kind::Upstream(_))
    }

    pub(crate) fn status(&self) -> SourceStatus {
        let state = self.current();
        let error = state.error.clone().or_else(|| self.health.down());
        SourceStatus {
            name: self.name.clone(),
            kind: self.kind_name(),
            ready: state.tried && error.is_none(),
            tools: state.tools.len(),
            changes: self.definitions().map_or(0, Definitions::pending),
            error: error.as_ref().map(Failure::to_string),
        }
    }

    pub(crate) fn current(&self) -> Arc<State> {
        self.state.borrow().clone()
    }

    /// Why it cannot be used, if it cannot.
    pub(crate) fn trouble(&self) -> Option<Failure> {
        let state = self.current();
        match &state.error {
            Some(error) => Some(FailureKind::Unavailable.because(error)),
            None if state.tried => None,
            None => Some(FailureKind::Unavailable.because(format!("{self} is still starting; try again shortly"))),
        }
    }

    /// What the operator should know of an upstream that works.
    pub fn notes(&self) -> Vec<String> {
        self.as_upstream().map(Upstream::notes).unwrap_or_default()
    }

    /// What the store has of an upstream's tools.
    pub fn definitions(&self) -> Option<&Definitions> {
        self.as_upstream()?.definitions.as_ref()
    }

    pub(crate) fn as_upstream(&self) -> Option<&Upstream> {
        if let Kind::Upstream(upstream) = &self.kind { Some(upstream) } else { None }
    }

    /// Whether its tools are unknown because nobody has an account there.
    pub fn lacks_lister(&self) -> bool {
        self.current().error.as_ref().is_some_and(|error| error.cause() == Some(&Cause::NoLister))
    }

    /// Whether its tools are unknown for want of a login, be it a person's or the one that all callers share.
    pub fn lacks_login(&self) -> bool {
        matches!(self.current().error.as_ref().and_then(Failure::cause), Some(Cause::NoLogin | Cause::NoLister))
    }

    /// Has an upstream's tools listed again, in the background.
    pub fn list_again(&self) {
        if self.is_upstream() {
            self.signals.list_again();
        }
    }

    /// Waits for its first try, or has an upstream that is down tried again. A call that began then is kept no longer
    /// than its timeout, and the try goes on without it.
    pub(crate) async fn try_for_call(&self, began: Instant) {
        let mut tries = self.tries.subscribe();
        let patience = match (&self.kind, self.current()) {
            (_, state) if state.tried && (state.error.is_none() || !self.is_upstream()) => return,
            (Kind::Upstream(upstream), state) => {
                if state.tried {
                    self.signals.wake.notify_one();
                }
                upstream.timing.call
            }
            _ => LOADING,
        };
        drop(tokio::time::timeout_at(began + patience, tries.changed()).await);
    }

    async fn refresh(&self) {
        let before = self.current();
        let mut state = match &self.kind {
            Kind::Upstream(upstream) => upstream.survey(&self.name, &before).await,
            Kind::Skill(mount) => State::from(tools(mount).await),
            Kind::Policy(mount, _) => State::from(hooks(mount).await),
        };
        state.tried = true;
        match (&state.error, &before.error) {
            (Some(error), earlier) if Some(error) != earlier.as_ref() => tracing::warn!("{error}"),
            (None, earlier) if earlier.is_some() || !before.tried => {
                tracing::info!(tools = state.tools.len(), "{self} is ready");
                if let [first, others @ ..] = &self.notes()[..] {
                    tracing::warn!(others = others.len(), "{self}: {first}; `sandgate check` has every note");
                }
            }
            _ => {}
        }
        // A source that is still down must not have the catalog made again on every try.
        if state != *before {
            self.state.send_replace(Arc::new(state));
        }
        self.tries.send_replace(());
    }

    pub(crate) async fn close(&self) {
        if let Kind::Upstream(upstream) = &self.kind {
            upstream.close().await;
        }
    }

    fn kind_name(&self) -> &'static str {
        match self.kind {
            Kind::Upstream(_) => "upstream",
            Kind::Skill(_) => "plugin",
            Kind::Policy(..) => "policy",
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind_name(), self.name)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // Wakes the supervisor, which finds the source gone and ends.
        self.signals.wake.notify_one();
    }
}

impl From<Result<State>> for State {
    fn from(result: Result<State>) -> Self {
        result.unwrap_or_else(|error| Self { error: Some(error), ..Self::default() })
    }
}

async fn tools(mount: &Mount) -> Result<State> {
    let tools = mount.prepare(Role::Skill, async |plugin, with| plugin.describe(with).await).await?;
    Ok(State {
        tools: SourceTool::merge(tools.into_iter().map(|tool| Variant::new(None::<Protocol>, tool))),
        ..State::default()
    })
}

async fn hooks(mount: &Mount) -> Result<State> {
    let hooks = mount.prepare(Role::Policy, async |plugin, with| plugin.hooks(with).await).await?;
    Ok(State { hooks, ..State::default() })
}
