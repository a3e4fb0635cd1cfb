//! Conversations with an upstream agent.

use std::sync::Arc;

use sandgate_core::{
    AgentInfo, AgentReply, Caller, Content, FailureKind, HOPS_KEY, Invocation, Link, Outcome, Outgoing, Plugin,
    Question, RemoteAgent, Result, StepKind, TaskState, Tool, ToolCall, Unwatched, Update, UpstreamCall, Watcher,
    Write,
};

use super::{Questions, Scope, guest, relay::Relay};
use crate::{
    Remote, Source,
    journal::{Asked, Nature, fingerprint},
    sources::Role,
};

/// One call's dealings with an upstream agent.
pub(super) struct Conversation<'a> {
    pub(super) scope: &'a Scope,
    pub(super) source: &'a Source,
    pub(super) remote: &'a Remote,
    pub(super) relay: &'a Relay,
    /// Whether a message that was interrupted may be sent again.
    pub(super) repeatable: bool,
}

impl Conversation<'_> {
    /// Has the translator put the call into words, and make a result of the reply.
    pub(super) async fn call_tool(&self, tool: &Tool, call: ToolCall) -> Outcome {
        let Self { scope, remote, source, .. } = self;
        let wording = async |plugin: Arc<dyn Plugin>, with| {
            let agent = match source.current().agent.clone() {
                Some(agent) => agent,
                None => Arc::new(AgentInfo { name: source.name.clone(), card: remote.agent.card().await? }),
            };
            plugin.message_for(with, &agent, tool, &call).await
        };
        let content = self.translate("message-for", wording).await?;
        let reply = self.send(Outgoing::new(content), true).await?;
        if reply.state.is_interrupted() && scope.questions == Questions::Return {
            return Err(FailureKind::InputRequired.because(format!(
                "the agent needs input; call it again with the answer. It asks: {}",
                reply.content.to_text()
            )));
        }
        if reply.state != TaskState::Completed || self.relay.has_passed_any() {
            return self.unstreamed(reply);
        }
        let reading = async |plugin: Arc<dyn Plugin>, with| plugin.result_for(with, &call, &reply).await;
        let content = self.translate("result-for", reading).await?;
        AgentReply { content, ..reply }.into_outcome()
    }

    async fn translate<F: Future<Output = Outcome>>(
        &self,
        name: &str,
        export: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
    ) -> Outcome {
        let (scope, translator) = (self.scope.named(name), &self.remote.translator);
        let step = scope.begin(StepKind::Skill, &translator.title(Role::Translator), &());
        scope.record(step, Nature::Pure, guest::advise(&scope, translator, Role::Translator, export)).await
    }

    fn with(&self) -> UpstreamCall<'_> {
        UpstreamCall { caller: &self.scope.caller, watcher: &self.scope.watcher, model: None }
    }

    /// Gets one of the agent's tasks, or cancels it.
    pub(super) async fn about_task(&self, id: &str, cancels: bool) -> Result<AgentReply> {
        let (scope, agent) = (self.scope.step(), &self.remote.agent);
        let asking = if cancels { agent.cancel_task(self.with(), id) } else { agent.get_task(self.with(), id) };
        let step = scope.begin(StepKind::Upstream, &self.source.name, &(id, cancels));
        scope.record(step, Nature::Effect { repeatable: true }, asking).await
    }

    /// The reply's outcome, less what has been streamed.
    pub(super) fn unstreamed(&self, reply: AgentReply) -> Outcome {
        let content = reply.into_outcome()?;
        Ok(if self.relay.has_passed_any() { Content { parts: Vec::new(), ..content } } else { content })
    }

    /// Sends a message in the agent's context for ours. With `answering`, it answers the agent's open question.
    pub(super) async fn send(&self, mut message: Outgoing, answering: bool) -> Result<AgentReply> {
        let Self { scope, source, .. } = self;
        let context = scope.context.as_deref().filter(|_| message.context_id.is_none());
        let link = match context {
            Some(context) => {
                let scope = scope.step();
                scope
                    .read(scope.begin(StepKind::Store, "read link", &()), || {
                        scope.services.store.link(context, &source.name)
                    })
                    .await?
            }
            None => Link::default(),
        };
        let unlinked = (link != Link::default() && message.task_id.is_none()).then(|| message.clone());
        message.context_id = message.context_id.or(link.context_id.clone());
        message.task_id = message.task_id.or(link.task_id.clone().filter(|_| answering));

        let mut reply = match (self.exchange(message).await, unlinked) {
            // The agent has forgotten the task or the context, and so did nothing with the message.
            (Err(failure), Some(message)) if matches!(failure.kind, FailureKind::NotFound | FailureKind::Invalid) => {
                self.exchange(message).await?
            }
            (reply, _) => reply?,
        };
        while reply.state.is_interrupted() && scope.questions == Questions::PassOn {
            let Some(answer) = self.pass_on(&reply).await? else { break };
            self.relay.update(Update::Retract);
            let AgentReply { task_id, context_id, .. } = reply;
            reply = self.exchange(Outgoing { task_id, context_id, ..Outgoing::new(answer) }).await?;
        }

        let task_id = reply.task_id.clone().filter(|_| reply.state.is_interrupted());
        let now = Link { context_id: reply.context_id.clone(), task_id };
        if let Some(context) = context.filter(|_| now != link) {
            let scope = scope.step();
            scope
                .write(
                    scope.begin(StepKind::Store, "write link", &()),
                    Write::Link(context, &source.name, &now),
                    |_| (),
                )
                .await?;
        }
        Ok(reply)
    }

    async fn exchange(&self, mut message: Outgoing) -> Result<AgentReply> {
        message.content.metadata.insert(HOPS_KEY.into(), (self.scope.hops + 1).into());
        let scope = self.scope.step();
        // A message that is sent again has the same id, so an agent that looks at ids takes it once.
        message.id = scope.task_id().map(|task| fingerprint(&(task, scope.path.as_str())));
        let step = scope.begin(StepKind::Upstream, &self.source.name, &message.content.parts);
        scope
            .record(step, Nature::Effect { repeatable: self.repeatable }, self.remote.agent.send(self.with(), message))
            .await
    }

    /// Our caller's answer to the agent's question, or none if our caller cannot be asked.
    async fn pass_on(&self, reply: &AgentReply) -> Result<Option<Content>> {
        let mut open = OpenQuestion {
            agent: self.remote.agent.clone(),
            caller: self.scope.caller.clone(),
            task_id: reply.task_id.clone().filter(|_| !self.scope.is_rehearsal()),
        };
        let question =
            Question { from: self.source.name.clone(), content: reply.content.clone(), schema: None, timeout: None };
        let (scope, theirs) = (self.scope.step(), reply.task_id.clone().map(|id| (self.source.name.clone(), id)));
        let answer = match scope.wait(Asked::Question(question), theirs).await {
            Ok(answer) => Some(answer),
            Err(failure) if scope.is_parked() => {
                open.task_id = None;
                return Err(failure);
            }
            Err(failure) if failure.kind == FailureKind::Unavailable => None,
            Err(failure) => return Err(failure),
        };
        open.task_id = None;
        Ok(answer)
    }
}

/// Cancels the agent's task if our side gives up on its question.
struct OpenQuestion {
    agent: Arc<dyn RemoteAgent>,
    caller: Arc<Caller>,
    task_id: Option<String>,
}

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        self.task_id.take().into_iter().for_each(|id| cancel_task(self.agent.clone(), self.caller.clone(), id));
    }
}

/// Cancels an agent's task, in the background.
pub(crate) fn cancel_task(agent: Arc<dyn RemoteAgent>, caller: Arc<Caller>, id: String) {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    runtime.spawn(async move {
        let watcher: Arc<dyn Watcher> = Arc::new(Unwatched);
        if let Err(failure) =
            agent.cancel_task(UpstreamCall { caller: &caller, watcher: &watcher, model: None }, &id).await
        {
            tracing::warn!("an upstream task could not be canceled: {failure}");
        }
    });
}
