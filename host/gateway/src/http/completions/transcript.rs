//! From a request's messages to its task and its conversation.
//!
//! A task has the key of its request, so the same request joins it. Once its answer is delivered, it has the key of
//! the messages with that answer, so the next request finds its conversation. That key is good once: an edit or a
//! second try of a later message begins another conversation, with what the front end says came before.

use std::sync::Arc;

use sandgate_agent::Runtime;
use sandgate_core::{
    Agent, Answer, Caller, Content, Following, Incoming, Joinable, Result, Task, TaskState, Turn, new_id,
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
        match self.take_up(before, key.as_deref()).await? {
            Some(task) if task.status.state == TaskState::InputRequired => message.task_id = Some(task.id),
            Some(task) => message.context_id = Some(task.context_id),
            None => message.earlier = turns(before),
        }
        agent.send(self.caller.clone(), message).await
    }

    /// The task that gave the last of these messages. If that was a question, the task gets `key`.
    async fn take_up(&self, messages: &[Said], key: Option<&str>) -> Result<Option<Task>> {
        let (Some((Said::Assistant(answer), asked)), Some(answered)) = (messages.split_last(), self.key(messages))
        else {
            return Ok(None);
        };
        let agent = self.agent();
        if let Some(task) = agent.task_with_key(&answered).await? {
            let next = key.filter(|_| task.status.state == TaskState::InputRequired);
            return Ok(agent.replace_key(&task.id, &answered, next).await?.then_some(task));
        }
        // One that has said that it waits still has its request's key.
        let waiting = agent.task_with_key(&self.key(asked).unwrap_or_default()).await?;
        Ok(waiting.filter(|task| answer.contains(&task.id) && task.status.state != TaskState::InputRequired))
    }

    /// The client has its answer, or with none its failure. From here on, the same request is a new one.
    pub(super) async fn delivered(&self, task: &Task, answer: Option<&str>) {
        let Some(key) = self.key(&self.messages) else { return };
        let next =
            answer.and_then(|text| self.key(&[&self.messages[..], &[Said::Assistant(text.trim().into())]].concat()));
        if let Err(failure) = self.agent().replace_key(&task.id, &key, next.as_deref()).await {
            tracing::warn!(task = task.id, "an answer may be given twice: {failure}");
        }
    }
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
