//! A2A's JSON forms.

pub(crate) mod errors;
pub(crate) mod hook;
pub(crate) mod metadata;
mod plain;
pub(crate) mod protobuf;
pub(crate) mod read;
mod v01;
mod v03;
mod v1;

use chrono::SecondsFormat;
use sandgate_core::{Content, Message, Object, Outgoing, Role, Status, Task, TaskState, object};
use serde_json::{Value, json};

use self::plain::Plain;

/// A task's answer is its one artifact.
const ARTIFACT_ID: &str = "answer";

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Version {
    V1,
    V03,
    V01,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetHook,
    GetHook,
    ListHooks,
    DeleteHook,
    Card,
}

impl Version {
    pub(crate) const ALL: [Self; 3] = [Self::V1, Self::V03, Self::V01];

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::V1 => &v1::V1,
            Self::V03 => &v03::V03,
            Self::V01 => &v01::V01,
        }
    }
}

impl Method {
    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::Stream | Self::Subscribe)
    }

    /// The method of this name, in the newest dialect that has the name.
    pub(crate) fn named(name: &str) -> Option<(Version, Self)> {
        let methods = [
            Self::Send,
            Self::Stream,
            Self::Get,
            Self::List,
            Self::Cancel,
            Self::Subscribe,
            Self::SetHook,
            Self::GetHook,
            Self::ListHooks,
            Self::DeleteHook,
            Self::Card,
        ];
        let mut all = Version::ALL.into_iter().flat_map(|version| methods.map(|method| (version, method)));
        all.find(|(version, method)| version.dialect().method(*method) == name)
    }
}

/// How one version of A2A writes things.
pub(crate) trait Dialect: Sync {
    fn method(&self, method: Method) -> &'static str;
    fn state(&self, state: TaskState) -> Value;
    fn role(&self, role: Role) -> &'static str;
    fn part(&self, part: Plain<'_>) -> Value;
    fn message(&self, message: &Message, task_id: Option<&str>, context_id: Option<&str>) -> Value;
    fn task(&self, task: &Task) -> Value;

    /// A webhook's config.
    fn hook(&self, task_id: &str, hook: &hook::Config) -> Value;

    /// A message as the result of sending one.
    fn replied(&self, message: &Message, context_id: &str) -> Value {
        self.message(message, None, Some(context_id))
    }
    /// A task as the result of sending a message.
    fn sent(&self, task: &Task) -> Value {
        self.task(task)
    }
    /// The first event of a stream.
    fn opening(&self, task: &Task) -> Value {
        self.sent(task)
    }
    fn status_update(&self, task: &Task, status: &Status, metadata: &Object, last: bool) -> Value;
    fn artifact_update(&self, task: &Task, chunk: &Content, append: bool, last: bool) -> Value;
    /// The parameters for sending a message. Without `blocking`, the agent may answer as soon as it has a task.
    fn send_params(&self, message: &Outgoing, id: &str, blocking: bool) -> Value;

    /// `parts`, and `metadata` if there is any.
    fn content(&self, content: &Content) -> Object {
        let parts = content.parts.iter().map(|part| self.part(Plain::of(part))).collect();
        let mut fields = Object::from_iter([("parts".to_owned(), parts)]);
        let metadata = metadata::public(content.metadata.clone());
        if !metadata.is_empty() {
            fields.insert("metadata".into(), metadata.into());
        }
        fields
    }

    /// What 1.0 and 0.3 have in a task.
    fn task_fields(&self, task: &Task) -> Value {
        sparse(object! {
            "id": task.id.as_str(),
            "contextId": task.context_id.as_str(),
            "status": self.status(task, &task.status),
            "artifacts": artifacts(task, |answer| self.artifact(answer)),
            "history": self.history(task),
            "metadata": metadata::of_task(&task.control),
        })
    }

    fn outgoing(&self, Outgoing { content, task_id, context_id, .. }: &Outgoing, id: &str) -> Value {
        self.message(
            &Message { id: id.into(), role: Role::User, content: content.clone().into() },
            task_id.as_deref(),
            context_id.as_deref(),
        )
    }

    fn artifact(&self, content: &Content) -> Value {
        with(json!({"artifactId": ARTIFACT_ID}), self.content(content))
    }

    fn status(&self, task: &Task, status: &Status) -> Value {
        let message =
            status.message.as_ref().map(|message| self.message(message, Some(&task.id), Some(&task.context_id)));
        let timestamp = status.at.to_rfc3339_opts(SecondsFormat::Micros, true);
        sparse(object! {"state": self.state(status.state), "message": message, "timestamp": timestamp})
    }

    fn history(&self, task: &Task) -> Value {
        task.history.iter().map(|message| self.message(message, Some(&task.id), Some(&task.context_id))).collect()
    }
}

/// The object without its null and empty fields. Readers differ on those, and agree on absent ones.
fn sparse(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| {
            !(value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(Object::is_empty))
        });
    }
    object
}

/// The object's fields that are set, and then these.
fn with(object: Value, more: Object) -> Value {
    let mut object = sparse(object);
    more.into_iter().for_each(|(key, value)| object[key] = value);
    object
}

/// The task's artifacts: its answer, if it has one.
fn artifacts(task: &Task, artifact: impl FnOnce(&Content) -> Value) -> Value {
    (!task.answer.parts.is_empty()).then(|| artifact(&task.answer)).into_iter().collect()
}

#[cfg(test)]
mod tests;
