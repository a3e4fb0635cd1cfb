//! A piece of work, which is done in the same way whether it is new, resumed or replayed.

use std::{sync::Arc, time::Duration};

use sandgate_core::{
    Content, Conversation, FailureKind, Identity, Message, Origin, Primitive, Result, Sender, Task, ToolCall, Watcher,
    trace,
};
use serde::{Deserialize, Serialize};

use crate::{
    chat,
    journal::{Flow, Journal, ROOT, ended},
    pipeline::{self, Access, Principal, Scope, Services, Site},
    resources,
};

/// How long a task that wakes waits for sources that are still starting.
const STARTING: Duration = Duration::from_secs(120);

/// Work, with where and for whom it is done.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) site: Arc<Site>,
    pub(crate) principal: Arc<Principal>,
    pub(crate) work: Work,
}

/// What there is to do. This form is stored.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Work {
    /// Answer the task's first message, by this skill if it names one.
    Message { skill: Option<String> },
    /// Make a plain call. By the operator's API, an admin reaches what is not published.
    Call { call: ToolCall, by_operator: bool },
    /// Put a request for a resource or a prompt to these upstreams.
    Consult { call: ToolCall, primitive: Primitive, upstreams: Vec<String> },
}

/// What is stored with a task, so that any process can make its [`Job`] again.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) caller: Identity,
    conversation: Conversation,
    sender: Sender,
    hops: u64,
    work: Work,
    /// The `traceparent` of the request that started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<String>,
}

impl Job {
    pub(crate) async fn run(self, journal: Option<Arc<Journal>>, watcher: Arc<dyn Watcher>) -> Flow<Content> {
        self.principal.caller.require_agent(&self.site.agent.profile.id)?;
        let mut scope = Scope::root(self.site, self.principal, journal, watcher);
        if let Some(journal) = &scope.cursor.journal {
            scope.principal.tracker.raise(journal.labels()?, Some(journal));
        }
        match self.work {
            Work::Message { skill } => {
                scope.frame.streaming = true;
                let missing = || FailureKind::Failed.because("the stored task has no message");
                let content = scope.principal.origin.as_ref().ok_or_else(missing)?.content.clone();
                Box::pin(chat::respond(&scope, skill.as_deref(), &content)).await
            }
            Work::Call { call, by_operator } => {
                let access = Access::of_peer(scope.agent(), scope.caller(), by_operator);
                pipeline::by_name(&scope, &access, call).await
            }
            Work::Consult { call, primitive, upstreams } => {
                let (_, content) = Box::pin(resources::consult(&scope, primitive, &upstreams, &call)).await?;
                Ok(content)
            }
        }
    }

    pub(crate) fn plan(&self) -> Plan {
        let Principal { caller, conversation, sender, hops, .. } = &*self.principal;
        let (conversation, work) = (conversation.clone(), self.work.clone());
        Plan {
            caller: caller.identity(),
            conversation,
            sender: sender.clone(),
            hops: *hops,
            work,
            trace: trace::current(),
        }
    }
}

impl Plan {
    pub(super) fn read(stored: &serde_json::Value) -> Result<Self> {
        sandgate_core::decode(stored)
            .map_err(|error| FailureKind::Failed.because(format!("the task's stored plan is damaged: {error}")))
    }

    /// Does the task's work over its journal, with the rights and the sources of today.
    pub(super) async fn resume(
        self,
        services: &Arc<Services>,
        task: &Task,
        journal: Arc<Journal>,
        watcher: Arc<dyn Watcher>,
    ) -> Flow<Content> {
        let running = async { self.into_job(services, task).await?.run(Some(journal.clone()), watcher).await };
        Ok(ended(running.await)?.map_err(|failure| journal.doubting(ROOT, failure))?)
    }

    async fn into_job(self, services: &Arc<Services>, task: &Task) -> Result<Job> {
        let Self { caller, conversation, sender, hops, work, .. } = self;
        let site = Site::current(services, &task.agent)?;
        drop(tokio::time::timeout(STARTING, site.generation.settled()).await);
        let origin = if matches!(work, Work::Message { .. }) { origin_of(task) } else { None };
        let principal = Principal::new(&site, services.callers.current(&caller)?, sender, conversation, origin, hops);
        Ok(Job { site, principal: Arc::new(principal), work })
    }
}

/// The message that a task answers.
pub(crate) fn origin_of(task: &Task) -> Option<Origin> {
    let Message { id, content, .. } = task.history.first()?.clone();
    Some(Origin { task_id: task.id.clone(), context_id: task.context_id.clone(), message_id: id, content })
}
