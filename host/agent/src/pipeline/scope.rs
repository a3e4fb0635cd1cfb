//! What a call knows about where it comes from: who calls, its frame of the call tree, and its place in the journal.

use std::{borrow::Cow, sync::Arc, time::Duration};

use sandgate_core::{
    Caller, Conversation, ConversationId, FailureKind, Origin, Pool, Reach, Result, Sender, ToolId, Watcher,
};

use super::{Errand, Services, Tracker, labels::LabelledCall};
use crate::{
    AgentSpec, Generation, Mount,
    journal::{Cursor, Journal},
};

/// Where a call comes from. Each nested call gets a changed copy.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) site: Arc<Site>,
    pub(crate) principal: Arc<Principal>,
    pub(crate) frame: Frame,
    pub(crate) cursor: Cursor,
}

/// Where work is done: by one agent of one generation.
pub(crate) struct Site {
    pub(crate) services: Arc<Services>,
    pub(crate) generation: Arc<Generation>,
    pub(crate) agent: Arc<AgentSpec>,
}

/// Who calls, and in what connection. It is the same all through a call tree.
#[derive(Clone)]
pub(crate) struct Principal {
    pub(crate) caller: Caller,
    pub(crate) conversation: Conversation,
    /// The message that the work answers.
    pub(crate) origin: Option<Origin>,
    /// The gateways that it has passed.
    pub(crate) hops: u64,
    pub(crate) sender: Sender,
    pub(crate) tracker: Arc<Tracker>,
}

/// What the calls above this one have made of it.
#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) watcher: Arc<dyn Watcher>,
    /// Whether chunks go to the watcher. If so, the outcome holds only what did not.
    pub(crate) streaming: bool,
    pub(crate) questions: Questions,
    /// False below a policy or a translator.
    pub(crate) may_park: bool,
    /// The guests that wait for this call.
    pub(crate) guests: usize,
    /// The policies among them.
    pub(crate) policies: Vec<Arc<Mount>>,
    /// The skill that it runs in, if the caller's own `tools` are what let that start.
    pub(crate) callers_skill: Option<ToolId>,
    /// Whether a plugin's own code makes it, so that its arguments and its result are not the caller's to see.
    pub(crate) is_hidden: bool,
    /// Whether it is, or is made by, a policy's `after-call`.
    pub(crate) is_review: bool,
    pub(crate) errand: Option<Errand>,
    /// The innermost call that is running, if it can bring labels.
    pub(crate) call: Option<Arc<LabelledCall>>,
    /// In a policy that reads the conversation: what the call before it can do.
    pub(crate) judged: Option<Arc<Reach>>,
}

/// What becomes of an upstream agent's question.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Questions {
    /// It goes on to our caller.
    PassOn,
    /// It is the call's outcome, for a model or a plugin to answer.
    Return,
}

impl Site {
    /// The agent with this id, as the config now has it.
    pub(crate) fn current(services: &Arc<Services>, agent: &str) -> Result<Arc<Self>> {
        let generation = services.generation();
        let gone = || FailureKind::Unavailable.because(format!("the config no longer has the agent {agent}"));
        let agent = generation.agent(agent).ok_or_else(gone)?;
        Ok(Arc::new(Self { services: services.clone(), generation, agent }))
    }

    /// The agent at `/`, as the config now has it.
    pub(crate) fn main(services: &Arc<Services>) -> Arc<Self> {
        let generation = services.generation();
        Arc::new(Self { services: services.clone(), agent: generation.main.clone(), generation })
    }

    pub(crate) fn conversation(&self, caller: &Caller, id: &str) -> ConversationId {
        ConversationId { agent: self.agent.profile.id.clone(), owner: caller.id().into(), id: id.into() }
    }

    /// The scope of a call that is part of no stored conversation, and cannot become a task.
    pub(crate) fn scope(self: &Arc<Self>, caller: Caller, sender: Sender, watcher: Arc<dyn Watcher>) -> Scope {
        let principal = Principal::new(self, caller, sender, Conversation::of(None), None, 0);
        Scope::root(self.clone(), Arc::new(principal), None, watcher)
    }
}

impl Principal {
    pub(crate) fn new(
        site: &Site,
        caller: Caller,
        sender: Sender,
        conversation: Conversation,
        origin: Option<Origin>,
        hops: u64,
    ) -> Self {
        let tracker = Tracker::new(site, &caller, &sender, origin.as_ref().map(|origin| &*origin.context_id));
        Self { caller, conversation, origin, hops, sender, tracker: Arc::new(tracker) }
    }

    /// Whether its message is what a person has written, as far as the gateway can tell.
    pub(super) fn is_own_words(&self) -> bool {
        self.sender == Sender::Person && self.hops == 0
    }
}

impl Scope {
    /// The scope of an outermost call.
    pub(crate) fn root(
        site: Arc<Site>,
        principal: Arc<Principal>,
        journal: Option<Arc<Journal>>,
        watcher: Arc<dyn Watcher>,
    ) -> Self {
        let frame = Frame {
            watcher,
            streaming: false,
            questions: Questions::PassOn,
            may_park: true,
            guests: 0,
            policies: Vec::new(),
            callers_skill: None,
            is_hidden: false,
            is_review: false,
            errand: None,
            call: None,
            judged: None,
        };
        Self { site, principal, frame, cursor: Cursor::root(journal) }
    }

    pub(crate) fn services(&self) -> &Services {
        &self.site.services
    }

    pub(crate) fn generation(&self) -> &Generation {
        &self.site.generation
    }

    pub(crate) fn agent(&self) -> &AgentSpec {
        &self.site.agent
    }

    pub(crate) fn caller(&self) -> &Caller {
        &self.principal.caller
    }

    /// Its conversation, if that is stored.
    pub(crate) fn conversation(&self) -> Option<ConversationId> {
        match &self.principal.conversation {
            Conversation::Stored(id) => Some(self.site.conversation(self.caller(), id)),
            Conversation::Transient(_) => None,
        }
    }

    /// The scope with the rights that its caller has now. It fails if the caller may no longer do this work.
    pub(crate) fn with_current_rights(&self) -> Result<Cow<'_, Self>> {
        let Some(caller) = self.services().callers.renew(self.caller())? else { return Ok(Cow::Borrowed(self)) };
        caller.require_agent(&self.agent().profile.id)?;
        if let Some(skill) = &self.frame.callers_skill
            && !caller.tools.contains(skill)
        {
            return Err(super::access::left_out(&caller, skill));
        }
        let principal = Arc::new(Principal { caller, ..Principal::clone(&self.principal) });
        Ok(Cow::Owned(Self { principal, ..self.clone() }))
    }

    /// How long a call with this time limit waits in a queue that does not move. A task has been accepted
    /// already, and a refused review would lose the result of a call that has run.
    pub(super) fn patience(&self, limit: Duration) -> Duration {
        if self.cursor.task_id().is_some() || self.frame.is_review { limit / 2 } else { Pool::PATIENCE.min(limit / 2) }
    }

    /// The scope for what the host reads and may not pass on. It has the conversation's labels, and raises only its own.
    pub(crate) fn aside(&self) -> Self {
        let principal =
            Principal { tracker: self.principal.tracker.aside().into(), ..Principal::clone(&self.principal) };
        Self { principal: Arc::new(principal), ..self.clone() }
    }

    /// The scope of this call's next step.
    pub(crate) fn step(&self) -> Self {
        self.at(self.cursor.next())
    }

    /// The same for a step that does not depend on those before it.
    pub(crate) fn named(&self, name: &str) -> Self {
        self.at(self.cursor.named(name))
    }

    /// The scope of a step below this one, whose result comes back whole.
    pub(crate) fn at(&self, cursor: Cursor) -> Self {
        let frame = Frame { streaming: false, questions: Questions::PassOn, errand: None, ..self.frame.clone() };
        Self { site: self.site.clone(), principal: self.principal.clone(), frame, cursor }
    }
}
