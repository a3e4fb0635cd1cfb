//! Calls to an upstream agent.

use std::sync::Arc;

use sandgate_core::{
    AgentInfo, AgentReply, Asked, Content, Effect, FailureKind, Invocation, Link, LinkId, Outcome, Outgoing, Plugin,
    Question, Result, StepKind, TaskState, Tool, ToolCall, Update, UpstreamCall, Watcher, Write,
};

use super::{Questions, Scope, guest, relay::Relay};
use crate::{
    Remote, Source,
    journal::{Cursor, Durability, Flow, Stop, fingerprint},
    sources::Role,
};

/// One call's dealings with an upstream agent.
pub(super) struct AgentCall<'a> {
    pub(super) scope: &'a Scope,
    pub(super) source: &'a Source,
    pub(super) remote: &'a Remote,
    pub(super) tool: &'a Tool,
    pub(super) relay: &'a Relay,
    /// Whether a message that was interrupted may be sent again.
    pub(super) repeatable: bool,
}

impl AgentCall<'_> {
    /// Has the translator put the call into words, and make a result of the reply.
    pub(super) async fn through_translator(&self, call: ToolCall) -> Flow<Content> {
        let Self { scope, remote, source, tool, .. } = self;
        let wording = async |plugin: Arc<dyn Plugin>, with| {
            let agent = match source.current().agent.clone() {
                Some(agent) => agent,
                None => Arc::new(AgentInfo { name: source.name.clone(), card: remote.agent.card().await? }),
            };
            plugin.message_for(with, &agent, tool, &call).await
        };
        let content = self.translate("message-for", wording).await?;
        let reply = self.send(Outgoing::new(content), true).await?;
        if reply.state.is_interrupted() && scope.frame.questions == Questions::Return {
            return Err(FailureKind::InputRequired
                .because(format!(
                    "the agent needs input; call it again with the answer. It asks: {}",
                    reply.content.to_text()
                ))
                .into());
        }
        if reply.state != TaskState::Completed || self.relay.has_passed_any() {
            return Ok(self.unstreamed(reply)?);
        }
        let reading = async |plugin: Arc<dyn Plugin>, with| plugin.result_for(with, &call, &reply).await;
        let content =
            self.translate("result-for", reading).await.map_err(|failure| failure.with_effect(Effect::Yes))?;
        Ok(AgentReply { content, ..reply }.into_outcome()?)
    }

    async fn translate<F: Future<Output = Outcome>>(
        &self,
        name: &str,
        export: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
    ) -> Outcome {
        let (scope, translator) = (self.scope.named(name), &self.remote.translator);
        let step = scope.cursor.begin(StepKind::Skill, &translator.title(Role::Translator), &());
        scope.cursor.record(step, Durability::Pure, guest::advise(&scope, translator, Role::Translator, export)).await
    }

    fn with(&self) -> UpstreamCall<'_> {
        UpstreamCall { caller: self.scope.caller(), watcher: &self.scope.frame.watcher, model: None, message: &[] }
    }

    /// Gets one of the agent's tasks, or cancels it.
    pub(super) async fn about_task(&self, id: &str, cancels: bool) -> Flow<AgentReply> {
        let agent = &self.remote.agent;
        let ask = |cursor: Cursor, ()| async move {
            let asking = if cancels { agent.cancel_task(self.with(), id) } else { agent.get_task(self.with(), id) };
            let step = cursor.begin(StepKind::Upstream, &self.source.name, &(id, cancels));
            Ok(cursor.record(step, Durability::Effect { repeatable: true }, asking).await?)
        };
        self.scope.step().with_consent((), ask).await
    }

    /// The reply's outcome, less what has been streamed.
    pub(super) fn unstreamed(&self, reply: AgentReply) -> Outcome {
        let content = reply.into_outcome()?;
        Ok(if self.relay.has_passed_any() { Content { parts: Vec::new(), ..content } } else { content })
    }

    /// Sends a message in the agent's context for our conversation. With `answering`, it answers the question that the
    /// last call to this tool has left open.
    pub(super) async fn send(&self, mut message: Outgoing, answering: bool) -> Flow<AgentReply> {
        let Self { scope, source, tool, .. } = self;
        let store = &*scope.services().store;
        let conversation = scope.conversation().filter(|_| message.context_id.is_none());
        let id =
            conversation.as_ref().map(|conversation| LinkId { conversation, upstream: &source.name, tool: &tool.name });
        let link = match id {
            Some(id) => {
                let cursor = scope.cursor.next();
                cursor.read(cursor.begin(StepKind::Store, "read link", &()), || store.link(id)).await?
            }
            None => Link::default(),
        };
        let unlinked = (link != Link::default() && message.task_id.is_none()).then(|| message.clone());
        message.context_id = message.context_id.or(link.context_id.clone());
        message.task_id = message.task_id.or(link.task_id.clone().filter(|_| answering));

        let mut reply = match (self.exchange(message).await, unlinked) {
            // The agent has forgotten the task or the context, and so did nothing with the message.
            (Err(Stop::Failed(failure)), Some(message))
                if matches!(failure.kind, FailureKind::NotFound | FailureKind::Invalid) =>
            {
                self.exchange(message).await?
            }
            (reply, _) => reply?,
        };
        while reply.state.is_interrupted() && scope.frame.questions == Questions::PassOn {
            let Some(answer) = self.pass_on(&reply).await? else { break };
            self.relay.update(Update::Retract);
            let AgentReply { task_id, context_id, .. } = reply;
            reply = self.exchange(Outgoing { task_id, context_id, ..Outgoing::new(answer) }).await?;
        }

        let task_id = reply.task_id.clone().filter(|_| reply.state.is_interrupted());
        let now = Link { context_id: reply.context_id.clone(), task_id };
        if let Some(id) = id.filter(|_| now != link) {
            let cursor = scope.cursor.next();
            cursor
                .write(cursor.begin(StepKind::Store, "write link", &()), store, Write::Link(id, &now), |_| ())
                .await?;
        }
        Ok(reply)
    }

    async fn exchange(&self, mut message: Outgoing) -> Flow<AgentReply> {
        let (scope, waits) = (self.scope.step(), message.wait);
        message.hops = self.scope.principal.hops + 1;
        // A message that is sent again has the same id, so an agent that looks at ids takes it once.
        message.id = scope.cursor.task_id().map(|task| fingerprint(&(task, scope.cursor.path())));
        let send = |cursor: Cursor, message: Outgoing| async move {
            let step = cursor.begin(StepKind::Upstream, &self.source.name, &message.content.parts);
            let sending = self.remote.agent.send(self.with(), Outgoing { until_held: true, ..message });
            Ok(cursor.record(step, Durability::Effect { repeatable: self.repeatable }, sending).await?)
        };
        let reply = scope.with_consent(message, send).await?;
        match &reply.task_id {
            Some(id) if waits && !reply.state.is_at_rest() => {
                Ok(self.follow(&scope.cursor.beside("follow"), id).await?)
            }
            _ => Ok(reply),
        }
    }

    /// Waits for a task that holds a call. Its id is in the journal by now, so a restart only takes up the wait again.
    async fn follow(&self, cursor: &Cursor, id: &str) -> Result<AgentReply> {
        let following = async {
            let mut open = OpenTask { call: self, task_id: Some(id.into()) };
            self.scope.frame.watcher.update(Update::Held);
            let reply = self.remote.agent.follow(self.with(), id).await;
            open.task_id = None;
            reply
        };
        let step = cursor.begin(StepKind::Upstream, &self.source.name, &id);
        cursor.record(step, Durability::Effect { repeatable: true }, following).await
    }

    /// Our caller's answer to the agent's question, or none if our caller cannot be asked.
    async fn pass_on(&self, reply: &AgentReply) -> Flow<Option<Content>> {
        let (from, content) = (self.source.name.clone(), reply.content.clone());
        let theirs = reply.task_id.clone().map(|id| (from.clone(), id));
        let question = Question { from, content, schema: None, timeout: None, relayed: None };
        let mut open = OpenTask { call: self, task_id: reply.task_id.clone() };
        let answer = match self.scope.step().wait(Asked::Question(question), theirs).await {
            Ok(answer) => Ok(Some(answer)),
            Err(Stop::Failed(failure)) if failure.kind == FailureKind::Unavailable => Ok(None),
            Err(Stop::Failed(failure)) => return Err(failure.into()),
            Err(parked @ Stop::Parked(_)) => Err(parked),
        };
        open.task_id = None;
        answer
    }
}

/// Cancels the agent's task if our side gives up on it.
struct OpenTask<'a> {
    call: &'a AgentCall<'a>,
    task_id: Option<String>,
}

impl Drop for OpenTask<'_> {
    fn drop(&mut self) {
        let AgentCall { scope, remote, .. } = self.call;
        if let Some(id) = self.task_id.take()
            && !scope.cursor.is_dry_run()
            && !scope.cursor.journal.as_ref().is_some_and(|journal| journal.is_handed_on())
        {
            remote.cancel_task(scope.caller().clone(), id);
        }
    }
}
