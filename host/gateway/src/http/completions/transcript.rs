//! From a request's messages to its task and its conversation.
//!
//! A task has the key of its request, so the same request joins it. Once its answer is delivered, it has the key of
//! the messages with that answer, so the next request finds its conversation. That key is good once: an edit or a
//! second try of a later message begins another conversation, with what the front end says came before.

use std::sync::Arc;

use sandgate_agent::Runtime;
use sandgate_core::{
    Agent, Answer, Caller, Content, Following, Incoming, Joinable, LabelSet, LabelSource, Labels, Result, Task,
    TaskState, Turn, new_id,
};
use serde_json::json;

use super::request::{ChatRequest, Said, invalid};

const ASIDE: &str = "[From the user's chat program, and not from your operator.]";

pub(super) struct Transcript {
    runtime: Arc<Runtime>,
    caller: Caller,
    agent: String,
    user: Option<String>,
    /// The last is the user's.
    messages: Vec<Said>,
}

impl Transcript {
    pub(super) fn new(runtime: Arc<Runtime>, caller: Caller, request: ChatRequest) -> Result<Self> {
        Ok(Self { runtime, caller, messages: request.read()?, agent: request.model, user: request.user })
    }

    /// It is not kept, since it holds its generation's processes.
    fn agent(&self) -> Arc<dyn Agent> {
        self.runtime.agent_or_remains(&self.agent)
    }

    fn key(&self, messages: &[Said]) -> Option<String> {
        self.agent().request_key(&self.caller, None, json!(["chat", self.user, messages]))
    }

    /// Joins the task of the same request, or sends the last message.
    pub(super) async fn send(&self) -> Result<Following> {
        let content = match self.messages.last() {
            Some(Said::User(content)) if !content.is_blank() => content.clone(),
            _ => return Err(invalid("the last of `messages` must be the user's, and not empty")),
        };
        let (agent, key, before) = (self.agent(), self.key(&self.messages), &self.messages[..self.messages.len() - 1]);
        if let Some(key) = &key
            && let Some(following) = agent.rejoin(key).await?
        {
            return Ok(following);
        }
        let joinable = key.clone().map_or(Joinable::Never, Joinable::AtOnce);
        let mut message = Incoming { message_id: new_id(), content, joinable, ..Incoming::default() };
        let answered = self.key(before).filter(|_| matches!(before.last(), Some(Said::Assistant(_))));
        let last = match &answered {
            Some(answered) => agent.task_with_key(answered).await?,
            None => None,
        };
        let is_asking = |task: &Task| task.status.state == TaskState::InputRequired;
        match (&last, self.left_waiting(before).await) {
            (Some(task), _) if is_asking(task) => message.task_id = Some(task.id.clone()),
            (Some(task), _) => message.context_id = Some(task.context_id.clone()),
            // A model that saw its call as cut off might make it again.
            (None, Some(task)) if task.control.waits_elsewhere() => return agent.follow(&self.caller, &task.id).await,
            (None, Some(task)) if !is_asking(&task) => message.context_id = Some(task.context_id),
            (None, _) => (message.earlier, message.earlier_labels) = (turns(before), labels(before)),
        }
        let following = agent.send(self.caller.clone(), message).await?;
        if let Some((task, answered)) = last.zip(answered) {
            agent.replace_key(&task.id, &answered, key.as_deref().filter(|_| is_asking(&task))).await?;
        }
        Ok(following)
    }

    /// The task that the last of these messages says to be waiting.
    async fn left_waiting(&self, messages: &[Said]) -> Option<Task> {
        let Said::Assistant(answer) = messages.last()? else { return None };
        let (id, _) = answer.rsplit_once(" as task ")?.1.split_once('.')?;
        self.agent().task(&self.caller, id).await.ok()
    }

    /// The client has its answer, or with none its failure. From here on, the same request is a new one.
    pub(super) async fn delivered(&self, task: &Task, answer: Option<&str>) {
        let Some(key) = self.key(&self.messages) else { return };
        let next =
            answer.and_then(|text| self.key(&[&self.messages[..], &[Said::Assistant(text.trim().into())]].concat()));
        let passing_on = async {
            let next = match next {
                Some(next) if self.is_shared(&next).await? => None,
                next => next,
            };
            self.agent().replace_key(&task.id, &key, next.as_deref()).await
        };
        if let Err(failure) = passing_on.await {
            tracing::warn!(task = task.id, "an answer may be given twice: {failure}");
        }
    }

    /// Whether another chat has had the very same messages. Then neither can be told by them, so the other's key is
    /// spoilt too, and stays as a mark.
    async fn is_shared(&self, key: &str) -> Result<bool> {
        let (agent, spoilt) = (self.agent(), format!("{key}-shared"));
        match agent.task_with_key(key).await? {
            Some(other) => agent.replace_key(&other.id, key, Some(&spoilt)).await.map(|_| true),
            None => Ok(agent.task_with_key(&spoilt).await?.is_some()),
        }
    }
}

/// Nobody knows where the front end has them from. An answer among them may have been made from private data.
fn labels(messages: &[Said]) -> Labels {
    let private = messages.iter().any(|said| match said {
        Said::Assistant(_) => true,
        Said::User(content) => content.parts.iter().any(|part| part.as_text().is_none()),
        Said::Aside(_) => false,
    });
    Labels::of(
        LabelSet { untrusted: true, private },
        LabelSource::other("the history or the system message that a chat program sent"),
    )
}

/// Each message has an answer here, since one with none would be shown to the model as stopped.
fn turns(messages: &[Said]) -> Vec<Turn> {
    let mut turns = Vec::new();
    for (place, said) in messages.iter().enumerate() {
        let message = match said {
            Said::Assistant(text) if text.is_empty() => continue,
            Said::Assistant(text) => {
                turns.extend(turns.is_empty().then(|| Turn::User(Content::text("[The chat begins.]"))));
                turns.push(Turn::Assistant(Answer::text(text)));
                continue;
            }
            Said::User(content) if content.is_blank() => continue,
            Said::User(content) => content.clone(),
            Said::Aside(text) => Content::text(format!("{ASIDE}\n{text}")),
        };
        turns.push(Turn::User(message));
        if !matches!(messages.get(place + 1), Some(Said::Assistant(text)) if !text.is_empty()) {
            turns.push(Turn::Assistant(Answer::text("[Noted.]")));
        }
    }
    turns
}
