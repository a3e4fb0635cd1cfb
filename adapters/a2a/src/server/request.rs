//! A request of any binding and dialect, and what several methods read of it.

use sandgate_core::{Caller, FailureKind, Following, Incoming, MAX_ID, Result, Task, new_id};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{RpcError, Visit};
use crate::{
    quirks::CHAT_SKILL,
    wire::{Method, Version, metadata, read},
};

pub(crate) struct Request {
    pub(crate) visit: Visit,
    pub(crate) version: Version,
    pub(crate) method: Method,
    pub(crate) id: Value,
    pub(crate) params: Value,
}

impl Request {
    /// The message that is sent.
    pub(crate) fn incoming(&self) -> Result<Incoming> {
        let (params, message) = (&self.params, &self.params["message"]);
        let mut content = read::content(message)?;
        if content.parts.is_empty() {
            return Err(FailureKind::Invalid.because("`message` must have `parts`, such as [{\"text\": \"Hello\"}]"));
        }
        // Some clients put on the request what belongs on the message.
        for (key, value) in metadata::public(params["metadata"].as_object().cloned().unwrap_or_default()) {
            content.metadata.entry(key).or_insert(value);
        }
        let skill = match content.metadata.get(Incoming::SKILL) {
            None | Some(Value::Null) => None,
            Some(Value::String(name)) if name.is_empty() || name == CHAT_SKILL => None,
            Some(Value::String(name)) => Some(name.clone()),
            Some(_) => return Err(FailureKind::Invalid.because("`skill` must be a skill's id, as text")),
        };
        let hops = content.metadata.get(metadata::HOPS).and_then(Value::as_f64).unwrap_or_default() as u64;
        let id = |candidates: &[&Value]| {
            candidates.iter().find_map(|id| read::label(id, "an id", MAX_ID).transpose()).transpose()
        };
        let chosen = if self.version == Version::V01 { id(&[&params["id"]])? } else { None };
        if self.version == Version::V01 && chosen.is_none() {
            return Err(FailureKind::Invalid.because("`id` must name the task"));
        }
        Ok(Incoming {
            message_id: id(&[&message["messageId"]])?.unwrap_or_else(new_id),
            context_id: id(&[&message["contextId"], &params["contextId"], &params["sessionId"]])?,
            task_id: id(&[&message["taskId"]])?,
            question_id: id(&[&content.metadata.shift_remove("questionId").unwrap_or_default()])?,
            new_task_id: chosen,
            content,
            skill,
            hops,
            ..Incoming::default()
        })
    }

    /// Sends it. A 0.1 client names its task in the same way whether it starts or answers it.
    pub(crate) async fn start(&self, mut incoming: Incoming) -> Result<Following> {
        let Visit { agent, caller, .. } = &self.visit;
        let Some(chosen) = incoming.new_task_id.take() else { return agent.send(caller.clone(), incoming).await };
        let id = self.scoped(&chosen);
        match agent.task(caller, &id).await {
            Ok(_) => incoming.task_id = Some(id),
            Err(failure) if failure.kind == FailureKind::NotFound => incoming.new_task_id = Some(id),
            Err(failure) => return Err(failure),
        }
        let mut following = agent.send(caller.clone(), incoming).await?;
        following.task.id = chosen;
        Ok(following)
    }

    /// The task that a parameter names, and its id as the client knows it. 0.1 and 0.3 share some methods' names, so
    /// it is the id that tells which this is.
    pub(super) async fn find(&mut self, key: &str) -> Result<(Task, String)> {
        let Visit { agent, caller, .. } = &self.visit;
        let id = read::text(&self.params[key])
            .ok_or_else(|| FailureKind::Invalid.because(format!("`{key}` must name a task")))?;
        let task = match agent.task(caller, id).await {
            Err(failure) if failure.kind == FailureKind::NotFound && self.version != Version::V1 => {
                let task = agent.task(caller, &self.scoped(id)).await.map_err(|_| failure)?;
                self.version = Version::V01;
                task
            }
            found => found?,
        };
        Ok((task, id.into()))
    }

    /// Our id for a task whose id the client chose, so that callers cannot collide or probe for each other's.
    fn scoped(&self, chosen: &str) -> String {
        let owner: &Caller = &self.visit.caller;
        let key = json!([self.visit.agent.profile().id, owner.id(), chosen]).to_string();
        hex::encode(&Sha256::digest(key)[..16])
    }

    pub(super) fn settings(&self) -> &Value {
        self.params.get("configuration").unwrap_or(&self.params)
    }

    pub(super) fn history_length(&self) -> Result<Option<u64>, RpcError> {
        number(self.settings(), "historyLength")
    }

    pub(super) fn with_history(&self, mut task: Task) -> Result<Task, RpcError> {
        if let Some(length) = self.history_length()? {
            task.history.drain(..task.history.len().saturating_sub(length as usize));
        }
        Ok(task)
    }
}

pub(super) fn number(holder: &Value, key: &str) -> Result<Option<u64>, RpcError> {
    let value = &holder[key];
    let parsed = value.as_u64().or_else(|| value.as_str()?.parse().ok());
    if parsed.is_none() && !value.is_null() {
        return Err(RpcError::invalid_params(format!("`{key}` must be a whole number, and not negative")));
    }
    Ok(parsed)
}
