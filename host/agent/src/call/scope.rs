//! What a call knows about where it comes from.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use sandgate_core::{Caller, ContextKey, Directory, Origin, Result, Store, ToolId, Watcher};

use crate::{
    Activity, AgentSpec, Mount, Toolbox,
    journal::{Journal, fingerprint},
};

/// The path of an outermost call.
pub(crate) const ROOT: &str = "/0";

/// What every call shares, and no reload changes.
pub(crate) struct Services {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) callers: Arc<dyn Directory>,
    pub(crate) activity: Activity,
}

/// Where a call comes from. Each nested call gets a changed copy.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) services: Arc<Services>,
    pub(crate) agent: Arc<AgentSpec>,
    pub(crate) caller: Arc<Caller>,
    /// The skill that it runs in, if the caller's own `tools` are what let that start.
    pub(crate) callers_skill: Option<ToolId>,
    /// What plugins key this caller's data by.
    pub(crate) data_scope: Arc<str>,
    pub(crate) context: Option<Arc<ContextKey>>,
    pub(crate) origin: Option<Arc<Origin>>,
    /// The gateways that the message has passed.
    pub(crate) hops: u64,
    pub(crate) path: CallPath,
    /// None for a call that cannot become a task.
    pub(crate) journal: Option<Arc<Journal>>,
    /// False below a policy or a translator.
    pub(crate) may_park: bool,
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
        services: Arc<Services>,
        agent: Arc<AgentSpec>,
        caller: Caller,
        context_id: Option<&str>,
        watcher: Arc<dyn Watcher>,
    ) -> Self {
        Self {
            data_scope: caller.scope(context_id).into(),
            context: context_id.map(|id| Arc::new(agent.context(&caller, id))),
            caller: Arc::new(caller),
            callers_skill: None,
            toolbox,
            services,
            agent,
            journal: None,
            may_park: true,
            origin: None,
            hops: 0,
            path: CallPath::at(ROOT.into()),
            guests: 0,
            policies: Vec::new(),
            watcher,
            streaming: false,
            questions: Questions::PassOn,
        }
    }

    /// The scope with the rights that its caller has now. It fails if the caller may no longer do this work.
    pub(crate) fn with_current_rights(&self) -> Result<Cow<'_, Self>> {
        let Some(caller) = self.services.callers.renew(&self.caller)? else { return Ok(Cow::Borrowed(self)) };
        match &self.callers_skill {
            Some(skill) if !caller.tools.contains(skill) => Err(super::reach::left_out(&caller, skill)),
            _ => Ok(Cow::Owned(Self { caller: Arc::new(caller), ..self.clone() })),
        }
    }

    /// The scope of this call's next step, whose result comes back whole.
    pub(crate) fn step(&self) -> Self {
        self.named(&self.path.0.children.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// The same for a step that does not depend on those before it.
    pub(crate) fn named(&self, name: &str) -> Self {
        let path = CallPath::at(format!("{}/{name}", self.path.as_str()));
        Self { path, streaming: false, questions: Questions::PassOn, ..self.clone() }
    }

    /// The same for a step that is taken anew whenever its key differs.
    pub(crate) fn keyed(&self, name: &str, key: &impl serde::Serialize) -> Self {
        match self.journal {
            Some(_) => self.named(&format!("{name}@{}", &fingerprint(key)[..16])),
            None => self.named(name),
        }
    }

    /// Whether an earlier run came to the step of this name.
    pub(crate) fn had_begun(&self, name: &str) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.is_resumed()) && self.named(name).was_begun()
    }

    pub(crate) fn task_id(&self) -> Option<&str> {
        self.journal.as_ref()?.task_id()
    }

    pub(crate) fn is_rehearsal(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.is_rehearsal())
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

/// A step's place in its call tree, such as `/0/run/2`. Steps are numbered as they begin, not as they end, so the
/// same run gives the same paths.
#[derive(Clone)]
pub(crate) struct CallPath(Arc<Node>);

struct Node {
    text: String,
    children: AtomicU32,
}

impl CallPath {
    fn at(text: String) -> Self {
        Self(Arc::new(Node { text, children: AtomicU32::new(0) }))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0.text
    }

    /// How many numbered steps it has taken.
    pub(crate) fn children(&self) -> u32 {
        self.0.children.load(Ordering::Relaxed)
    }
}
