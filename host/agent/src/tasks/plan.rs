//! What is stored with a task so that any process can do its work. This form is stored.

use std::{sync::Arc, time::Duration};

use sandgate_core::{
    Caller, Content, FailureKind, HOPS_KEY, Identity, Message, Origin, Outcome, Result, Shelf, Task, ToolCall, Watcher,
    trace,
};
use serde::{Deserialize, Serialize};

use super::Runner;
use crate::{
    call::{self, Reach, Scope},
    chat,
    journal::Journal,
    library,
};

/// How long a task that wakes waits for sources that are still starting.
const STARTING: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) caller: Identity,
    /// The `traceparent` of the request that started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<String>,
    /// For a plain call that became a task. Any other task answers the first message of its history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) direct: Option<Direct>,
}

/// A plain call.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Direct {
    pub(crate) call: ToolCall,
    /// For a resource or a prompt: the upstreams to ask.
    pub(crate) holders: Option<(Shelf, Vec<String>)>,
    pub(crate) session: Option<String>,
    pub(crate) data_scope: String,
    /// Whether it came by the operator's API, where an admin reaches what is not published.
    pub(crate) by_operator: bool,
}

impl Plan {
    pub(crate) fn new(caller: &Caller, direct: Option<Direct>) -> Self {
        Self { caller: caller.identity(), trace: trace::current(), direct }
    }

    /// Does the task's work, with the rights and the sources of today.
    pub(super) async fn perform(
        self,
        runner: &Runner,
        task: &Task,
        journal: Arc<Journal>,
        watcher: Arc<dyn Watcher>,
    ) -> Outcome {
        let toolbox = runner.toolbox.load_full();
        drop(tokio::time::timeout(STARTING, toolbox.settled()).await);
        let working = async {
            let gone =
                || FailureKind::Unavailable.because(format!("the config no longer has the agent {}", task.agent));
            let agent = toolbox.agent(&task.agent).ok_or_else(gone)?;
            let caller = runner.services.callers.current(&self.caller)?;
            let context = self.direct.as_ref().map_or(Some(&task.context_id), |direct| direct.session.as_ref());
            let scope = Scope::new(
                toolbox.clone(),
                runner.services.clone(),
                agent,
                caller,
                context.map(String::as_str),
                watcher,
            );
            let scope = Scope { journal: Some(journal.clone()), ..scope };
            match (self.direct, task.history.first()) {
                (Some(direct), _) => {
                    let data_scope = direct.data_scope.as_str().into();
                    direct.perform(Scope { data_scope, ..scope }).await
                }
                (None, Some(message)) => {
                    let scope = answering(scope, &task.id, &task.context_id, message);
                    let skill = chat::named_skill(&scope, &message.content).await?;
                    chat::respond(&scope, skill, message.content.clone()).await
                }
                (None, None) => Err(FailureKind::Failed.because("the stored task has no message")),
            }
        };
        working.await.map_err(|failure| journal.doubting(call::ROOT, failure))
    }
}

impl Direct {
    pub(crate) async fn perform(self, scope: Scope) -> Outcome {
        match &self.holders {
            Some((shelf, upstreams)) => Box::pin(library::consult(&scope, *shelf, upstreams, &self.call)).await,
            None if self.by_operator && scope.caller.admin => {
                call::by_name(&scope, &Reach::everything(), self.call).await
            }
            None => call::by_name(&scope, &Reach::published(&scope.agent), self.call).await,
        }
    }

    /// The call as the message of its task.
    pub(crate) fn as_content(&self) -> Content {
        let mut content = Content::data(self.call.arguments.clone());
        content.metadata.insert("skill".into(), self.call.name.as_str().into());
        content
    }
}

/// The scope in which a task answers its message.
pub(crate) fn answering(scope: Scope, task_id: &str, context_id: &str, Message { id, content, .. }: &Message) -> Scope {
    let origin = Origin {
        task_id: task_id.into(),
        context_id: context_id.into(),
        message_id: id.clone(),
        content: content.clone(),
    };
    Scope { origin: Some(Arc::new(origin)), hops: hops(content), streaming: true, ..scope }
}

/// The gateways that a message has passed.
pub(crate) fn hops(content: &Content) -> u64 {
    content.metadata.get(HOPS_KEY).and_then(serde_json::Value::as_f64).unwrap_or_default() as u64
}

pub(super) fn stored(plan: Option<serde_json::Value>) -> Result<Plan> {
    let plan = plan.and_then(|plan| serde_json::from_value(plan).ok());
    plan.ok_or_else(|| FailureKind::Invalid.because("that task is from an earlier version, and has no journal"))
}
