//! What a call knows about where it comes from.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use sandgate_core::{Caller, ContextKey, Entry, FailureKind, Origin, Patterns, Result, Store, ToolId, Watcher};

use crate::{AgentSpec, Mount, Toolbox, catalog::Item, toolbox::no_such_tool};

/// Where a call comes from. Each nested call gets a changed copy.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) agent: Arc<AgentSpec>,
    pub(crate) caller: Arc<Caller>,
    /// What plugins key this caller's data by.
    pub(crate) data_scope: Arc<str>,
    pub(crate) context: Option<Arc<ContextKey>>,
    pub(crate) origin: Option<Arc<Origin>>,
    /// The gateways that the message has passed.
    pub(crate) hops: u64,
    pub(crate) path: CallPath,
    /// The guests that wait for this call.
    pub(crate) guests: usize,
    /// The policies among them.
    pub(crate) policies: Vec<Arc<Mount>>,
    pub(crate) watcher: Arc<dyn Watcher>,
    /// Whether chunks go to the watcher. If so, the outcome holds only what did not.
    pub(crate) streaming: bool,
    pub(crate) questions: Questions,
}

/// What becomes of an upstream agent's question.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Questions {
    /// It goes on to our caller.
    PassOn,
    /// It is the call's outcome, for a model or a plugin to answer.
    Return,
}

impl Scope {
    /// The scope of an outermost call, outside any task.
    pub(crate) fn new(
        toolbox: Arc<Toolbox>,
        store: Arc<dyn Store>,
        agent: Arc<AgentSpec>,
        caller: Caller,
        context_id: Option<&str>,
        watcher: Arc<dyn Watcher>,
    ) -> Self {
        Self {
            data_scope: caller.scope(context_id).into(),
            context: context_id.map(|id| Arc::new(agent.context(&caller, id))),
            caller: Arc::new(caller),
            toolbox,
            store,
            agent,
            origin: None,
            hops: 0,
            path: CallPath::default(),
            guests: 0,
            policies: Vec::new(),
            watcher,
            streaming: false,
            questions: Questions::PassOn,
        }
    }

    /// The scope of this call's next step, whose result comes back whole.
    pub(crate) fn step(&self) -> Self {
        Self { path: self.path.next_child(), streaming: false, questions: Questions::PassOn, ..self.clone() }
    }

    pub(crate) fn is_inside(&self, policy: &Arc<Mount>) -> bool {
        self.policies.iter().any(|inside| Arc::ptr_eq(inside, policy))
    }
}

impl AgentSpec {
    pub(crate) fn context(&self, caller: &Caller, id: &str) -> ContextKey {
        ContextKey { agent: self.profile.id.clone(), owner: caller.id().into(), id: id.into() }
    }
}

/// A step's place in its call tree, such as `/2/0`. Steps are numbered as they begin, not as they end, so the same
/// run gives the same paths.
#[derive(Clone, Default)]
pub(crate) struct CallPath(Arc<Node>);

#[derive(Default)]
struct Node {
    place: Option<(CallPath, u32)>,
    children: AtomicU32,
}

impl CallPath {
    fn next_child(&self) -> Self {
        let number = self.0.children.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(Node { place: Some((self.clone(), number)), children: AtomicU32::new(0) }))
    }
}

impl fmt::Display for CallPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            None => f.write_str("/"),
            Some((parent, number)) if parent.0.place.is_none() => write!(f, "/{number}"),
            Some((parent, number)) => write!(f, "{parent}/{number}"),
        }
    }
}

/// Which tools the maker of a call may reach.
pub(crate) enum Reach<'a> {
    /// The operator named this tool, or granted this way in.
    Chosen,
    /// A peer or its model: the agent's patterns, less some tools, within the caller's own.
    Agent { tools: &'a Patterns, except: &'a [ToolId] },
    /// A plugin: its grant.
    Plugin(&'a Mount),
}

impl<'a> Reach<'a> {
    pub(crate) fn published(agent: &'a AgentSpec) -> Self {
        Self::Agent { tools: &agent.publish, except: &[] }
    }

    pub(crate) fn includes(&self, caller: &Caller, id: &ToolId) -> bool {
        match self {
            Self::Chosen => true,
            Self::Agent { tools, except } => tools.contains(id) && !except.contains(id) && caller.tools.contains(id),
            Self::Plugin(mount) => mount.grants.tools.contains(id),
        }
    }

    /// Finds a tool by name. What is wrong with a source is told only to those who could have called it.
    pub(crate) async fn find(&self, scope: &Scope, name: &str) -> Result<Arc<Item>> {
        let hush =
            |failure| if self.includes(&scope.caller, &name.to_owned().into()) { failure } else { no_such_tool(name) };
        scope.toolbox.by_name(name).await.map_err(hush)
    }

    pub(crate) fn list(&self, toolbox: &Toolbox, caller: &Caller) -> Vec<Arc<Item>> {
        toolbox.catalog().items().filter(|item| self.includes(caller, &item.entry.id)).cloned().collect()
    }

    pub(crate) fn admit(&self, scope: &Scope, entry: &Entry) -> Result<()> {
        let id = &entry.id;
        Err(match self {
            _ if self.includes(&scope.caller, id) => return Ok(()),
            Self::Plugin(mount) => {
                super::host::not_granted(mount, format_args!("call {id}"), format_args!("tools = [\"{id}\"]"))
            }
            Self::Agent { tools, except } if tools.contains(id) && !except.contains(id) => FailureKind::Denied
                .because(format!("caller {} may not call {id}; its `tools` leave it out", scope.caller.id())),
            _ => no_such_tool(&entry.tool.name),
        })
    }
}
